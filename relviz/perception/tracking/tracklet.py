"""One object while it is being tracked: where it has been, how it looks and what it was called."""

from collections import Counter
from dataclasses import dataclass, field

import cv2
import numpy as np

from relviz.backbones.detections import Detections
from relviz.boxes import area, centre
from relviz.io.media.pictures import patch, resized, widened
from relviz.perception.regions import Thing
from relviz.scene import Array

MEMORY = 8.0
"""For how many seconds an unseen object can be recognised again."""


def colours(picture: Array, boxes: Array) -> Array:
    """Unit vectors (N, D), the roots of colour histograms of each box's upper and lower half. Alike is above 0.75."""
    vectors = np.zeros((len(boxes), 2, 6, 6, 6), np.float32)
    for vector, box in zip(vectors, widened(boxes, -0.15), strict=True):
        small = resized(patch(picture, box), (16, 16))
        for half, pixels in zip(vector, (small[:8], small[8:]), strict=True):
            half[:] = cv2.calcHist([pixels], [0, 1, 2], None, [6] * 3, [0, 256] * 3)
    return np.sqrt(vectors.reshape(len(boxes), 432) / 256)


@dataclass(eq=False)
class Tracklet:
    """`rows` are settled (time, x1, y1, x2, y2) blocks, and end at the last detection or where the object was lost.

    `guessed` are the rows carried since the last detection, of which the first `trusted` still showed the object.
    `chances` sums the detector's class probabilities over its `sightings`. `looked` counts the keyframes at which
    it was in plain view, found or not, and `names` what it was called whenever typed names were given out.
    `thing` is the best that a name found of it, and `detected` says that the detector too was once sure of it.
    """

    id: int
    rows: list[Array]
    colours: Array
    chances: Array
    box: Array
    speed: Array = field(default_factory=lambda: np.zeros(2))
    guessed: Array = field(default_factory=lambda: np.empty((0, 5)))
    trusted: int = 0
    sightings: list[float] = field(default_factory=list)
    looked: int = 0
    missed: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    names: Counter[str] = field(default_factory=Counter)
    named_score: float = 0.0
    thing: Thing | None = None
    detected: bool = False
    absorbed: list[int] = field(default_factory=list)
    portrait: tuple[float, bytes] = (0.0, b"")

    @property
    def hits(self) -> int:
        return len(self.sightings)

    @property
    def born(self) -> float:
        return self.sightings[0]

    @property
    def seen(self) -> float:
        return self.sightings[-1]

    @property
    def in_view(self) -> bool:
        """Whether it was detected at the last keyframe, or still looked like itself there."""
        return self.trusted == len(self.guessed)

    @property
    def proven(self) -> bool:
        return self.seen - self.born >= 0.4 and self.score > 0.7

    @property
    def label(self) -> str:
        return self.name or max(self.labels, key=self.labels.__getitem__)

    @property
    def name(self) -> str:
        """The typed name that it was given in at least a third of the chances, if any."""
        name = max((name for name in self.names if name), key=self.names.__getitem__, default="")
        return name if name and 3 * self.names[name] >= self.names.total() else ""

    @property
    def score(self) -> float:
        """The mean probability, over the keyframes of its life, that it is an object."""
        return max(min(1.0, float(self.chances.sum()) / max(self.looked, 1)), self.named_score if self.name else 0.0)

    def observe(self, now: float, found: Detections, index: int, histogram: Array) -> None:
        """Count the detection at `index`, whose colours are `histogram`, as a sighting of this object."""
        self.sightings.append(now)
        self.looked, self.missed = self.looked + 1, 0
        self.chances = self.chances + found.chances[index]
        self.labels[found.labels[index]] += float(found.scores[index])  # type: ignore[assignment]
        blend = self.colours + 0.4 * found.scores[index] * histogram
        self.colours = blend / np.linalg.norm(blend).clip(1e-9)

    def guess(self, times: Array, path: Array, trusted: int) -> None:
        """Go on through a stretch that ended without a detection. Both arrays begin at the last keyframe."""
        if self.in_view:
            self.trusted += trusted - 1
            self.looked += trusted == len(path)
        self.guessed = np.vstack([self.guessed, np.c_[times, path][1:]])
        self.missed += 1
        self._move(path)

    def arrive(self, times: Array, path: Array) -> None:
        """Go on through a stretch to a detection, which confirms what was guessed before it."""
        self.rows.append(np.vstack([self.guessed, np.c_[times, path][1:]]))
        self.guessed, self.trusted = np.empty((0, 5)), 0
        self._move(path)

    def settle(self) -> None:
        """Keep the guesses that showed the object, and drop the rest."""
        self.rows.append(self.guessed[: self.trusted])
        self.guessed, self.trusted = np.empty((0, 5)), 0

    def absorb(self, later: "Tracklet") -> None:
        """Take in a later tracklet of the same object. Where both have rows, each keeps those of its own detections."""
        own, other = np.vstack(self.rows), np.vstack(later.rows)
        other = other[other[:, 0] > self.seen]
        self.rows = [own[own[:, 0] < other[0, 0]], other]
        self.colours, self.chances = later.colours, self.chances + later.chances
        self.sightings, self.looked = sorted(self.sightings + later.sightings), self.looked + later.looked
        self.labels, self.names = self.labels + later.labels, self.names + later.names
        self.named_score, self.portrait = max(self.named_score, later.named_score), max(self.portrait, later.portrait)
        self.thing, self.detected = self.thing or later.thing, self.detected or later.detected
        self.absorbed += [later.id, *later.absorbed]

    def _move(self, path: Array) -> None:
        self.box, self.speed = path[-1], centre(path[-1]) - centre(path[max(0, len(path) - 2)])


