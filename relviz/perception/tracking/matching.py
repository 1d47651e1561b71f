"""Data association: which detection of a keyframe is which tracklet's. Lengths are in pixels of a step's picture.

It is a cascade of Hungarian assignments. As in ByteTrack, detections with low scores come last and start nothing.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from relviz.backbones.detections import Detections
from relviz.backbones.runtime import dots
from relviz.boxes import area, centre, iou, overlap
from relviz.io.media.pictures import widened
from relviz.perception.pairs import prominence
from relviz.perception.settings import MATCHING
from relviz.perception.tracking.carry import Carried
from relviz.perception.tracking.tracklet import Tracklet
from relviz.scene import Array


def match(
    carried: Mapping[Tracklet, Carried], lost: Sequence[Tracklet], found: Detections, histograms: Array, now: float
) -> dict[Tracklet, int]:
    """The index in `found` of each tracklet that is there. `histograms` are the detections' colours."""
    tracklets = [*carried, *lost]
    if not tracklets or not len(found):
        return {}
    ends = np.array([carried[one].ends if one in carried else [one.box] * 2 for one in tracklets])
    active = np.arange(len(tracklets))[:, None] < len(carried)
    matches: dict[Tracklet, int] = {}
    for affinity in _cascade(tracklets, active, ends, found, histograms, now):
        affinity[:, list(matches.values())] = 0
        affinity[[tracklet in matches for tracklet in tracklets]] = 0
        for row, column in zip(*linear_sum_assignment(affinity, maximize=True), strict=True):
            if affinity[row, column] > 0:
                matches[tracklets[row]] = int(column)
    return matches


def _cascade(
    tracklets: Sequence[Tracklet], active: Array, ends: Array, found: Detections, histograms: Array, now: float
) -> list[Array]:
    """For each round, the affinities (tracklets, detections), which are 0 where a match is ruled out.

    `active` (tracklets, 1) marks those that are not lost, and `ends` (tracklets, 2, 4) are two predictions of each box.
    Position comes before appearance, and confirmed tracklets before young ones, which may be a second box on an object.
    """
    ious = iou(ends[:, :, None], found.boxes).max(axis=1)
    wide_ious = iou(widened(ends, 0.2)[:, :, None], widened(found.boxes, 0.2)).max(axis=1)
    colour_similarity = dots(np.array([one.histogram for one in tracklets]), histograms)
    class_similarity = _bhattacharyya(np.array([one.chances for one in tracklets]), found.chances)
    same_class = class_similarity > MATCHING.min_class_similarity
    sizes, own_sizes = np.sqrt(area(found.boxes)), np.sqrt(area(ends[:, 1]))[:, None]
    size_ratio = np.maximum(sizes / own_sizes, own_sizes / sizes)
    # The distance as a share of how far the object may have gone: 1.5 of its sizes, and up to 4 after a second unseen.
    distance = np.linalg.norm(centre(ends)[:, :, None] - centre(found.boxes), axis=-1).min(axis=1)
    distance /= np.where(active, np.maximum(sizes, own_sizes).clip(MATCHING.min_reach), MATCHING.min_reach)
    distance /= 1.5 + 2.5 * np.array([[min(now - one.last_seen, 1)] for one in tracklets])
    recency = np.array([[0.15 / (1 + one.missed)] for one in tracklets])
    # In every round, people match only people.
    people = np.array([[one.label_votes["person"] > one.label_votes.total() / 2] for one in tracklets])
    allowed = people == (found.labels == "person")

    gate = allowed & active & (found.scores >= MATCHING.medium_score)
    gate &= wide_ious > np.where(same_class, MATCHING.min_iou, MATCHING.min_other_class_iou)
    gate &= colour_similarity > MATCHING.min_colour_similarity - 0.5 * ious
    by_position = gate * (wide_ious + colour_similarity + 0.5 * class_similarity + 0.5 * found.scores + recency)

    margin = np.where(active, 0.2 * distance, np.minimum(0.2 + 0.12 * distance, 0.3 - 0.3 * ious))
    gate = allowed & (found.scores >= MATCHING.high_score) & (colour_similarity > MATCHING.min_reid_similarity + margin)
    gate &= ((distance < 1) | (ious > MATCHING.min_iou)) & (size_ratio < MATCHING.max_size_ratio)
    # A detector may call a small or blurred thing anything, so the same colours and size outweigh another class.
    gate &= same_class | ((colour_similarity > 0.9) & (size_ratio < 1.5))
    by_appearance = gate * (1 + colour_similarity - distance.clip(0, 1) + recency)

    # The detector has no class for an object with a typed name, so there any box will do.
    named = np.array([[bool(one.name)] for one in tracklets])
    gate = allowed & active & (ious > MATCHING.min_low_score_iou) & (colour_similarity > MATCHING.min_colour_similarity)
    gate &= named | ((found.scores > MATCHING.low_score) & ((class_similarity > 0.4) | (ious > 0.7)))
    with_low_score = gate * (ious + 0.2 * found.scores)

    confirmed = np.array([[one.confirmed] for one in tracklets])
    return [
        by_position * confirmed,
        by_appearance * confirmed * active * (distance < 0.5),
        by_position,
        by_appearance,
        with_low_score,
    ]


def new_objects(found: Detections, matches: Mapping[Tracklet, int]) -> list[int]:
    """The indices of the high-scoring detections that repeat no matched one, the most prominent first."""
    matched, boxes = found[list(matches.values())], found.boxes[:, None]
    same_class = found.labels[:, None] == matched.labels
    nested = overlap(boxes, matched.boxes) > 0.75 * np.minimum(area(boxes), area(matched.boxes))
    is_part = nested & same_class & (found.scores[:, None] < 0.97)
    coincides = iou(boxes, matched.boxes) > np.where(same_class, 0.6, 0.9)
    new = np.flatnonzero((found.scores >= MATCHING.high_score) & ~(is_part | coincides).any(axis=1))
    return sorted(new.tolist(), key=lambda index: -prominence(found.boxes[index], found.scores[index]))


def _bhattacharyya(one: Array, other: Array) -> Array:
    """(N, M) similarities, from 0 to 1, of (N, C) and (M, C) weights over the classes."""
    return dots(*(np.sqrt(rows / rows.sum(axis=1, keepdims=True).clip(1e-9)) for rows in (one, other)))
