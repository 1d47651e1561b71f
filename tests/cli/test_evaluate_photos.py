import json
import shutil

from relviz.cli import main
from relviz.io.files import ASSETS
from tests.photo_support import RIDER, embedder, write_vrd

PERSON, HORSE = RIDER
TRAIN = {"a.jpg": [(PERSON, "on", HORSE), (HORSE, "under", PERSON), (PERSON, "wear", ("hat", [280, 50, 350, 90]))]}


def test_predicate_detection_with_its_predictions(tmp_path, capsys):
    folder = write_vrd(tmp_path / "vrd", TRAIN, {"b.jpg": [(PERSON, "on", HORSE)], "empty.jpg": []})
    assert main(["evaluate", "vrd", str(folder), "--json", "--predictions", str(tmp_path / "out.json")]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["model"]["k=1 R@50"] == figures["frequency"]["k=1 R@50"] == figures["proposals"]["50%"] == 100
    predictions = json.loads((tmp_path / "out.json").read_text())
    best = predictions["b.jpg"][0]
    assert (best["subject"], best["predicate"]) == ({"label": "person", "box": PERSON[1]}, "on")
    assert (len(predictions["b.jpg"]), predictions["empty.jpg"]) == (3, [])


def test_relationship_detection_needs_photos_and_finds_what_is_in_them(tmp_path, capsys):
    from relviz.backbones.detector import ObjectDetector
    from relviz.perception.perceiver import Perceiver

    found = Perceiver(ObjectDetector(None, embedder().clip.device), embedder().clip).analyze(ASSETS / "two_dogs.jpg")
    one, other, *_ = ((track.label, track.boxes[0].tolist()) for track in found.tracks if track.label == "dog")
    scenes = {"two_dogs.jpg": [(one, "next to", other)]}
    command = ["evaluate", "vrd", str(write_vrd(tmp_path, scenes, scenes)), "--task", "relationship", "--json"]
    assert main(command) == 1
    assert "needs the photos" in capsys.readouterr().err
    shutil.copy(ASSETS / "two_dogs.jpg", tmp_path)
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["model"]["k=1 R@50"] == 100
