"""Masks as regions with a box and an outline."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from relviz.backbones.sam import Masks
from relviz.scene import Array

MAX_OUTLINE_POINTS = 48
_SPECK = 0.2  # A piece of a mask is dropped if it is smaller than this share of the largest.


@dataclass(frozen=True, eq=False)
class Thing:
    """An object in one picture, with its `box` in pixels and perhaps an `outline`, as a `Track` has."""

    label: str
    score: float
    box: Array
    outline: Array | None = None


@dataclass(frozen=True, eq=False)
class Region:
    """A square boolean `mask` over the whole picture, and the `box` around it in fractions of the picture."""

    mask: Array
    box: Array
    predicted_iou: float

    def coverage(self, rows: int, columns: int) -> Array:
        """How much of each cell of a grid over the picture it covers."""
        return cv2.resize(self.mask.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)

    def outline(self, box: Array) -> Array | None:
        """A simple polygon around its largest piece, in fractions of `box`, as `Track.outline` holds it."""
        mask = cv2.resize(self.mask.astype(np.float32), None, fx=4, fy=4, interpolation=cv2.INTER_LINEAR) > 0.5
        contours = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        contour, tolerance = max(contours, key=cv2.contourArea), 2.0
        while len(points := cv2.approxPolyDP(contour, tolerance, closed=True)[:, 0]) > MAX_OUTLINE_POINTS:
            tolerance *= 1.3
        outline = ((points + 0.5) / len(mask) - box[:2]) / (box[2:] - box[:2])
        return outline.clip(0, 1).round(3) if len(points) >= 3 else None


def regions(masks: Masks) -> Iterator[Region]:
    """Those of SAM's answers to a prompt that are not empty, without their specks."""
    for logits, predicted_iou in zip(masks.logits.astype(np.float32), masks.predicted_iou, strict=True):
        count, pieces, statistics, _ = cv2.connectedComponentsWithStats((logits > 0).astype(np.uint8))
        if count > 1:
            sizes = statistics[1:, cv2.CC_STAT_AREA]
            kept = np.r_[False, sizes >= _SPECK * sizes.max()]
            corners, sides = statistics[kept, :2], statistics[kept, 2:4]
            box = np.r_[corners.min(axis=0), (corners + sides).max(axis=0)] / len(logits)
            yield Region(kept[pieces], box, float(predicted_iou))
