"""Shrinking and cutting RGB pictures, and bringing deeper ones to 8 bits."""

import cv2
import numpy as np

from relviz.scene import Array

_THUMBNAIL = 112  # pixels a side
_WORKING_SIDE = 2048
_WHITES = (1, 255, 1023, 4095, 16383, 65535)  # Cameras leave high bits unused.


def working_size(width: int, height: int) -> tuple[int, int]:
    """The size to which a very large picture shrinks before anything is cropped from it."""
    scale = min(1.0, _WORKING_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def resized(picture: Array, size: tuple[int, int]) -> Array:
    """A picture at (width, height), without aliasing. Halving first is several times faster than one area filter."""
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        height, width = picture.shape[0] // 2, picture.shape[1] // 2
        picture = cv2.resize(picture[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return picture if picture.shape[1::-1] == size else cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR)


def box_scale(source: tuple[int, int], target: tuple[int, int]) -> Array:
    """(4,): what to multiply a box by to take it from a picture of one (width, height) to another."""
    return np.tile(np.divide(target, source), 2)


def widened(boxes: Array, share: float) -> Array:
    """Boxes with each side moved outward by `share` of their width or height."""
    margin = share * (boxes[..., 2:] - boxes[..., :2])
    return boxes + np.concatenate([-margin, margin], axis=-1)


def patch(picture: Array, box: Array) -> Array:
    """The pixels in a box: at least one, wherever the box lies."""
    x1, y1 = np.clip(box[:2], 0, np.array(picture.shape[1::-1]) - 1).astype(int)
    return picture[y1 : max(int(box[3]), y1 + 1), x1 : max(int(box[2]), x1 + 1)]


def thumbnail(picture: Array, box: Array) -> bytes:
    """A small square JPEG around a box in an RGB picture."""
    middle, half = (box[:2] + box[2:]) / 2, min(float((box[2:] - box[:2]).max()), *picture.shape[:2]) / 2
    middle = np.clip(middle, half, np.array(picture.shape[1::-1]) - half)
    small = resized(patch(picture, np.r_[middle - half, middle + half]), (_THUMBNAIL, _THUMBNAIL))
    return cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def eight_bit(values: Array) -> Array:
    """A picture of any numeric type as uint8. White is the least of `_WHITES` that holds its values.

    A single channel that goes below zero or spans under a quarter of that range, as a thermal camera's does, is
    stretched from its darkest values to its brightest. A few dead or hot pixels do not count.
    """
    if values.dtype == np.uint8:
        return values
    whole_numbers, values = values.dtype.kind != "f", values.astype(np.float32)
    finite = np.isfinite(values)
    peak = float(values.max(where=finite, initial=0))
    black, white = 0.0, next((white for white in _WHITES if peak < white + 0.5), peak)
    if values.shape[2:] in ((), (1,)) and finite.any():
        low, high = np.percentile(values[finite][:: max(1, values.size // 10**6)], [0.1, 99.9]).tolist()
        narrow = high - low < white / 4 and not (whole_numbers and white <= 255)
        if low < high and (narrow or low < -white / 20):
            black, white = low, high
    values[~finite] = black
    values -= black
    values *= 255 / (white - black)
    return values.round(out=values).clip(0, 255, out=values).astype(np.uint8)
