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
from relviz.perception.settings import VERIFICATION
from relviz.perception.vocabulary import EVERYDAY
from relviz.scene import Array

# What else a stray box may show. These compete with the detector's classes in CLIP's softmax.
_DISTRACTORS = (
    "wall, floor, ceiling, sky, grass, tree, road, building, window, door, fence, water, shadow, blur, texture, logo, "
    "sign, picture, face, hand, arm, leg, hair, shirt, trousers, jacket, shoe, hat, glasses, man, woman, child, crowd, "
    "table, shelf, box, bag, paper, pole, lamp, wheel, machine, tool, toy, food, plant, cloth, plate, pen"
).split(", ")
_NEUTRAL_PROBABILITY = 1 / 30  # CLIP's for a class in a whole picture, which speaks neither for it nor against it
_CLASS_FLOOR = 0.12  # added to the detector's probabilities for a user's box, so that CLIP can choose any class
_LOGIT_SCALE = 100  # CLIP's own
_MEAN_COLOUR = (123, 117, 104)  # of CLIP's training pictures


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
        self._typed_classes = [label for label in classes if label.lower() in typed]
        self.names = [name for key, name in typed.items() if key not in known]
        self.everyday = [name for name in EVERYDAY if more and name not in known and name not in typed]
        self._replaced: set[str] = set()  # A typed "cup" was found even if it is now a typed "mug".
        self.label_count = len(classes) + len(self.names)  # of the first words; the rest are distractors
        self._words = [*classes, *self.names, *(word for word in _DISTRACTORS if word not in {*typed, *classes})]

    def prepare(self, progress: Progress) -> None:
        """Load the finder's models, if there is anything for it to look for."""
        if not self.names and not self.everyday:
            return
        if not self._finder.loaded and not self._failure:
            progress("Loading the models that find things by name (1.7 GB to download, once)", 0.0)
        self._load_finder()

    def objects_in_photo(self, picture: Array, found: Detections) -> list[Thing]:
        """The objects in an RGB photo, best first: those among the candidates, and what the names find."""
        judged = self._verified(picture, found)
        judged = judged[judged.scores > 0]
        labels, things = self.apply_names(picture, judged, remember=True)
        detected = map(Thing, labels, judged.scores.tolist(), judged.boxes)
        return sorted([*detected, *things], key=lambda thing: -thing.score)

    def apply_names(self, picture: Array, known: Detections, remember: bool = False) -> tuple[list[str], list[Thing]]:
        """The labels of the `known` objects, with typed names where they fit, and the other things that names find."""
        if not (self.names or self.everyday) or not self._load_finder():
            return known.labels.tolist(), []
        view = self._finder.view(picture, remember)
        labels = self._finder.rename(view, known.boxes, known.labels.tolist(), self.names)
        self._replaced.update(known.labels[known.labels != labels])
        return labels, self._finder.find(view, self.names, self.everyday, known.boxes, labels)

    def notes(self, labels: Iterable[str]) -> tuple[str, ...]:
        """What to tell the user about the names, given the `labels` of the objects in the end."""
        unsearched = self.names if self._failure else []
        found = {label.lower() for label in (*labels, *self._replaced, *unsearched)}
        missing = tuple(not_found(name) for key, name in self._typed.items() if key not in found)
        return (self._failure, *missing) if self._failure else missing

    def classify(self, crops: Sequence[Array], chances: Array) -> list[tuple[str, float]]:
        """For each crop and the detector's `chances` for it: the class on which both agree best, and how well.

        The agreement is the detector's probability times the root of CLIP's.
        """
        agreements = chances * np.sqrt(self._clip_probabilities(crops)[:, : chances.shape[1]])
        return [(self._words[row.argmax()], float(row.max())) for row in agreements]

    def label_boxes(self, picture: Array, boxes: Array, found: Detections) -> tuple[Array, Array]:
        """The best label of each of the user's `boxes`, and how well it is supported, from 0 to 1.

        The detector's candidates, `found`, speak for the boxes that they coincide with. Where none is sure, CLIP
        decides among their classes, or among all if it is sure itself.
        """
        ious = iou(boxes[:, None], found.boxes)
        chances = ((ious > 0.5)[..., None] * ious[..., None] ** 0.25 * found.chances).max(axis=1, initial=0)
        labels, agreements = np.array(self._words, object)[chances.argmax(axis=1)], chances.max(axis=1)
        if len(uncertain := np.flatnonzero(agreements < SURE)):
            real = np.array(self._words[: chances.shape[1]]) != "N/A"  # DETR's unused classes
            crops = [self._letterboxed(picture, box) for box in boxes[uncertain]]
            labels[uncertain], agreements[uncertain] = zip(
                *self.classify(crops, (chances[uncertain] + _CLASS_FLOOR) * real), strict=True
            )
        if self.names and self._load_finder():
            view = self._finder.view(picture)
            classes = np.where(agreements >= VERIFICATION.min_label_agreement, labels, "").tolist()
            renamed = np.array(self._finder.rename(view, boxes, classes, self.names), object)
            named = np.where(renamed == "", labels, renamed)
            labels, agreements = named, np.where(named != labels, 1.0, agreements)
        return labels, agreements

    def _verified(self, picture: Array, found: Detections) -> Detections:
        """The detections with a score of 0 for those to drop. Sure ones stay, and CLIP judges a few of the others.

        What people hold is small and half hidden, so a box that touches a person needs less, as does one of a typed
        class. CLIP makes little of so few pixels, so it is asked about the whole picture and the box's surroundings.
        """
        labels, scores = found.labels.copy(), np.where(found.scores >= SURE, found.scores, 0.0)
        people = found.boxes[(scores > 0) & (labels == "person")]
        held = (overlap(widened(found.boxes, 0.25)[:, None], people) > 0).any(axis=1) & (labels != "person")
        classes = found.chances.shape[1]

        # The detector's probabilities, raised or lowered by CLIP's for the whole picture.
        whole = self._clip.crop(picture, np.array([0, 0, *picture.shape[1::-1]]))
        p_whole = self._clip_probabilities([whole])[:, :classes]
        weighted = found.chances * np.sqrt(p_whole / _NEUTRAL_PROBABILITY)
        best_class, best = weighted.argmax(axis=1), weighted.max(axis=1)

        typed = np.isin(np.array(self._words)[best_class], [*self._typed_classes, *self.names])
        order = np.argsort(-best * np.where(held | typed, 1, 0.1))
        best_of_class = np.isin(np.arange(len(found)), order[np.unique(best_class[order], return_index=True)[1]])
        favoured = (held | typed) & best_of_class
        eligible = np.where(favoured, best >= VERIFICATION.min_favoured_score, found.scores >= VERIFICATION.min_score)
        asked = np.flatnonzero((scores == 0) & eligible)
        asked = asked[np.argsort(-(best + favoured + typed)[asked])][: VERIFICATION.max_boxes]

        crops = [self._clip.crop(picture, box, margin=1.0) for box in found.boxes[asked]]
        p_crops = self._clip_probabilities(crops)[:, :classes]
        for index, agreements, p_crop in zip(asked, weighted[asked] * p_crops**0.25, p_crops, strict=True):
            label, chances = self._words[choice := agreements.argmax()], found.chances[index]
            kept = found.boxes[(scores > 0) & (labels == label)]
            duplicate = (iou(found.boxes[index], kept) > VERIFICATION.duplicate_iou).any()
            needed = VERIFICATION.min_favoured_agreement if favoured[index] else VERIFICATION.min_agreement
            if agreements[choice] >= needed and not duplicate:
                p_object, p_clip = min(chances.sum(), 1), max(p_crop[choice], p_whole[0, choice])
                labels[index], scores[index] = label, max(chances[choice], (p_object + p_clip) / 2)
        return replace(found, labels=labels, scores=scores)

    def _clip_probabilities(self, crops: Sequence[Array]) -> Array:
        """(N, words): CLIP's probability that each crop shows each word."""
        crops = [resized(crop, (self._clip.size, self._clip.size)) for crop in crops]
        return softmax(_LOGIT_SCALE * dots(self._clip.embed_crops(crops), self._text_features), axis=1)

    def _letterboxed(self, picture: Array, box: Array) -> Array:
        """A crop with grey in place of the box's surroundings, so that a box beside an object does not show it."""
        cut, size = patch(picture, widened(box, 0.05)), self._clip.size
        width, height = (max(1, side * size // max(cut.shape[:2])) for side in cut.shape[1::-1])
        left, top = (size - width) // 2, (size - height) // 2
        sides = (top, size - height - top, left, size - width - left)
        return cv2.copyMakeBorder(resized(cut, (width, height)), *sides, cv2.BORDER_CONSTANT, value=_MEAN_COLOUR)

    @cached_property
    def _text_features(self) -> Array:
        return self._clip.embed_texts([f"a photo of a {word}" for word in self._words])

    def _load_finder(self) -> bool:
        """Whether the finder's models could be loaded. A download that fails is not tried again."""
        if not self._failure:
            try:
                self._finder.load()
            except RelvizError as error:
                self._failure = f"{error} So only the detector's own classes were looked for."
        return not self._failure


def not_found(name: str) -> str:
    return f"No object was found for the name “{name}”."
