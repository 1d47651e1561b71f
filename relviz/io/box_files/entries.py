"""What every reader gives: the boxes of one photo or video, as its file states them."""

import math
import re
import sys
import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from relviz.errors import RelvizError
from relviz.io.tables import is_number, parse_number
from relviz.scene import Array, SceneGraph

Corners = tuple[float, float, float, float]
"""x1, y1, x2, y2."""

UNNAMED = "object"
"""The label of a box whose class is not known. Perception names it from the pixels."""

FRACTIONS = (1.0, 1.0)
"""The size of a picture whose boxes are given as fractions of it."""

_LARGEST = 1e7  # for a coordinate or a frame number; float32 holds whole numbers up to here exactly


class NotBoxes(RelvizError):
    """A file that is in none of the formats, as opposed to a faulty one."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} holds no boxes in a format that relviz reads; "
            "a table needs headings such as label, x1, y1, x2, y2."
        )


@dataclass(eq=False, slots=True)
class Entry:
    """The boxes of one photo or video, in columns, since a tracker's file can hold millions.

    `name` is the media's file name or path, and `size` its (width, height), where the file states them.

    A `sequence` is a video: its boxes have frame numbers, which count from `first_frame` unless they show otherwise.
    With a `rate`, they are keyframes at so many frames a second. Any other entry is one picture, which may be
    number `frame` of the video called `video`. A result of relviz has its `scene` in place of columns.
    """

    name: str = ""
    size: tuple[float, float] | None = None
    sequence: bool = False
    first_frame: int = 1
    rate: float | None = None
    video: str = ""
    frame: int | None = None
    scene: SceneGraph | None = None
    ids: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    numbers: "array[float]" = field(default_factory=lambda: array("f"))

    def add(self, corners: Corners, label: str, score: float = 1.0, id: object = None, frame: float = 0) -> None:
        """One more box. `id` is its track's, if it has one. Numbers that no picture has raise a ValueError."""
        if not 0 <= frame <= _LARGEST or frame % 1 or not max(map(abs, (*corners, score))) <= _LARGEST:
            raise ValueError("a number is out of range")
        self.numbers.extend((frame, score, *corners))
        self.ids.append("" if id is None else _track_id(str(id)))
        self.labels.append(_label(label))

    def add_exit(self, label: str, score: float, id: object, frame: int) -> None:
        """A keyframe from which an object is out of view. Its corners are NaN."""
        self.add((0, 0, 0, 0), label, score, id, frame)
        self.numbers[-4:] = array("f", [math.nan] * 4)

    @property
    def table(self) -> Array:
        """(N, 6): frame, score and corners."""
        return np.frombuffer(self.numbers, np.float32).reshape(-1, 6)


def from_corner(left: float, top: float, width: float, height: float) -> Corners:
    return left, top, left + width, top + height


def from_centre(x: float, y: float, width: float, height: float) -> Corners:
    return from_corner(x - width / 2, y - height / 2, width, height)


def around(points: Sequence[float]) -> Corners:
    """The box around x, y, x, y and so on."""
    xs, ys = points[0::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def rotated(corners: Corners, degrees: float, pivot: tuple[float, float] | None = None) -> Corners:
    """The upright box around one that is turned clockwise about `pivot`, by default its centre."""
    if not degrees:
        return corners
    x1, y1, x2, y2 = corners
    origin = complex(*(pivot or ((x1 + x2) / 2, (y1 + y2) / 2)))
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    points = [origin + (complex(x, y) - origin) * turn for x in (x1, x2) for y in (y1, y2)]
    return around([side for point in points for side in (point.real, point.imag)])


@lru_cache(maxsize=4096)
def _track_id(text: str) -> str:
    """3, 3.0 and 03 are one id. Tools write a negative number or a word for "none" where there is no track."""
    if whole := re.fullmatch(r"0*(\d+?)([.,]0*)?", text.strip()):
        return sys.intern(whole[1])
    if is_number(text):
        number = parse_number(text)
        return "" if number < 0 else sys.intern(f"{number:.15g}")
    return "" if text.strip().lower() in ("nan", "none", "null", "na", "n/a", "-") else sys.intern(text.strip())


@lru_cache(maxsize=4096)
def _label(text: str) -> str:
    """A class name with its spaces tidied. A bare class number says nothing, and becomes `UNNAMED`."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    return sys.intern(name) if name and not is_number(name) else UNNAMED
