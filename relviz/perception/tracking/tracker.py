"""Link the detections of keyframes into tracklets, by motion first and by appearance where motion fails."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, count

import numpy as np

from relviz.backbones.detections import Detections
from relviz.boxes import iou
from relviz.limits import MAX_RELATED_OBJECTS
from relviz.perception.pairs import prominence
from relviz.perception.regions import Thing
from relviz.perception.settings import MATCHING, TRACKING
from relviz.perception.tracking.carry import Carried, carry, joined
from relviz.perception.tracking.matching import match, new_objects
from relviz.perception.tracking.motion import Step
from relviz.perception.tracking.stitching import stitched
from relviz.perception.tracking.tracklet import HISTOGRAM_WIDTH, Tracklet, colour_histograms
from relviz.scene import Array

_MIN_SPLIT_SECONDS = 0.2  # A shorter stretch gets no extra keyframe.
_MIN_REID_DURATION = 0.25  # seconds; a lost tracklet that lasted no longer is forgotten at once
_ON_COURSE_IOU = 0.4  # Above this, a carried box is bent towards its hit. Otherwise the hit is also carried backwards.
_RELIABLE_SCORE = 0.9  # Only tracklets above it count towards the tracking error.
_EDGE = 4  # pixels from the frame's border, within which a box may be leaving it


@dataclass(frozen=True, eq=False)
class Keyframe:
    """What was `found` in a keyframe. If it was searched by name too, `names` has each detection's name, or "".

    `things` are the detections, by index, that a name found and the detector did not.
    """

    found: Detections
    names: Array | None = None
    things: Mapping[int, Thing] = field(default_factory=dict)


class Tracker:
    """Is given one stretch after another. It may call `detect` on further steps, `extra` times a second on average.

    Boxes are in pixels of the steps' pictures. `tracklets` are those of the finished shots, and `active` those that
    are being followed. `crowded` says that there were more objects at once than the limit.
    """

    def __init__(self, detect: Callable[[Step], Keyframe], extra: float) -> None:
        self._detect, self._extra = detect, extra
        self._budget = 2 * extra  # of extra detections
        self.tracklets: list[Tracklet] = []
        self.active: list[Tracklet] = []
        self._lost: list[Tracklet] = []
        self._shot: list[Tracklet] = []
        self._recent: list[Step] = []
        self._ids = count()
        self.crowded = False

    def advance(self, steps: Sequence[Step], keyframe: Keyframe) -> None:
        """Track through `steps`, of which the last is the `keyframe`. A single step begins a new shot."""
        if len(steps) == 1:
            self.finish()
        self._budget = min(self._budget + self._extra * (steps[-1].time - steps[0].time), 3 * self._extra)
        self._link(steps, keyframe)

    def finish(self) -> None:
        """End the shot: nothing that follows is linked to what came before."""
        for tracklet in self.active:
            tracklet.stop_coasting()
        self.tracklets += stitched(self._shot)
        self.active, self._lost, self._shot, self._recent = [], [], [], []

    def _link(self, steps: Sequence[Step], keyframe: Keyframe) -> None:
        """Predict, match and update. If the prediction was poor, do so for each half of the steps instead."""
        found, times = keyframe.found, np.array([step.time for step in steps])
        boxes = np.reshape([tracklet.box for tracklet in self.active], (-1, 4))
        speeds = np.reshape([tracklet.speed for tracklet in self.active], (-1, 2))
        carried = dict(zip(self.active, carry(steps, boxes, speeds), strict=True))
        histograms = _histograms(steps[-1], found, carried)
        matches = match(carried, self._lost, found, histograms, times[-1])
        new = new_objects(found, matches)
        can_split = len(steps) > 2 and times[-1] - times[0] > _MIN_SPLIT_SECONDS and self._budget >= 1
        # The more of the budget is left, the smaller the error that it is spent on.
        if can_split and tracking_error(carried, matches, found, new) > 0.5 - 0.08 * self._budget:
            self._budget -= 1
            middle = len(steps) // 2
            self._link(steps[: middle + 1], self._detect(steps[middle]))
            self._link(steps[middle:], keyframe)
            return

        oldest = times[-1] - TRACKING.backtrack_seconds
        self._recent = [step for step in self._recent if oldest < step.time < times[0]] + list(steps)
        self._extend_active(steps, times, carried, found, matches)
        self._recover_lost(steps, found, matches)
        for index in new:
            if self._make_room(found[[index]], matches):
                tracklet = Tracklet.start(next(self._ids), found, index, histograms[index])
                self._resume(tracklet, found.boxes[index])
                self._shot.append(tracklet)
                self.active.append(tracklet)
                matches[tracklet] = index
        for tracklet, index in matches.items():
            _record_hit(tracklet, keyframe, index, histograms[index], times[-1])
        self._expire(times[-1])

    def _extend_active(
        self,
        steps: Sequence[Step],
        times: Array,
        carried: Mapping[Tracklet, Carried],
        found: Detections,
        matches: Mapping[Tracklet, int],
    ) -> None:
        """Give each active tracklet its boxes for the steps."""
        for tracklet, prediction in carried.items():
            if tracklet not in matches:
                tracklet.coast(times, prediction.by_template, _trusted_steps(prediction, tracklet, steps[-1]))
                continue
            box, score = found.boxes[matches[tracklet]], found.scores[matches[tracklet]]
            if not tracklet.in_view:
                self._resume(tracklet, box)
            elif iou(prediction.ends, box).max() > _ON_COURSE_IOU:
                tracklet.arrive(times, prediction.towards(box, score))
            else:
                tracklet.arrive(times, joined(prediction, _carry_back(steps, box)))

    def _recover_lost(self, steps: Sequence[Step], found: Detections, matches: Mapping[Tracklet, int]) -> None:
        """Move the lost tracklets' boxes with the camera, and make those that were matched active again."""
        for step in steps[1:]:
            for tracklet in self._lost:
                tracklet.box = tracklet.box * step.camera[0] + np.tile(step.camera[1:], 2)
        for tracklet in [tracklet for tracklet in self._lost if tracklet in matches]:
            self._resume(tracklet, found.boxes[matches[tracklet]])
            self._lost.remove(tracklet)
            self.active.append(tracklet)

    def _expire(self, now: float) -> None:
        """Active tracklets that have long had no hit become lost, and lost ones are forgotten."""
        for tracklet in [one for one in self.active if now - one.last_seen > _coast_seconds(one)]:
            self._lose(tracklet)
        self._lost = [
            one
            for one in self._lost
            if now - one.last_seen < TRACKING.reid_seconds and one.duration > _MIN_REID_DURATION
        ]

    def _make_room(self, new: Detections, matches: Mapping[Tracklet, int]) -> bool:
        """Whether one more object may be tracked, in place of one that is unseen or far less prominent if need be."""
        if len(self.active) < MAX_RELATED_OBJECTS:
            return True
        ranks = [prominence(one.box, np.array(one.score or 1.0)) * (one in matches) for one in self.active]
        self.crowded |= bool(min(ranks) > 0)
        if prominence(new.boxes, new.scores)[0] < TRACKING.eviction_ratio * min(ranks):
            return False
        self._lose(self.active[int(np.argmin(ranks))])
        return True

    def _lose(self, tracklet: Tracklet) -> None:
        tracklet.stop_coasting()
        tracklet.box = next(rows for rows in reversed(tracklet.rows) if len(rows))[-1, 1:]
        self.active.remove(tracklet)
        self._lost.append(tracklet)

    def _resume(self, tracklet: Tracklet, box: Array) -> None:
        """Begin again at `box`, from as far back in the recent steps as the object can be followed."""
        tracklet.stop_coasting()
        until = max((rows[-1, 0] for rows in tracklet.rows if len(rows)), default=-np.inf)
        steps = [step for step in self._recent if step.time > until]
        path = _carry_back(steps, box).trusted(steps[0].size)[::-1]
        # `arrive` skips its first row, which is usually the last keyframe's. Here that is a placeholder.
        tracklet.arrive(np.array([0, *(step.time for step in steps[-len(path) :])]), np.vstack([path[:1], path]))


