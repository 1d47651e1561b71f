import json

from relviz.cli import main
from relviz.io.files import ASSETS
from relviz.research.datasets.photo_scenes import photo_scene
from relviz.research.evaluation.objects import counts


def test_a_hit_needs_the_name_and_the_box_and_wearing_needs_the_wearer_too():
    man, pants, hat = (0, 0, 50, 100), (0, 50, 50, 100), (10, 0, 30, 10)
    truth = photo_scene("a", None, [(("man", man), "wear", ("pant", pants)), (("man", man), "wear a", ("hat", hat))])
    wearers = [("person", man), ("person", (60, 0, 99, 100)), ("person", man)]
    things = [("pants", (0, 60, 50, 100)), ("hat", hat), ("hat", pants)]
    found = photo_scene("a", None, [(one, "wearing", thing) for one, thing in zip(wearers, things, strict=True)])
    assert counts(truth, found, ["pants", "hat"]) == {
        "things annotated": 2,
        "things found": 2,
        "boxes claimed": 3,
        "boxes that hit": 2,
        "wearing annotated": 2,
        "wearing found": 1,
        "wearing claimed": 3,
    }


def test_the_command_counts_the_things_that_were_missed(tmp_path, capsys, monkeypatch, detector):
    monkeypatch.setattr("relviz.load", lambda **options: detector)
    (tmp_path / "1.jpg").write_bytes((ASSETS / "photographer.jpg").read_bytes())
    man, coat, hat = (
        {"name": name, "x": 0, "y": y, "w": w, "h": h}
        for name, y, w, h in [("man", 60, 330, 450), ("coat", 105, 290, 405), ("hat", 0, 40, 40)]
    )
    triplets = [{"subject": man, "predicate": "wear", "object": thing} for thing in (coat, hat)]
    (tmp_path / "relationships_test.json").write_text(json.dumps([{"image_id": 1, "relationships": triplets}]))
    assert main(["evaluate", "objects", str(tmp_path), "--objects", "coat, hat", "--half", "both", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["things found, %"], figures["wearing annotated"]) == (50, 2)
