import csv
import json
import shutil
from pathlib import Path

import pytest

import relviz
from relviz import Analysis, RelvizError, SceneGraph, pipeline
from relviz.batch import Settings
from relviz.cli import main
from relviz.io.media import open_media
from relviz.models import checkpoint
from relviz.search.library import Library
from tests.clips import COFFEE

QUESTION = "dog next to dog"


def search(root, question=QUESTION, **options):
    return relviz.open_library(root / "results").search(question, **{"min_score": 0} | options)


def kept(root, name):
    return next((root / f"results/.relviz/{name}.analyses").glob("*.npz"))


@pytest.mark.parametrize("question", ["sniffing, left of", "an animal is sniffed by a dog, cup on"])
def test_search_gives_the_scores_of_score_without_the_media_or_the_detector(root, detector, monkeypatch, question):
    monkeypatch.setattr(pipeline, "ObjectDetector", lambda *options: pytest.fail("The detector was loaded."))
    shutil.rmtree(root / "media")
    answer = Library(root / "results", pipeline.load("cpu", lazy=True)).search(question, min_score=0)
    expected = {
        (scene.media.name, r.subject, r.predicate, r.object, r.start): pytest.approx(r.score, abs=1e-5)
        for path in (root / "results").rglob("*.npz")
        for scene in [detector.score(Analysis.load(path), question, min_score=0)]
        for r in scene.relations
    }
    found = {(h.file.name, h.relation.subject, h.predicate, h.relation.object, h.start): h.score for h in answer.hits}
    assert found == expected and len({key[0] for key in found}) > 2
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert any("Moved or gone" in note and "coffee.jpg" in note for note in answer.notes)


def test_top_and_the_least_score_leave_the_totals_right(root):
    everything, best = search(root), search(root, top=1)
    assert best.hits == everything.hits[:1] and (best.count, best.files, best.searched) == (len(everything.hits), 2, 4)
    assert 1.5 < best.seconds <= 2.0
    nothing = search(root, min_score=1)
    assert (nothing.hits, nothing.count) == ((), 0) and "nearest miss is dog next to dog" in nothing.notes[0]
    with pytest.raises(RelvizError, match="Type a question"):
        search(root, " ")


def test_another_question_or_checkpoint_for_detect_only_scores(root, analysed):
    command = ["detect", str(root / "media"), "--out", str(root / "results")]
    kept(root, "coffee").write_bytes(b"PK")
    assert main([*command, "--predicates", QUESTION, "--min-score", "0", "--checkpoint", "photo"]) == 0
    assert analysed == ["coffee.jpg"]
    scores = [relation.score for relation in SceneGraph.load(root / "results/pan.json").relations]
    assert scores == pytest.approx([hit.score for hit in search(root).hits if hit.file.name == "pan.mp4"], rel=1e-4)
    assert main([*command[:1], str(root / "media/pan.mp4"), *command[2:], "--end", "1"]) == 0
    assert analysed[1:] == ["pan.mp4"] and len(list(kept(root, "pan").parent.glob("*.npz"))) == 1


def test_results_with_every_export_still_serve_as_boxes_and_as_a_library(root):
    command = ["detect", str(root / "media"), "--predicates", "next to", "--min-score", "0", "--out"]
    assert main([*command, str(root / "results"), "--export", "csv,coco,mot,vtt,eaf"]) == 0
    assert len(list((root / "results").glob("pan.*"))) == 6 and search(root).searched == 4
    assert main([*command, str(root / "again"), "--tracks", str(root / "results")]) == 0
    for name in ("pan.json", "coffee.json"):
        ours, theirs = (SceneGraph.load(root / folder / name).to_dict()["objects"] for folder in ("again", "results"))
        assert ours == theirs


def test_an_updated_hub_checkpoint_outdates_the_results(monkeypatch, tmp_path):
    def digest(revision):
        monkeypatch.setattr(checkpoint, "fetch", lambda name, files: tmp_path / "snapshots" / revision)
        return Settings(0.3, models={"checkpoints": ["someone/taught"]}).digest

    assert digest("a") == digest("a") != digest("b")


def test_no_file_stops_a_search(root, analysed):
    before = {hit.score for hit in search(root).hits if hit.file.name == "two_dogs.jpg"}
    damaged = kept(root, "two_dogs")
    damaged.write_bytes(damaged.read_bytes()[:900])
    kept(root, "pan").unlink()
    (root / "media/pan.mp4").unlink()
    shutil.copy(COFFEE, root / "media/photographer.jpg")
    (root / "media/coffee.jpg").touch()
    (root / "results/cut.json").write_text('{"format": "rel')
    (root / "results/other.json").write_text("[1]")
    for _ in range(2):
        answer = search(root)
        assert sorted(hit.score for hit in answer.hits) == pytest.approx(sorted(before), abs=0.03)
        assert [note.split()[0] for note in answer.notes] == ["cut.json", "pan.json", "photographer.json"]
    assert analysed == ["two_dogs.jpg"] and answer.searched == 2


def test_corrected_labels_count(root, analysed):
    path = root / "results/two_dogs.json"
    path.write_text(path.read_text().replace('"dog"', '"cat"', 1))
    [hit] = search(root, "cat next to dog").hits
    assert (hit.file.name, hit.subject, analysed) == ("two_dogs.jpg", "cat", [])


def test_a_noun_that_the_detector_lacks_is_looked_for_once(root, analysed):
    assert not search(root, "person riding elephant").hits
    assert "was not looked for" in search(root, "person near tripod", look=False).notes[0] and analysed == []
    for _ in range(2):
        hits = search(root, "person near tripod").hits
        assert {(hit.file.name, hit.object) for hit in hits} == {("photographer.jpg", "tripod")}
    assert analysed.count("photographer.jpg") == 1 and "pan.mp4" not in analysed


def test_the_command_prints_json_and_writes_a_table_and_clips(root, capsys):
    command = ["search", str(root / "results"), QUESTION, "--min-score", "0"]
    assert main([*command, "--json", "--csv", str(root / "hits.csv"), "--clips", str(root / "clips")]) == 0
    hits = json.loads(capsys.readouterr().out)
    assert list(hits[0]) == ["file", "subject", "predicate", "object", "score", "start", "end"]
    with (root / "hits.csv").open() as table:
        assert list(csv.DictReader(table)) == [{key: str(value) for key, value in hit.items()} for hit in hits]
    for hit, clip in zip(hits, sorted((root / "clips").iterdir()), strict=True):
        media = open_media(clip).media
        assert hit["subject"] == "dog" and media.width == open_media(Path(hit["file"])).media.width
        assert media.duration >= hit["end"] - hit["start"] - 0.11
    assert main([*command, "--top", "1", "--clips", str(root / "clips")]) == 0
    assert len(list((root / "clips").iterdir())) == len(hits) + 1
    assert capsys.readouterr().out.startswith("Read as: dog | next to | dog\n0.")
    assert main(["search", str(root / "media"), QUESTION]) == 1 and "holds no results" in capsys.readouterr().err


def test_released_results_are_searched_with_their_media_beside_them(data, tmp_path):
    for folder in ("results", "media"):
        for path in (data.parent / "released/8424af4" / folder).glob("[jd]o*[yn].j*"):
            shutil.copyfile(path, tmp_path / path.name)
    hits = relviz.open_library(tmp_path).search("person riding horse", min_score=0).hits
    assert {hit.file.name for hit in hits} == {"jockey.jpg"}
