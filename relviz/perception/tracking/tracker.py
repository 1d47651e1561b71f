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
from relviz.perception.tracking.carry import Carried, carry, joined
from relviz.perception.tracking.matching import BIRTH, FIRM, match, unclaimed
from relviz.perception.tracking.motion import Step
from relviz.perception.tracking.tracklet import MEMORY, Tracklet, colours, stitched
from relviz.scene import Array

_HINDSIGHT = 1.2  # seconds through which a newly found object is followed back
_PATIENCE = 2.0  # seconds for which an unseen object is carried on


@dataclass(frozen=True, eq=False)
class Sighting:
    """A keyframe's candidates. `names` is set where typed names were given out: each candidate's, or "".

    `things` are the candidates, by index, that a name found and the detector did not.
    """

    found: Detections
    names: Array | None = None
    things: Mapping[int, Thing] = field(default_factory=dict)


class Tracker:
    """Fed one stretch after another. `detect` looks at a further step, at most `extra` times a second.

    Boxes are in pixels of the steps' pictures. `crowded` says that there were more objects at once than the limit.
    """

    def __init__(self, detect: Callable[[Step], Sighting], extra: float) -> None:
        self._detect, self._extra, self._credit = detect, extra, 2 * extra
        self.tracklets: list[Tracklet] = []
        self.active: list[Tracklet] = []
        self._lost: list[Tracklet] = []
        self._shot: list[Tracklet] = []
        self._recent: list[Step] = []
        self._ids = count()
        self.crowded = False

    def advance(self, steps: Sequence[Step], sighting: Sighting) -> None:
        """Track through `steps`, whose last one was sighted. A single step begins a new shot."""
        if len(steps) == 1:
            self.finish()
        self._credit = min(self._credit + self._extra * (steps[-1].time - steps[0].time), 3 * self._extra)
        self._link(steps, sighting)

    def finish(self) -> None:
        """End the shot: nothing that follows is linked to what came before."""
        for tracklet in self.active:
            tracklet.settle()
        self.tracklets += stitched(self._shot)
        self.active, self._lost, self._shot, self._recent = [], [], [], []

    def _link(self, steps: Sequence[Step], sighting: Sighting) -> None:
        found, times = sighting.found, np.array([step.time for step in steps])
        boxes = np.reshape([tracklet.box for tracklet in self.active], (-1, 4))
        speeds = np.reshape([tracklet.speed for tracklet in self.active], (-1, 2))
        carried = dict(zip(self.active, carry(steps, boxes, speeds), strict=True))
        histograms = np.zeros((len(found), 432), np.float32)
        ends = np.reshape([way.paths[:, -1] for way in carried.values()], (-1, 4))
        useful = (found.scores >= FIRM) | (iou(found.boxes[:, None], ends) > 0.5).any(axis=1)
        histograms[useful] = colours(steps[-1].picture, found.boxes[useful])
        matches = match(carried, self._lost, found, histograms, times[-1])
        fresh = unclaimed(found, matches)
        divisible = len(steps) > 2 and times[-1] - times[0] > 0.2
        if (
            divisible
            and self._credit >= 1
            and tracking_error(carried, matches, found, fresh) > 0.5 - 0.08 * self._credit
        ):
            self._credit -= 1
            middle = len(steps) // 2
            self._link(steps[: middle + 1], self._detect(steps[middle]))
            self._link(steps[middle:], sighting)
            return

        self._recent = [step for step in self._recent if times[-1] - _HINDSIGHT < step.time < times[0]] + list(steps)
        for step in steps[1:]:
            for tracklet in self._lost:
                tracklet.box = tracklet.box * step.camera[0] + np.tile(step.camera[1:], 2)
        for tracklet, way in carried.items():
            if tracklet not in matches:
                tracklet.guess(times, way.paths[1], _trust(way, tracklet, steps[-1]))
            elif not tracklet.in_view:
                self._resume(tracklet, found.boxes[matches[tracklet]])
            elif iou(way.paths[:, -1], found.boxes[matches[tracklet]]).max() > 0.4:
                tracklet.arrive(times, way.towards(found.boxes[matches[tracklet]], found.scores[matches[tracklet]]))
            else:
                tracklet.arrive(times, joined(way, _back(steps, found.boxes[matches[tracklet]])))
        for tracklet in [tracklet for tracklet in self._lost if tracklet in matches]:
            self._resume(tracklet, found.boxes[matches[tracklet]])
            self._lost.remove(tracklet)
            self.active.append(tracklet)
        for index in fresh:
            if self._make_room(found[[index]], matches):
                tracklet = Tracklet(
                    next(self._ids),
                    [],
                    histograms[index],
                    0 * found.chances[index],
                    found.boxes[index],
                )
                self._resume(tracklet, found.boxes[index])
                self._shot.append(tracklet)
                self.active.append(tracklet)
                matches[tracklet] = index
        for tracklet, index in matches.items():
            _count(tracklet, sighting, index, histograms[index], times[-1])
        for tracklet in [tracklet for tracklet in self.active if times[-1] - tracklet.seen > _patience(tracklet)]:
            self._retire(tracklet)
        self._lost = [
            tracklet
            for tracklet in self._lost
            if times[-1] - tracklet.seen < MEMORY and tracklet.seen - tracklet.born > 0.25
        ]

    def _make_room(self, new: Detections, matches: dict[Tracklet, int]) -> bool:
        """Whether one more object may be tracked, in place of one that is unseen or far less prominent if need be."""
        if len(self.active) < MAX_RELATED_OBJECTS:
            return True
        ranks = [prominence(one.box, np.array(one.score or 1.0)) * (one in matches) for one in self.active]
        self.crowded |= bool(min(ranks) > 0)
        if prominence(new.boxes, new.scores)[0] < 1.5 * min(ranks):
            return False
        self._retire(self.active[int(np.argmin(ranks))])
        return True

    def _retire(self, tracklet: Tracklet) -> None:
        tracklet.settle()
        tracklet.box = next(rows for rows in reversed(tracklet.rows) if len(rows))[-1, 1:]
        self.active.remove(tracklet)
        self._lost.append(tracklet)

    def _resume(self, tracklet: Tracklet, box: Array) -> None:
        """Begin again at `box`, from as far back in the recent steps as the object can be followed."""
        tracklet.settle()
        until = max((rows[-1, 0] for rows in tracklet.rows if len(rows)), default=-np.inf)
        steps = [step for step in self._recent if step.time > until]
        path = _back(steps, box).trusted(steps[0].picture.shape[1::-1])[::-1]
        tracklet.arrive(np.array([0, *(step.time for step in steps[-len(path) :])]), np.vstack([path[:1], path]))


