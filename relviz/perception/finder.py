"""Find things by their names, or at a point, with SigLIP 2 and SAM 2.1. docs/objects.md explains how."""

import hashlib
import threading
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import torch
from scipy.special import expit, logit

from relviz.backbones.families import SURE
from relviz.backbones.sam import Sam
from relviz.backbones.siglip import Siglip
from relviz.boxes import area, iou, overlap
from relviz.errors import RelvizError
from relviz.perception.candidates import Candidate, candidates, is_backdrop_of, rescored
from relviz.perception.regions import Region, Thing
from relviz.perception.settings import FINDING
from relviz.perception.view import View
from relviz.perception.vocabulary import Vocabulary
from relviz.scene import Array

_PLAIN_PEOPLE = ["man", "woman", "child"]  # A name for people must fit a person at least as well as these.
_VIEWS_KEPT = 4


class Finder:
    """Safe to share between threads. Nothing is downloaded or loaded until `load`, which must come first."""

    def __init__(self, device: torch.device) -> None:
        self._device, self.loaded = device, False
        self._views: dict[bytes, View] = {}
        self._loading, self._lock = threading.Lock(), threading.Lock()

    def load(self) -> None:
        """Raises `RelvizError` if a download fails. A later call tries again."""
        with self._loading:
            if not self.loaded:
                self._sam, self._siglip = Sam(self._device), Siglip(self._device)
                self.vocabulary, self.loaded = Vocabulary(self._siglip), True

    def view(self, picture: Array, remember: bool = False) -> View:
        """A view of an RGB picture. With `remember`, the last few pictures' views are cached, with their encodings."""
        if not remember:
            return View(picture, self._siglip, self._sam)
        key = hashlib.sha256(repr(picture.shape).encode() + picture.tobytes()).digest()
        with self._lock:
            view = self._views.pop(key) if key in self._views else self.view(picture.copy())
            self._views[key] = view
            if len(self._views) > _VIEWS_KEPT:
                del self._views[next(iter(self._views))]
        return view

    def find(
        self, view: View, typed: Sequence[str], everyday: Sequence[str], boxes: Array, labels: Sequence[str]
    ) -> list[Thing]:
        """The things with these names, but for those that the known `boxes` and `labels` already are."""
        typed = [name for name in typed if not self.vocabulary.are_people([name])[0]]
        if not typed and not everyday:
            return []

        thresholds = dict.fromkeys(everyday, FINDING.min_everyday_probability)
        thresholds |= dict.fromkeys(typed, FINDING.min_typed_probability)

        def likely(some: Iterable[Candidate], leniency: float = 1) -> list[Candidate]:
            """Those that reach their threshold, with typed names first and then the best."""
            enough = [one for one in some if leniency * one.probability >= thresholds[one.name]]
            return sorted(enough, key=lambda one: (one.name not in typed, -one.probability))

        people = self.vocabulary.are_people(labels) if labels else np.empty(0, bool)
        max_ious = np.where(people, FINDING.same_object_iou, FINDING.same_detection_iou)
        known = list(zip(boxes / view.size, labels, max_ious, strict=True))
        # Rescoring may still lift a candidate over its threshold, so half of that is enough until then.
        found = likely(candidates(view, self.vocabulary, [*typed, *everyday], len(typed)), leniency=2)
        found = [one for one in found if not any(is_backdrop_of(one, other) for other in found)]
        found = [one for one in found if not any(_repeats(one, *other) for other in known)]
        kept: list[Candidate] = []
        for one in likely(rescored(view, self.vocabulary, found)):
            if not any(_repeats(one, other.region.box, other.name, FINDING.same_object_iou) for other in kept):
                kept.append(one)
        # On DETR's scale, the least probability for a typed name becomes `SURE`.
        scores = expit(logit([one.probability for one in kept]) - logit(FINDING.min_typed_probability) + logit(SURE))
        return [
            Thing(one.name, float(score), one.region.box * view.size, one.region.outline(one.region.box))
            for one, score in zip(kept, scores, strict=True)
        ]

    def rename(self, view: View, boxes: Array, labels: Sequence[str], names: Sequence[str]) -> list[str]:
        """The `labels` of the boxes, with one of the `names` wherever it fits the crop better: "samoyed" for "dog".

        A person with a guitar is a fair picture of a guitar, so people take only names for people, and others none.
        Likewise, a table does not take a name that an object on it has taken.
        """
        renamed = list(labels)
        if not names or not renamed:
            return renamed
        for_people, people = self.vocabulary.are_people(names), np.array(labels) == "person"
        asked = np.flatnonzero(np.where(people, for_people.any(), not for_people.all()))
        asked = asked[np.argsort(-area(boxes[asked]))][: FINDING.max_renamed]
        for index, crop in zip(asked, view.crops(boxes[asked])[:, None] if len(asked) else (), strict=True):
            fitting = [name for name, fits in zip(names, for_people == people[index], strict=True) if fits]
            logits = self.vocabulary.logits(crop, fitting)[0]
            name = fitting[logits.argmax()]
            if people[index]:
                wins = logits.max() >= self.vocabulary.logits(crop, _PLAIN_PEOPLE).max() - 1e-3
            else:
                wins = self.vocabulary.probabilities(crop, [name])[0, 0] >= FINDING.min_rename_probability
            renamed[index] = name if wins else renamed[index]
        before, after = np.array(labels), np.array(renamed)
        contains = overlap(boxes[:, None], boxes) > FINDING.same_name_overlap * area(boxes)
        contains &= area(boxes)[:, None] > area(boxes)
        borrowed = (contains & (after[:, None] == after) & (before[:, None] != before)).any(axis=1)
        return np.where(borrowed, before, after).tolist()

    def pick(self, picture: Array, prompt: Array, label: str = "") -> Thing:
        """The thing at a point or in a box, in pixels of an RGB picture, with a suggested name if it has no `label`.

        A box is kept as it was drawn.
        """
        view = self.view(picture, remember=True)
        [answers] = view.regions([tuple(prompt / view.size[: len(prompt)])])
        if len(prompt) == 4:
            region = max(answers, key=lambda one: one.predicted_iou * iou(one.box * view.size, prompt), default=None)
            box = prompt
        elif region := max(answers, key=_click_score, default=None):
            box = region.box * view.size
        else:
            raise RelvizError("Nothing stands out at that point: draw a box around the object instead.")
        if not label:
            things = self.vocabulary.things
            label = things[self.vocabulary.logits(view.crops(box[None]), things).argmax()]
        return Thing(label, 1.0, box, region.outline(box / view.size) if region else None)

    def refine(self, picture: Array, boxes: Array) -> Array:
        """The boxes (M, 4) of all that SAM takes the rough `boxes` in an RGB picture to mean."""
        view = self.view(picture)
        answers = view.regions(list(map(tuple, boxes / view.size)))
        return np.reshape([region.box for some in answers for region in some], (-1, 4)) * view.size


shared_finder = cache(Finder)


def _repeats(one: Candidate, box: Array, label: str, max_iou: float) -> bool:
    """Whether a candidate is the thing in `box`. A helmet lies inside its rider's box, but not in another helmet."""
    own = one.region.box
    if one.name == label:
        return bool(overlap(own, box) > FINDING.same_name_overlap * min(area(own), area(box)))
    return bool(iou(own, box) > max_iou)


def _click_score(region: Region) -> float:
    """A click more often means a whole thing than a part of it, so of two good masks the larger wins."""
    return region.predicted_iou + 0.05 * float(np.log(region.mask.mean()))
