"""A user's corrections to objects. Each names its object by its boxes, since every analysis gives new ids."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from relviz.analysis import Analysis
from relviz.boxes import iou
from relviz.limits import MAX_PHRASE_CHARACTERS
from relviz.scene import SceneGraph, Track
from relviz.scene_schema import TrackRecord

_MIN_IOU = 0.5
_MARGIN = np.array([-0.5, -0.5, 0.5, 0.5])  # Pixels, so that a box with no area still matches itself.


class Edit(TrackRecord):
    """An object as the page showed it, and its `new_label`, which is None to drop it."""

    new_label: Annotated[str, Field(min_length=1, max_length=MAX_PHRASE_CHARACTERS)] | None


def find(known: TrackRecord, tracks: Sequence[Track]) -> list[int]:
    """The ids of the tracks that are the object `known`, best first. There are several if its track came apart."""
    wanted = Track(known.id, known.label, known.score, np.array(known.times), np.array(known.boxes))

    def rank(track: Track) -> float:
        """Two objects can have the same box, as a chair and a couch do: then the label and the id decide."""
        return overlaps[track] + 0.05 * (track.label == known.label) + 0.02 * (track.id == known.id)

    overlaps = {track: _mean_iou(wanted, track) for track in tracks if _coincide(wanted, track)}
    found: list[Track] = []
    for track in sorted(overlaps, key=rank, reverse=True):
        if overlaps[track] >= _MIN_IOU and not any(_coincide(track, other) for other in found):
            found.append(track)
    return [track.id for track in found]


def apply(edits: Sequence[Edit], analysis: Analysis) -> Analysis:
    """The analysis after each edit in turn. An object that was not renamed keeps its name, number and all."""
    if not edits:
        return analysis
    numbers = SceneGraph(analysis.media, analysis.tracks, ()).numbers
    originals = {track.id: replace(track, number=numbers[track.id]) for track in analysis.tracks}
    last = dict(sorted((track.label, numbers[track.id]) for track in analysis.tracks))
    tracks, unmatched = dict(originals), 0
    for edit in edits:
        found, label = find(edit, analysis.tracks), edit.new_label
        unmatched += not found
        for track in (originals[track_id] for track_id in found if track_id in tracks):
            if label is None:
                del tracks[track.id]
            elif label == track.label:
                tracks[track.id] = track
            else:
                last[label] = max(last[label], 1) + 1 if label in last else 0
                tracks[track.id] = replace(track, label=label, number=last[label])
    note = f"The objects of {unmatched} of your changes were not found this time. The changes are kept for them."
    return replace(analysis, tracks=tuple(tracks.values()), notes=analysis.notes + ((note,) if unmatched else ()))


def _coincide(one: Track, other: Track) -> bool:
    """Whether the two share a moment between their first and last boxes, to the millisecond that saved times have."""
    return bool(max(one.times[0], other.times[0]) <= min(one.times[-1], other.times[-1]) + 1e-3)


def _mean_iou(one: Track, other: Track) -> float:
    """Over the times at which both are in view."""
    times = np.union1d(one.times, other.times)
    overlaps = iou(one.boxes_at(times) + _MARGIN, other.boxes_at(times) + _MARGIN)
    overlaps = overlaps[~np.isnan(overlaps)]
    return float(overlaps.mean()) if len(overlaps) else 0.0
