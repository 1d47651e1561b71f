"""Many visitors, many requests, and jobs that go wrong, through the requests that the page makes."""

import gc
import io
import itertools
import socket
import time
import tracemalloc
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from PIL import Image

from relviz.ui import jobs
from tests.clips import DOGS, picture
from tests.disk import full_after

BOXES = b"1,1,5,5,20,30,1,person\n1,2,20,10,30,30,1,horse\n"
NUMBERS = itertools.count(100)


@contextmanager
def visiting(web, name, content, boxes=BOXES):
    token = web.post("/relviz/visits").json()["token"]
    web.put(f"/relviz/visits/{token}/files/source", params={"name": name}, content=content).raise_for_status()
    web.put(f"/relviz/visits/{token}/files/boxes?name=boxes.txt", content=boxes).raise_for_status()
    yield token
    web.delete(f"/relviz/visits/{token}")


def outcome(web, token, job):
    while "stage" in (state := web.get(f"/relviz/visits/{token}/jobs/{job}").json()):
        time.sleep(0.02)
    return state


def ask(web, token, predicates="next to", job=None, **more):
    """Ask as the page does, as a new visitor of Gradio's. The outcome comes with the number of its `job`."""
    job, session = job or next(NUMBERS), {"session_hash": uuid.uuid4().hex}
    question = {"source": "source", "attachment": "boxes", "predicates": predicates, **more}
    event = {"fn_index": 0, "data": [], "event_data": {"token": token, "job": job, "question": question}}
    web.post("/gradio_api/queue/join", json=event | session).raise_for_status()
    web.get("/gradio_api/queue/data", params=session)
    return outcome(web, token, job) | {"job": job}


def export(web, token, answer, kind, job=None):
    job = job or next(NUMBERS)
    started = web.post(f"/relviz/visits/{token}/downloads/{job}", json={"shown": answer["job"], "kind": kind})
    return started.json() or outcome(web, token, job)


def small_photo():
    Image.fromarray(picture(size=(64, 48))).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def kept(app):
    return {path for path in app.visits.rglob("*") if path.is_file()}


def wait_for(condition):
    while not condition():
        time.sleep(0.02)


@pytest.fixture
def listener():
    """A port of the test's own. Leaving checks that nothing called it."""
    with socket.create_server(("127.0.0.1", 0)) as port:
        yield f"http://127.0.0.1:{port.getsockname()[1]}"
        port.setblocking(False)
        with pytest.raises(BlockingIOError):
            port.accept()


def test_eight_visitors_at_once_each_get_their_own_answer_and_download(web):
    def visit(word):
        boxes = BOXES.replace(b"horse", f"thing {word}".encode())
        with visiting(web, f"{word}.jpg", small_photo(), boxes) as token:
            answer = ask(web, token, word)
            return answer["view"]["scene"], web.get(export(web, token, answer, "json")["url"]).json()

    words = ["on", "under", "behind", "beside", "chasing", "licking", "watching", "following"]
    with ThreadPoolExecutor(8) as pool:
        for word, (shown, saved) in zip(words, pool.map(visit, words), strict=True):
            assert shown == saved
            assert (shown["media"]["name"], shown["predicates"]) == (f"{word}.jpg", [word])
            assert [one["label"] for one in shown["objects"]] == ["person", f"thing {word}"]


def test_memory_is_flat_over_200_requests(app, web):
    """Each visitor brings a file, asks about it and leaves, which takes at least five requests."""

    def visits(count):
        for _ in range(count):
            with visiting(web, "small.jpg", photo, BOXES) as token:
                assert ask(web, token)["view"]["scene"]["relations"]
        gc.collect()
        return tracemalloc.get_traced_memory()[0], psutil.Process().memory_info().rss, kept(app)

    photo = small_photo()
    visits(2)
    tracemalloc.start()
    try:
        before, after = visits(5), visits(40)
    finally:
        tracemalloc.stop()
    assert after[0] - before[0] < 300_000  # Caches of paths and patterns, which have a fixed size, are still filling.
    assert after[1] - before[1] < 50_000_000
    assert after[2] <= before[2]


def test_a_job_that_crashes_frees_its_turn_and_shows_no_details(app, web, monkeypatch):
    with visiting(web, "small.jpg", small_photo(), BOXES) as token:
        with monkeypatch.context() as patch:
            patch.setattr(app.engine, "analyze", lambda *arguments, **options: {}["/secret"])
            for _ in range(3):
                assert ask(web, token)["error"] == "Something went wrong on the server, and its log has the details."
        assert "view" in ask(web, token)


