import json
import shutil
from dataclasses import replace

import pytest

import relviz
from relviz import RelvizError, SceneGraph
from relviz.cli import main
from relviz.models import checkpoint
from relviz.search.library import Library
from relviz.search.teaching import teach


def scores(library, question):
    hits = library.search(question, min_score=0).hits
    return {(h.file.name, h.relation.subject, h.predicate, h.relation.object, h.start): h.score for h in hits}


def test_marks_on_hits_rank_the_rest_anew_and_change_nothing_else(root, detector, tmp_path):
    library = relviz.open_library(root / "results")
    assert "does not know" in library.search("zorps").notes[0]
    hits = library.search("zorping", min_score=0).hits
    marked = [hit for hit in hits if hit.file.name in ("two_dogs.jpg", "coffee.jpg")]
    lesson = teach(detector, [library.mark(hit, hit.subject == "dog") for hit in marked])
    assert [accuracy[:2] for accuracy in lesson.accuracies] == [("zorping", 2)]
    lesson.save(tmp_path / "taught")
    taught = replace(library, detector=detector.with_checkpoint(tmp_path / "taught"))
    answer = taught.search("zorps")
    assert {hit.file.name for hit in answer.hits} == {"two_dogs.jpg", "pan.mp4"} and not answer.notes
    assert scores(taught, "holding, next to, person zorping") == scores(library, "holding, next to, person zorping")


@pytest.mark.parametrize("predicate", ["zorping", "zorped by"])
@pytest.mark.parametrize("verdict", [True, False])
def test_a_mark_moves_its_own_triplet_and_not_the_reverse(root, detector, predicate, verdict):
    library = relviz.open_library(root / "results")
    hit = library.search(f"cup {predicate} table", min_score=0).hits[0]
    lesson = teach(detector, [library.mark(hit, verdict)] * 5)
    taught = Library(library.folder, detector.with_model(lesson.probes))
    after = taught.search(f"cup {predicate} table", min_score=0).hits[0]
    assert after.score > 0.5 if verdict else after.score < hit.score
    assert not after.relation.novel and lesson.accuracies[0].after is None and "All marks" in lesson.notes[0]
    assert scores(taught, f"table {predicate} cup") == scores(library, f"table {predicate} cup")


def judge(path, verdict, predicate="zorping"):
    record = json.loads(path.read_bytes())
    relation = {"subject": 0, "predicate": predicate, "object": 1, "score": 0.5, "end": record["media"]["duration"]}
    record["relations"] = [relation | {"verdict": verdict}, relation | {"predicate": "holding"}]
    path.write_text(json.dumps(record))


def test_the_command_reads_results_and_scene_graphs_with_their_media_beside_them(root, analysed, capsys):
    command = ["teach", str(root), "--out", str(root / "taught")]
    assert main(command) == 1 and "No relation is marked" in capsys.readouterr().err
    for name, verdict in {"two_dogs": True, "pan": True, "coffee": False}.items():
        judge(root / f"results/{name}.json", verdict)
    shutil.move(root / "results/coffee.json", root / "media")
    shutil.copy(root / "results/pan.json", root / "lost.json")
    assert SceneGraph.load(root / "lost.json").to_dict()["relations"][0]["verdict"] is True
    assert main(command) == main(command) == 0 and analysed == ["coffee.jpg"]
    printed = capsys.readouterr()
    assert "zorping: 2 right and 1 wrong; accuracy" in printed.out and "lost.json was passed over" in printed.err
    assert checkpoint.load(root / "taught").config.vocabulary == ("zorping",)


def test_a_trained_checkpoint_is_not_replaced(root, capsys):
    checkpoint.save(checkpoint.load("calibration"), root / "mine")
    assert main(["teach", str(root), "--out", str(root / "mine")]) == 1 and "did not make" in capsys.readouterr().err
    with pytest.raises(RelvizError, match="No relation is marked"):
        teach(relviz.load(), [])


def test_a_released_studys_ratings_teach(data, tmp_path, monkeypatch, capsys):
    shutil.copytree(data.parent / "released/8424af4/studies", tmp_path / "studies", copy_function=shutil.copyfile)
    monkeypatch.setenv("RELVIZ_STUDIES", str(tmp_path / "studies"))
    assert main(["teach", "--study", "scripted", "--out", str(tmp_path / "taught")]) == 0
    printed = capsys.readouterr()
    assert checkpoint.load(tmp_path / "taught").config.probes and "right and" in printed.out and not printed.err
