"""CLIP features of a video's pairs, taken only where a pair matters and has changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from relviz.analysis import CropKey, Features
from relviz.backbones.clip import Clip
from relviz.boxes import area, union
from relviz.io.media.pictures import box_scale, patch, resized
from relviz.perception.pairs import ranked_pairs
from relviz.perception.settings import CROPS
from relviz.perception.tracking.motion import Step
from relviz.scene import Array

_BATCH = 16  # crops that wait to be embedded together


def embed_crops(clip: Clip, crops: Sequence[Array]) -> list[Array]:
    """The crops' embeddings from `clip` and, if it is a larger backbone, from the fast one, which the networks read.

    They are rounded as a saved analysis holds them, so that it scores the same as a fresh one.
    """
    backbones = [clip] if clip.fast is clip else [clip, clip.fast]
    return [backbone.embed_crops(crops).astype(np.float16).astype(np.float32) for backbone in backbones]


class Cropper:
    """Spends a budget of union crops, which refills steadily, on the pairs that are close and whose pixels change.

    `embed_objects` adds the paired objects' own crops.
    """

    def __init__(self, clip: Clip, embed_objects: bool) -> None:
        self._clip, self._embed_objects = clip, embed_objects
        self._budget, self._time = 0.0, 0.0
        self._boxes: dict[int, Array] = {}
        self._last: dict[CropKey, tuple[float, Array]] = {}  # the time and the miniature of each key's last crop
        self._waiting: list[tuple[CropKey, float, Array]] = []  # key, time and crop
        self._taken: defaultdict[CropKey, list[tuple[float, list[Array]]]] = defaultdict(list)  # times and embeddings

    def offer(
        self, steps: Sequence[Step], picture: Array, ids: Sequence[int], boxes: Array, scores: Array, labels: Array
    ) -> None:
        """Take the crops of one stretch, given its last step's larger RGB `picture` and the objects in that picture.

        Between the keyframes, their boxes are interpolated.
        """
        start, end = steps[0].time, steps[-1].time
        if len(steps) == 1:
            self._budget, self._time, self._boxes = max(self._budget, CROPS.per_shot), end, {}
        before = np.reshape([self._boxes.get(id, box) for id, box in zip(ids, boxes, strict=True)], (-1, 4))
        pairs, rank_scores = (part[: CROPS.max_pairs] for part in ranked_pairs(boxes, scores, labels))
        rank_scores = rank_scores / rank_scores.max(initial=0)
        parts = max(1, int((end - start) / CROPS.pair_interval))
        for step in (steps[round(part * (len(steps) - 1) / parts)] for part in range(1, parts)):
            between = before + (boxes - before) * (step.time - start) / (end - start)
            between *= box_scale((picture.shape[1], picture.shape[0]), step.size)
            # These pictures are small, and a small region of one would differ from a keyframe's by its blur.
            large = area(union(*between[pairs.T])) >= (self._clip.size / 2) ** 2
            self._spend(step.time, step.picture, ids, between, pairs[large], rank_scores[large])
        self._spend(end, picture, ids, boxes, pairs, rank_scores)
        self._boxes = dict(zip(ids, boxes, strict=True))
        if len(self._waiting) >= _BATCH:
            self._embed()

    def features(self, ids: Mapping[int, int]) -> dict[CropKey, Features]:
        """The object and the union embeddings of the objects in `ids`, under the new ids that it gives them."""
        self._waiting = [item for item in self._waiting if all(id in ids for id in item[0])]
        self._embed()
        renamed: defaultdict[CropKey, dict[float, list[Array]]] = defaultdict(dict)
        for key, taken in self._taken.items():
            if len({ids[id] for id in key if id in ids}) == len(key):
                renamed[tuple(sorted(ids[id] for id in key))].update(taken)
        return {
            key: Features(np.array(sorted(taken)), *map(np.array, zip(*map(taken.get, sorted(taken)), strict=True)))
            for key, taken in renamed.items()
        }

    def _spend(
        self, time: float, picture: Array, ids: Sequence[int], boxes: Array, pairs: Array, rank_scores: Array
    ) -> None:
        """Crop the pairs of one frame in order of priority, for as long as the budget lasts."""
        rate = CROPS.per_second + CROPS.per_object_second * len(ids)
        self._budget, self._time = min(self._budget + rate * (time - self._time), 2 * CROPS.per_shot), time
        queue = []
        for members, rank_score in zip(pairs, rank_scores, strict=True) if self._budget >= 1 else ():
            key, box = tuple(sorted(ids[member] for member in members)), union(*boxes[members])
            queue.append((rank_score * self._novelty(key, time, picture, box), key, box, members))
        for priority, key, box, members in sorted(queue, key=lambda item: -item[0]):
            if priority < CROPS.min_priority or self._budget < 1:
                break
            self._budget -= 1
            self._take(key, time, picture, box)
            for member in members if self._embed_objects else ():
                own = (ids[member],)
                due = own not in self._last or time - self._last[own][0] >= CROPS.object_interval
                if due and self._novelty(own, time, picture, boxes[member]) >= 1:
                    self._take(own, time, picture, boxes[member])

    def _novelty(self, key: CropKey, time: float, picture: Array, box: Array) -> float:
        """How much another crop would add: 2 for the first, then up to 1 as time passes and the pixels change.

        It reaches 1 after 1.5 s, if they have changed by 14 levels on average. Up to 2 levels are noise.
        """
        if key not in self._last:
            return 2.0
        then, miniature = self._last[key]
        change = cv2.absdiff(miniature, _miniature(picture, box)).mean()
        return float(np.clip((change - 2) / 12, 0, 1) * min((time - then) / 1.5, 1))

    def _take(self, key: CropKey, time: float, picture: Array, box: Array) -> None:
        self._last[key] = time, _miniature(picture, box)
        self._waiting.append((key, time, self._clip.crop(picture, box)))

    def _embed(self) -> None:
        embeddings = embed_crops(self._clip, [crop for _, _, crop in self._waiting])
        for (key, time, _), *vectors in zip(self._waiting, *embeddings, strict=True):
            self._taken[key].append((time, vectors))
        self._waiting = []


def _miniature(picture: Array, box: Array) -> Array:
    """A box's pixels at a tiny size, to tell cheaply whether they have changed."""
    return resized(cv2.resize(patch(picture, box), (48, 48), interpolation=cv2.INTER_NEAREST), (12, 12))