def test_jobs_that_are_cancelled_halfway_leave_nothing_and_can_run_again(app, web, clip, monkeypatch):
    report = jobs.report

    def cancelling(visit, job, stage, fraction):
        if job.number in (1, 3) and fraction > 0.3:
            web.post(f"/relviz/visits/{visit.token}/jobs/{job.number}/cancel")
        report(visit, job, stage, fraction)

    monkeypatch.setattr(jobs, "report", cancelling)
    with visiting(web, clip.name, clip.read_bytes(), BOXES) as token:
        before = kept(app)
        assert (ask(web, token, job=1)["error"], kept(app) - before) == ("Cancelled.", set())
        assert "view" in (answer := ask(web, token, job=2))
        before = kept(app)
        assert (export(web, token, answer, "overlay", job=3)["error"], kept(app) - before) == ("Cancelled.", set())
        assert web.get(export(web, token, answer, "overlay", job=4)["url"]).is_success
        web.post(f"/relviz/visits/{token}/jobs/5/cancel")  # It overtakes its job.
        assert ask(web, token, job=5)["error"] == "Cancelled."


def test_a_full_disk_gets_a_sentence_and_leaves_nothing(app, web, clip):
    with visiting(web, clip.name, clip.read_bytes(), BOXES) as token:
        before = kept(app)
        with full_after(30_000):
            other = web.post("/relviz/visits", json={}).json()["token"]
            refused = web.put(f"/relviz/visits/{other}/files/source?name=a.jpg", content=bytes(40_000))
            assert "File too large" in refused.json()["error"]
            assert "File too large" in ask(web, token)["error"]
        assert kept(app) <= before
        assert "view" in (answer := ask(web, token))
        before = kept(app)
        with full_after(30_000):
            assert all("File too large" in export(web, token, answer, kind)["error"] for kind in ("overlay", "html"))
        assert kept(app) <= before
        assert web.get(export(web, token, answer, "html")["url"]).text.endswith("</html>\n")


def test_an_interrupted_upload_is_not_kept_and_an_interrupted_download_can_be_repeated(app, web):
    before, token = kept(app), web.post("/relviz/visits", json={}).json()["token"]
    with socket.create_connection((web.base_url.host, web.base_url.port)) as line:
        request = f"PUT /relviz/visits/{token}/files/source?name=a.jpg HTTP/1.1\r\nHost: {web.base_url.host}\r\n"
        line.sendall(f"{request}Content-Length: 9999\r\n\r\nthe first part".encode())
        wait_for(lambda: kept(app) - before)
    wait_for(lambda: kept(app) <= before)
    assert "drop it in again" in ask(web, token)["error"]

    with visiting(web, "small.jpg", small_photo(), BOXES) as token:
        url = export(web, token, ask(web, token), "html")["url"]
        with web.stream("GET", url) as response:
            next(response.iter_raw())
        assert web.get(url).text.endswith("</html>\n")


def test_what_is_past_a_limit_does_not_wait_in_the_queue(app, web):
    with ExitStack() as others, visiting(web, "dogs.jpg", DOGS.read_bytes()) as token:
        for _ in range(2):
            others.enter_context(app.engine.turn())
        assert "limit of 500" in ask(web, token, ", ".join(f"near {number}" for number in range(501)))["error"]
        assert "negation" in ask(web, token, "not on")["error"]


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8", "list.ffconcat", "list.mpd"])
def test_an_uploaded_playlist_opens_no_file_and_no_address(web, clip, listener, name):
    for target in (clip, f"{listener}/clip.ts"):
        for text in (
            f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{target}\n#EXT-X-ENDLIST\n",
            f"ffconcat version 1.0\nfile '{target}'\n",
            '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><Period><AdaptationSet mimeType="video/mp4">'
            f"<Representation><BaseURL>{target}</BaseURL></Representation></AdaptationSet></Period></MPD>",
        ):
            with visiting(web, name, text.encode()) as token:
                assert "is not a photo or a video" in ask(web, token)["error"]


def test_the_server_fetches_no_address_in_place_of_a_file(web, listener):
    address = {"path": f"{listener}/a.jpg", "meta": {"_type": "gradio.FileData"}}
    called = web.post("/gradio_api/call/detect", json={"data": [address, "", "", 0, None, None, None, "default"]})
    assert "fetches no addresses" in web.get(f"/gradio_api/call/detect/{called.json()['event_id']}").text
    with visiting(web, "small.jpg", small_photo()) as token:
        assert "cannot be read" in ask(web, token, source=address)["error"]
        assert ask(web, token, source=address["path"])["expired"]


def test_a_visit_hands_out_only_its_own_preview_and_downloads(app, web):
    with visiting(web, "mine.jpg", small_photo(), BOXES) as mine, visiting(web, "a.jpg", small_photo()) as other:
        answer = ask(web, mine)
        url = export(web, mine, answer, "json")["url"]
        [upload] = app.visits.glob("*/source/mine.jpg")
        assert web.get(url).is_success
        assert web.get(url.replace(mine, other)).status_code == 404
        assert web.get(url.replace(mine, "x" * len(mine))).status_code == 404
        for name in ("..%2Fsource%2Fmine.jpg", f"..%2F..%2F{upload.parents[1].name}%2Fdownloads%2Fmine.json", "*"):
            assert not any(
                web.get(f"/relviz/visits/{mine}/{route}/{name}").is_success for route in ("downloads", "clips")
            )
        assert "no export called" in export(web, mine, answer, "/../../x")["error"]
