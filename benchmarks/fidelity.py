"""What speed costs: relviz against the same pipeline in float32 with detection on every frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import reference
from relviz.boxes import area, iou
from relviz.pipeline import Detector
from relviz.research.datasets.actions import read_actions
from relviz.research.datasets.grounding import DescribedPhoto
from relviz.research.training.sources import unknown_objects
from relviz.scene import SceneGraph, Track

# (file, start, end): the tracker was tuned on none of these but the last, which is here for its small, fast ball.
SPANS = (
    ("samples/videos/people_long.mp4", 84.0, 88.0),
    ("samples/videos/store.mp4", 0.0, 3.0),
    ("samples/videos/cars.mp4", 15.0, 18.0),
    ("samples/videos/bottles.mp4", 5.0, 7.0),
    ("vidvrd/videos/ILSVRC2015_train_00005012.mp4", 0.0, 2.0),
    ("vidvrd/videos/ILSVRC2015_train_00025031.mp4", 0.0, 2.0),
    ("samples/videos/juggle.mp4", 7.0, 9.0),
)
MAIN_OBJECTS = 4
TOP = 5


def tracks_and_triplets(detector: Detector, data: Path, scratch: Path) -> Iterator[str]:
    """A main object is one of the largest sure ones that last half the span. A frame without its box counts as 0."""
    overlaps, stays = [], []
    for name, start, end in SPANS:
        ours, true = (
            system.score(system.analyze(data / name, start=start, end=end))
            for system in (detector, reference.exact(detector))
        )
        twins = {track.id: _twin(track, ours) for track in true.objects}
        sure = [track for track in true.objects if track.score > 0.9 and np.ptp(track.times) > (end - start) / 2]
        main = sorted(sure, key=lambda track: -area(track.boxes).mean())[:MAIN_OBJECTS]
        found = {(relation.subject, relation.predicate, relation.object) for relation in ours.relations}
        best = [(twins[item.subject][1], item.predicate, twins[item.object][1]) for item in true.relations[:TOP]]
        top = {(item.subject, item.predicate, item.object) for item in ours.relations[:TOP]}
        overlaps += [twins[track.id][0] for track in main]
        stays += [(triplet in top, triplet in found) for triplet in best]
        objects = ", ".join(f"{track.label} {twins[track.id][0]:.2f}" for track in main)
        yield f"{Path(name).name}: {objects}; {sum(triplet in top for triplet in best)} of the top {len(best)} stay"
    yield f"mean IoU of {len(overlaps)} main objects: {np.mean(overlaps):.3f}; floor 0.85"
    in_top, reported = np.mean(stays, axis=0)
    yield f"of {len(stays)} top triplets, {in_top:.0%} stay in the top five and {reported:.0%} are reported; floor 90%"


def _twin(track: Track, scene: SceneGraph) -> tuple[float, int]:
    """The best mean IoU of one of the scene's tracks with `track`, and its id."""
    overlaps = (np.nan_to_num(iou(track.boxes, other.boxes_at(track.times))).mean() for other in scene.objects)
    return max(zip(overlaps, scene.tracks, strict=True), default=(0.0, -1))


def verbs(detector: Detector, data: Path, scratch: Path) -> Iterator[str]:
    """Top-1 of all typed verbs, on every fourth validation photo of an action, where both systems find the pair."""
    photos = read_actions(data / "actions", "val")
    typed = sorted({photo.triplets[0][1] for photo in photos})
    rights = []
    for photo in photos[::4]:
        if not unknown_objects(photo, detector.perceiver.detector.classes):
            rights.append([_is_right(system, photo, typed) for system in (detector, reference.exact(detector))])
    found = np.isfinite(rights)
    ours, true = np.array(rights)[found.all(axis=1)].mean(axis=0)
    yield f"pair found in {found[:, 0].mean():.1%} of {len(found)} photos, and {found[:, 1].mean():.1%} in float32"
    yield f"top-1 of {len(typed)} verbs: {ours:.1%}, and {true:.1%} in float32; floor: 1 point less"


def _is_right(detector: Detector, photo: DescribedPhoto, typed: list[str]) -> float:
    """1 or 0, or NaN if the pair was not found."""
    analysis = detector.analyze(photo.path)
    relations = detector.score(analysis, typed, min_score=0).relations
    for true in photo.ground(analysis.tracks)[:1]:
        for relation in relations:
            if (relation.subject, relation.object) == (true.subject, true.object):
                return float(relation.predicate == true.predicate)
    return np.nan
