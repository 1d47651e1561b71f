"""How well typed names find their things in Visual Genome's photos, and who is found to wear them."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
from tqdm import tqdm

from relviz.boxes import iou
from relviz.errors import RelvizError
from relviz.io.media import media_files
from relviz.pipeline import Detector
from relviz.research.datasets.visual_genome import read_visual_genome
from relviz.scene import Relation, SceneGraph, Track

NAMES = "shirt, jacket, hat, helmet, pants, jeans, shorts, shoe, glasses, wheel, lamp, window".split(", ")
HALVES = {"tuning": slice(0, None, 2), "test": slice(1, None, 2), "both": slice(None)}
"""Of the photos in the order of their names. Settings were chosen on the tuning half."""

# The labels are lemmas, which nobody would type.
_AS_TYPED = {"pant": "pants", "jean": "jeans", "short": "shorts", "glass": "glasses"}
_PEOPLE = {"person", "people", "man", "woman", "boy", "girl", "child", "player"}
_HIT = 0.5


def labelled_photos(folder: Path, half: str) -> list[tuple[Path, SceneGraph]]:
    """The test split's photos under `folder`, with their annotations."""
    files = {path.name: path for path in media_files(folder)}
    scenes = sorted(read_visual_genome(folder, "test"), key=lambda scene: scene.media.name)
    photos = [(files[scene.media.name], scene) for scene in scenes if scene.media.name in files][HALVES[half]]
    if not photos:
        raise RelvizError(f"This benchmark needs the test split's photos, and none is under {folder}.")
    return photos


def matches(true: Track, found: Track) -> bool:
    """Whether both name the same thing, or both a person, and their boxes coincide."""
    one, other = (_AS_TYPED.get(track.label, track.label) for track in (true, found))
    return (one == other or {one, other} <= _PEOPLE) and bool(iou(true.boxes[0], found.boxes[0]) >= _HIT)


def counts(truth: SceneGraph, scene: SceneGraph, names: Sequence[str]) -> dict[str, int]:
    """One photo's annotated, found, claimed and right things and triplets. What is annotated twice counts twice."""
    things = [track for track in truth.objects if _AS_TYPED.get(track.label, track.label) in names]
    claimed = [track for track in scene.objects if track.label in names]
    hits = np.array([[matches(true, found) for found in claimed] for true in things]).reshape(len(things), len(claimed))
    worn = [
        relation
        for relation in truth.relations
        if relation.predicate.startswith("wear")
        and truth.tracks[relation.subject].label in _PEOPLE
        and truth.tracks[relation.object] in things
    ]

    def is_found(true: Relation) -> bool:
        return any(
            matches(truth.tracks[true.subject], scene.tracks[found.subject])
            and matches(truth.tracks[true.object], scene.tracks[found.object])
            for found in scene.relations
        )

    return {
        "things annotated": len(things),
        "things found": int(hits.any(axis=1).sum()),
        "boxes claimed": len(claimed),
        "boxes that hit": int(hits.any(axis=0).sum()),
        "wearing annotated": len(worn),
        "wearing found": sum(map(is_found, worn)),
        "wearing claimed": len(scene.relations),
    }


def evaluate(detector: Detector, photos: Sequence[tuple[Path, SceneGraph]], names: Sequence[str]) -> dict[str, float]:
    """Type `names` and "wearing" for every photo, and keep what the default threshold keeps."""
    rows, seconds = [], []
    for path, truth in tqdm(photos, "Finding", disable=None):
        started = perf_counter()
        analysis = detector.analyze(path, objects=names)
        seconds.append(perf_counter() - started)
        rows.append(counts(truth, detector.score(analysis, "wearing"), names))
    totals = {key: sum(row[key] for row in rows) for key in rows[0]}
    return {
        "photos": len(photos),
        **totals,
        "things found, %": 100 * totals["things found"] / max(1, totals["things annotated"]),
        "boxes claimed for each hit": totals["boxes claimed"] / max(1, totals["boxes that hit"]),
        "wearing found, %": 100 * totals["wearing found"] / max(1, totals["wearing annotated"]),
        "median seconds a photo": median(seconds),
    }
