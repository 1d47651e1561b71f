"""Which objects and pairs deserve attention."""

from collections.abc import Sequence

import numpy as np

from relviz.boxes import area, gaps, overlap
from relviz.limits import MAX_RELATED_OBJECTS
from relviz.scene import Array, Track

_WEIGHT_BY_PEOPLE = np.array([0.4, 1.0, 0.7])  # of a pair with no person, with one and with two


def prominence(boxes: Array, scores: Array) -> Array:
    """Confidence times size, in pixels."""
    return scores * np.sqrt(area(boxes))


def most_prominent(tracks: Sequence[Track]) -> list[Track]:
    """The tracks in their order, without the least prominent wherever too many are in view at once."""
    # A crowd is at its largest when one of them has just come into view.
    starts = np.unique([start for track in tracks for start in track.spans[:, 0]])
    crowd, kept = np.zeros(len(starts), int), set()
    for track in sorted(tracks, key=lambda track: -prominence(track.boxes, np.array(track.score)).mean()):
        bounds = np.searchsorted(starts, track.spans[:, 0]), np.searchsorted(starts, track.spans[:, 1], "right")
        during = np.concatenate(list(map(np.arange, *bounds)))
        if crowd[during].max() < MAX_RELATED_OBJECTS:
            crowd[during] += 1
            kept.add(track)
    return [track for track in tracks if track in kept]


def ranked_pairs(boxes: Array, scores: Array, labels: Array) -> tuple[Array, Array]:
    """Index pairs (M, 2), the lower index first, and their falling rank scores (M,) from 0 to 1.

    A pair ranks high if its boxes are near, touching, large and confidently detected, and if it has a person.
    """
    pairs = np.stack(np.triu_indices(len(boxes), 1), axis=1)
    one, other = boxes[pairs[:, 0]], boxes[pairs[:, 1]]
    sizes = np.sqrt(area(boxes)).clip(1)
    gap = gaps(one, other).clip(0)
    near = 1 / (1 + 2 * np.linalg.norm(gap, axis=1) / sizes[pairs].mean(axis=1)) ** 2
    touching = (overlap(one, other) / sizes[pairs].min(axis=1) ** 2).clip(0, 1)
    large = (sizes[pairs].mean(axis=1) / sizes.max(initial=1)) ** 0.5
    people = _WEIGHT_BY_PEOPLE[(labels[pairs] == "person").sum(axis=1)]
    rank_scores = near * (0.7 + 0.3 * touching) * large * people * np.sqrt(scores[pairs].prod(axis=1))
    order = np.argsort(-rank_scores, kind="stable")
    return pairs[order], rank_scores[order]


def ranked_track_pairs(tracks: Sequence[Track], boxes: Array) -> Array:
    """The index pairs of `ranked_pairs`, for tracks whose `boxes` are those at one time."""
    scores, labels = np.array([track.score for track in tracks]), np.array([track.label for track in tracks])
    return ranked_pairs(boxes, scores, labels)[0]
