import json
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from relviz.cli import main
from relviz.study.catalog import Catalog
from relviz.study.criteria import asked
from relviz.study.ratings import read_csv


def test_from_creation_to_the_chart(inputs, tmp_path, capsys):
    def run(*words):
        assert main(["study", *map(str, words)]) == 0
        return capsys.readouterr().out

    systems = ["--system", f"A & B={inputs / 'ours'}", "--system", inputs / "theirs.json"]
    created = run("create", inputs / "clips", *systems, "--raters", "Ann; Bo", "--novel", "Grooming", "--top", 3)
    assert created.startswith("2 raters: “Ann”, “Bo”.")
    assert created.count("/study/rate/") == 2
    study = Catalog().open("clips")
    for rater in range(2):
        for position in range(12):
            study.answer(
                rater, position, dict.fromkeys(asked(study.store.task(rater, position)["novel"]), 1 + position % 5), ""
            )
    assert "Ann\t12 of 12\thttps://lab.example/study/rate/" in run(
        "links", "clips", "--address", "https://lab.example/"
    )

    run("export", "clips", "--out", tmp_path / "ratings.csv")
    assert run("export", "clips") == (tmp_path / "ratings.csv").read_bytes().decode("utf-8-sig")
    assert run("export", "clips").startswith("item,system,annotator,criterion,rating,")
    results = json.loads(run("report", tmp_path / "ratings.csv", "--json"))
    assert results == json.loads(run("report", "clips", "--json"))
    assert results["systems"] == ["A & B", "theirs"]
    assert f"{results['alpha']['predicate_correctness']:.3f}" in run("report", "clips")

    run("export", "clips", "--out", tmp_path / "figure.svg")
    assert len(ElementTree.parse(tmp_path / "figure.svg").findall(".//*[@class='bar']")) == 5
    run("report", tmp_path / "ratings.csv", "--html", tmp_path / "report.html")
    assert "A &amp; B" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["report", "gone.csv"], "gone.csv cannot be read"),
        (["report", "other"], "no study named other"),
        (["export", "pilot", "--out", "ratings.xlsx"], "must end in one of .csv"),
        (["export", "pilot", "--out", "taken.csv"], "relviz: taken.csv: "),
        (["create", "nowhere"], "nowhere is not a folder"),
        (["create", "nowhere", "--raters", "Ann, Bo, ann"], "“Ann” and “ann”"),
        (["add-rater", "pilot", "RATER 2"], "“rater 2” and “RATER 2”"),
        (["add-rater", "pilot", "Di, Ed"], "one rater's name"),
        (["replace-link", "pilot", "Di"], "no rater named Di"),
        (["delete", "pilot"], "add --yes"),
        (["delete", "..", "--yes"], "no study named .."),
    ],
)
def test_a_mistake_gets_one_sentence(study, capsys, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.csv").mkdir()
    assert main(["study", *words]) == 1
    assert message in capsys.readouterr().err
    assert [rater["name"] for rater in study.store.raters()] == ["rater 1", "rater 2", "rater 3"]


def test_the_raters_are_shown_before_the_models_load(inputs, capsys, monkeypatch):
    def interrupt(args):
        raise KeyboardInterrupt

    monkeypatch.setattr("relviz.cli.study.load_detector", interrupt)
    assert main(["study", "create", str(inputs / "clips"), "--raters", "Ann Bo Cy"]) == 130
    assert capsys.readouterr().out == "1 rater: “Ann Bo Cy”. If these are several people, put commas between them.\n"


def test_one_of_anything_is_singular(inputs, tmp_path, capsys):
    choices = ["--system", str(inputs / "ours"), "--top", "1", "--clips", "1", "--raters", "1"]
    assert main(["study", "create", str(inputs / "clips"), *choices]) == 0
    Catalog().open("clips").answer(0, 0, {"predicate_correctness": 3}, "")
    assert main(["study", "export", "clips", "--out", str(tmp_path / "report.html")]) == 0
    shown = capsys.readouterr().out + (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "1 item from 1 clip," in shown
    assert not re.findall(r"\b1 (?:clip|item|rater|rating|answer)s", shown)


def test_raters_change_and_a_study_is_deleted(study, home, capsys):
    old = study.store.raters()[1]["token"]
    assert main(["study", "add-rater", "pilot", "Zoë"]) == main(["study", "replace-link", "pilot", "Rater 2"]) == 0
    added, replaced = (line.split("\t") for line in capsys.readouterr().out.splitlines())
    assert (added[:2], replaced[:2]) == (["Zoë", "0 of 12"], ["rater 2", "0 of 12"])
    assert [study.store.rater_id(link.split("/")[-1]) for link in (added[2], replaced[2], old)] == [3, 1, None]
    assert main(["study", "delete", "pilot", "--yes"]) == 0
    assert not list(home.iterdir())


@pytest.mark.parametrize(("typed", "left"), [("y", ["pilot"]), ("pilot", [])])
def test_deleting_at_a_terminal_takes_the_studys_name(study, monkeypatch, typed, left):
    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True, readline=lambda: f"{typed}\n"))
    assert main(["study", "delete", "pilot"]) == len(left)
    assert Catalog().names() == left


def test_a_csv_with_accents_starts_with_the_mark_that_excel_needs(study, tmp_path):
    study.answer(0, 0, {}, "déjà vu")
    assert main(["study", "export", "pilot", "--out", str(tmp_path / "ratings.csv")]) == 0
    assert (tmp_path / "ratings.csv").read_bytes().startswith(b"\xef\xbb\xbfitem,")
    assert {row.comment for row in read_csv(tmp_path / "ratings.csv")} == {"déjà vu"}
