"""Which of a detector's candidates are objects, and what to call them. CLIP gives the second opinion.

Names that the detector lacks are handed to the finder.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
from scipy.special import softmax

from relviz.analysis import Progress
from relviz.backbones.clip import Clip
from relviz.backbones.detections import Detections
from relviz.backbones.families import SURE
from relviz.backbones.runtime import dots
from relviz.boxes import iou, overlap
from relviz.errors import RelvizError
from relviz.io.media.pictures import patch, resized, widened
from relviz.perception.finder import Finder
from relviz.perception.regions import Thing
from relviz.perception.vocabulary import EVERYDAY
from relviz.scene import Array

PLAUSIBLE = 0.08
"""The least agreement of the detector and CLIP at which a box that is known to be an object takes their label."""

# What else a stray box may show. These compete with the detector's classes for CLIP's belief.
_OTHER = (
    "wall, floor, ceiling, sky, grass, tree, road, building, window, door, fence, water, shadow, blur, texture, logo, "
    "sign, picture, face, hand, arm, leg, hair, shirt, trousers, jacket, shoe, hat, glasses, man, woman, child, crowd, "
    "table, shelf, box, bag, paper, pole, lamp, wheel, machine, tool, toy, food, plant, cloth, plate, pen"
).split(", ")
# The share of CLIP's belief about a whole picture that speaks neither for a class nor against it.
_EXPECTED = 1 / 30
_SECOND_OPINIONS = 4


class Namer:
    """Judges one analysis's candidates against a detector's `classes` and the `names` that a user typed.

    `self.names` are those that the detector lacks, which `finder` looks for, as it does for `more` built-in ones.
    """

    def __init__(
        self, clip: Clip, classes: Sequence[str], finder: Finder, names: Sequence[str] = (), more: bool = False
    ) -> None:
        self._clip, self._finder, self._failure = clip, finder, ""
        self._typed = typed = {name.lower(): name for name in names}
        known = {label.lower() for label in classes}
        self._wanted = [label for label in classes if label.lower() in typed]
        self.names = [name for key, name in typed.items() if key not in known]
        self.everyday = [name for name in EVERYDAY if more and name not in known and name not in typed]
        self._replaced: set[str] = set()  # A typed "cup" was found even if it is now a typed "mug".
        self.columns = len(classes) + len(self.names)
        self._words = [*classes, *self.names, *(word for word in _OTHER if word not in {*typed, *classes})]

    def prepare(self, progress: Progress) -> bool:
        """Whether there is anything for the finder to look for, and it is ready to."""
        if not self.names and not self.everyday:
            return False
        if not self._finder.loaded and not self._failure:
            progress("Loading the models that find things by name (1.7 GB to download, once)", 0.0)
        return self._ready

    def choose(self, picture: Array, found: Detections) -> list[Thing]:
        """The objects in an RGB photo, best first: those among the candidates, and what the names find."""
        judged = self._confirm(picture, found)
        judged = judged[judged.scores > 0]
        labels, things = self.search(picture, judged, remember=True)
        detected = map(Thing, labels, judged.scores.tolist(), judged.boxes)
        return sorted([*detected, *things], key=lambda thing: -thing.score)

    def search(self, picture: Array, known: Detections, remember: bool = False) -> tuple[list[str], list[Thing]]:
        """The labels of the `known` objects, with typed names where they fit, and the other things that names find."""
        if not (self.names or self.everyday) or not self._ready:
            return known.labels.tolist(), []
        view = self._finder.view(picture, remember)
        labels = self._finder.rename(view, known.boxes, known.labels.tolist(), self.names)
        self._replaced.update(known.labels[known.labels != labels])
        return labels, self._finder.find(view, self.names, self.everyday, known.boxes, labels)

    def notes(self, labels: Iterable[str]) -> tuple[str, ...]:
        """What to tell the user about the names, given the `labels` of the objects in the end."""
        found = {label.lower() for label in (*labels, *self._replaced)} | {
            name.lower() for name in self.names if self._failure
        }
        missing = tuple(not_found(name) for key, name in self._typed.items() if key not in found)
        return (self._failure, *missing) if self._failure else missing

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
        if self.names and self._ready:
            view = self._finder.view(picture)
            classes = np.where(beliefs >= PLAUSIBLE, labels, "").tolist()
            renamed = np.array(self._finder.rename(view, boxes, classes, self.names), object)
            named = np.where(renamed == "", labels, renamed)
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

    def _alone(self, picture: Array, box: Array) -> Array:
        """A crop with grey in place of the box's surroundings, so that a box beside an object does not show it."""
        cut, size = patch(picture, widened(box, 0.05)), self._clip.size
        width, height = (max(1, side * size // max(cut.shape[:2])) for side in cut.shape[1::-1])
        left, top = (size - width) // 2, (size - height) // 2
        sides = (top, size - height - top, left, size - width - left)
        return cv2.copyMakeBorder(resized(cut, (width, height)), *sides, cv2.BORDER_CONSTANT, value=(123, 117, 104))

    @cached_property
    def _vectors(self) -> Array:
        return self._clip.embed_texts([f"a photo of a {word}" for word in self._words])

    @cached_property
    def _ready(self) -> bool:
        """Whether the finder's models are there. The first call loads them."""
        try:
            self._finder.load()
        except RelvizError as error:
            self._failure = f"{error} So only the detector's own classes were looked for."
        return not self._failure


def not_found(name: str) -> str:
    return f"No object was found for the name “{name}”."
