"""Text on pictures. A label is typeset once, and from then on only pasted."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from relviz.scene import Array

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow finds these among the system's fonts: the usual faces of Linux, macOS and Windows, then other scripts.
_FONTS = (
    "LiberationSans-Bold.ttf", "Arial Bold.ttf", "arialbd.ttf", "DejaVuSans-Bold.ttf", "NotoSans-Bold.ttf",
    "NotoSansCJK-Bold.ttc", "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "NotoSansArabic-Bold.ttf",
    "NotoSansDevanagari-Bold.ttf", "NotoSansThai-Bold.ttf", "Arial Unicode.ttf", "msyhbd.ttc", "malgunbd.ttf",
    "NirmalaB.ttf", "LeelaUIb.ttf",
)  # fmt: skip
_LONGEST_LINE = 36


def _fonts(size: int) -> Iterator[Font]:
    for name in _FONTS:
        with suppress(OSError):
            yield ImageFont.truetype(name, size)
    yield ImageFont.load_default(size)


@lru_cache(maxsize=256)
def _font_for(letters: frozenset[str], size: int) -> Font:
    """The first font that has all of `letters`, or else the one that lacks the fewest."""
    tried = []
    for font in _fonts(size):
        blank = bytes(font.getmask("\U0010ffff"))
        lacking = sum(bytes(font.getmask(letter)) == blank for letter in letters)
        if not lacking:
            return font
        tried.append((lacking, font))
    return min(tried, key=lambda entry: entry[0])[1]


class Label:
    """Lines of text on a rounded plate. `size` is the font's size in pixels."""

    def __init__(self, lines: Sequence[str], size: int, ink: str, plate: str, edge: str | None = None) -> None:
        lines = [" ".join(line.split()) for line in lines]
        lines = [line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 9]}…{line[-8:]}" for line in lines]
        fonts = [_font_for(frozenset(c for c in line if c.isalpha() and not c.isascii()), size) for line in lines]
        step = round(size * 1.25)
        self.width = round(max(font.getlength(line) for font, line in zip(fonts, lines, strict=True)) + size * 0.9)
        self.height = step * len(lines) + round(size * 0.3)

        picture = Image.new("RGB", (self.width, self.height), plate)
        pen = ImageDraw.Draw(picture)
        for row, (font, line) in enumerate(zip(fonts, lines, strict=True)):
            pen.text((self.width / 2, size * 0.15 + step * (row + 0.5)), line, ink, font, anchor="mm")
        if edge:
            pen.rounded_rectangle((0, 0, self.width - 1, self.height - 1), size // 3, None, edge, max(1, size // 10))
        shape = Image.new("L", (self.width * 3, self.height * 3))
        ImageDraw.Draw(shape).rounded_rectangle((0, 0, shape.width - 1, shape.height - 1), size, 255)
        self._pixels = np.asarray(picture)
        self._opacity = np.asarray(shape.reduce(3), np.float32) / 255
        self._transparency = 1 - self._opacity

    def paste(self, canvas: Array, x: int, y: int) -> None:
        """Put the top left corner at (x, y), which is inside `canvas`."""
        under = canvas[y : y + self.height, x : x + self.width]
        fits = np.s_[: under.shape[0], : under.shape[1]]
        under[:] = cv2.blendLinear(self._pixels[fits], under, self._opacity[fits], self._transparency[fits])
