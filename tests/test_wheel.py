import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from relviz.io.files import ASSETS


def test_a_wheel_detects_outside_the_checkout(tmp_path):
    root, site = Path(__file__).parent.parent, tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, root], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    photo = site / "relviz" / "assets" / "coffee.jpg"
    script = "import relviz.cli, relviz.io.files; print(relviz.io.files.WEIGHTS); relviz.cli.main()"
    environment = {**os.environ, "PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-c", script, "detect", photo, "--out", "out"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.startswith(str(site))
    assert json.loads((tmp_path / "out" / "coffee.json").read_text())["relations"]
    assert {path.name for path in photo.parent.iterdir()} == {path.name for path in ASSETS.iterdir()}


def test_help_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "relviz", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "detect" in done.stdout
    assert not {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & {"torch", "gradio"}
