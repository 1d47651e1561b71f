"""Which of a detector's candidates are objects, and what to call them. CLIP gives the second opinion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
from scipy.special import softmax

from relviz.backbones.clip import Clip
from relviz.backbones.detections import Detections
from relviz.backbones.runtime import dots
from relviz.boxes import area, iou, overlap, union
from relviz.io.media.pictures import patch, resized, widened
from relviz.scene import Array

SURE = 0.85
"""A detection with this score needs no second opinion."""

PLAUSIBLE = 0.08
"""The least agreement of the detector and CLIP at which a box that is known to be an object takes their label."""

# What else a stray box may show. A name must beat these as well as the detector's classes.
_OTHER = (
    "wall, floor, ceiling, sky, grass, tree, road, building, window, door, fence, water, shadow, blur, texture, logo, "
    "sign, picture, face, hand, arm, leg, hair, shirt, trousers, jacket, shoe, hat, glasses, man, woman, child, crowd, "
    "table, shelf, box, bag, paper, pole, lamp, wheel, machine, tool, toy, food, plant, cloth, plate, pen"
).split(", ")
# A picture of someone with a guitar is a fair picture of a guitar to CLIP, so people take only the names of people.
_KINDS = (
    "person, man, woman, child, worker, player, driver, doctor, musician, customer, rider, cook",
    "animal, dog, cat, horse, bird, cow, sheep, elephant, bear, fish, monkey, rabbit",
    "object, tool, machine, vehicle, container, instrument, furniture, device, food, toy, clothing, ball",
)
# The share of CLIP's belief about a whole picture that speaks neither for a class nor against it.
_EXPECTED = 1 / 30
_SECOND_OPINIONS = 4
_NAMED_CANDIDATES = 32


class Namer:
    """Judges candidates against a detector's `classes` and the `names` that a user typed."""

    def __init__(self, clip: Clip, classes: Sequence[str], names: Sequence[str] = ()) -> None:
        self._clip, self._classes = clip, len(classes)
        typed = {name.lower(): name for name in names}
        self._wanted = [label for label in classes if label.lower() in typed]
        self.names = [name for key, name in typed.items() if key not in {label.lower() for label in classes}]
        self._words = [*classes, *self.names, *(word for word in _OTHER if word not in {*typed, *classes})]

    def choose(self, picture: Array, found: Detections) -> Detections:
        """The objects among the candidates in an RGB picture, best first."""
        judged = self.judge(picture, found)
        return judged[np.argsort(-judged.scores, kind="stable")[: np.count_nonzero(judged.scores)]]

    def judge(self, picture: Array, found: Detections) -> Detections:
        """The same candidates with their final labels, and a score of 0 for those that are not objects."""
        judged = self._confirm(picture, found)
        return self._name(picture, found, judged) if self.names and len(found) else judged

    def opinions(self, crops: Sequence[Array], chances: Array) -> list[tuple[str, float]]:
        """For each crop and the detector's `chances` for it: the class on which both agree best, and how well.

        The agreement is the detector's probability times the root of CLIP's.
        """
        beliefs = chances * np.sqrt(self._seen(crops)[:, : chances.shape[1]])
        return [(self._words[row.argmax()], float(row.max())) for row in beliefs]

    def identify(self, picture: Array, boxes: Array, found: Detections) -> tuple[Array, Array]:
        """The best label of each of the user's `boxes`, and a belief in it from 0 to 1.

        The detector's candidates, `found`, speak for the boxes that they coincide with. Where none is sure, CLIP
        decides among their classes, or among all if it is sure itself.
        """
        shared = iou(boxes[:, None], found.boxes)
        chances = ((shared > 0.5)[..., None] * shared[..., None] ** 0.25 * found.chances).max(axis=1, initial=0)
        labels, beliefs = np.array(self._words, object)[chances.argmax(axis=1)], chances.max(axis=1)
        if len(doubtful := np.flatnonzero(beliefs < SURE)):
            real = np.array(self._words[: chances.shape[1]]) != "N/A"  # DETR's unused classes
            crops = [self._alone(picture, box) for box in boxes[doubtful]]
            labels[doubtful], beliefs[doubtful] = zip(
                *self.opinions(crops, (chances[doubtful] + 0.12) * real), strict=True
            )
        if self.names:
            given = Detections(boxes, labels, np.ones(len(boxes)), chances)
            named = self._name(picture, given, given).labels
            labels, beliefs = named, np.where(named != labels, 1.0, beliefs)
        return labels, beliefs

    def _confirm(self, picture: Array, found: Detections) -> Detections:
        """What people hold is small and half hidden, so a doubtful box counts for more where it touches a person.

        CLIP makes little of so few pixels. It is asked about the whole picture, then about the box's surroundings.
        """
        labels, scores = found.labels.copy(), np.where(found.scores >= SURE, found.scores, 0.0)
        people = found.boxes[(scores > 0) & (labels == "person")]
        held = (overlap(widened(found.boxes, 0.25)[:, None], people) > 0).any(axis=1) & (labels != "person")
        classes = found.chances.shape[1]
        whole = self._seen([self._clip.crop(picture, np.array([0, 0, *picture.shape[1::-1]]))])[:, :classes]
        odds = found.chances * np.sqrt(whole / _EXPECTED)
        guesses, best = odds.argmax(axis=1), odds.max(axis=1)
        wanted = np.isin(np.array(self._words)[guesses], [*self._wanted, *self.names])
        order = np.argsort(-best * np.where(held | wanted, 1, 0.1))
        best_of_class = np.isin(np.arange(len(found)), order[np.unique(guesses[order], return_index=True)[1]])
        hoped = (held | wanted) & best_of_class
        asked = np.flatnonzero((scores == 0) & np.where(hoped, best >= 0.01, found.scores >= 0.6))
        asked = asked[np.argsort(-(best + hoped + wanted)[asked])][:_SECOND_OPINIONS]
        close = self._seen([self._clip.crop(picture, box, margin=1.0) for box in found.boxes[asked]])[:, :classes]
        for index, beliefs, seen in zip(asked, odds[asked] * close**0.25, close, strict=True):
            label, chances = self._words[choice := beliefs.argmax()], found.chances[index]
            repeated = (iou(found.boxes[index], found.boxes[(scores > 0) & (labels == label)]) > 0.3).any()
            if beliefs[choice] >= (0.015 if hoped[index] else 0.35) and not repeated:
                agreed = max(seen[choice], whole[0, choice])
                labels[index], scores[index] = label, max(chances[choice], (min(chances.sum(), 1) + agreed) / 2)
        return replace(found, labels=labels, scores=scores)

    def _seen(self, crops: Sequence[Array]) -> Array:
        """(N, words): CLIP's probability that each crop shows each word."""
        crops = [resized(crop, (self._clip.size, self._clip.size)) for crop in crops]
        return softmax(100 * dots(self._clip.embed_crops(crops), self._vectors), axis=1)

    def _name(self, picture: Array, found: Detections, judged: Detections) -> Detections:
        """Give each typed name to the boxes where it beats every other word, once for each object."""
        boxes, labels, scores = judged.boxes.copy(), judged.labels.copy(), judged.scores.copy()
        promise = np.sqrt(found.scores + 1e-3) * np.sqrt(area(boxes)) + 1e9 * (scores > 0)
        people = boxes[(scores >= SURE) & (labels == "person")]
        asked = np.argsort(-promise)
        asked = asked[(scores[asked] > 0) | ~_around(boxes[asked], people)][:_NAMED_CANDIDATES]
        kept, rows = scores[asked] > 0, np.arange(len(asked))
        cosines = dots(self._clip.embed_crops([self._alone(picture, box) for box in boxes[asked]]), self._vectors)
        typed = slice(self._classes, self._classes + len(self.names))
        person = kept & self._people[[self._words.index(label) for label in labels[asked]]]
        cosines[:, typed] *= person[:, None] == self._people[typed]
        best = cosines[:, typed].argmax(axis=1) + typed.start
        chance, cosine = softmax(100 * cosines, axis=1)[rows, best], cosines[rows, best]
        sure = scores[asked] >= SURE
        fit = (best == cosines.argmax(axis=1)) & (chance >= 0.3) & (cosine >= 0.24)
        fit &= kept | ~(iou(boxes[asked, None], boxes[asked[kept]]) > 0.7).any(axis=1)
        taken: list[int] = []
        for row in sorted(np.flatnonzero(fit), key=lambda row: -cosine[row] - 0.02 * found.scores[asked[row]]):
            index, name = asked[row], self._words[best[row]]
            for other in (other for other in taken if best[other] == best[row]):
                one, two = boxes[index], boxes[asked[other]]
                # A table with a box on it looks like a box too, so a far larger neighbour is no second one.
                alike = area(one) < 2.5 * area(two) and overlap(one, two) < 0.7 * min(area(one), area(two))
                apart = sure[row] and sure[other] and (alike or overlap(one, two) == 0)
                if not apart and overlap(widened(one, 0.1), widened(two, 0.1)) > 0:
                    # A detector boxes a thing that it does not know in parts.
                    part = chance[row] > 0.85 * chance[other] and area(one) < 4 * area(two)
                    if part and not sure[other] and not _around(union(one, two)[None], people)[0]:
                        boxes[asked[other]] = union(one, two)
                    scores[index] *= sure[row]
                    break
            else:
                taken.append(int(row))
                labels[index], scores[index] = name, max(scores[index], (1 + chance[row]) / 2)
        return Detections(boxes, labels, scores, found.chances)

    def _alone(self, picture: Array, box: Array) -> Array:
        """A crop with grey in place of the box's surroundings, so that a box beside an object does not show it."""
        cut, size = patch(picture, widened(box, 0.05)), self._clip.size
        width, height = (max(1, side * size // max(cut.shape[:2])) for side in cut.shape[1::-1])
        left, top = (size - width) // 2, (size - height) // 2
        sides = (top, size - height - top, left, size - width - left)
        return cv2.copyMakeBorder(resized(cut, (width, height)), *sides, cv2.BORDER_CONSTANT, value=(123, 117, 104))

    @cached_property
    def _vectors(self) -> Array:
        return self._embed(self._words)

    @cached_property
    def _people(self) -> Array:
        """For each word, whether it is nearer to the people than to the animals and the things."""
        centres = np.stack([self._embed(words.split(", ")).mean(axis=0) for words in _KINDS])
        return np.linalg.norm(self._vectors[:, None] - centres, axis=-1).argmin(axis=1) == 0

    def _embed(self, words: Sequence[str]) -> Array:
        return self._clip.embed_texts([f"a photo of a {word}" for word in words])


def _around(boxes: Array, people: Array) -> Array:
    """Whether each box is drawn around one of the people: a scene, and no object."""
    shared = overlap(boxes[:, None], people)
    return np.count_nonzero((shared > 0.7 * area(people)) & (shared > 0.15 * area(boxes)[:, None]), axis=1) > 0
