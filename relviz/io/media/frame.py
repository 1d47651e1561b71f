"""From a decoded frame to the RGB picture that a player shows."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from relviz.io.media.hdr import TRANSFER_TABLES, standard_range
from relviz.io.media.pictures import eight_bit, resized
from relviz.scene import Array

Size = tuple[int, int]

# Colour matrices, by their numbers in ITU-T H.273. FFmpeg converts only the first group; it refuses the variants of
# BT.2020, such as constant luminance, for which plain BT.2020 is close.
_CONVERTED = (0, 1, 4, 5, 6, 7, 9)
_UNTAGGED = 2
_YCGCO = 8
_LIKE_BT2020 = range(10, 15)
_YCGCO_TO_RGB = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]])


class Orientation(NamedTuple):
    """The steps, in this order, that set a stored frame upright."""

    transpose: bool = False
    mirror: bool = False
    flip: bool = False


class Layout(NamedTuple):
    """How a video's frames, first `stored` at one (width, height), are shown at the upright `size`.

    `crop` is the pixels to cut from the top, bottom, left and right of a stored frame.
    """

    stored: Size
    crop: tuple[int, ...]
    orientation: Orientation
    size: Size

    @classmethod
    def of(cls, first: av.VideoFrame, aspect: float, cropping: bytes | None) -> Layout:
        """`aspect` is a pixel's width over its height, and `cropping` FFmpeg's record of the container's crop."""
        top, bottom, left, right = struct.unpack("<4I", cropping[:16]) if cropping else (0, 0, 0, 0)
        if top + bottom >= first.height or left + right >= first.width:
            top = bottom = left = right = 0
        orientation, size = (
            _orientation(first),
            (max(1, round((first.width - left - right) * aspect)), first.height - top - bottom),
        )
        return cls(
            (first.width, first.height),
            (top, bottom, left, right),
            orientation,
            size[::-1] if orientation.transpose else size,
        )

    def is_plain(self, first: av.VideoFrame) -> bool:
        ordinary_colours = first.color_trc not in TRANSFER_TABLES and first.colorspace in (*_CONVERTED, _UNTAGGED)
        return self.size == self.stored and not any(self.crop) and not any(self.orientation) and ordinary_colours


@dataclass(frozen=True, eq=False)
class Frame:
    """A decoded frame, shown at `time` seconds."""

    time: float
    _decoded: av.VideoFrame
    _layout: Layout
    _aspect: float

    def rgb(self, size: Size | None = None) -> Array:
        """A new upright uint8 array of shape (H, W, 3), at the media's size or at `size`, a (width, height)."""
        layout, orientation, pixels = self._layout, self._layout.orientation, _rgb(self._decoded)
        size, shown = (sides[::-1] if orientation.transpose else sides for sides in (size or layout.size, layout.size))
        height, width = pixels.shape[:2]
        if (width, height) == layout.stored:
            top, bottom, left, right = layout.crop
            pixels = resized(pixels[top : height - bottom, left : width - right], size)
        else:
            pixels = _padded(pixels, size, width * self._aspect / height * shown[1] / shown[0])
        if self._decoded.color_trc in TRANSFER_TABLES:
            pixels = standard_range(pixels, self._decoded.color_trc)
        if orientation.transpose:
            pixels = cv2.transpose(pixels)
        if orientation.mirror:
            pixels = cv2.flip(pixels, 1)
        if orientation.flip:
            pixels = cv2.flip(pixels, 0)
        return np.ascontiguousarray(pixels)


def _rgb(frame: av.VideoFrame) -> Array:
    """A new RGB array at the stored size, since FFmpeg is quickest when it does not scale."""
    if frame.format.name.startswith("gray16"):
        return cv2.cvtColor(eight_bit(frame.to_ndarray()), cv2.COLOR_GRAY2RGB)
    if frame.colorspace == _YCGCO:
        same = Colorspace.ITU709  # Any matrix on both sides leaves the values as they are.
        converted = frame.reformat(format="yuv444p", src_colorspace=same, dst_colorspace=same, threads=1)
        black, white = (0, 255) if frame.color_range == ColorRange.JPEG else (16, 235)
        matrix = _YCGCO_TO_RGB * 255 / (white - black)
        return cv2.transform(np.dstack(tuple(converted.to_ndarray())), np.c_[matrix, -matrix @ [black, 128, 128]])
    converted = frame.reformat(format="rgb24", src_colorspace=_matrix(frame), threads=1)
    return converted.to_ndarray().copy() if converted is frame else converted.to_ndarray()


def _matrix(frame: av.VideoFrame) -> Colorspace | None:
    """The matrix to use in place of the frame's own. Players take untagged video as BT.709 if it is HD."""
    if frame.colorspace in _CONVERTED or frame.format.is_rgb or frame.format.has_palette:
        return None
    if frame.colorspace in _LIKE_BT2020:
        return Colorspace.BT2020
    return Colorspace.ITU709 if frame.width >= 1280 or frame.height > 576 else Colorspace.ITU601


def _padded(pixels: Array, size: Size, widening: float) -> Array:
    """A picture between black bars, where its shape is `widening` times as wide as that of the video."""
    width, height = max(1, round(size[0] * min(1, widening))), max(1, round(size[1] / max(1, widening)))
    canvas = np.zeros((size[1], size[0], 3), np.uint8)
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    canvas[top : top + height, left : left + width] = resized(pixels, (width, height))
    return canvas


def _orientation(frame: av.VideoFrame) -> Orientation:
    """Read the display matrix, which takes a stored (x, y) to (a x + c y, b x + d y)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Orientation(False, a < 0, d < 0) if abs(a) >= abs(b) else Orientation(True, c < 0, b < 0)
