"""Which detection of a keyframe is which tracklet's. Lengths are in pixels of a step's picture."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from relviz.backbones.detections import Detections
from relviz.backbones.runtime import dots
from relviz.boxes import area, centre, iou, overlap
from relviz.io.media.pictures import widened
from relviz.perception.pairs import prominence
from relviz.perception.tracking.carry import Carried
from relviz.perception.tracking.tracklet import Tracklet
from relviz.scene import Array

BIRTH = 0.75
"""The score of a detection that may start a tracklet, or be matched far from where one was expected."""
FIRM = 0.5
"""Below this score, a detection can only confirm a box that was carried onto it."""

_STRIDE = 60  # what moves unseen is taken to be at least this long


def match(
    carried: Mapping[Tracklet, Carried], lost: Sequence[Tracklet], found: Detections, histograms: Array, now: float
) -> dict[Tracklet, int]:
    """The index in `found` of each tracklet that is there. `histograms` are the detections' colours."""
    tracklets = [*carried, *lost]
    if not tracklets or not len(found):
        return {}
    ends = np.array([carried[one].paths[:, -1] if one in carried else [one.box] * 2 for one in tracklets])
    matches: dict[Tracklet, int] = {}
    for worth in _rounds(tracklets, np.arange(len(tracklets))[:, None] < len(carried), ends, found, histograms, now):
        worth[:, list(matches.values())] = 0
        worth[[tracklet in matches for tracklet in tracklets]] = 0
        for row, column in zip(*linear_sum_assignment(worth, maximize=True), strict=True):
            if worth[row, column] > 0:
                matches[tracklets[row]] = int(column)
    return matches


def _rounds(
    tracklets: Sequence[Tracklet], active: Array, ends: Array, found: Detections, histograms: Array, now: float
) -> list[Array]:
    """For each round of matching, the worth of each tracklet (rows) for each detection, or 0 where it cannot be.

    Firm detections come first where a box was expected, then elsewhere by their looks, and proven tracklets choose
    before young ones, which may be a second box on the same object. Faint detections come last.
    """
    exact = iou(ends[:, :, None], found.boxes).max(axis=1)
    near = iou(widened(ends, 0.2)[:, :, None], widened(found.boxes, 0.2)).max(axis=1)
    alike = dots(np.array([one.colours for one in tracklets]), histograms)
    kin = dots(_roots(np.array([one.chances for one in tracklets])), _roots(found.chances))
    people = np.array([[one.labels["person"] > one.labels.total() / 2] for one in tracklets])
    possible = people == (found.labels == "person")
    sizes, own = np.sqrt(area(found.boxes)), np.sqrt(area(ends[:, 1]))[:, None]
    # The distance as a share of how far the object may have gone.
    distance = np.linalg.norm(centre(ends)[:, :, None] - centre(found.boxes), axis=-1).min(axis=1)
    distance /= np.where(active, np.maximum(sizes, own).clip(_STRIDE), _STRIDE)
    distance /= 1.5 + 2.5 * np.array([[min(now - one.seen, 1)] for one in tracklets])

    expected = active & (found.scores >= FIRM) & (near > np.where(kin > 0.5, 0.3, 0.55)) & (alike > 0.75 - 0.5 * exact)
    doubt = np.where(active, 0.2 * distance, np.minimum(0.2 + 0.12 * distance, 0.3 - 0.3 * exact))
    growth = np.maximum(sizes / own, own / sizes)
    # A detector may call a small or blurred thing anything, so its very colours and size outweigh the class.
    same = (kin > 0.5) | ((alike > 0.9) & (growth < 1.5))
    recognised = (found.scores >= BIRTH) & same & (alike > 0.6 + doubt) & ((distance < 1) | (exact > 0.3))
    recognised &= growth < 2.5
    named = np.array([[bool(one.name)] for one in tracklets])
    confirmed = (
        active & (exact > 0.5) & (alike > 0.75) & (named | ((found.scores > 0.05) & ((kin > 0.4) | (exact > 0.7))))
    )

    proven = np.array([[one.proven] for one in tracklets])
    recent = np.array([[0.15 / (1 + one.missed)] for one in tracklets])
    there = (possible & expected) * (near + alike + 0.5 * kin + 0.5 * found.scores + recent)
    elsewhere = (possible & recognised) * (1 + alike - distance.clip(0, 1) + recent)
    faint = (possible & confirmed) * (exact + 0.2 * found.scores)
    return [there * proven, elsewhere * proven * active * (distance < 0.5), there, elsewhere, faint]


def unclaimed(found: Detections, matches: Mapping[Tracklet, int]) -> list[int]:
    """The confident detections that are no tracklet's and no part of one, the most prominent first."""
    taken, one = found[list(matches.values())], found.boxes[:, None]
    inside = overlap(one, taken.boxes) > 0.75 * np.minimum(area(one), area(taken.boxes))
    same = found.labels[:, None] == taken.labels
    repeats = (inside & same & (found.scores[:, None] < 0.97)) | (iou(one, taken.boxes) > np.where(same, 0.6, 0.9))
    fresh = np.flatnonzero((found.scores >= BIRTH) & ~repeats.any(axis=1))
    return sorted(fresh.tolist(), key=lambda index: -prominence(found.boxes[index], found.scores[index]))


def _roots(chances: Array) -> Array:
    return np.sqrt(chances / chances.sum(axis=1, keepdims=True).clip(1e-9))
