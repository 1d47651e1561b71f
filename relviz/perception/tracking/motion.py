"""How a video moves: optical flow, the camera and cuts, and from them where the keyframes go."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from relviz.io.media import Frame
from relviz.io.media.pictures import resized
from relviz.perception.settings import MOTION
from relviz.scene import TIME_SLACK, Array, Media

FLOW_STRIDE = 4
"""Pixels of a step's picture to one cell of its flow."""
MIN_FLOW_WEIGHT = 0.02
"""The weight of a cell that stands still, in the mean flow of a region."""

_STILL = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True)
class Pace:
    """How often the detector runs. Keyframes lie from `shortest` to `longest` seconds apart, and closer as more moves.

    The tracker may ask for `extra` detections a second between them, where its `tracking_error` is large.
    """

    shortest: float = 0.65
    longest: float = 2.0
    extra: float = 0.8


@dataclass(frozen=True, eq=False)
class Step:
    """A frame, shrunk, and the motion that led to it from the step before, in pixels of `picture`.

    `pyramid` is that picture at full, half and quarter size. The camera took a point p to `camera[0] * p + camera[1:]`.

    `integral` is the integral image of the motion that is not the camera's, and None at the start of a shot. Its four
    channels are the flow in x and in y times a weight that grows with speed, that weight, and the change in brightness.
    `activity` measures all motion, and a keyframe is due when it sums to 1.
    """

    time: float
    pyramid: tuple[Array, ...] = field(repr=False)
    camera: Array = field(default_factory=_STILL.copy)
    integral: Array | None = field(default=None, repr=False)
    activity: float = 0.0

    @property
    def picture(self) -> Array:
        return self.pyramid[0]

    @property
    def size(self) -> tuple[int, int]:
        """The picture's (width, height)."""
        return self.picture.shape[1], self.picture.shape[0]


@dataclass(frozen=True, eq=False)
class Stretch:
    """The steps from one keyframe to the next, both included, and the last one's `frame`.

    A shot begins with a stretch of a single step.
    """

    steps: list[Step]
    frame: Frame


def picture_size(media: Media) -> tuple[int, int]:
    """The (width, height) at which frames are tracked."""
    scale = (MOTION.pixels / (media.width * media.height)) ** 0.5
    width, height = (
        FLOW_STRIDE * int(np.clip(round(side * scale / FLOW_STRIDE), 16, 400)) for side in (media.width, media.height)
    )
    return width, height


def stretches(
    frames: Iterable[Frame], size: tuple[int, int], times: Array, pace: Pace
) -> Generator[Stretch, None, None]:
    """Split the frames at `times` into stretches. Both sides of a cut and both ends of the video are keyframes."""
    meter = _FlowMeter()
    # A short clip still gets about four stretches.
    pace = replace(pace, longest=min(pace.longest, max(pace.shortest, (times[-1] - times[0]) / 4)))
    steps: list[Step] = []
    last = None
    for frame in frames:
        if last is not None and frame.time - last.time < 1 / MOTION.max_rate and frame.time < times[-1]:
            continue
        step = meter.step(frame.time, frame.rgb(size))
        if step.integral is None:
            if last is not None and len(steps) > 1:
                yield Stretch(steps, last)
            steps = []
        steps.append(step)
        last = frame
        waited = step.time - steps[0].time + TIME_SLACK
        due = waited >= pace.longest or (waited >= pace.shortest and sum(past.activity for past in steps[1:]) >= 1)
        if len(steps) == 1 or due:
            yield Stretch(steps, frame)
            steps = [step]
    if last is not None and len(steps) > 1:
        yield Stretch(steps, last)


