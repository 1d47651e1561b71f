"""At the end of a shot, join the tracklets that are fragments of one object, and drop those that duplicate another."""

import numpy as np

from relviz.boxes import area, centre
from relviz.perception.settings import MATCHING, TRACKING
from relviz.perception.tracking.tracklet import Tracklet

_BRIEF = 1  # seconds, of a tracklet or of the gap between two
# The least colour similarity of two fragments: with one label and a brief gap, and otherwise.
_SIMILAR, _VERY_SIMILAR = 0.6, 0.85
_MAX_SHARED_HITS = 0.2  # Tracklets that are detected side by side more often than this are two objects.


def stitched(tracklets: list[Tracklet]) -> list[Tracklet]:
    """A shot's tracklets, each joined to the one that took over its object, and without duplicates.

    An object may come back where it left, and be detected only further on. Or a detector boxes one object twice, and
    both boxes are followed until the older gets no more hits.
    """
    kept: list[Tracklet] = []
    for later in tracklets:
        gaps = {
            earlier: _gap(earlier, later)
            for earlier in kept
            if later.first_seen - TRACKING.reid_seconds < earlier.last_seen < later.last_seen
        }
        if gaps and gaps[nearest := min(gaps, key=gaps.__getitem__)] < 1:
            nearest.absorb(later)
        else:
            kept.append(later)
    lasting = [one for one in kept if one.hits >= TRACKING.min_hits]
    return [one for one in kept if one.duration > _BRIEF or not any(_duplicates(one, other) for other in lasting)]


def _duplicates(brief: Tracklet, lasting: Tracklet) -> bool:
    """Whether `brief` was only ever a second box on or beside `lasting`, as blur and crossings give."""
    if not lasting.first_seen < brief.first_seen <= brief.last_seen <= lasting.last_seen:
        return False
    if brief.label != lasting.label or lasting.hits < 3 * brief.hits:
        return False
    return bool(np.median([_distance(brief, lasting, time) for time in brief.hit_times]) < 1)


def _gap(earlier: Tracklet, later: Tracklet) -> float:
    """Their `_distance` where the one takes over from the other, or infinity if they cannot be one object."""
    shared_hits = len(set(earlier.hit_times).intersection(later.hit_times))
    similarity, soon = earlier.histogram @ later.histogram, later.first_seen - earlier.last_seen < _BRIEF
    if earlier.label == later.label:
        seldom_together = shared_hits <= _MAX_SHARED_HITS * min(earlier.hits, later.hits)
        same = similarity > (_SIMILAR if soon else _VERY_SIMILAR) and seldom_together
    else:  # The detector confuses the classes of things, but seldom a thing and a person.
        same = soon and similarity > _VERY_SIMILAR and not shared_hits and "person" not in (earlier.label, later.label)
    if not same:
        return np.inf
    return _distance(earlier, later, max(earlier.last_seen, np.vstack(later.rows)[0, 0]))


def _distance(one: Tracklet, other: Tracklet, time: float) -> float:
    """Between the centres of their boxes nearest to `time`, in box sizes. It is infinite for very unlike sizes."""
    boxes = np.stack([rows[np.abs(rows[:, 0] - time).argmin(), 1:] for rows in map(np.vstack, (one.rows, other.rows))])
    sizes = np.sqrt(area(boxes)).clip(1)
    if sizes.max() >= MATCHING.max_size_ratio * sizes.min():
        return np.inf
    return float(np.linalg.norm(np.subtract(*centre(boxes))) / sizes.mean())
