import subprocess
import sys
import tempfile
from pathlib import Path

from relviz.ui.scratch import scratch_folder

HOLD = """from relviz.ui.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "upload.jpg").touch()
    print(folder, flush=True)
    input()"""


def test_the_next_start_deletes_what_a_killed_app_left_and_nothing_of_a_running_one(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], text=True, **pipes) as other:
        upload = Path(other.stdout.readline().strip(), "upload.jpg")
        with scratch_folder():
            assert upload.is_relative_to(tmp_path) and upload.exists()
        other.kill()
    with scratch_folder():
        assert not upload.exists()
    assert not list(tmp_path.iterdir())
