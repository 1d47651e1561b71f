"""Carry boxes through the frames between keyframes, in two ways that fail differently.

Moving each side with the flow along it follows a body that bends. Matching a small template follows a rigid thing,
however small and fast. The next detection tells which was right.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from relviz.boxes import area, centre, iou, overlap
from relviz.perception.tracking.motion import FLOW_STRIDE, Step
from relviz.scene import Array

_SMALL = 48  # pixels
_INNER = 0.9  # of the box is in its template, since the rim is background
_STRIP = 0.2  # of the box moves each of its sides
_LOST = 0.75  # the doubt at which a box no longer shows its object


@dataclass(frozen=True, eq=False)
class Carried:
    """One box's `paths` (2, T, 4), by flow and by template, and how unlike its template it looked, `doubt` (T,)."""

    paths: Array
    doubt: Array

    def trusted(self, size: tuple[int, int]) -> Array:
        """The path with no detection to end it: as far as the object is in view and looks like itself."""
        path = self.paths[1]
        visible = overlap(path, np.array([0, 0, *size])) > 0.35 * area(path)
        visible &= area(self.paths[0]) > 0.3 * area(path)
        return path[: max(1, int(np.argmin(np.r_[visible & (self.doubt < _LOST), False])))]

    def towards(self, end: Array, score: float) -> Array:
        """The path (T, 4) that arrives at the detection `end`, or goes part of the way if its `score` is low."""
        weights = (1.05 - iou(self.paths[:, -1], end)) ** -4
        path = np.tensordot(weights / weights.sum(), self.paths, 1)
        return path + min(1.0, 0.3 + score) * self.drift()[:, None] * (end - path[-1])

    def drift(self) -> Array:
        """How the error of the last box probably built up, from 0 to 1: with time, and with motion."""
        moves = np.abs(np.diff(self.paths, axis=1)).mean(axis=(0, 2))
        total = np.r_[0, np.cumsum(moves + 0.5 * moves.mean() + 1e-3)]
        return total / total[-1]


def carry(steps: Sequence[Step], boxes: Array, speeds: Array, backward: bool = False) -> list[Carried]:
    """Follow (N, 4) boxes from the first of `steps` to the last, or back. `speeds` (N, 2) are in pixels a step."""
    flowed, stirred = _by_flow(steps, boxes, backward)
    order = steps[::-1] if backward else steps
    carried = []
    for path, stir, speed in zip(flowed, stirred, speeds, strict=True):
        height, width = steps[0].picture.shape[:2]
        if stir.max(initial=0) < 2.5:
            carried.append(Carried(np.stack([path, path]), np.zeros(len(path))))
        elif area(path[0]) > 0.25 * width * height:  # A template of something so large is mostly background.
            template = _Template(order[0], centre(path[0]), path[0, 2:] - path[0, :2], cells=16, reach=0, pull=0)
            carried.append(Carried(np.stack([path, path]), np.array(list(map(template.doubt, order, centre(path))))))
        else:
            matched, doubt = _by_template(order, path, speed)
            carried.append(Carried(np.stack([path, matched]), doubt))
    return carried


def joined(forward: Carried, backward: Carried) -> Array:
    """One path from a forward and a backward one that lost their way: each leads until it meets the other."""
    ahead, behind = forward.paths[1], backward.paths[1, ::-1]
    spent, left = np.cumsum(forward.doubt**2 + 0.02), np.cumsum(backward.doubt**2 + 0.02)[::-1]
    meeting = int(np.argmax(iou(ahead, behind) - 0.3 * (spent + left) / (spent + left).max()))
    gap = behind[meeting] - ahead[meeting]
    share = np.interp(np.arange(len(ahead)), [0, max(0, meeting - 6), meeting + 6], [0, 0, 1])
    share = np.minimum(1, share / share[-1])[:, None]
    return np.where(np.arange(len(ahead))[:, None] < max(meeting, 1), ahead + share * gap, behind - (1 - share) * gap)


