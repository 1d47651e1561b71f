"""A rating that was confirmed is never lost."""

import os
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import PureWindowsPath

import httpx
import pytest

from relviz.errors import RelvizError
from relviz.study.catalog import Catalog
from relviz.study.design import rater_names
from relviz.study.exports import export
from relviz.study.store import Answer, database_uri
from relviz.study.web import owner_notice
from tests.study.support import listener, make_study, server


def answer(study, rater, position, value=3):
    criteria = ["predicate_correctness", "contextual_relevance"]
    criteria += ["novelty_identification"] * study.store.task(rater, position)["novel"]
    return {"ratings": dict.fromkeys(criteria, value), "comment": f"{rater}/{position}"}


def address(study, rater, position):
    return f"/study/rate/{study.store.raters()[rater]['token']}/items/{position}"


def comments(study):
    return sorted(given["comment"] for item in study.store.items() for given in item["answers"])


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    (tmp_path / "bucket").mkdir()
    monkeypatch.setenv("RELVIZ_STUDY_STORAGE", str(tmp_path / "bucket"))
    return tmp_path / "bucket"


def test_twenty_raters_who_all_double_click(inputs):
    study = make_study(inputs, raters=rater_names("20"))
    work = [(rater, position) for position in range(6) for rater in range(20)]
    with listener() as (port, url), server(port), httpx.Client(base_url=url, timeout=60) as client:

        def send(task):
            return client.put(address(study, *task), json=answer(study, *task)).status_code

        with ThreadPoolExecutor(40) as raters:
            assert set(raters.map(send, [task for task in work for _ in range(2)])) == {200}
    assert comments(study) == sorted(f"{rater}/{position}" for rater, position in work)


@pytest.mark.parametrize("wiped", [False, True], ids=["own disk", "disk wiped"])
def test_confirmed_ratings_survive_a_killed_server(inputs, home, request, wiped):
    if wiped:
        request.getfixturevalue("bucket")
    study = make_study(inputs, raters=rater_names("20"))
    confirmed, enough = [], threading.Event()
    with listener() as (port, url), server(port) as process, httpx.Client(base_url=url, timeout=60) as client:

        def rate(rater):
            for position in range(12):
                try:
                    client.put(address(study, rater, position), json=answer(study, rater, position)).raise_for_status()
                except httpx.TransportError:
                    return
                confirmed.append(f"{rater}/{position}")
                if len(confirmed) >= 40:
                    enough.set()

        with ThreadPoolExecutor(20) as raters:
            running = raters.map(rate, range(20))
            enough.wait(60)
            process.kill()
            port.close()
            list(running)
    if wiped:
        shutil.rmtree(home)
    assert 40 <= len(confirmed) < 240
    assert set(confirmed) <= set(comments(Catalog().open("pilot")))


def test_the_later_answer_counts_whichever_arrives_first(study):
    study.store.save([Answer(0, 0, {}, "later", 2), Answer(0, 0, {}, "earlier", 1)])
    assert comments(study) == ["later"]


def test_a_correction_counts_after_the_clock_was_set_back(study):
    study.store.save([Answer(0, 0, {}, "from the future", 2**62)])
    study.answer(0, 0, {}, "corrected")
    assert comments(study) == ["corrected"]


def test_a_wiped_space_restores_links_media_and_the_last_answers(bucket, study, home, client):
    for value in (1, 5):
        study.answer(0, 0, **answer(study, 0, 0, value))
    (bucket / "relviz-studies" / "pilot" / "answers" / f"0-0-{2**62}.json").write_text('{"rater": 0, "posi')
    link, before = address(study, 0, 0), export(study, "json")
    shutil.rmtree(home)
    item = client.get(link).json()
    assert set(item["ratings"].values()) == {5}
    assert client.get(link.replace("items/0", f"media/{item['file']}")).status_code == 200
    assert export(Catalog().open("pilot"), "json") == before


