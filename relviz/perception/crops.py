"""CLIP features of a video's pairs, taken only where a pair matters and has changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from relviz.analysis import Features
from relviz.backbones.clip import Clip
from relviz.boxes import area, union
from relviz.io.media.pictures import patch, resized
from relviz.perception.pairs import ranked_pairs
from relviz.perception.tracking.motion import Step
from relviz.scene import Array

Key = tuple[int, ...]
"""The ids of a pair, or the one id of an object."""

# The allowance of union crops at the start of a shot, and for each second after it.
_FIRST_CREDIT, _CREDIT_A_SECOND = 6.0, 2.5
_WORTH_A_CROP = 0.03
# The least seconds between two crops of a pair, and of one object.
_PAIR_INTERVAL, _OBJECT_INTERVAL = 0.28, 4.0


def embed_crops(clip: Clip, crops: Sequence[Array]) -> list[Array]:
    """The crops' embeddings from `clip` and, if it is a larger backbone, from the fast one, which the networks read.

    They are rounded as a saved analysis holds them, so that it scores the same as a fresh one.
    """
    backbones = [clip] if clip.fast is clip else [clip, clip.fast]
    return [backbone.embed_crops(crops).astype(np.float16).astype(np.float32) for backbone in backbones]


class Cropper:
    """Spends a steady allowance of union crops, most densely on pairs that are close and whose pixels change.

    `embed_objects` adds the paired objects' own crops.
    """

    def __init__(self, clip: Clip, embed_objects: bool) -> None:
        self._clip, self._embed_objects = clip, embed_objects
        self._credit, self._time = 0.0, 0.0
        self._boxes: dict[int, Array] = {}
        self._last: dict[Key, tuple[float, Array]] = {}
        self._waiting: list[tuple[Key, float, Array]] = []
        self._taken: defaultdict[Key, list[tuple[float, list[Array]]]] = defaultdict(list)

    def offer(
        self, steps: Sequence[Step], picture: Array, ids: Sequence[int], boxes: Array, scores: Array, labels: Array
    ) -> None:
        """Show it a stretch's `steps`, the last one's larger RGB `picture`, and the objects in that picture."""
        start, end = steps[0].time, steps[-1].time
        if len(steps) == 1:
            self._credit, self._time, self._boxes = max(self._credit, _FIRST_CREDIT), end, {}
        before = np.reshape([self._boxes.get(id, box) for id, box in zip(ids, boxes, strict=True)], (-1, 4))
        pairs, worths = (part[:40] for part in ranked_pairs(boxes, scores, labels))
        parts = max(1, int((end - start) / _PAIR_INTERVAL))
        for step in (steps[round(part * (len(steps) - 1) / parts)] for part in range(1, parts)):
            between = before + (boxes - before) * (step.time - start) / (end - start)
            between *= np.tile(np.divide(step.picture.shape[1::-1], picture.shape[1::-1]), 2)
            # These pictures are small, and a small region of one would differ from a keyframe's by its blur.
            large = area(union(*between[pairs.T])) >= (self._clip.size / 2) ** 2
            self._spend(step.time, step.picture, ids, between, pairs[large], (worths / worths.max(initial=0))[large])
        self._spend(end, picture, ids, boxes, pairs, worths / worths.max(initial=0))
        self._boxes = dict(zip(ids, boxes, strict=True))
        if len(self._waiting) >= 16:
            self._embed()

    def features(self, ids: Mapping[int, int]) -> tuple[dict[int, Features], dict[tuple[int, int], Features]]:
        """The object and the union embeddings of the objects in `ids`, under the new ids that it gives them."""
        self._waiting = [item for item in self._waiting if all(id in ids for id in item[0])]
        self._embed()
        renamed: defaultdict[Key, dict[float, list[Array]]] = defaultdict(dict)
        for key, taken in self._taken.items():
            if len({ids[id] for id in key if id in ids}) == len(key):
                renamed[tuple(sorted(ids[id] for id in key))].update(taken)
        features = {
            key: Features(np.array(sorted(taken)), *map(np.array, zip(*map(taken.get, sorted(taken)), strict=True)))
            for key, taken in renamed.items()
        }
        objects = {key[0]: item for key, item in features.items() if len(key) == 1}
        return objects, {(key[0], key[1]): item for key, item in features.items() if len(key) == 2}

    def _spend(
        self, time: float, picture: Array, ids: Sequence[int], boxes: Array, pairs: Array, worths: Array
    ) -> None:
        rate = _CREDIT_A_SECOND + 0.1 * len(ids)
        self._credit, self._time = min(self._credit + rate * (time - self._time), 2 * _FIRST_CREDIT), time
        wishes = []
        for members, worth in zip(pairs, worths, strict=True) if self._credit >= 1 else ():
            key, box = tuple(sorted(ids[member] for member in members)), union(*boxes[members])
            wishes.append((worth * self._novelty(key, time, picture, box), key, box, members))
        for wish, key, box, members in sorted(wishes, key=lambda wish: -wish[0]):
            if wish < _WORTH_A_CROP or self._credit < 1:
                break
            self._credit -= 1
            self._take(key, time, picture, box)
            for member in members if self._embed_objects else ():
                own = (ids[member],)
                due = own not in self._last or time - self._last[own][0] >= _OBJECT_INTERVAL
                if due and self._novelty(own, time, picture, boxes[member]) >= 1:
                    self._take(own, time, picture, boxes[member])

    def _novelty(self, key: Key, time: float, picture: Array, box: Array) -> float:
        """How much another crop would add: 2 for the first, then up to 1 as time passes and the pixels change."""
        if key not in self._last:
            return 2.0
        then, sketch = self._last[key]
        change = cv2.absdiff(sketch, _sketch(picture, box)).mean()
        return float(np.clip((change - 2) / 12, 0, 1) * min((time - then) / 1.5, 1))

    def _take(self, key: Key, time: float, picture: Array, box: Array) -> None:
        self._last[key] = time, _sketch(picture, box)
        self._waiting.append((key, time, self._clip.crop(picture, box)))

    def _embed(self) -> None:
        embeddings = embed_crops(self._clip, [crop for _, _, crop in self._waiting])
        for (key, time, _), *vectors in zip(self._waiting, *embeddings, strict=True):
            self._taken[key].append((time, vectors))
        self._waiting = []


def _sketch(picture: Array, box: Array) -> Array:
    return resized(cv2.resize(patch(picture, box), (48, 48), interpolation=cv2.INTER_NEAREST), (12, 12))
