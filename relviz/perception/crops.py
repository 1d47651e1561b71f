"""CLIP features of a video's pairs, taken only where a pair matters and has changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from relviz.analysis import Features
from relviz.backbones.clip import Clip
from relviz.boxes import union
from relviz.io.media.pictures import patch, resized
from relviz.perception.pairs import ranked_pairs
from relviz.scene import Array

Key = tuple[int, ...]
"""The ids of a pair, or the one id of an object."""

_FIRST_CREDIT = 6.0
_CREDIT_A_SECOND = 1.5
_WORTH_A_CROP = 0.04


def embed_crops(clip: Clip, crops: Sequence[Array]) -> list[Array]:
    return [clip.embed_crops(crops)]


class Cropper:
    """Spends a steady allowance of union crops on the keyframes. `embed_objects` adds the paired objects' own."""

    def __init__(self, clip: Clip, embed_objects: bool) -> None:
        self._clip, self._embed_objects = clip, embed_objects
        self._credit, self._time = 0.0, 0.0
        self._last: dict[Key, tuple[float, Array]] = {}
        self._waiting: list[tuple[Key, float, Array]] = []
        self._taken: defaultdict[Key, list[tuple[float, Array]]] = defaultdict(list)

    def begin_shot(self, time: float) -> None:
        self._credit, self._time = max(self._credit, _FIRST_CREDIT), time

    def offer(
        self, time: float, picture: Array, ids: Sequence[int], boxes: Array, scores: Array, labels: Array
    ) -> None:
        """Show it an RGB picture and the objects in it."""
        rate = _CREDIT_A_SECOND + 0.1 * len(ids)
        self._credit, self._time = min(self._credit + rate * (time - self._time), 2 * _FIRST_CREDIT), time
        wishes = []
        pairs, worths = ranked_pairs(boxes, scores, labels)
        for (one, other), worth in zip(pairs[:40], worths[:40], strict=True):
            key, box = tuple(sorted((ids[one], ids[other]))), union(boxes[one], boxes[other])
            wishes.append((worth / worths[0] * self._news(key, time, picture, box), key, box, (one, other)))
        for wish, key, box, members in sorted(wishes, key=lambda wish: -wish[0]):
            if wish < _WORTH_A_CROP or self._credit < 1:
                break
            self._credit -= 1
            self._take(key, time, picture, box)
            for member in members if self._embed_objects else ():
                if self._news((ids[member],), time, picture, boxes[member]) >= 1:
                    self._take((ids[member],), time, picture, boxes[member])
        if len(self._waiting) >= 16:
            self._embed()

    def features(self, ids: Mapping[int, int]) -> tuple[dict[int, Features], dict[tuple[int, int], Features]]:
        """The object and the union embeddings of the objects in `ids`, under the new ids that it gives them."""
        self._waiting = [item for item in self._waiting if all(id in ids for id in item[0])]
        self._embed()
        renamed: defaultdict[Key, dict[float, Array]] = defaultdict(dict)
        for key, taken in self._taken.items():
            if len({ids[id] for id in key if id in ids}) == len(key):
                renamed[tuple(sorted(ids[id] for id in key))].update(taken)
        features = {
            key: Features(np.array(sorted(taken)), np.array([taken[time] for time in sorted(taken)]))
            for key, taken in renamed.items()
        }
        object_embeddings = {key[0]: item for key, item in features.items() if len(key) == 1}
        return object_embeddings, {(key[0], key[1]): item for key, item in features.items() if len(key) == 2}

    def _news(self, key: Key, time: float, picture: Array, box: Array) -> float:
        """How much another crop would add: 2 for the first, then up to 1 as time passes and the pixels change."""
        if key not in self._last:
            return 2.0
        then, sketch = self._last[key]
        change = cv2.absdiff(sketch, _sketch(picture, box)).mean()
        return float(np.clip((change - 4) / 12, 0, 1) * np.clip((time - then - 0.7) / 1.5, 0, 1))

    def _take(self, key: Key, time: float, picture: Array, box: Array) -> None:
        self._last[key] = time, _sketch(picture, box)
        self._waiting.append((key, time, self._clip.crop(picture, box)))

    def _embed(self) -> None:
        vectors = self._clip.embed_crops([crop for _, _, crop in self._waiting])
        for (key, time, _), vector in zip(self._waiting, vectors, strict=True):
            self._taken[key].append((time, vector))
        self._waiting = []


def _sketch(picture: Array, box: Array) -> Array:
    return resized(cv2.resize(patch(picture, box), (48, 48), interpolation=cv2.INTER_NEAREST), (12, 12))