def _by_flow(steps: Sequence[Step], boxes: Array, backward: bool) -> tuple[Array, Array]:
    """Paths (N, T, 4), and the mean change of brightness in each box at each step, (N, T - 1)."""
    path, stirs = [boxes], []
    sides = np.arange(4)
    for step in steps[:0:-1] if backward else steps[1:]:
        assert step.sums is not None
        now, scale, shift = path[-1], step.camera[0], np.tile(step.camera[1:], 2)
        # Four strips along the sides, then the whole box.
        strips = np.repeat(now[:, None], 5, axis=1)
        strips[:, sides, sides - 2] = now + _STRIP * (now[:, sides - 2] - now)
        limit = np.array(step.sums.shape[1::-1]) - 1
        low = np.clip(strips[..., :2] / FLOW_STRIDE, 0, limit - 1).astype(int)
        high = np.clip(np.ceil(strips[..., 2:] / FLOW_STRIDE), low + 1, limit).astype(int)
        (x1, y1), (x2, y2) = low.transpose(2, 0, 1), high.transpose(2, 0, 1)
        sums = step.sums[y2, x2] - step.sums[y1, x2] - step.sums[y2, x1] + step.sums[y1, x1]
        moves = sums[:, sides, sides % 2] / np.maximum(sums[:, :4, 2], 0.02)
        moved = (now - moves - shift) / scale if backward else now * scale + shift + moves
        middle, half = centre(moved), np.maximum(moved[:, 2:] - moved[:, :2], 2) / 2
        path.append(np.hstack([middle - half, middle + half]))
        stirs.append(sums[:, 4, 3] / (high - low)[:, 4].prod(axis=1))
    return np.stack(path, axis=1), np.reshape(stirs, (len(stirs), len(boxes))).T


def _by_template(steps: Sequence[Step], flowed: Array, speed: Array) -> tuple[Array, Array]:
    """The path (T, 4) of the box `flowed[0]` at its own size, and its doubt at each step."""
    size, at = flowed[0, 2:] - flowed[0, :2], centre(flowed[0])
    near = _Template(steps[0], at, _INNER * size, cells=16, reach=24, pull=0.25 / 144)
    far = _Template(steps[0], at, 1.2 * size, cells=8, reach=100, pull=0.1 / 1600) if size.max() < _SMALL else None
    middles, doubts = [at], [0.0]
    for step, flow in zip(steps[1:], np.diff(centre(flowed), axis=0), strict=True):
        found = near.find(step, at + 0.7 * speed + 0.3 * flow * (np.abs(flow - speed) < size).all())
        doubt = near.doubt(step, found)
        if far and doubt > _LOST and min(doubts[-3:]) < _LOST:  # A ball can cross several of its lengths in a frame.
            other = near.find(step, far.find(step, at))
            if near.doubt(step, other) < 0.6 * doubt:
                found, doubt = other, near.doubt(step, other)
        speed, at = found - at, found
        near.adapt(step, at)
        middles.append(at)
        doubts.append(doubt)
    return np.hstack([middles - size / 2, middles + size / 2]), np.array(doubts)


class _Template:
    """How `size` pixels around `middle` look, in `cells` a side.

    It is sought within about `reach` pixels, and each squared cell of detour costs `pull`.
    """

    def __init__(self, step: Step, middle: Array, size: Array, cells: int, reach: int, pull: float) -> None:
        self._cells, self._cell = cells, size / cells
        self._level = int(np.clip(np.log2(max(self._cell.mean(), 1)), 0, 2))
        self._reach = int(np.clip(reach / self._cell.min(), 6, 0.3 * reach + 17))
        offsets = np.arange(-self._reach, self._reach + 1, dtype=np.float32)
        self._detour = pull * (offsets[:, None] ** 2 + offsets**2)
        self._first = self._current = self._window(step, middle, cells)
        self._contrast = (self._first.std(axis=(0, 1)).mean() + 15) * np.sqrt(self._first.size)

    def find(self, step: Step, expected: Array) -> Array:
        window = self._window(step, expected, self._cells + 2 * self._reach)
        errors = cv2.matchTemplate(window, self._current, cv2.TM_SQDIFF)
        x, y = cv2.minMaxLoc(cv2.sqrt(np.maximum(errors, 0)) / (60 * self._first.size**0.5) + self._detour)[2]
        return expected + self._cell * [_valley(errors[y], x) - self._reach, _valley(errors[:, x], y) - self._reach]

    def doubt(self, step: Step, middle: Array) -> float:
        """The difference from the first look, in units of that look's own contrast."""
        return cv2.norm(self._first, self._window(step, middle, self._cells)) / self._contrast

    def adapt(self, step: Step, middle: Array) -> None:
        self._current = cv2.addWeighted(self._first, 0.6, self._window(step, middle, self._cells), 0.4, 0)

    def _window(self, step: Step, middle: Array, cells: int) -> Array:
        shrink = 2**self._level
        (sx, sy), (x, y) = self._cell / shrink, (middle - self._cell * (cells - 1) / 2) / shrink - 0.5
        matrix, flags = np.array([[sx, 0, x], [0, sy, y]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(step.pyramid[self._level], matrix, (cells, cells), None, flags, cv2.BORDER_REPLICATE)


def _valley(errors: Array, lowest: int) -> float:
    """The place of the minimum near `lowest`, to a fraction of a cell."""
    if not 0 < lowest < len(errors) - 1:
        return lowest
    left, middle, right = errors[lowest - 1 : lowest + 2].tolist()
    return lowest + min(0.5, max(-0.5, (left - right) / max(2 * (left + right - 2 * middle), 1e-6)))
