"""A study that the first release stored, with scripted ratings."""

import shutil

import pytest

from relviz.cli import main
from relviz.study.catalog import Catalog


@pytest.fixture
def released(data, home):
    folder = data.parent / "released" / "8424af4"
    for file in (folder / "studies").rglob("*"):
        if file.is_file():
            (copy := home / file.relative_to(folder / "studies")).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    return folder


def exported(tmp_path):
    assert main(["study", "export", "scripted", "--out", str(tmp_path / "ratings.csv")]) == 0
    return (tmp_path / "ratings.csv").read_bytes()


def test_it_opens_whole_and_unchanged_and_exports_the_same_ratings(released, home, client, tmp_path):
    assert exported(tmp_path) == (released / "ratings.csv").read_bytes()
    raters = Catalog().open("scripted").store.raters()
    assert [(rater["name"], rater["answered"]) for rater in raters] == [("rater 1", 10), ("rater 2", 10)]
    original = released / "studies" / "scripted"
    for rater in raters:
        link = f"/study/rate/{rater['token']}"
        assert client.get(f"{link}/session").json()["answered"] == [True] * 10
        for position, answer in client.get(f"{link}/answers").json()["answers"].items():
            item = client.get(f"{link}/items/{position}").json()
            assert item["ratings"] == answer["ratings"]
            assert (
                client.get(f"{link}/media/{item['file']}").content == (original / "media" / item["file"]).read_bytes()
            )
    assert (home / "scripted" / "study.sqlite").read_bytes() == (original / "study.sqlite").read_bytes()


def test_it_takes_a_new_rater_and_keeps_its_ratings(released, client, tmp_path):
    link = f"/study/rate/{Catalog().open('scripted').add_rater('Di')}"
    assert client.put(f"{link}/items/0", json={"ratings": {}}).json()["saved"]
    rows = exported(tmp_path).splitlines()
    assert [row for row in rows if b",Di," not in row] == (released / "ratings.csv").read_bytes().splitlines()
    assert any(b",Di," in row for row in rows)
