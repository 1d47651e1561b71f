"""VidVRD's measures of relation detection and tagging, which VidOR shares."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from relviz.boxes import area, overlap
from relviz.research.datasets.vidvrd import FPS
from relviz.scene import Array, SceneGraph

MAX_PREDICTIONS = 200
_RECALL_AT = (50, 100)
_PRECISION_AT = (1, 5, 10)
_WHOLE_PIXELS = np.array([0, 0, 1, 1])


@dataclass(frozen=True, eq=False)
class Instance:
    """A relation as the benchmark sees it. `boxes` is (2, frames, 4): the subject's and the object's from `begin`."""

    triplet: tuple[str, str, str]
    score: float
    begin: int
    boxes: Array

    @property
    def end(self) -> int:
        return self.begin + self.boxes.shape[1]

    def record(self) -> dict[str, Any]:
        """An entry of the official submission format."""
        subject, object_ = self.boxes.tolist()
        return {
            "triplet": list(self.triplet),
            "score": self.score,
            "duration": [self.begin, self.end],
            "sub_traj": subject,
            "obj_traj": object_,
        }


def instances(scene: SceneGraph) -> list[Instance]:
    """The scene's relations, best first. A frame in which a track has no box takes the one between its neighbours."""
    frames = np.arange(round(max((relation.end for relation in scene.relations), default=0) * FPS)) / FPS
    boxes = {track.id: track.interpolated(frames).round(2) for track in scene.objects}
    found = []
    for relation in sorted(scene.relations, key=lambda relation: -relation.score):
        begin, end = round(relation.start * FPS), round(relation.end * FPS)
        triplet = scene.tracks[relation.subject].label, relation.predicate, scene.tracks[relation.object].label
        both = np.stack([boxes[relation.subject][begin:end], boxes[relation.object][begin:end]])
        found.append(Instance(triplet, relation.score, begin, both))
    return found


def volume_iou(one: Instance, other: Instance) -> float:
    """The lower of the subjects' and the objects' volume IoU."""
    begin, end = max(one.begin, other.begin), min(one.end, other.end)
    if end <= begin:
        return 0.0
    ours, theirs = one.boxes + _WHOLE_PIXELS, other.boxes + _WHOLE_PIXELS
    shared = overlap(ours[:, begin - one.begin : end - one.begin], theirs[:, begin - other.begin : end - other.begin])
    volume = shared.sum(axis=1)
    return float((volume / (area(ours).sum(axis=1) + area(theirs).sum(axis=1) - volume)).min())


def measure(videos: Iterable[tuple[Sequence[Instance], Sequence[Instance]]]) -> dict[str, float]:
    """mAP, recall and tagging precision in percent, over each video's (truth, predictions best first)."""
    precisions, recalled, tagging, total = [], [], [], 0
    for truth, predictions in videos:
        if not truth:
            continue
        hits = np.fromiter(_hits(truth, predictions[:MAX_PREDICTIONS]), bool)
        precision = hits.cumsum() / np.arange(1, len(hits) + 1)
        precisions.append(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / len(truth))
        recalled.append([hits[:k].sum() for k in _RECALL_AT])
        total += len(truth)
        true_tags = {instance.triplet for instance in truth}
        tags = [tag in true_tags for tag in dict.fromkeys(instance.triplet for instance in predictions)]
        tagging.append([np.mean(tags[:k] or [False]) for k in _PRECISION_AT])
    if not total:
        return {}
    names = ["mAP", *(f"R@{k}" for k in _RECALL_AT), *(f"P@{k}" for k in _PRECISION_AT)]
    values = [np.mean(precisions), *np.sum(recalled, axis=0) / total, *np.mean(tagging, axis=0)]
    return {name: 100 * float(value) for name, value in zip(names, values, strict=True)}


def _hits(truth: Sequence[Instance], predictions: Sequence[Instance]) -> Iterator[bool]:
    """Going down by score, whether each prediction takes a true instance that is still free."""
    free = defaultdict(list)
    for instance in truth:
        free[instance.triplet].append(instance)
    for prediction in predictions:
        candidates = free[prediction.triplet]
        overlaps = [volume_iou(prediction, candidate) for candidate in candidates]
        hit = max(overlaps, default=0) >= 0.5
        if hit:
            del candidates[int(np.argmax(overlaps))]
        yield hit
