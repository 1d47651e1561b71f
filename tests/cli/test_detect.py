import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import relviz
from relviz.cli import main
from relviz.errors import RelvizError
from relviz.io.media import open_media
from relviz.scene import SceneGraph
from tests.clips import BOX, COFFEE, DOGS
from tests.disk import full_after


@pytest.fixture
def detect(tmp_path, detector, monkeypatch, capsys):
    """Runs the command on the session's models, and counts how often it asked for them."""

    def run(*arguments, out="out"):
        run.loads = 0
        status = main(["detect", *map(str, arguments), "--out", str(tmp_path / out)])
        run.printed = capsys.readouterr()
        return status

    def load(**options):
        run.loads += 1
        return detector

    monkeypatch.setattr(relviz, "load", load)
    return run


def files(folder):
    return sorted(path.name for path in folder.iterdir() if path.is_file())


def test_a_folder_with_strays_twins_and_a_bad_file(tmp_path, detect):
    for name, source in {"a/café 写真.JPG": COFFEE, "a/x.jpg": DOGS, "b/x.jpg": COFFEE, "a/._x.jpg": DOGS}.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, tmp_path / "in" / name)
    (tmp_path / "in/notes.txt").write_text("stray")
    (tmp_path / "in/broken.mp4").write_text("no video")
    assert detect(tmp_path / "in", "--predicates", "Next to;  on, next to", "--min-score", 0) == 1
    assert detect.loads == 1 and detect.printed.err.count("\n") == 2 and "broken.mp4" in detect.printed.err
    assert detect.printed.err.startswith("Running the models on cpu.\n")
    assert files(tmp_path / "out") == ["a-x.json", "b-x.json", "café 写真.json"]
    assert len(list((tmp_path / "out").rglob("*.json"))) == 3
    dogs = SceneGraph.load(tmp_path / "out/a-x.json")
    assert [track.label for track in dogs.objects] == ["dog", "dog"]
    assert sorted(relation.predicate for relation in dogs.relations) == ["Next to", "Next to", "on", "on"]


def test_a_second_run_makes_only_what_is_missing_or_out_of_date(tmp_path, detect):
    photo, result = shutil.copy(DOGS, tmp_path / "dogs.jpg"), tmp_path / "out/dogs.json"

    def loads(*options):
        assert detect(photo, *options) == 0
        return detect.loads

    assert (loads(), loads()) == (1, 0) and "1 up to date" in detect.printed.out
    assert loads("--overlay", "--export", "csv, GraphML") == 0
    assert files(tmp_path / "out") == ["dogs.csv", "dogs.graphml", "dogs.json", "dogs.overlay.png"]
    assert (loads("--top", 1), loads("--top", 1), loads("--top", 1, "--no-knowledge"), loads()) == (1, 0, 1, 1)
    assert files(tmp_path / "out") == ["dogs.json"]
    result.unlink()
    assert loads() == 1
    shutil.copy(COFFEE, photo)
    assert loads() == 1 and "cup" in result.read_text()


def test_a_trimmed_clip_with_the_users_boxes_and_every_export(tmp_path, detect):
    rows = (f"{frame},{id},{100 * id},50,120,200" for frame in range(1, 91) for id in (1, 2))
    (tmp_path / "boxes.txt").write_text("\n".join(rows))
    options = ("--tracks", tmp_path / "boxes.txt", "--start", "0:01", "--end", 2, "--overlay", "--export", "html")
    assert detect(BOX, *options) == 0
    assert files(tmp_path / "out") == [f"{BOX.stem}{suffix}" for suffix in (".html", ".json", ".overlay.mp4")]
    scene = SceneGraph.load(tmp_path / "out" / f"{BOX.stem}.json")
    assert [track.id for track in scene.objects] == [1, 2] and 1 <= scene.objects[0].times[0] < 1.05
    assert len(open_media(tmp_path / "out" / f"{BOX.stem}.overlay.mp4").times) == len(scene.objects[0].times)
    assert detect(BOX, DOGS, *options) == 1 and "boxes of one file" in detect.printed.err


def test_results_beside_their_inputs_are_not_taken_for_inputs(tmp_path, detect):
    shutil.copy(DOGS, tmp_path / "dogs.jpg")
    (tmp_path / "dogs.json").write_text('{"mine": 1}')
    assert detect(tmp_path, "--overlay", out=".") == detect(tmp_path, "--overlay", out=".") == 0
    assert files(tmp_path) == ["dogs.jpg", "dogs.jpg.json", "dogs.jpg.overlay.png", "dogs.json"]
    assert json.loads((tmp_path / "dogs.json").read_text()) == {"mine": 1}


def test_an_input_that_is_named_like_an_overlay_is_an_input(tmp_path, detect):
    shutil.copy(DOGS, tmp_path / "a.jpg")
    own = Path(shutil.copy(COFFEE, tmp_path / "a.overlay.png"))
    for options in ([], ["--top", 1]):
        assert detect(tmp_path, "--overlay", *options, out=".") == 0 and "2 done" in detect.printed.out
    assert own.read_bytes() == COFFEE.read_bytes() and (tmp_path / "a.jpg.overlay.png").exists()