def tracking_error(
    carried: Mapping[Tracklet, Carried], matches: Mapping[Tracklet, int], found: Detections, new: Sequence[int]
) -> float:
    """The worst error at a keyframe, from 0 to 1.

    It is 1 - IoU for a reliable object's carried box, and 0.5 for such an object that came or went. Two of one class
    that crossed give 0.6, since a template may have changed objects.
    """
    reliable = [tracklet for tracklet in carried if tracklet.score > _RELIABLE_SCORE]
    errors = [0.5 for index in new if found.scores[index] > 0.98]
    for tracklet in reliable:
        if not tracklet.missed:
            box = found.boxes[matches[tracklet]] if tracklet in matches else None
            errors.append(0.5 if box is None else 1 - iou(carried[tracklet].ends, box).max())
    for one, other in combinations(reliable, 2):
        if one.label == other.label:
            ious = iou(carried[one].by_template, carried[other].by_template)
            errors.append(0.6 * (ious.max() > max(0.4, ious[0] + 0.2)))
    return max(errors, default=0.0)


def _histograms(step: Step, found: Detections, carried: Mapping[Tracklet, Carried]) -> Array:
    """The detections' colour histograms. To save time, they are 0 for those that nothing could be matched to."""
    ends = np.reshape([prediction.ends for prediction in carried.values()], (-1, 4))
    on_carried_box = (iou(found.boxes[:, None], ends) > MATCHING.min_low_score_iou).any(axis=1)
    matchable = (found.scores >= MATCHING.medium_score) | on_carried_box
    histograms = np.zeros((len(found), HISTOGRAM_WIDTH), np.float32)
    histograms[matchable] = colour_histograms(step.picture, found.boxes[matchable])
    return histograms


