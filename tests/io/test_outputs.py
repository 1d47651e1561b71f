"""relviz replaces only a file that it wrote itself, unchanged since, for the same input."""

import json
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.io.outputs import assign


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def media(path, contents=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(contents or path.parent.name)
    return path


def write(output, stamp, kinds=()):
    """Each file holds its input's folder and the stamp."""
    with output.scratch() as scratch:
        for kind in ("json", *kinds):
            made = media(scratch / kind, f"{output.source.parent.name} {stamp}")
            if kind == "json":
                output, _ = output.add_scene(made, stamp)
            else:
                output.add_export(made, kind, f".{kind}", stamp)
    return output


def run(source, out, stamp="one", kinds=(), also_read=()):
    return write(assign([source], out, also_read)[0], stamp, kinds)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def test_a_name_stays_with_its_first_input(tmp_path, out):
    one, two, three = (media(tmp_path / name) for name in ("a/x.jpg", "b/X.jpg", "b/X.mp4"))
    run(one, out)
    assert [output.name for output in assign([three, two, one], out)] == ["X.mp4", "X.jpg", "x"]


def test_results_outlive_their_input_and_follow_it(tmp_path, out):
    run(media(tmp_path / "monday/x.jpg"), out)
    (tmp_path / "monday").rename(tmp_path / "archive")
    run(media(tmp_path / "tuesday/x.jpg"), out)
    assert contents(out) == {"x.json": "monday one", "x.jpg.json": "tuesday one"}
    assert assign([tmp_path / "archive/x.jpg"], out)[0].finished("one") == {"json": out / "x.json"}


def test_runs_at_once_keep_their_results_apart(tmp_path, out):
    outputs = [assign([media(tmp_path / f"camera{number}/x.jpg")], out)[0] for number in range(8)]
    assert {output.name for output in outputs} == {"x"}
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(lambda output: write(output, "one", ["csv"]), outputs))
    assert contents(out) == {
        f"{output.name}.{kind}": f"camera{number} one"
        for number, output in enumerate(outputs)
        for kind in ("json", "csv")
    }
    assert len(contents(out)) == 16


def test_an_export_never_lands_beside_another_runs_answer(tmp_path, out):
    output = run(media(tmp_path / "a/x.jpg"), out)
    run(output.source, out, "two")
    with pytest.raises(RelvizError, match="another run"):
        output.add_export(media(tmp_path / "made"), "csv", ".csv", "one")
    assert contents(out) == {"x.json": "a two"}


def test_an_edit_is_kept_though_size_and_time_are_the_same(tmp_path, out):
    output = run(media(tmp_path / "a/x.jpg"), out, kinds=["csv"])
    before = (out / "x.csv").stat()
    (out / "x.csv").write_text("A ONE")
    os.utime(out / "x.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(output.source, out, "two", ["csv"]).kept() == ["x.csv"]
    assert contents(out) == {"x.json": "a two", "x.csv": "A ONE", "x.new.csv": "a two"}


def test_a_copied_folder_is_still_ones_own(tmp_path, out):
    source = run(media(tmp_path / "a/x.jpg"), out, kinds=["csv"]).source
    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copyfile)
    assert run(source, copy, "two").kept() == [] and contents(copy) == {"x.json": "a two"}


def test_a_result_that_the_run_reads_is_kept(tmp_path, out):
    source = run(media(tmp_path / "a/x.jpg"), out).source
    run(source, out, "two", also_read=[out / "x.json"])
    assert contents(out) == {"x.json": "a one", "x.new.json": "a two"}


def test_receipts_of_version_1(tmp_path, out):
    sources = [media(tmp_path / f"a/{name}.jpg") for name in ("same", "edited", "gone")]
    for source in sources:
        files = {kind: [media(out / f"{source.stem}.{kind}", "old").name, 3] for kind in ("json", "csv")}
        record = {"source": str(source), "stamp": "old", "files": files, "version": 1}
        receipt = media(out / f".relviz/{source.stem}.receipt", json.dumps(record))
    later = receipt.stat().st_mtime + 5
    os.utime(media(out / "edited.json", "new"), (later, later))
    sources.pop().unlink()
    for output in assign([*sources, media(tmp_path / "b/gone.jpg")], out):
        write(output, "two")
    assert contents(out) == {
        "same.json": "a two",
        "edited.json": "new",
        "edited.new.json": "a two",
        "gone.json": "old",
        "gone.csv": "old",
        "gone.jpg.json": "b two",
    }
    assert (out / ".relviz/same.json.replaced").read_text() == "old"


