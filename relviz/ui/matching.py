"""Recognise an object in another analysis by its boxes, since every analysis gives new track ids."""

from collections.abc import Sequence

import numpy as np

from relviz.boxes import iou
from relviz.scene import Track
from relviz.scene_schema import TrackRecord

_MIN_IOU = 0.5
# Added to the IoU, to choose between two objects that have the same box, as a chair and a couch can.
_SAME_LABEL, _SAME_ID = 0.05, 0.02
_MARGIN = np.array([-0.5, -0.5, 0.5, 0.5])  # Pixels, so that a box with no area still matches itself.


def matching_ids(known: TrackRecord, tracks: Sequence[Track]) -> list[int]:
    """The ids of the tracks that are the object `known`, best first. There are several if its track came apart."""
    wanted = Track(known.id, known.label, known.score, np.array(known.times), np.array(known.boxes))

    def rank(track: Track) -> float:
        return overlaps[track] + _SAME_LABEL * (track.label == known.label) + _SAME_ID * (track.id == known.id)

    overlaps = {track: mean_iou(wanted, track) for track in tracks if _coincide(wanted, track)}
    found: list[Track] = []
    for track in sorted(overlaps, key=rank, reverse=True):
        if overlaps[track] >= _MIN_IOU and not any(_coincide(track, other) for other in found):
            found.append(track)
    return [track.id for track in found]


def mean_iou(one: Track, other: Track) -> float:
    """Over the times at which both are in view."""
    times = np.union1d(one.times, other.times)
    overlaps = iou(one.boxes_at(times) + _MARGIN, other.boxes_at(times) + _MARGIN)
    overlaps = overlaps[~np.isnan(overlaps)]
    return float(overlaps.mean()) if len(overlaps) else 0.0


def _coincide(one: Track, other: Track) -> bool:
    """Whether the two share a moment between their first and last boxes, to the millisecond that saved times have."""
    return bool(max(one.times[0], other.times[0]) <= min(one.times[-1], other.times[-1]) + 1e-3)
