"""Arithmetic on `[x1, y1, x2, y2]` boxes. Every function broadcasts over the leading axes."""

import numpy as np

from relviz.scene import Array


def area(boxes: Array) -> Array:
    return np.clip(boxes[..., 2:] - boxes[..., :2], 0, None).prod(axis=-1)


def centre(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def gaps(one: Array, other: Array) -> Array:
    """The distances between two boxes, across and down. They are negative where the boxes overlap."""
    starts: Array = np.maximum(one[..., :2], other[..., :2])
    ends: Array = np.minimum(one[..., 2:], other[..., 2:])
    return starts - ends


def overlap(one: Array, other: Array) -> Array:
    """The area that two boxes share."""
    return (-gaps(one, other)).clip(0).prod(axis=-1)


def iou(one: Array, other: Array) -> Array:
    shared = overlap(one, other)
    return shared / np.maximum(area(one) + area(other) - shared, 1e-9)


def union(one: Array, other: Array) -> Array:
    """The smallest box around both."""
    starts: Array = np.minimum(one[..., :2], other[..., :2])
    ends: Array = np.maximum(one[..., 2:], other[..., 2:])
    return np.concatenate([starts, ends], -1)


def within(boxes: Array, size: tuple[int, int]) -> Array:
    """The boxes cut to a picture of (width, height), in which each keeps at least a pixel."""
    low = boxes[..., :2].clip(0, np.array(size) - 1)
    return np.concatenate([low, boxes[..., 2:].clip(low + 1, size)], -1)
