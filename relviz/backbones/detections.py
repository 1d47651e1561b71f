"""Boxes in one picture, and the removal of those that repeat an object."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from relviz.boxes import area, iou, overlap
from relviz.scene import Array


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
    """Best first, without any box that a better one repeats.

    Boxes of two classes repeat each other only if they nearly coincide, so a rider and a bicycle both stay. Within a
    class, a doubtful box is also dropped when it is a part of a better one, or is drawn around it. People who hug
    fill nearly one box, so a second person stays if the detector is very sure, or if both sides of the box are shifted
    the same way: a second box on one person, with or without a limb, shares a side with the first.
    """
    found = found[np.argsort(-found.scores, kind="stable")]
    found = found[(found.boxes[:, 2:] - found.boxes[:, :2]).min(axis=1) >= 1]
    one, other = found.boxes[:, None], found.boxes[None]
    shared = iou(one, other)
    nested = overlap(one, other) > 0.85 * np.minimum(area(one), area(other))
    doubtful = found.scores < 0.9
    same = found.labels[:, None] == found.labels
    person = found.labels == "person"
    limit = np.where(same, np.where(doubtful, 0.45, 0.7), np.where(person[:, None] != person, 0.9, 0.75))
    repeats = (shared > limit) | (same & doubtful & nested & (shared > 0.15))
    shifts = (other - one)[..., ::2] / (one[..., 2:3] - one[..., :1])
    beside = (np.abs(shifts).min(axis=-1) > 0.08) & (shifts.prod(axis=-1) > 0)
    repeats &= ~(same & person & (shared < 0.85) & ((found.scores >= 0.95) | (beside & (found.scores >= 0.75))))
    keep = np.ones(len(found), bool)
    for index in range(len(found)):
        if keep[index]:
            keep[index + 1 :] &= ~repeats[index, index + 1 :]
    return found[keep]