def _carry_back(steps: Sequence[Step], box: Array) -> Carried:
    return carry(steps, box[None], np.zeros((1, 2)), backward=True)[0]


def _trusted_steps(prediction: Carried, tracklet: Tracklet, step: Step) -> int:
    """How many boxes of a path that ends at `step` with no hit still show the object.

    At most half do if it was moving at the frame's edge, or if its colours have changed.
    """
    first, last = prediction.by_flow[[0, -1]]
    leaving = min(*first[:2], *(step.size - first[2:])) < _EDGE and iou(first, last) < 0.9 and not tracklet.name
    similarity = colour_histograms(step.picture, prediction.by_template[-1:])[0] @ tracklet.histogram
    length = len(prediction.errors)
    most = (length + 1) // 2 if leaving or similarity < TRACKING.min_coast_similarity else length
    return min(len(prediction.trusted(step.size)), most)


def _coast_seconds(tracklet: Tracklet) -> float:
    """How long it may go without a hit. After three misses, no longer than it has lasted, which ends a stray box."""
    if tracklet.name and tracklet.in_view:
        return TRACKING.named_coast_seconds
    return TRACKING.coast_seconds if tracklet.missed < 3 else min(TRACKING.coast_seconds, tracklet.duration)


def _record_hit(tracklet: Tracklet, keyframe: Keyframe, index: int, histogram: Array, now: float) -> None:
    found = keyframe.found
    tracklet.observe(now, found, index, histogram)
    if (thing := keyframe.things.get(index)) and (not tracklet.thing or thing.score > tracklet.thing.score):
        tracklet.thing = thing
    tracklet.detected |= not thing and found.scores[index] >= MATCHING.high_score
    if keyframe.names is not None:
        tracklet.name_votes[keyframe.names[index]] += 1
        if keyframe.names[index]:
            tracklet.named_score = max(tracklet.named_score, float(found.scores[index]))
