"""The server without a browser: /detect, and what it does and does not hand out."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from relviz.errors import RelvizError
from relviz.io.files import ASSETS
from relviz.io.media import photo
from relviz.ui import uploads
from tests import staged

PHOTO = ASSETS / "two_dogs.jpg"


@pytest.fixture(scope="module")
def client(app):
    return Client(app.url, verbose=False, analytics_enabled=False)


def open_visit(web):
    return "/relviz/visits/" + web.post("/relviz/visits", json={}).json()["token"]


def test_detect_returns_what_python_does(client, detector):
    scene = client.predict(handle_file(PHOTO), "next to; Biting", min_score=0, api_name="/detect")
    wanted = detector.score(detector.analyze(PHOTO), ["next to", "Biting"], min_score=0).to_dict()
    assert scene["objects"] == wanted["objects"]
    assert [one["predicate"] for one in scene["relations"]] == [one["predicate"] for one in wanted["relations"]]
    assert {one["predicate"] for one in scene["relations"]} == {"next to", "Biting"}


def test_detect_looks_for_a_noun_that_the_detector_lacks(app, client, monkeypatch):
    asked = []
    monkeypatch.setattr(
        app.engine, "analyze", lambda *given, objects, **options: asked.append(objects) or staged.clip()
    )
    client.predict(handle_file(PHOTO), "dog wearing collar", "leash", api_name="/detect")
    assert asked == [["leash", "collar"]]


def test_detect_needs_only_a_file(client, clip):
    scene = client.predict(handle_file(clip), api_name="/detect")
    assert (scene["format"], scene["media"]["kind"], scene["typed"]) == ("relviz", "video", False)


def test_detect_names_a_bad_file(client, tmp_path):
    (tmp_path / "notes.mp4").write_text("words")
    with pytest.raises(AppError, match=r"notes\.mp4 is not a photo or a video"):
        client.predict(handle_file(tmp_path / "notes.mp4"), api_name="/detect")


def test_eight_callers_at_once_each_get_their_own_answer(client, tmp_path):
    words = ["on", "under", "behind", "beside", "chasing", "licking", "watching", "following"]

    def call(word):
        photo = shutil.copy(PHOTO, tmp_path / f"{word}.jpg")
        return client.predict(handle_file(photo), word, min_score=0, api_name="/detect")

    with ThreadPoolExecutor(8) as pool:
        for word, scene in zip(words, pool.map(call, words), strict=True):
            assert (scene["media"]["name"], {one["predicate"] for one in scene["relations"]}) == (f"{word}.jpg", {word})


@pytest.mark.parametrize("how", ["hangs up", "cancels"])
def test_detect_decodes_no_photo_in_the_queue_and_stops_for_a_caller_that_leaves(app, web, monkeypatch, how):
    turn, decoded, waiting, stopped = app.engine.turn, [], threading.Event(), threading.Event()

    def watched(progress):
        def report(stage, fraction):
            waiting.set()
            try:
                progress(stage, fraction)
            except RelvizError:
                stopped.set()
                raise

        return turn(report)

    monkeypatch.setattr(app.engine, "turn", watched)
    monkeypatch.setattr(photo, "photo_from_image", lambda *given: decoded.append(given))
    [path] = web.post("/gradio_api/upload", files={"files": ("mine.jpg", PHOTO.read_bytes())}).json()
    data = [{"path": path, "meta": {"_type": "gradio.FileData"}}, "", "", 0, None, None, None, "default"]
    caller = {"fn_index": 1, "session_hash": how.replace(" ", "")}
    with turn(), turn():
        event = web.post("/gradio_api/queue/join", json={**caller, "data": data}).json()
        with web.stream("GET", "/gradio_api/queue/data", params={"session_hash": caller["session_hash"]}):
            assert waiting.wait(60) and not stopped.is_set()
            if how == "cancels":
                web.post("/gradio_api/cancel", json={**caller, **event})
                assert stopped.wait(60)
        assert stopped.wait(60)
    assert not decoded


def test_no_upload_is_handed_out_by_its_path(app, web, tmp_path):
    [through_gradio] = web.post("/gradio_api/upload", files={"files": ("mine.jpg", b"mine")}).json()
    web.put(f"{open_visit(web)}/files/source?name=theirs.jpg", content=b"theirs")
    [through_page] = app.visits.glob("*/source/theirs.jpg")
    for path in (through_gradio, through_page, PHOTO):
        assert web.get(f"/gradio_api/file={path}").status_code == 403
        assert web.get(f"/gradio_api/file/{path}").status_code == 403


@pytest.mark.parametrize("route", ["process_recording", "deep_link", "proxy=x", "component_server", "stream/x"])
def test_gradios_other_routes_are_closed(web, route):
    assert {web.request(method, f"/gradio_api/{route}").status_code for method in ("GET", "POST")} == {403}


def test_detect_reads_no_file_of_the_servers(client):
    with pytest.raises(AppError):
        client.predict({"path": str(PHOTO)}, api_name="/detect")


@pytest.mark.parametrize("name", ["../../up.jpg", "..", "a\\b.jpg", "é" * 300 + ".jpg", "nul\0.jpg"])
def test_an_upload_stays_in_its_folder_whatever_its_name(app, web, name):
    before = {path for path in app.visits.parent.rglob("*") if path.is_file()}
    visit = open_visit(web)
    assert web.put(f"{visit}/files/source", params={"name": name}, content=b"x").is_success
    [added] = {path for path in app.visits.parent.rglob("*") if path.is_file()} - before
    assert added.parents[2] == app.visits
    assert not web.get(f"{visit}/downloads/..").is_success
    web.delete(visit)
    assert not added.parents[1].exists()
    assert web.get(f"{visit}/jobs/1").status_code == 404


@pytest.mark.parametrize("content", [b"x" * 11, iter([b"x" * 6] * 2)], ids=["announced", "streamed"])
def test_an_upload_past_the_limit_is_refused_and_not_kept(app, web, monkeypatch, content):
    monkeypatch.setitem(uploads.MAX_BYTES, "source", 10)
    response = web.put(f"{open_visit(web)}/files/source?name=large.mp4", content=content)
    assert "large.mp4 is over the limit" in response.json()["error"]
    assert not [path for path in app.visits.rglob("*") if path.is_file() and path.read_bytes()[:3] == b"xxx"]
