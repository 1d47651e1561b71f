"""Boxes in one picture, and the removal of those that repeat an object."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from relviz.boxes import area, iou, overlap
from relviz.scene import Array


@dataclass(frozen=True)
class SuppressionSettings:
    """The IoUs with a better box above which a box is dropped, and the exceptions. Scores are on DETR's scale."""

    same_class_iou: float = 0.7
    other_class_iou: float = 0.75
    person_and_thing_iou: float = 0.9  # so that a rider and a bicycle both stay
    certain_score: float = 0.9  # Below it, the next two IoUs hold within a class.
    uncertain_iou: float = 0.45
    nested_iou: float = 0.15  # if one box lies in the other
    nested_overlap: float = 0.85  # share of the smaller box that must lie in the other for that
    second_person_score: float = 0.95  # from which a person stays although another overlaps
    shifted_person_score: float = 0.75  # the same if both sides of the box are shifted
    person_shift: float = 0.08  # by this share of its width
    same_person_iou: float = 0.85  # from which neither score helps


NMS = SuppressionSettings()


@dataclass(frozen=True, eq=False)
class Detections:
    """`boxes` (N, 4) in pixels, their `labels` (N,) as strings and those labels' probabilities, `scores` (N,).

    `chances` (N, C) are the detector's probabilities for all of its classes, then for any names that it was given.
    """

    boxes: Array
    labels: Array
    scores: Array
    chances: Array

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Any) -> Detections:
        """Those that a mask, a slice or an array of indices chooses."""
        return Detections(self.boxes[which], self.labels[which], self.scores[which], self.chances[which])


def distinct(found: Detections) -> Detections:
    """Non-maximum suppression, within and across classes. The detections come out best first."""
    found = found[np.argsort(-found.scores, kind="stable")]
    found = found[(found.boxes[:, 2:] - found.boxes[:, :2]).min(axis=1) >= 1]
    suppresses = _suppresses(found)
    keep = np.ones(len(found), bool)
    for index in range(len(found)):
        if keep[index]:
            keep[index + 1 :] &= ~suppresses[index, index + 1 :]
    return found[keep]


def _suppresses(found: Detections) -> Array:
    """(N, N): whether the box of each row, if it is the better one, suppresses that of each column."""
    one, other = found.boxes[:, None], found.boxes[None]
    ious, same_class = iou(one, other), found.labels[:, None] == found.labels
    uncertain, person = found.scores < NMS.certain_score, found.labels == "person"
    within_class = np.where(uncertain, NMS.uncertain_iou, NMS.same_class_iou)
    across_classes = np.where(person[:, None] != person, NMS.person_and_thing_iou, NMS.other_class_iou)
    suppresses = ious > np.where(same_class, within_class, across_classes)

    nested = overlap(one, other) > NMS.nested_overlap * np.minimum(area(one), area(other))
    suppresses |= same_class & uncertain & nested & (ious > NMS.nested_iou)

    # People who hug fill nearly one box. A second box on one person, with or without a limb, shares a side with the
    # first, whereas a second person's has both its left and its right side shifted the same way.
    shifts = (other - one)[..., ::2] / (one[..., 2:3] - one[..., :1])
    shifted = (np.abs(shifts).min(axis=-1) > NMS.person_shift) & (shifts.prod(axis=-1) > 0)
    confident = found.scores >= np.where(shifted, NMS.shifted_person_score, NMS.second_person_score)
    return suppresses & ~(same_class & person & confident & (ious < NMS.same_person_iou))
