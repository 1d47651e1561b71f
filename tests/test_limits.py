"""Past a limit, the command refuses by naming it: with little memory, little time, and before it loads a model."""

import struct
import subprocess
import sys
import zlib

import pytest
from PIL import Image

from relviz import limits
from tests.clips import DOGS, encode, sliding

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")

# The libraries reserve address space by the number of cores, so the caps are set once they are imported.
CAPPED = """
import resource, sys, psutil, relviz.batch, relviz.cli
for cap, most in (resource.RLIMIT_AS, psutil.Process().memory_info().vms + 2**29), (resource.RLIMIT_CPU, 20):
    resource.setrlimit(cap, (most, most))
sys.modules["torch"] = None
sys.exit(relviz.cli.main())
"""
DETECT = ["detect", "--out", "out"]
CREATE = ["study", "create", "clips"]


def embedder(count):
    return ", ".join(f"near {number}" for number in range(count))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, size in {
        "huge.mp4": limits.MAX_FILE_BYTES + 10**9,
        "list.txt": limits.MAX_LIST_BYTES + 1,
        "table.csv": limits.MAX_TEXT_BYTES + 1,
        "tool.json": limits.MAX_PREDICTIONS_FILE_BYTES + 1,
    }.items():
        with (folder / name).open("wb") as file:
            file.truncate(size)
    Image.new("RGB", (1, 1)).save(folder / "wide.png")
    data = (folder / "wide.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 13_000, 13_000) + data[24:29]
    (folder / "wide.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    (folder / "wide.y4m").write_bytes(b"YUV4MPEG2 W16000 H9000 F25:1 Ip C420\nFRAME\n")
    encode(folder / "long.mkv", sliding(3), times=[0, 1, limits.MAX_SECONDS + 1])
    (folder / "clips").mkdir()
    for number in range(limits.MAX_STUDY_CLIPS + 1):
        (folder / "clips" / f"{number}.jpg").touch()
    return folder


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        ([*DETECT, "huge.mp4"], "limit of 8 GB"),
        ([*DETECT, "wide.png"], "limit of 120"),
        ([*DETECT, "wide.y4m"], "limit of 8K"),
        ([*DETECT, "long.mkv"], "limit of 120 minutes"),
        ([*DETECT, DOGS, "--predicates", embedder(501)], "limit of 500"),
        ([*DETECT, DOGS, "--objects", embedder(201)], "limit of 200"),
        ([*DETECT, DOGS, "--predicates", "a" * 101], "limit of 100 characters"),
        ([*DETECT, DOGS, "--predicates-file", "list.txt"], "limit of 10 MB"),
        ([*DETECT, DOGS, "--tracks", "table.csv"], "limit of 200 MB"),
        (["study", "report", "table.csv"], "limit of 200 MB"),
        ([*CREATE, "--system", "tool.json", "--clips", 5], "limit of 1,000 MB"),
        (CREATE, "limit of 2000"),
    ],
    ids=lambda value: value if isinstance(value, str) else str(value[-1])[:12],
)
def test_a_refusal_is_cheap_and_names_the_limit(folder, monkeypatch, arguments, limit):
    monkeypatch.setenv("RELVIZ_STUDIES", str(folder / "studies"))
    command = [sys.executable, "-c", CAPPED, *map(str, arguments)]
    run = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert run.returncode == 1
    assert run.stderr.count("\n") == 1 and limit in run.stderr, run.stderr