def _back(steps: Sequence[Step], box: Array) -> Carried:
    return carry(steps, box[None], np.zeros((1, 2)), backward=True)[0]


def _trust(way: Carried, tracklet: Tracklet, step: Step) -> int:
    """How many boxes of a path with no detection at its end still show the object."""
    size, (first, last) = step.picture.shape[1::-1], way.paths[0, [0, -1]]
    leaving = min(*first[:2], *(size - first[2:])) < 4 and iou(first, last) < 0.9 and not tracklet.name
    changed = colours(step.picture, way.paths[1, -1:])[0] @ tracklet.colours < 0.7
    return min(len(way.trusted(size)), (len(way.doubt) + 1) // 2 if leaving or changed else len(way.doubt))


def _patience(tracklet: Tracklet) -> float:
    """How long to carry an unseen object: no longer than it has been known, which starves a stray second box.

    Detectors seldom box what they have no class for, so a named thing is carried while it looks like itself.
    """
    if tracklet.name and tracklet.in_view:
        return 3 * _PATIENCE
    return _PATIENCE if tracklet.missed < 3 else min(_PATIENCE, tracklet.seen - tracklet.born)


def tracking_error(
    carried: dict[Tracklet, Carried], matches: dict[Tracklet, int], found: Detections, fresh: list[int]
) -> float:
    """The worst surprise at a keyframe, from 0 to 1: a sure object's box that is off, or one that came or went."""
    surprises = [0.5 for index in fresh if found.scores[index] > 0.98]
    for tracklet, way in carried.items():
        if tracklet.score > 0.9 and not tracklet.missed:
            box = found.boxes[matches[tracklet]] if tracklet in matches else None
            surprises.append(0.5 if box is None else 1 - iou(way.paths[:, -1], box).max())
    # Where two of a kind cross, a template may have changed objects.
    for one, other in combinations([tracklet for tracklet in carried if tracklet.score > 0.9], 2):
        shared = iou(carried[one].paths[1], carried[other].paths[1]) if one.label == other.label else np.zeros(1)
        surprises.append(0.6 * (shared.max() > max(0.4, shared[0] + 0.2)))
    return max(surprises, default=0.0)


def _count(tracklet: Tracklet, sighting: Sighting, index: int, look: Array, now: float) -> None:
    found = sighting.found
    tracklet.observe(now, found, index, look)
    if (thing := sighting.things.get(index)) and (not tracklet.thing or thing.score > tracklet.thing.score):
        tracklet.thing = thing
    tracklet.detected |= not thing and found.scores[index] >= BIRTH
    if sighting.names is not None:
        tracklet.names[sighting.names[index]] += 1
        if sighting.names[index]:
            tracklet.named_score = max(tracklet.named_score, float(found.scores[index]))
