"""A Space on ZeroGPU: the real `spaces` package, against a stand-in for its scheduler on loopback."""

import json
import os
import re
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import PIPE, Popen
from urllib.parse import parse_qsl, urlsplit

import httpx
import numpy as np
import pytest
import torch
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from relviz.errors import RelvizError
from relviz.limits import MAX_ZERO_GPU_SECONDS
from relviz.ui.zero_gpu import gpu_seconds
from tests.clips import BOX, DOGS, encode

VISITOR = "header.e30.signature"  # A token whose payload is {}.
GRANTED = 200, "application/json", json.dumps({"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "0", "allowToken": "a"})
OVER_QUOTA = 429, "application/json", json.dumps({"left": 3, "wait": 3600})
QUEUE_TIMED_OUT = 200, "text/event-stream", "event: failed\n\n"


class Scheduler(BaseHTTPRequestHandler):
    def do_POST(self):
        address, answer = urlsplit(self.path), (200, "text/plain", "")
        if address.path == "/schedule":
            self.server.requests.append(dict(parse_qsl(address.query)))
            answer = self.server.answer
        status, kind, body = answer
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    if sys.platform != "linux" or not torch.version.cuda:
        pytest.skip("ZeroGPU needs Linux and a build of PyTorch for CUDA")
    folder = tmp_path_factory.mktemp("space")
    (folder / "cgroup").write_text("0::/space\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), Scheduler) as scheduler:
        threading.Thread(target=scheduler.serve_forever, daemon=True).start()
        environment = os.environ | {
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{scheduler.server_port}",
            "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
            "ZEROGPU_OFFLOAD_DIR": str(folder / "tensors"),
            "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(folder / "nothing"),  # Or it deletes models from the Hub's cache.
            "RELVIZ_STUDIES": str(folder / "studies"),
            "TMPDIR": str(folder),
            "GRADIO_ANALYTICS_ENABLED": "False",
        }
        command = [sys.executable, "-m", "tests.ui.zero_gpu_space"]
        pipes = {"stdin": PIPE, "stdout": PIPE, "text": True}
        with Popen(command, cwd=Path(__file__).parents[2], env=environment, start_new_session=True, **pipes) as app:
            try:
                url = next(line for line in app.stdout if line.startswith("http")).strip()
                client = Client(url, headers={"X-IP-Token": VISITOR}, verbose=False, analytics_enabled=False)
                scheduler.detect = lambda path, **form: client.predict(handle_file(path), api_name="/detect", **form)
                address = f"{url.rstrip('/')}/relviz/"
                headers = {"X-IP-Token": VISITOR, "X-Gradio-User": "app"}
                with httpx.Client(base_url=address, headers=headers, trust_env=False) as scheduler.web:
                    yield scheduler
                client.close()
            finally:
                os.killpg(app.pid, signal.SIGKILL)  # The app and its workers.
        scheduler.shutdown()


@pytest.fixture
def space(running):
    running.requests, running.answer = [], GRANTED
    return running


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.mp4"
    encode(path, [np.zeros((32, 32, 3), np.uint8)] * 600, fps=1)
    return path


@pytest.mark.parametrize("checkpoint", ["default", "clip"])
def test_a_photo_takes_one_short_turn_of_the_visitors_quota_and_is_scored_without_a_gpu(space, checkpoint):
    scene = space.detect(DOGS, predicates="next to, outrunning", min_score=0, checkpoint=checkpoint)
    assert {relation["predicate"] for relation in scene["relations"]} == {"next to", "outrunning"}
    assert [(request["durationSeconds"], request["token"]) for request in space.requests] == [("10", VISITOR)]


def page_of(space):
    """A function that asks a question on a photo, as the page does, and returns the finished job."""
    visit = space.web.post("visits").json()["token"]
    space.web.put(f"visits/{visit}/files/a", params={"name": DOGS.name}, content=DOGS.read_bytes())

    def ask(job, **question):
        event = {"data": [], "fn_index": 0, "session_hash": "s"}
        asked = {"token": visit, "job": job, "question": {"source": "a", "predicates": "next to", **question}}
        space.web.post("../gradio_api/queue/join", json=event | {"event_data": asked}).raise_for_status()
        for _ in range(1200):
            if (state := space.web.get(f"visits/{visit}/jobs/{job}").json()).keys() - {"stage"}:
                break
            time.sleep(0.1)
        return state

    return ask


def test_the_pages_edits_take_a_turn_of_the_gpu_each_and_only_once(space):
    ask = page_of(space)

    def objects(job, *edits):
        state = ask(job, more_objects=True, edits=edits)
        assert "view" in state, state
        return state["view"]["scene"]["objects"]

    addition = {"prompt": [10, 10, 90, 90], "time": 0}
    added = objects(1, addition)[-1]
    moved = objects(2, addition, added | {"new_box": [20, 20, 90, 90], "time": 0})[-1]
    assert (added["boxes"], moved["boxes"]) == ([[10, 10, 90, 90]], [[20, 20, 90, 90]])
    asked = [(request["durationSeconds"], request["token"]) for request in space.requests]
    assert asked == [("15", VISITOR), ("15", VISITOR), ("10", VISITOR)]


def test_a_video_asks_for_the_part_that_is_analysed(space):
    assert space.detect(BOX, end=1)["objects"]
    [request] = space.requests
    assert 10 < int(request["durationSeconds"]) < gpu_seconds(BOX, None, None, naming=False)


def test_a_video_that_cannot_fit_is_refused_before_the_gpu_is_asked_for(space, long_video):
    with pytest.raises(AppError, match=r"about \d+ s of long\.mp4 at a time"):
        space.detect(long_video)
    assert not space.requests


@pytest.mark.parametrize("naming", [False, True])
def test_the_length_that_a_refusal_offers_fits_an_anonymous_visitors_two_minutes(long_video, naming):
    with pytest.raises(RelvizError) as refusal:
        gpu_seconds(long_video, None, None, naming)
    offered = int(re.search(r"about (\d+) s", str(refusal.value))[1])
    assert MAX_ZERO_GPU_SECONDS - 2 <= gpu_seconds(long_video, 100, 100 + offered, naming) <= 120 / 1.5


def test_a_users_mistake_keeps_its_sentence_across_the_worker(space):
    with pytest.raises(AppError, match="qzxjvkqzx"):
        space.detect(DOGS, objects="qzxjvkqzx")


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (OVER_QUOTA, "(10s requested vs. 3s left)"),
        (QUEUE_TIMED_OUT, "Create a free account (https://huggingface.co/join) to get"),
    ],
)
def test_the_schedulers_refusals_are_plain_text(space, answer, told):
    space.answer = answer
    with pytest.raises(AppError, match=r"ZeroGPU (quota exceeded|queue timeout)"):
        space.detect(DOGS)
    refusal = page_of(space)(1)["error"]
    assert told in refusal and "<" not in refusal