@pytest.mark.parametrize(
    "receipt",
    [
        None,
        "{",
        "[]",
        '{"version": 2, "source": "SOURCE", "files": {"json": {"name": "../a/x.jpg", "size": 1, "modified": 9e18}}}',
    ],
)
def test_results_with_no_sound_receipt_are_kept(tmp_path, out, receipt):
    source = media(tmp_path / "a/x.jpg")
    media(out / "x.json", '{"format": "relviz"}')
    if receipt:
        media(out / ".relviz/x.receipt", receipt.replace('"SOURCE"', json.dumps(str(source))))
    assert run(source, out).kept() == ["x.json"] and source.exists()
    assert contents(out) == {"x.json": '{"format": "relviz"}', "x.jpg.json": "a one"}


def test_a_newer_receipt_is_refused(tmp_path, out):
    media(out / ".relviz/x.receipt", '{"version": 3}')
    with pytest.raises(RelvizError, match="newer relviz"):
        run(media(tmp_path / "a/x.jpg"), out)


@pytest.mark.parametrize("seed", range(5))
def test_no_order_of_runs_moves_and_edits_loses_a_file(tmp_path, out, seed):
    draw, own, latest = random.Random(seed), {}, {}
    sources = [media(tmp_path / name) for name in ("a/x.jpg", "b/x.jpg", "c/x.mp4", "d/x.new.jpg")]
    for step in range(40):
        source, chance = draw.choice(sources), draw.random()
        if chance < 0.6 or not latest:
            run(source, out, str(step), draw.sample(["csv", "html"], draw.randint(0, 2)))
            latest[source.parent.name] = f"{source.parent.name} {step}"
        elif chance < 0.7:
            (moved := tmp_path / str(step) / source.parent.name).mkdir(parents=True)
            sources[sources.index(source)] = source.rename(moved / source.name)
        else:
            name = draw.choice([*sorted(contents(out)), "x.csv", "x.jpg.json"])
            if name.endswith(".json") and name in contents(out):
                latest = {folder: text if text != contents(out)[name] else None for folder, text in latest.items()}
            own[name] = media(out / name, f"mine {step}").read_text()
        found = contents(out)
        assert own.items() <= found.items()
        assert {text for text in latest.values() if text} <= {found[name] for name in found if name.endswith(".json")}
        assert all(latest[text[0]] in (text, None) for name, text in found.items() if name not in own)


def test_the_next_run_removes_a_killed_ones_scratch_files_but_not_a_live_ones(tmp_path, out):
    program = """
import sys
from pathlib import Path
from relviz.io.files import replacing, scratch_folder
with replacing(Path(sys.argv[1], "a.mp4")) as file, scratch_folder(Path(sys.argv[1], ".relviz")) as folder:
    file.touch(), (folder / "b.mp4").touch()
    print(flush=True)
    input()
"""
    assign([], out)
    hidden = media(out / f".{'0' * 32}.notes")
    with subprocess.Popen(
        [sys.executable, "-c", program, out], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        assign([], out)
        assert len(list(out.rglob("*.mp4"))) == 2
        writer.kill()
    media(out / f".{'1' * 32}.mp4")
    assign([], out)
    assert sorted(out.rglob("*")) == [hidden, out / ".relviz"]


def test_the_first_write_to_any_folder_clears_it_up(tmp_path):
    for suffix in (".relviz-lock", ".safetensors"):
        media(tmp_path / f".{'1' * 32}{suffix}")
    with replacing(tmp_path / "a.txt") as scratch:
        scratch.write_text("a")
    assert contents(tmp_path) == {"a.txt": "a"}
