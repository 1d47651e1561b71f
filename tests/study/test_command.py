import json
from xml.etree import ElementTree

import pytest

from relviz.cli import main
from relviz.study.criteria import asked
from relviz.study.library import Library


def test_from_creation_to_the_chart(inputs, tmp_path, capsys):
    def run(*words):
        assert main(["study", *map(str, words)]) == 0
        return capsys.readouterr().out

    systems = ["--system", f"A & B={inputs / 'ours'}", "--system", inputs / "theirs.json"]
    created = run("create", inputs / "clips", *systems, "--raters", "Ann; Bo", "--novel", "Grooming", "--top", 3)
    assert created.count("/study/rate/") == 2
    study = Library().open("clips")
    for rater in range(2):
        for position in range(12):
            study.answer(
                rater, position, dict.fromkeys(asked(study.store.task(rater, position)["novel"]), 1 + position % 5), ""
            )
    assert "Ann\t12 of 12\thttps://lab.example/study/rate/" in run(
        "links", "clips", "--address", "https://lab.example/"
    )

    run("export", "clips", "--out", tmp_path / "ratings.csv")
    assert run("export", "clips") == (tmp_path / "ratings.csv").read_bytes().decode()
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
    ],
)
def test_a_mistake_gets_one_sentence(study, capsys, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.csv").mkdir()
    assert main(["study", *words]) == 1
    assert message in capsys.readouterr().err
