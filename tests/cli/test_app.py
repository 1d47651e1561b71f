"""`python app.py` as a Space runs it, from just the files that the documented command publishes."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import httpx
import psutil
import yaml
from huggingface_hub import HfApi, RepoUrl
from huggingface_hub.cli.hf import app as hf
from huggingface_hub.utils import filter_repo_objects
from packaging.requirements import Requirement

from relviz.cli import main

ROOT = Path(__file__).parents[2]


def published():
    command = re.search(r"^\S*hf upload .*?[^\\]$", (ROOT / "docs" / "hosting.md").read_text("utf-8"), re.M | re.S)[0]
    words = list(pairwise(shlex.split(command.replace("\\\n", " "))))
    include, exclude = ([value for flag, value in words if flag == name] for name in ("--include", "--exclude"))
    files = [path for top in ROOT.glob("[!.]*") for path in (top, *top.rglob("*")) if path.is_file()]
    names = [path.relative_to(ROOT).as_posix() for path in files]
    return list(filter_repo_objects(names, allow_patterns=include, ignore_patterns=exclude))


def test_the_readme_describes_a_space():
    space = yaml.safe_load((ROOT / "README.md").read_text("utf-8").split("---\n")[1])
    [gradio] = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if re.match(r"gradio\b", line)]
    assert (space["sdk"], space["python_version"]) == ("gradio", "3.12")
    assert space["sdk_version"] in Requirement(gradio).specifier
    [torch] = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if re.match(r"torch\b", line)]
    assert "2.13.0" in Requirement(torch).specifier  # ZeroGPU takes only some versions, and seldom the newest.
    assert {space["app_file"], "README.md", "requirements.txt"} <= set(published())


def test_the_documented_steps_create_the_space_on_zero_gpu_which_is_free(monkeypatch):
    command = re.search(r"^hf repos create .*", (ROOT / "docs" / "hosting.md").read_text("utf-8"), re.M)[0]
    asked = {}
    monkeypatch.setattr(HfApi, "create_repo", lambda api, repo_id, **options: asked.update(options) or RepoUrl(repo_id))
    hf(shlex.split(command)[1:], standalone_mode=False)
    assert (asked["repo_type"], asked["space_sdk"], asked["space_hardware"]) == ("space", "gradio", "zero-a10g")


def test_the_page_is_up_on_loopback_without_the_models_and_stopping_deletes_uploads(tmp_path):
    for name in published():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "space" / name)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith(("GRADIO_", "HF_"))},
        "GRADIO_SERVER_PORT": str(port),
        "HF_HOME": str(tmp_path / "no-models"),
        "HF_HUB_OFFLINE": "1",
        "RELVIZ_CHECKPOINTS": "someone/their-model",
        "RELVIZ_STUDIES": str(tmp_path / "studies"),
        "TMPDIR": str(tmp_path),
    }
    command = [sys.executable, "app.py"]
    with (
        subprocess.Popen(command, cwd=tmp_path / "space", env=environment, stdout=subprocess.PIPE, text=True) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as web,
    ):
        try:
            assert f"http://127.0.0.1:{port}" in server.stdout.readline()
            listening = [one for one in psutil.Process(server.pid).net_connections() if one.status == "LISTEN"]
            assert {one.laddr.ip for one in listening} == {"127.0.0.1"}
            config = web.get("/config")
            assert config.json()["analytics_enabled"] is False
            assert "someone/their-model" in config.text
            assert web.get("/relviz/examples/0").headers["content-type"] == "image/jpeg"
            token = web.post("/relviz/visits", json={}).json()["token"]
            web.put(f"/relviz/visits/{token}/files/source?name=mine.jpg", content=b"mine")
            assert list(tmp_path.rglob("mine.jpg"))
        finally:
            server.terminate()
    assert not list(tmp_path.rglob("mine.jpg"))


def test_a_folder_without_examples_is_named(tmp_path, capsys):
    assert main(["app", "--examples", str(tmp_path)]) == 1
    assert f"{tmp_path} is not a folder with photos or videos" in capsys.readouterr().err