class _FlowMeter:
    """Measures each picture against the one before."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._flow.setPatchStride(6)
        self._flow.setGradientDescentIterations(5)
        self._last: tuple[Array, Array] | None = None
        self._cells = np.empty(0)
        self._recent_residual = 0.0

    def step(self, time: float, picture: Array) -> Step:
        """The step for `picture`, which has no `integral` if it begins a shot."""
        height, width = picture.shape[:2]
        half = resized(picture, (width // 2, height // 2))
        small = resized(half, (width // FLOW_STRIDE, height // FLOW_STRIDE))
        pyramid, grey = (picture, half, small), cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        last, self._last = self._last, (small, grey)
        if last is None:
            self._cells = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in grey.shape[::-1])))
            return Step(time, pyramid)
        last_small, last_grey = last
        change = cv2.absdiff(last_grey, grey)
        if change.max() < MOTION.min_frame_change:
            return Step(time, pyramid, integral=np.zeros((grey.shape[0] + 1, grey.shape[1] + 1, 4), np.float32))
        flow = self._flow.calc(last_grey, grey, None)  # type: ignore[call-overload]
        warped = cv2.remap(small, self._cells + flow, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        if self._is_cut(last_small, warped):
            return Step(time, pyramid)
        camera = _camera(self._cells, flow, last_grey)
        # Take the camera's zoom and pan out of the flow, and go from cells to pixels.
        x, y = cv2.split((flow - self._cells * np.float32(camera[0] - 1)) * np.float32(FLOW_STRIDE))
        camera[1:] *= FLOW_STRIDE
        x -= np.float32(camera[1])
        y -= np.float32(camera[2])
        speed = cv2.magnitude(x, y)
        weight = np.minimum(speed, 3) ** 2 + np.float32(MIN_FLOW_WEIGHT)
        integral = cv2.integral(
            cv2.merge([x * weight, y * weight, weight, change.astype(np.float32)]), sdepth=cv2.CV_32F
        )
        moved = np.sqrt(np.mean(np.minimum(speed, 12) ** 2 * (change > 4)))
        panned = np.abs((camera[0] - 1) * np.array([width, height]) / 2 + camera[1:]).sum() + abs(camera[0] - 1) * width
        return Step(time, pyramid, camera, integral, float(moved / 12 + panned / 120))

    def _is_cut(self, before: Array, warped: Array) -> bool:
        """Whether flow suddenly fails to explain the picture, after allowing for a change of exposure."""
        moments = (*cv2.meanStdDev(before), *cv2.meanStdDev(warped))
        mean, spread, other_mean, other_spread = (float(channels.mean()) for channels in moments)
        gain = min(max((spread + 1) / (other_spread + 1), 0.5), 2)
        levelled = cv2.convertScaleAbs(warped, alpha=gain, beta=mean - gain * other_mean)
        residual = cv2.norm(before, levelled, cv2.NORM_L1) / before.size / (max(spread, other_spread) + 10)
        cut = residual > MOTION.min_cut_residual + MOTION.cut_residual_ratio * self._recent_residual
        self._recent_residual += 0.4 * (residual - self._recent_residual)
        return bool(cut)


def _camera(cells: Array, flow: Array, grey: Array) -> Array:
    """The camera's (scale, x, y), in cells: the zoom and pan that RANSAC fits to the flow of the textured cells."""
    grid = np.s_[3::6, 3::6]
    textured = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))[grid] > 12
    points, moves = cells[grid][textured] + np.float32(0.5), flow[grid][textured]
    if textured.mean() < MOTION.min_background or np.mean(np.abs(moves).max(axis=1) < 0.03) > MOTION.min_still:
        return _STILL.copy()
    matrix, inliers = cv2.estimateAffinePartial2D(points, points + moves, ransacReprojThreshold=0.2, maxIters=60)
    if matrix is None or inliers.sum() < MOTION.min_background * textured.size:
        return _STILL.copy()
    scale, middle = float(np.clip(np.hypot(*matrix[:, 0]), 0.8, 1.25)), np.array(grey.shape[::-1]) / 2
    return np.r_[scale, matrix @ np.r_[middle, 1] - scale * middle]
