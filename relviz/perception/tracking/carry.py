"""Box propagation: carry boxes through the frames between keyframes, in two ways that fail differently.

Moving each side with the flow along it follows a body that bends. Matching a small template follows a rigid thing,
however small and fast. The next detection tells which was right.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from relviz.boxes import area, centre, iou, overlap
from relviz.perception.settings import MOTION
from relviz.perception.tracking.motion import FLOW_STRIDE, MIN_FLOW_WEIGHT, Step
from relviz.scene import Array

_SMALL = 48  # pixels a side, below which an object is also sought far away
_INNER = 0.9  # share of a box's sides in its template, since the rim is background
_STRIP = 0.2  # share of a box whose flow moves each of its sides
_HANDOVER = 6  # steps on each side of their meeting over which `joined` blends two paths


@dataclass(frozen=True, eq=False)
class Carried:
    """One box's two predicted `paths` (2, T, 4), by flow and by template, and its template's `errors` (T,)."""

    paths: Array
    errors: Array

    @property
    def by_flow(self) -> Array:
        return self.paths[0]

    @property
    def by_template(self) -> Array:
        return self.paths[1]

    @property
    def ends(self) -> Array:
        """(2, 4): the last box of each path."""
        return self.paths[:, -1]

    def trusted(self, size: tuple[int, int]) -> Array:
        """The template's path, as far as the object lies in a frame of `size` and looks like itself."""
        path = self.by_template
        visible = overlap(path, np.array([0, 0, *size])) > MOTION.min_visible * area(path)
        visible &= area(self.by_flow) > 0.3 * area(path)  # The flow's box has not collapsed.
        good = visible & (self.errors < MOTION.max_template_error)
        return path[: max(1, int(np.argmin(np.r_[good, False])))]

    def towards(self, end: Array, score: float) -> Array:
        """The path (T, 4) that arrives at the detection `end`, or goes part of the way if its `score` is low.

        It is a mean of both paths, in which the one that ends nearer weighs far more.
        """
        weights = (1.05 - iou(self.ends, end)) ** -4
        path = np.tensordot(weights / weights.sum(), self.paths, 1)
        return path + min(1.0, 0.3 + score) * self._drift()[:, None] * (end - path[-1])

    def _drift(self) -> Array:
        """(T,): how the last box's error probably built up, from 0 to 1: with time, and with motion."""
        moves = np.abs(np.diff(self.paths, axis=1)).mean(axis=(0, 2))
        total = np.r_[0, np.cumsum(moves + 0.5 * moves.mean() + 1e-3)]
        return total / total[-1]


def carry(steps: Sequence[Step], boxes: Array, speeds: Array, backward: bool = False) -> list[Carried]:
    """Follow (N, 4) boxes from the first of `steps` to the last, or back. `speeds` (N, 2) are in pixels a step."""
    flow_paths, changes = _by_flow(steps, boxes, backward)
    order = steps[::-1] if backward else steps
    width, height = steps[0].size
    carried = []
    for path, change, speed in zip(flow_paths, changes, speeds, strict=True):
        if change.max(initial=0) < MOTION.min_box_change:
            carried.append(Carried(np.stack([path, path]), np.zeros(len(path))))
        elif area(path[0]) > MOTION.max_template_area * width * height:
            template = _Template(order[0], centre(path[0]), path[0, 2:] - path[0, :2], cells=16, reach=0, penalty=0)
            carried.append(Carried(np.stack([path, path]), np.array(list(map(template.error, order, centre(path))))))
        else:
            matched, errors = _by_template(order, path, speed)
            carried.append(Carried(np.stack([path, matched]), errors))
    return carried


def joined(forward: Carried, backward: Carried) -> Array:
    """One path (T, 4) from two that each miss the other's start: the forward one until they meet, then the backward."""
    ahead, behind = forward.by_template, backward.by_template[::-1]
    # They meet where they overlap most, and have gathered the least template error on the way.
    cost = np.cumsum(forward.errors**2 + 0.02) + np.cumsum(backward.errors**2 + 0.02)[::-1]
    meeting = int(np.argmax(iou(ahead, behind) - 0.3 * cost / cost.max()))
    gap = behind[meeting] - ahead[meeting]
    ramp = np.interp(np.arange(len(ahead)), [0, max(0, meeting - _HANDOVER), meeting + _HANDOVER], [0, 0, 1])
    share = np.minimum(1, ramp / ramp[-1])[:, None]
    return np.where(np.arange(len(ahead))[:, None] < max(meeting, 1), ahead + share * gap, behind - (1 - share) * gap)


