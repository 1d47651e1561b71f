"""Made-up scene graphs and their media, for tests of the views."""

import numpy as np
from PIL import Image

from relviz.io.files import ASSETS
from relviz.io.media import write_video
from relviz.scene import Fact, Media, PairTrace, Relation, SceneGraph, Track

MARKUP = '<img src=x onerror="throw Error(1)"></script><a href="http://127.0.0.1/">&amp;{x}'
GREY = 110
TIMES = np.arange(40) / 10


def moving(track_id, label, box, speed=0.0, times=TIMES):
    return Track(track_id, label, 0.9, times, np.array(box, float) + np.outer(times, [speed, 0, speed, 0]))


def traces(pairs, windows, predicates, keys):
    random = np.random.default_rng(0)
    shape = (len(windows), len(predicates))
    return tuple(PairTrace(*pair, np.array(windows), {key: random.random(shape) for key in keys}) for pair in pairs)


def video_scene(label="dog", predicate="playing with", name="park.mp4"):
    """Four seconds at 640x360: two people, a running dog, and a ball that appears after two seconds."""
    predicates = (predicate, "chasing", "watching", "riding")
    windows = [(start, start + 1) for start in np.arange(7) / 2]
    return SceneGraph(
        Media(name, "video", 640, 360, 4.0, 10.0),
        (
            moving(0, "person", (40, 80, 130, 320)),
            moving(1, label, (220, 220, 320, 310), speed=40),
            moving(2, "ball", (540, 270, 570, 300), times=TIMES[20:]),
            moving(5, "person", (500, 40, 560, 180)),
        ),
        (
            Relation(0, predicate, 1, 0.9, 0.0, 2.5, curve=((0.5, 0.6), (1.0, 0.9), (2.0, 0.7))),
            Relation(1, "chasing", 2, 0.7, 2.0, 3.9, novel=True, curve=((2.5, 0.5), (3.0, 0.7))),
            Relation(5, "watching", 1, 0.55, 1.0, 3.9),
            Relation(0, "riding", 1, 0.04, 0.0, 1.0),
        ),
        predicates,
        typed=True,
        traces=traces(
            [(0, 1), (1, 2), (5, 1)], windows, predicates, ["score", "dynamic", "static", "prompt", "pixels"]
        ),
    )


def photo_scene():
    predicates = ("riding", "next to")
    parts = {"proposal": 0.95, "fusion": 0.8, "knowledge": 0.6}
    return SceneGraph(
        Media("field.png", "image", 640, 360),
        (
            moving(0, "person", (260, 30, 360, 200), times=TIMES[:1]),
            moving(1, "horse", (160, 130, 480, 340), times=TIMES[:1]),
        ),
        (Relation(0, "riding", 1, 0.85, parts=parts, facts=(Fact("person", "riding", "horse", 1234, "captions"),)),),
        predicates,
        traces=traces([(0, 1)], [(0.0, 0.0)], predicates, ["score", *parts]),
    )


def grey_media(scene, folder):
    """A file of one shade with the scene's size and length."""
    path, frame = folder / scene.media.name, np.full((scene.media.height, scene.media.width, 3), GREY, np.uint8)
    if scene.media.kind == "image":
        Image.fromarray(frame).save(path)
    else:
        write_video(path, [(time, frame) for time in TIMES], fps=scene.media.fps)
    return path


def real_clip(path):
    """A two-second pan over the example photo of two dogs."""
    photo = np.asarray(Image.open(ASSETS / "two_dogs.jpg").resize((680, 480)))
    write_video(path, [(step / 10, photo[:, 2 * step : 2 * step + 640].copy()) for step in range(20)], fps=10)
    return path
