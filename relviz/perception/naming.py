"""Which of a detector's candidates are objects, and what to call them. CLIP gives the second opinion."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from scipy.special import softmax

from relviz.boxes import area, iou, overlap
from relviz.perception.clip import Clip
from relviz.perception.detections import Detections
from relviz.perception.detector import resized
from relviz.scene import Array

SURE = 0.85
"""A detection with this score needs no second opinion."""

# What else a stray box may show. A name must beat these as well as the detector's classes.
_OTHER = (
    "wall, floor, ceiling, sky, grass, tree, road, building, window, door, fence, water, shadow, blur, texture, logo, "
    "sign, picture, face, hand, arm, leg, hair, shirt, trousers, jacket, shoe, hat, glasses, man, woman, child, crowd, "
    "table, shelf, box, bag, paper, pole, lamp, wheel, machine, tool, toy, food, plant, cloth, plate, pen"
).split(", ")
# A picture of someone with a guitar is a fair picture of a guitar to CLIP, so names keep to their own kind.
_KINDS = {
    "person": "person, man, woman, child, worker, player, driver, doctor, musician, customer, rider, cook",
    "animal": "animal, dog, cat, horse, bird, cow, sheep, elephant, bear, fish, monkey, rabbit",
    "thing": "object, tool, machine, vehicle, container, instrument, furniture, device, food, toy, clothing, ball",
}
_SECOND_OPINIONS = 6
_NAMED_CANDIDATES = 32


class Namer:
    """Judges candidates against a detector's `classes` and the `names` that a user typed."""

    def __init__(self, clip: Clip, classes: Sequence[str], names: Sequence[str] = ()) -> None:
        self._clip = clip
        known = {label.lower() for label in classes}
        self.names = [name for name in names if name.lower() not in known]
        self._wanted = [label for label in classes if label.lower() in {name.lower() for name in names}]
        typed = {name.lower() for name in self.names}
        self._words = [*self.names, *dict.fromkeys(word for word in [*classes, *_OTHER] if word.lower() not in typed)]

    def choose(self, picture: Array, found: Detections) -> Detections:
        """The objects among the candidates in an RGB picture, best first."""
        return self.name(picture, found, self._confirm(picture, found))

    def _confirm(self, picture: Array, found: Detections) -> Array:
        """Each candidate's score, or 0 if it is not to be believed.

        What people hold is small and half hidden, so a doubtful box counts for more where it touches a person.
        """
        scores = np.where(found.scores >= SURE, found.scores, 0.0)
        people = found.boxes[(scores > 0) & (found.labels == "person")]
        wanted = np.isin(found.labels, self._wanted)
        reach = found.boxes + 0.25 * np.tile(found.boxes[:, 2:] - found.boxes[:, :2], 2) * [-1, -1, 1, 1]
        held = (overlap(reach[:, None], people) > 0).any(axis=1) & (found.labels != "person")
        # The best of its class, where no sure box has that class.
        first = np.isin(np.arange(len(found)), np.unique(found.labels.astype(str), return_index=True)[1])
        hoped = (held | wanted) & first
        asked = np.flatnonzero((scores == 0) & (found.scores >= np.where(hoped, 0.05, 0.6)))
        asked = asked[np.argsort(-(found.scores + hoped + wanted)[asked])][:_SECOND_OPINIONS]
        if len(asked):
            chances = softmax(100 * self._clip.embed_regions(picture, found.boxes[asked]) @ self._vectors.T, axis=1)
            agreed = chances[np.arange(len(asked)), [self._column(label) for label in found.labels[asked]]]
            own = found.scores[asked]
            believed = own * np.sqrt(agreed) >= np.where(hoped[asked], 0.04, 0.2)
            scores[asked] = believed * np.maximum(own, (own + agreed) / 2)
        return scores

    def name(self, picture: Array, found: Detections, scores: Array) -> Detections:
        """The candidates with `scores` above 0 and those that a typed name fits, with that name."""
        labels = found.labels.copy()
        scores = scores.copy()
        if self.names and len(found):
            for index, name, chance in self._fits(picture, found, scores > 0):
                labels[index], scores[index] = name, max(scores[index], chance)
        chosen = Detections(found.boxes, labels, scores)[scores > 0]
        return chosen[np.argsort(-chosen.scores, kind="stable")]

    def _fits(self, picture: Array, found: Detections, kept: Array) -> list[tuple[int, str, float]]:
        """(candidate, name, probability) wherever a typed name beats every other word, once for each object."""
        promise = np.sqrt(found.scores + 1e-3) * np.sqrt(area(found.boxes)) + 1e9 * kept
        asked = np.argsort(-promise)[: max(_NAMED_CANDIDATES, int(kept.sum()))]
        boxes, kept = found.boxes[asked], kept[asked]
        cosines = self._clip.embed_crops([self._alone(picture, box) for box in boxes]) @ self._vectors.T
        chances = softmax(100 * cosines, axis=1)
        count = len(self.names)
        kinds = self._kinds[[self._column(label) for label in found.labels[asked]]]
        allowed = (kinds[:, None] == self._kinds[:count]) | (~kept[:, None] & (self._kinds[:count] != "person"))
        best = (chances[:, :count] * allowed).argmax(axis=1)
        rows = np.arange(len(asked))
        chance, cosine = (chances[:, :count] * allowed)[rows, best], cosines[rows, best]
        fit = (chance >= np.where(kept, 0.4, 0.5)) & (cosine >= 0.24)
        fit &= kept | ~(iou(boxes[:, None], boxes[kept]) > 0.7).any(axis=1)
        shared = overlap(boxes[:, None], boxes[None]) > 0.5 * np.minimum(area(boxes)[:, None], area(boxes))
        taken: list[int] = []
        for row in np.argsort(-(cosine + 0.02 * found.scores[asked])):
            if fit[row] and not any(shared[row, other] and best[row] == best[other] for other in taken):
                taken.append(int(row))
        return [(int(asked[row]), self.names[best[row]], float(chance[row])) for row in taken]

    def _alone(self, picture: Array, box: Array) -> Array:
        """A crop with grey in place of the box's surroundings, so that a box beside an object does not show it."""
        margin = 0.05 * np.tile(box[2:] - box[:2], 2) * [-1, -1, 1, 1]
        x1, y1, x2, y2 = np.maximum(box + margin + [0, 0, 1, 1], 0).astype(int)
        patch, size = picture[y1:y2, x1:x2], self._clip.size
        width, height = (max(1, side * size // max(patch.shape[:2])) for side in patch.shape[1::-1])
        left, top = (size - width) // 2, (size - height) // 2
        sides = (top, size - height - top, left, size - width - left)
        return cv2.copyMakeBorder(resized(patch, (width, height)), *sides, cv2.BORDER_CONSTANT, value=(123, 117, 104))

    def _column(self, label: str) -> int:
        return [word.lower() for word in self._words].index(label.lower())

    @cached_property
    def _vectors(self) -> Array:
        return self._embed(self._words)

    @cached_property
    def _kinds(self) -> Array:
        """For each word, whether it is nearest to the people, the animals or the things."""
        centres = np.stack([self._embed(words.split(", ")).mean(axis=0) for words in _KINDS.values()])
        distances = np.linalg.norm(self._vectors[:, None] - centres, axis=-1)
        return np.array(list(_KINDS))[distances.argmin(axis=1)]

    def _embed(self, words: Sequence[str]) -> Array:
        return self._clip.embed_texts([f"a photo of a {word}" for word in words])
