"""Follow one box through its shot, forwards and backwards, with no detector."""

from collections.abc import Callable, Generator
from contextlib import closing

import numpy as np

from relviz.analysis import Progress
from relviz.boxes import centre, iou
from relviz.io.media import Video
from relviz.io.media.pictures import box_scale
from relviz.perception.tracking.carry import Carried, carry
from relviz.perception.tracking.motion import Pace, Step, picture_size, stretches
from relviz.perception.tracking.tracklet import colour_histograms
from relviz.scene import TIME_SLACK, Array

Refine = Callable[[Array, Array], Array]
"""Given an RGB picture and rough (N, 4) boxes, the (M, 4) boxes of things that they may mean."""

_PACE = Pace(shortest=1.0)
_REWIND = 4.0  # seconds that are decoded and held at once to go backwards
_REFINE_BELOW_IOU = 0.8  # with the box that was last refined; refining is costly
_MIN_SIMILARITY, _MIN_IOU = 0.7, 0.4  # of a refined box, with the object's colours and with its carried box


def follow(
    video: Video, times: Array, time: float, box: Array, refine: Refine, progress: Progress
) -> tuple[Array, Array]:
    """Rising times and boxes, in pixels as shown, of what lies in `box` at `time`, one of the frames' `times`.

    It ends at a cut, or where the thing leaves the picture or no longer looks like itself.
    """
    size = picture_size(video.media)
    scale = box_scale((video.media.width, video.media.height), size)
    rows = [np.r_[time, box * scale][None]]
    for backward in (True, False):
        stream = _earlier(video, times[times <= time]) if backward else _later(video, times[times >= time])
        with closing(stream):
            for part in _path(stream, box * scale, backward, refine):
                rows.append(part)
                done = abs(part[-1, 0] - (time if backward else times[0]))
                progress("Following the object", float(done / max(np.ptp(times), 1e-9)))
    path = np.vstack(rows)
    path = path[np.argsort(path[:, 0])]
    return path[:, 0], path[:, 1:] / scale


def _path(
    stream: Generator[list[Step], None, None], box: Array, backward: bool, refine: Refine
) -> Generator[Array, None, None]:
    """Rows of (time, x1, y1, x2, y2) for each stretch, until the object is lost."""
    histogram, refined, speed = None, box, np.zeros(2)
    for steps in stream:
        order = steps[::-1] if backward else steps
        histogram = colour_histograms(order[0].picture, box[None])[0] if histogram is None else histogram
        prediction = carry(steps, box[None], speed[None], backward)[0]
        path = prediction.trusted(steps[0].size)
        changed = len(path) < len(steps) or iou(prediction.ends, refined).min() < _REFINE_BELOW_IOU
        if changed and (end := _best_refinement(prediction, order[-1].picture, histogram, refine)) is not None:
            path, refined = prediction.towards(end, 1.0), end
        if len(path) > 1:
            yield np.c_[[step.time for step in order[: len(path)]], path][1:]
        if len(path) < len(steps):
            return
        box, speed = path[-1], centre(path[-1]) - centre(path[-2])


def _best_refinement(prediction: Carried, picture: Array, histogram: Array, refine: Refine) -> Array | None:
    """The refined box near the end of `prediction` that best has the colours of `histogram`, if any has."""
    boxes = refine(picture, prediction.ends)
    similarity, ious = colour_histograms(picture, boxes) @ histogram, iou(boxes[:, None], prediction.ends).max(axis=1)
    fit = (similarity + 0.5 * ious) * (similarity > _MIN_SIMILARITY) * (ious > _MIN_IOU)
    return boxes[fit.argmax()] if fit.any() else None


def _later(video: Video, times: Array) -> Generator[list[Step], None, None]:
    """The stretches from the first of `times` to the next cut."""
    with closing(_stretches(video, times)) as stream:
        next(stream, None)
        for steps in stream:
            if len(steps) == 1:
                return
            yield steps


def _earlier(video: Video, times: Array) -> Generator[list[Step], None, None]:
    """The stretches from the last of `times` back to the cut before it."""
    while len(times) > 1:
        first = min(int(np.searchsorted(times, times[-1] - _REWIND)), len(times) - 2)
        held = list(_stretches(video, times[first:]))
        for steps in held[:0:-1]:
            if len(steps) == 1:
                return
            yield steps
        times = times[: first + 1]


def _stretches(video: Video, times: Array) -> Generator[list[Step], None, None]:
    with closing(video.frames(times[0], times[-1] + TIME_SLACK)) as frames:
        yield from (stretch.steps for stretch in stretches(frames, picture_size(video.media), times, _PACE))