def test_a_corrected_result_is_kept_and_exported(tmp_path, detect):
    out, options = tmp_path / "out", ("--predicates", "next to", "--min-score", 0, "--export", "csv")
    detect(DOGS, *options)
    corrected = (out / "two_dogs.json").read_text().replace('"dog"', '"cat"')
    (out / "two_dogs.json").write_text(corrected)
    for exports in ("csv,html", "csv"):
        assert (detect(DOGS, *options, "--export", exports), detect.loads) == (0, 0)
        assert "two_dogs.json was kept" in detect.printed.out and "cat 1" in (out / "two_dogs.csv").read_text()
    assert detect(DOGS, *options, "--top", 1) == 0
    assert "two_dogs.new.json" in detect.printed.out and "two_dogs.json was kept" in detect.printed.out
    assert files(out) == ["two_dogs.json", "two_dogs.new.csv", "two_dogs.new.json"]
    assert (out / "two_dogs.json").read_text() == corrected
    (out / "two_dogs.new.json").write_text("{")
    assert (detect(DOGS, *options, "--top", 1), detect.loads) == (0, 1)
    assert (out / "two_dogs.new.json").read_text() == "{" and SceneGraph.load(out / "two_dogs.new2.json").objects


def test_only_photos_whose_boxes_changed_are_done_again(tmp_path, detect):
    def write(left):
        images = [{"id": id, "file_name": photo.name} for id, photo in enumerate((DOGS, COFFEE))]
        boxes = [{"image_id": id, "category_id": 1, "bbox": [x, 20, 90, 90]} for id, x in enumerate((left, 10))]
        coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "dog"}]}
        (tmp_path / "boxes.json").write_text(json.dumps(coco))
        assert detect(DOGS, COFFEE, "--tracks", tmp_path / "boxes.json") == 0
        return detect.printed.out.splitlines()[-1]

    assert [write(left)[:20] for left in (10, 10, 30)] == [
        f"{count} done, {2 - count} up to date" for count in (2, 0, 1)
    ]
    assert SceneGraph.load(tmp_path / "out/two_dogs.json").objects[0].boxes[0, 0] == 30
    assert detect(DOGS, "--tracks", tmp_path) == 1 and "folder of the boxes" in detect.printed.err


def test_bad_input_is_refused_before_the_models_load(tmp_path, detect):
    (tmp_path / "empty").mkdir()
    for arguments in (
        [tmp_path / "gone.jpg"],
        [tmp_path / "empty"],
        [BOX, "--start", 99],
        [DOGS, "--predicates", "not on"],
        [DOGS, "--tracks", COFFEE],
    ):
        assert (detect(*arguments), detect.loads, detect.printed.err.count("\n")) == (1, 0, 1)
    for option in (("--top", 0), ("--min-score", 30), ("--export", "pdf"), ("--start", "soon")):
        with pytest.raises(SystemExit):
            detect(DOGS, *option)


def test_a_full_disk_fails_the_file_and_the_next_run_finishes_it(tmp_path, detect):
    with full_after(30_000):
        assert detect(DOGS, "--overlay") == 1
    assert detect.printed.err.endswith("two_dogs.jpg: could not be finished: File too large.\n")
    assert files(tmp_path / "out") == ["two_dogs.json"]
    assert (detect(DOGS, "--overlay"), detect.loads) == (0, 0)
    assert open_media(tmp_path / "out/two_dogs.overlay.png").media.width == open_media(DOGS).media.width


def test_models_that_cannot_load_end_the_run_with_one_line(detect, monkeypatch):
    def load(**options):
        raise RelvizError("The Hub is out of reach.")

    monkeypatch.setattr(relviz, "load", load)
    assert detect(DOGS, COFFEE) == 1 and detect.printed.err == "relviz: The Hub is out of reach.\n"


def test_ray_gives_the_same_results_though_a_worker_is_killed(tmp_path, detect):
    pytest.importorskip("ray")
    psutil = pytest.importorskip("psutil")
    arguments = [DOGS, COFFEE, BOX, shutil.copy(DOGS, tmp_path / "more.jpg"), "--end", 1, "--min-score", 0]
    command = [
        sys.executable,
        "-c",
        "import sys, relviz.cli; sys.exit(relviz.cli.main())",
        "detect",
        *map(str, arguments),
    ]
    options = ["--device", "cpu", "--out", str(tmp_path / "ray"), "--ray", "local"]
    with subprocess.Popen(
        [*command, *options], stdout=subprocess.PIPE, env=os.environ | {"PYTHONUNBUFFERED": "1"}
    ) as run:
        run.stdout.readline()
        workers = [
            child for child in psutil.Process(run.pid).children(recursive=True) if "_Worker" in "".join(child.cmdline())
        ]
        workers[0].kill()
        assert b"4 done" in run.stdout.read() and run.wait() == 0
    assert detect(*arguments) == 0 and files(tmp_path / "ray") == files(tmp_path / "out")
    for name in files(tmp_path / "out"):
        # A worker has fewer threads, so its sums may round differently in the last digit.
        ours = json.loads(
            (tmp_path / "out" / name).read_bytes(), parse_float=lambda text: pytest.approx(float(text), rel=1e-3)
        )
        assert json.loads((tmp_path / "ray" / name).read_bytes()) == ours


def test_the_command_exits_quietly_after_loading_triton():
    pytest.importorskip("triton")
    program = "import triton, relviz.cli; relviz.cli.main(['search', 'nonsense', 'cup'])"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "nonsense" in run.stderr and "leaked" not in run.stderr
