"""Small clips, two made-up systems' predictions for them, and a server of the study routes."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from fastapi import FastAPI
from PIL import Image

from relviz.io.media import write_video
from relviz.scene import Media, Relation, SceneGraph, Track
from relviz.study.catalog import Catalog
from relviz.study.create import create_study
from relviz.study.design import Plan
from relviz.study.web import routes

SECRET = "a long secret, with ü"
MARKUP = "<img src=x onerror=alert(1)>"
TIMES = np.arange(30) / 10
PERSON = np.array([[10 + 2 * frame, 10, 50 + 2 * frame, 60] for frame in range(30)], float)
HORSE = np.tile([90.0, 40, 150, 85], (30, 1))
# Each system's top three share "riding", though its span and boxes differ a little. "grooming" is the novel one.
OURS = [("riding", 0.91873, 1.0, 2.0), ("grooming", 0.81873, 0.0, 2.9), ("feeding", 0.71873, 2.0, 2.9)]
THEIRS = [("ride", 7.31873, 10, 20), ("walk_past", 6.31873, 0, 30), ("feed", 5.31873, 0, 10)]


def scene(relations, name="a.mp4", shift=0.0, label="person"):
    tracks = (Track(0, label, 1, TIMES, PERSON + shift), Track(1, "horse", 1, TIMES, HORSE + shift))
    found = tuple(Relation(0, predicate, 1, *rest) for predicate, *rest in relations)
    return SceneGraph(Media(name, "video", 160, 90, 3.0), tracks, found)


def instance(predicate, score, first, after):
    return {
        "triplet": ["person", predicate, "horse"],
        "score": score,
        "duration": [first, after],
        "sub_traj": (PERSON[first:after] + 2).tolist(),
        "obj_traj": (HORSE[first:after] + 2).tolist(),
    }


def picture(frame):
    pixels = np.full((90, 160, 3), 40, np.uint8)
    for boxes, colour in ((PERSON, (230, 230, 230)), (HORSE, (120, 80, 40))):
        x1, y1, x2, y2 = boxes[frame].astype(int)
        pixels[y1:y2, x1:x2] = colour
    return pixels


def write_inputs(folder):
    """Two clips and a photo give 5 + 5 + 2 items."""
    results = {}
    for name in ("telltale one", "telltale-två"):
        write_video(folder / "clips" / f"{name}.mp4", zip(TIMES, map(picture, range(30)), strict=True), fps=10)
        scene(OURS, f"{name}.mp4").save(folder / "ours" / f"{name}.json")
        results[name] = [instance(*prediction) for prediction in THEIRS]
    Image.fromarray(picture(0)).save(folder / "clips" / "telltale.PNG")
    tracks = (Track(0, MARKUP, 1, TIMES[:1], PERSON[:1]), Track(1, "horse", 1, TIMES[:1], HORSE[:1]))
    photo = SceneGraph(Media("telltale.PNG", "image", 160, 90), tracks, (Relation(0, "=1+1", 1, 0.61873),))
    photo.save(folder / "ours" / "photo.json")
    results["telltale"] = [instance("next_to", 1.31873, 0, 1)]
    (folder / "theirs.json").write_text(json.dumps({"version": "VERSION 1.0", "results": results}))
    (folder / "clips" / "Thumbs.db").write_bytes(b"stray")


def no_detector():
    raise AssertionError("predictions from files need no model")


def make_study(inputs, name="pilot", progress=lambda clip, done: None, **choices):
    sources = {"oursystem": str(inputs / "ours"), "theirsystem": str(inputs / "theirs.json")}
    plan = Plan(**{"top": 3, "novel": ["grooming"], **choices})
    return create_study(Catalog(), name, inputs / "clips", sources, plan, no_detector, progress)


def application():
    app = FastAPI()
    app.include_router(routes(no_detector))
    return app


@contextmanager
def listener():
    """A free port that outlives the servers on it, so that a killed one can come back at the same address."""
    with socket.create_server(("127.0.0.1", 0)) as port:
        yield port, f"http://127.0.0.1:{port.getsockname()[1]}"


@contextmanager
def server(port):
    """The study routes in a process of their own, which is killed without warning at the end."""
    command = [sys.executable, "-m", "tests.study.support", str(port.fileno())]
    with subprocess.Popen(command, pass_fds=[port.fileno()], cwd=Path(__file__).parents[2], env=os.environ) as process:
        try:
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    import uvicorn

    uvicorn.Server(uvicorn.Config(application(), log_level="error")).run([socket.socket(fileno=int(sys.argv[1]))])
