"""One object while it is being tracked: where it has been, how it looks and what it was called."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from relviz.backbones.detections import Detections
from relviz.boxes import centre
from relviz.io.media.pictures import patch, resized, widened
from relviz.perception.regions import Thing
from relviz.perception.settings import TRACKING
from relviz.scene import Array

_BINS = 6  # for each of red, green and blue
HISTOGRAM_WIDTH = 2 * _BINS**3
_HISTOGRAM_UPDATE = 0.4  # the weight of a new detection's colours against the tracklet's


def colour_histograms(picture: Array, boxes: Array) -> Array:
    """(N, HISTOGRAM_WIDTH): the square roots of RGB histograms of each box's upper and lower half.

    They are unit vectors, and the dot product of two is their Bhattacharyya coefficient.
    """
    vectors = np.zeros((len(boxes), 2, _BINS, _BINS, _BINS), np.float32)
    for vector, box in zip(vectors, widened(boxes, -0.15), strict=True):
        small = resized(patch(picture, box), (16, 16))
        for half, pixels in zip(vector, (small[:8], small[8:]), strict=True):
            half[:] = cv2.calcHist([pixels], [0, 1, 2], None, [_BINS] * 3, [0, 256] * 3)
    return np.sqrt(vectors.reshape(len(boxes), HISTOGRAM_WIDTH) / 16**2)


class Thumbnail(NamedTuple):
    """A JPEG of an object, and how prominent it was then."""

    prominence: float = 0.0
    jpeg: bytes = b""


@dataclass(eq=False)
class Tracklet:
    """A track in the making. A *hit* is a detection that was matched to it, and between hits it *coasts*.

    A row is (time, x1, y1, x2, y2).
    """

    id: int
    histogram: Array  # a running mean of its hits' colour histograms
    chances: Array  # the sum of its hits' class probabilities
    box: Array  # where it is now
    speed: Array = field(default_factory=lambda: np.zeros(2))  # in pixels a step
    rows: list[Array] = field(default_factory=list)  # blocks of final rows, up to the last hit or to where it was lost
    coasted: Array = field(default_factory=lambda: np.empty((0, 5)))  # the rows since then
    trusted: int = 0  # how many of the first of those still showed the object
    hit_times: list[float] = field(default_factory=list)
    visible_keyframes: int = 0  # at which it was in plain view, detected or not
    missed: int = 0  # keyframes since the last hit
    label_votes: Counter[str] = field(default_factory=Counter)  # the summed score of each class
    name_votes: Counter[str] = field(default_factory=Counter)  # what each search by name called it, "" for nothing
    named_score: float = 0.0  # its best score in a search that gave it a name
    thing: Thing | None = None  # the best that a name found of it
    detected: bool = False  # whether the detector itself once gave it a high score
    absorbed: list[int] = field(default_factory=list)  # the ids of the tracklets that were stitched onto it
    thumbnail: Thumbnail = field(default_factory=Thumbnail)

    @classmethod
    def start(cls, id: int, found: Detections, index: int, histogram: Array) -> "Tracklet":
        """A tracklet at the detection `index`, which has yet to be counted with `observe`."""
        return cls(id, histogram, np.zeros_like(found.chances[index]), found.boxes[index])

    @property
    def hits(self) -> int:
        return len(self.hit_times)

    @property
    def first_seen(self) -> float:
        return self.hit_times[0]

    @property
    def last_seen(self) -> float:
        return self.hit_times[-1]

    @property
    def duration(self) -> float:
        """The seconds from its first hit to its last."""
        return self.last_seen - self.first_seen

    @property
    def in_view(self) -> bool:
        """Whether it was detected at the last keyframe, or still looked like itself there."""
        return self.trusted == len(self.coasted)

    @property
    def confirmed(self) -> bool:
        return self.duration >= TRACKING.confirmed_seconds and self.score > TRACKING.confirmed_score

    @property
    def label(self) -> str:
        return self.name or max(self.label_votes, key=self.label_votes.__getitem__)

    @property
    def name(self) -> str:
        """The typed name that it was given in at least a third of the searches, if any."""
        name = max((name for name in self.name_votes if name), key=self.name_votes.__getitem__, default="")
        return name if name and 3 * self.name_votes[name] >= self.name_votes.total() else ""

    @property
    def score(self) -> float:
        """The mean probability, over the keyframes of its life, that it is an object."""
        mean = min(1.0, float(self.chances.sum()) / max(self.visible_keyframes, 1))
        return max(mean, self.named_score if self.name else 0.0)

    def observe(self, now: float, found: Detections, index: int, histogram: Array) -> None:
        """Count the detection at `index`, whose colours are `histogram`, as a hit."""
        self.hit_times.append(now)
        self.visible_keyframes += 1
        self.missed = 0
        self.chances = self.chances + found.chances[index]
        self.label_votes[found.labels[index]] += float(found.scores[index])  # type: ignore[assignment]
        blend = self.histogram + _HISTOGRAM_UPDATE * found.scores[index] * histogram
        self.histogram = blend / np.linalg.norm(blend).clip(1e-9)

    def coast(self, times: Array, path: Array, trusted: int) -> None:
        """Go on through a stretch that ended without a hit. `times` and `path` begin at the last keyframe."""
        if self.in_view:
            self.trusted += trusted - 1
            self.visible_keyframes += trusted == len(path)
        self.coasted = np.vstack([self.coasted, np.c_[times, path][1:]])
        self.missed += 1
        self._move(path)

    def arrive(self, times: Array, path: Array) -> None:
        """Go on through a stretch that ended in a hit, which makes the coasted rows final."""
        self.rows.append(np.vstack([self.coasted, np.c_[times, path][1:]]))
        self.coasted, self.trusted = np.empty((0, 5)), 0
        self._move(path)

    def stop_coasting(self) -> None:
        """Keep the coasted rows that showed the object, and drop the rest."""
        self.rows.append(self.coasted[: self.trusted])
        self.coasted, self.trusted = np.empty((0, 5)), 0

    def absorb(self, later: "Tracklet") -> None:
        """Take in a later tracklet of the same object, whose rows count from this one's last hit on."""
        own, other = np.vstack(self.rows), np.vstack(later.rows)
        other = other[other[:, 0] > self.last_seen]
        earlier = own[:, 0] < other[0, 0]
        self.rows = [own[earlier], other]
        self.histogram = later.histogram
        self.chances = self.chances + later.chances
        self.hit_times = sorted(self.hit_times + later.hit_times)
        self.visible_keyframes += later.visible_keyframes
        self.label_votes = self.label_votes + later.label_votes
        self.name_votes = self.name_votes + later.name_votes
        self.named_score = max(self.named_score, later.named_score)
        self.thumbnail = max(self.thumbnail, later.thumbnail)
        self.thing = self.thing or later.thing
        self.detected = self.detected or later.detected
        self.absorbed += [later.id, *later.absorbed]

    def _move(self, path: Array) -> None:
        self.box, self.speed = path[-1], centre(path[-1]) - centre(path[max(0, len(path) - 2)])