def stitched(tracklets: list[Tracklet]) -> list[Tracklet]:
    """A shot's tracklets, without echoes, and with each joined to the one that took over its object.

    An object may come back where it left, and be detected only further on. Or a detector boxes one object twice, and
    both boxes are followed until the older is starved.
    """
    kept: list[Tracklet] = []
    for later in tracklets:
        gaps = {earlier: _gap(earlier, later) for earlier in kept if later.born - MEMORY < earlier.seen < later.seen}
        if gaps and gaps[nearest := min(gaps, key=gaps.__getitem__)] < 1:
            nearest.absorb(later)
        else:
            kept.append(later)
    lasting = [one for one in kept if one.hits >= 3]
    return [one for one in kept if one.seen - one.born > 1 or not any(_echoes(one, other) for other in lasting)]


def _echoes(brief: Tracklet, lasting: Tracklet) -> bool:
    """Whether `brief` was only ever a second box on or beside `lasting`, as blur and crossings give."""
    if not lasting.born < brief.born <= brief.seen <= lasting.seen:
        return False
    if brief.label != lasting.label or lasting.hits < 3 * brief.hits:
        return False
    return bool(np.median([_apart(brief, lasting, moment) for moment in brief.sightings]) < 1)


def _gap(earlier: Tracklet, later: Tracklet) -> float:
    """How far apart two tracklets are where the one ends, in lengths of the object, if they can be one object."""
    together = len(set(earlier.sightings).intersection(later.sightings))
    alike, soon = earlier.colours @ later.colours, later.born - earlier.seen < 1
    if earlier.label == later.label:
        same = alike > (0.6 if soon else 0.85) and together <= 0.2 * min(earlier.hits, later.hits)
    else:  # The detector may have changed its mind about a thing, but it knows people.
        same = soon and alike > 0.85 and not together and "person" not in (earlier.label, later.label)
    if not same:
        return np.inf
    return _apart(earlier, later, max(earlier.seen, np.vstack(later.rows)[0, 0]))


def _apart(one: Tracklet, other: Tracklet, moment: float) -> float:
    """The distance between the boxes nearest to `moment`, in their lengths. Very unlike sizes are never near."""
    boxes = np.stack(
        [rows[np.abs(rows[:, 0] - moment).argmin(), 1:] for rows in map(np.vstack, (one.rows, other.rows))]
    )
    sizes = np.sqrt(area(boxes)).clip(1)
    return (
        float(np.linalg.norm(np.subtract(*centre(boxes))) / sizes.mean()) if sizes.max() < 2.5 * sizes.min() else np.inf
    )