def test_a_wiped_space_keeps_added_raters_and_replaced_links(bucket, study, home):
    first, added = study.store.raters()[0]["token"], study.add_rater("Di")
    study.answer(3, 0, {}, "by Di")
    ended = [first, added, *(study.replace_link("rater 1") for _ in range(10))]
    working = [study.replace_link("rater 1"), study.replace_link("Di")]
    before = export(study, "json"), study.store.order(3)
    shutil.rmtree(home)
    catalog = Catalog()
    assert not any(map(catalog.rater, ended))
    assert [catalog.rater(token)[1] for token in working] == [0, 3]
    assert (export(catalog.open("pilot"), "json"), catalog.open("pilot").store.order(3)) == before


@pytest.mark.parametrize("wiped", [False, True], ids=["own disk", "disk wiped"])
def test_a_deleted_study_does_not_come_back_from_the_storage(bucket, study, home, wiped):
    if wiped:
        shutil.rmtree(home)
    Catalog().delete("pilot")
    assert Catalog().names() == []
    assert not list((bucket / "relviz-studies").iterdir())


def test_a_namesake_inherits_nothing_from_an_interrupted_deletion(bucket, study, home, inputs):
    study.answer(0, 0, {}, "old")
    study.add_rater("Di")
    (bucket / "relviz-studies" / "pilot" / "id").unlink()
    shutil.rmtree(home)
    new = make_study(inputs)
    assert (comments(new), len(new.store.raters())) == ([], 3)


@pytest.mark.parametrize("name", [r"\\server\share\étude #1?%20\study.sqlite", r"C:\Users\Ann\study.sqlite"])
@pytest.mark.skipif(os.name == "nt", reason="would write to those places")
def test_sqlite_is_handed_a_windows_path_unchanged(tmp_path, monkeypatch, name):
    """Elsewhere such a path is one file's name, which shows what SQLite passed on to the system."""
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect(database_uri(PureWindowsPath(name), "rwc"), uri=True)) as database:
        database.execute("CREATE TABLE settings (json)")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_sqlite_never_runs_on_the_bucket(bucket, inputs, home, monkeypatch):
    opened, connect = [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **how: opened.append(str(path)) or connect(path, **how))
    make_study(inputs).answer(0, 0, {}, "")
    shutil.rmtree(home)
    Catalog().open("pilot").answer(0, 1, {}, "")
    assert opened
    assert not [path for path in opened if str(bucket) in path]


def test_a_study_from_before_the_storage_is_copied_to_it(study, request, home):
    study.answer(0, 0, {}, "early")
    request.getfixturevalue("bucket")
    Catalog().open("pilot").answer(0, 1, {}, "late")
    shutil.rmtree(home)
    assert comments(Catalog().open("pilot")) == ["early", "late"]


def test_a_save_that_misses_the_storage_fails(bucket, study, client):
    client.get(address(study, 0, 0))
    shutil.rmtree(bucket)
    response = client.put(address(study, 0, 0), json=answer(study, 0, 0))
    assert (response.status_code, comments(study)) == (503, [])


@pytest.mark.parametrize("exists", [False, True], ids=["no folder", "an ordinary folder"])
def test_a_space_without_a_bucket_refuses(bucket, inputs, client, monkeypatch, exists):
    monkeypatch.setenv("SPACE_ID", "someone/relviz")
    monkeypatch.setattr(os.path, "ismount", lambda path: str(path) == "/")
    if not exists:
        bucket.rmdir()
    with pytest.raises(RelvizError, match="mount a private storage bucket"):
        make_study(inputs)
    assert "mount a private storage bucket" in client.get("/study/rate/token/session").json()["detail"]
    assert "mount a private storage bucket" in owner_notice("http://127.0.0.1:7860")


def test_a_space_with_a_bucket_starts(bucket, inputs, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "someone/relviz")
    monkeypatch.setattr(os.path, "ismount", lambda path: path == bucket)
    assert make_study(inputs).storage.folder.parent == bucket


def test_another_schema_is_refused_and_spoils_no_other_study(inputs, study, client):
    with closing(sqlite3.connect(make_study(inputs, "newer").store.folder / "study.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(RelvizError, match="schema version 3"):
        Catalog().open("newer")
    assert client.get(address(study, 0, 0)).status_code == 200