def _by_flow(steps: Sequence[Step], boxes: Array, backward: bool) -> tuple[Array, Array]:
    """Paths (N, T, 4), and the mean change of brightness in each box at each step, (N, T - 1)."""
    path, changes = [boxes], []
    sides = np.arange(4)
    for step in steps[:0:-1] if backward else steps[1:]:
        assert step.integral is not None
        now, scale, shift = path[-1], step.camera[0], np.tile(step.camera[1:], 2)
        # Sum the integral image over four strips along the sides, then over the whole box.
        strips = np.repeat(now[:, None], 5, axis=1)
        strips[:, sides, sides - 2] = now + _STRIP * (now[:, sides - 2] - now)
        limit = np.array(step.integral.shape[1::-1]) - 1
        low = np.clip(strips[..., :2] / FLOW_STRIDE, 0, limit - 1).astype(int)
        high = np.clip(np.ceil(strips[..., 2:] / FLOW_STRIDE), low + 1, limit).astype(int)
        (x1, y1), (x2, y2) = low.transpose(2, 0, 1), high.transpose(2, 0, 1)
        sums = step.integral[y2, x2] - step.integral[y1, x2] - step.integral[y2, x1] + step.integral[y1, x1]
        moves = sums[:, sides, sides % 2] / np.maximum(sums[:, :4, 2], MIN_FLOW_WEIGHT)
        moved = (now - moves - shift) / scale if backward else now * scale + shift + moves
        middle, half = centre(moved), np.maximum(moved[:, 2:] - moved[:, :2], 2) / 2
        path.append(np.hstack([middle - half, middle + half]))
        changes.append(sums[:, 4, 3] / (high - low)[:, 4].prod(axis=1))
    return np.stack(path, axis=1), np.reshape(changes, (len(changes), len(boxes))).T


def _by_template(steps: Sequence[Step], flow_path: Array, speed: Array) -> tuple[Array, Array]:
    """The path (T, 4) of the box `flow_path[0]` at its own size, and its error at each step."""
    size, at = flow_path[0, 2:] - flow_path[0, :2], centre(flow_path[0])
    near = _Template(steps[0], at, _INNER * size, cells=16, reach=24, penalty=0.25 / 144)
    far = _Template(steps[0], at, 1.2 * size, cells=8, reach=100, penalty=0.1 / 1600) if size.max() < _SMALL else None
    middles, errors = [at], [0.0]
    for step, flow in zip(steps[1:], np.diff(centre(flow_path), axis=0), strict=True):
        # Expect its last speed, mixed with the flow unless the two differ by more than its size.
        found = near.find(step, at + 0.7 * speed + 0.3 * flow * (np.abs(flow - speed) < size).all())
        error = near.error(step, found)
        just_lost = error > MOTION.max_template_error > min(errors[-3:])
        if far and just_lost:  # A ball can cross several of its lengths in a frame.
            other = near.find(step, far.find(step, at))
            if near.error(step, other) < 0.6 * error:
                found, error = other, near.error(step, other)
        speed, at = found - at, found
        near.adapt(step, at)
        middles.append(at)
        errors.append(error)
    return np.hstack([middles - size / 2, middles + size / 2]), np.array(errors)


class _Template:
    """The patch of `size` pixels around `middle`, resampled to `cells` a side.

    It is sought within about `reach` pixels of where it is expected, at a `penalty` for each squared cell from there.
    """

    def __init__(self, step: Step, middle: Array, size: Array, cells: int, reach: int, penalty: float) -> None:
        self._cells, self._cell = cells, size / cells
        self._level = int(np.clip(np.log2(max(self._cell.mean(), 1)), 0, 2))
        self._reach = int(np.clip(reach / self._cell.min(), 6, 0.3 * reach + 17))
        offsets = np.arange(-self._reach, self._reach + 1, dtype=np.float32)
        self._penalties = penalty * (offsets[:, None] ** 2 + offsets**2)
        self._first = self._current = self._window(step, middle, cells)
        self._contrast = (self._first.std(axis=(0, 1)).mean() + 15) * np.sqrt(self._first.size)

    def find(self, step: Step, expected: Array) -> Array:
        window = self._window(step, expected, self._cells + 2 * self._reach)
        errors = cv2.matchTemplate(window, self._current, cv2.TM_SQDIFF)
        x, y = cv2.minMaxLoc(cv2.sqrt(np.maximum(errors, 0)) / (60 * self._first.size**0.5) + self._penalties)[2]
        best = np.array([_subpixel_minimum(errors[y], x), _subpixel_minimum(errors[:, x], y)])
        return expected + self._cell * (best - self._reach)

    def error(self, step: Step, middle: Array) -> float:
        """How the patch at `middle` differs from the first one, in units of the first one's contrast."""
        return cv2.norm(self._first, self._window(step, middle, self._cells)) / self._contrast

    def adapt(self, step: Step, middle: Array) -> None:
        self._current = cv2.addWeighted(self._first, 0.6, self._window(step, middle, self._cells), 0.4, 0)

    def _window(self, step: Step, middle: Array, cells: int) -> Array:
        shrink = 2**self._level
        (sx, sy), (x, y) = self._cell / shrink, (middle - self._cell * (cells - 1) / 2) / shrink - 0.5
        matrix, flags = np.array([[sx, 0, x], [0, sy, y]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(step.pyramid[self._level], matrix, (cells, cells), None, flags, cv2.BORDER_REPLICATE)


def _subpixel_minimum(errors: Array, lowest: int) -> float:
    """The minimum of the parabola through `lowest` and its neighbours."""
    if not 0 < lowest < len(errors) - 1:
        return lowest
    left, middle, right = errors[lowest - 1 : lowest + 2].tolist()
    return lowest + min(0.5, max(-0.5, (left - right) / max(2 * (left + right - 2 * middle), 1e-6)))
