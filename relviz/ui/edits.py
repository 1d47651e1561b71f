"""A user's corrections to objects. Each names its object by its boxes, since every analysis gives new ids."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from relviz.analysis import Analysis
from relviz.boxes import iou
from relviz.limits import MAX_PHRASE_CHARACTERS
from relviz.scene import SceneGraph, Track
from relviz.scene_schema import Pixels, Seconds, TrackRecord

_MIN_IOU = 0.5
_DUPLICATE_IOU = 0.8
_MARGIN = np.array([-0.5, -0.5, 0.5, 0.5])  # Pixels, so that a box with no area still matches itself.
_MOST_KEPT = 3

Box = tuple[Pixels, Pixels, Pixels, Pixels]


class Rename(TrackRecord):
    """An object as the page showed it, and its `new_label`, which is None to drop it."""

    new_label: Annotated[str, Field(min_length=1, max_length=MAX_PHRASE_CHARACTERS)] | None


class Move(TrackRecord):
    """An object as the page showed it, and its `new_box` at `time`."""

    new_box: Box
    time: Seconds


class Merge(TrackRecord):
    """An object as the page showed it, and the `other` that becomes part of it."""

    other: TrackRecord


class Addition(BaseModel):
    """The point that was clicked or the box that was dragged at `time`."""

    prompt: tuple[Pixels, Pixels] | Box
    time: Seconds


Edit = Rename | Move | Merge | Addition


@dataclass(frozen=True)
class _Edited:
    """An `analysis` after some edits, and what the next edit needs to know of them.

    `originals` are the objects under their first names, dropped ones too, and `former` are their boxes before a move
    or a merge. `last` is each label's highest number. `unmatched` counts the edits that could not be made.
    """

    analysis: Analysis
    originals: Mapping[int, Track]
    last: Mapping[str, int]
    former: tuple[Track, ...] = ()
    unmatched: int = 0

    def present(self, known: TrackRecord) -> list[Track]:
        """The tracks that are the object `known`. An edit made while a move was under way has its former boxes."""
        ids = dict.fromkeys(find(known, [*self.originals.values(), *self.former]))
        return [track for id in ids for track in self.analysis.tracks if track.id == id]

    def missed(self) -> "_Edited":
        return replace(self, unmatched=self.unmatched + 1)

    def named(self, track: Track, label: str) -> "_Edited":
        """With `track` under `label`, and with its first number or else the next that is free."""
        original, last = self.originals.get(track.id), dict(self.last)
        if original and original.label == label:
            number = original.number
        else:
            number = last[label] = max(last[label], 1) + 1 if label in last else 0
        tracks = tuple(
            replace(one, label=label, number=number) if one is track else one for one in self.analysis.tracks
        )
        return replace(self, analysis=replace(self.analysis, tracks=tracks), last=last)

    def reshaped(self, analysis: Analysis, track_id: int, *gone: int) -> "_Edited":
        """With `analysis`, in which one track has other boxes, and those that are `gone` have become part of it."""
        [track], old = (one for one in analysis.tracks if one.id == track_id), self.originals[track_id]
        originals = {id: one for id, one in self.originals.items() if id not in gone}
        originals[track_id] = replace(old, times=track.times, boxes=track.boxes)
        return replace(self, analysis=analysis, originals=originals, former=(old, *self.former))


Mend = Callable[..., Analysis]
"""Calls the method of `Detector` that is named first, on the analysis that is given second."""

Kept = dict[tuple[Analysis, tuple[str, ...]], _Edited]
"""The outcomes of the latest edits that ran models, by the analysis and all edits up to that one."""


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


def apply(edits: Sequence[Edit], analysis: Analysis, mend: Mend, kept: Kept) -> Analysis:
    """The analysis after each edit in turn. An object that was not renamed keeps its name, number and all.

    It goes on from the furthest edit in `kept`, which it brings up to date.
    """
    if not edits:
        return analysis
    texts = tuple(edit.model_dump_json() for edit in edits)
    done = max((len(made) for base, made in kept if base is analysis and made == texts[: len(made)]), default=0)
    if done:
        edited = kept[analysis, texts[:done]] = kept.pop((analysis, texts[:done]))
    else:
        edited = _unedited(analysis)
    for count, edit in enumerate(edits[done:], done + 1):
        match edit:
            case Rename():
                edited = _rename(edited, edit)
            case Merge():
                edited = _merge(edited, edit, mend)
            case _:
                edited = _move(edited, edit, mend) if isinstance(edit, Move) else _add(edited, edit, mend)
                kept[analysis, texts[:count]] = edited
                for key in list(kept)[:-_MOST_KEPT]:
                    del kept[key]
    note = f"The objects of {edited.unmatched} of your changes were not found this time. The changes are kept for them."
    return _noted(edited.analysis, note) if edited.unmatched else edited.analysis


def _unedited(analysis: Analysis) -> _Edited:
    numbers = SceneGraph(analysis.media, analysis.tracks, ()).numbers
    originals = {track.id: replace(track, number=numbers[track.id]) for track in analysis.tracks}
    last = dict(sorted((track.label, numbers[track.id]) for track in analysis.tracks))
    return _Edited(replace(analysis, tracks=tuple(originals.values())), originals, last)


def _rename(edited: _Edited, edit: Rename) -> _Edited:
    tracks = edited.present(edit)
    for track in tracks:
        if edit.new_label is None:
            edited = replace(edited, analysis=edited.analysis.without(track.id))
        else:
            edited = edited.named(track, edit.new_label)
    return edited if tracks or find(edit, list(edited.originals.values())) else edited.missed()


def _add(edited: _Edited, edit: Addition, mend: Mend) -> _Edited:
    """Nothing is added where there is an object already, as when a new analysis has found it by its name."""
    before = edited.analysis
    if not _covers(before, edit.time):
        return edited.missed()
    analysis = mend("add_object", before, time=edit.time, **{"point" if len(edit.prompt) == 2 else "box": edit.prompt})
    added = analysis.tracks[-1]
    for track in before.tracks:
        if _in_view(track, edit.time) and _mean_iou(added, track) >= _DUPLICATE_IOU:
            return replace(
                edited, analysis=_noted(before, f"An object that you added is there already: {track.label}.")
            )
    originals = {id: one for id, one in edited.originals.items() if id != added.id}
    edited = replace(edited, analysis=analysis, originals=originals).named(added, added.label)
    return replace(edited, originals=originals | {added.id: edited.analysis.tracks[-1]})


def _move(edited: _Edited, edit: Move, mend: Mend) -> _Edited:
    for track in edited.present(edit):
        if _covers(edited.analysis, edit.time) and _in_view(track, edit.time):
            moved = mend("move_box", edited.analysis, track_id=track.id, box=edit.new_box, time=edit.time)
            return edited.reshaped(moved, track.id)
    return edited.missed()


def _merge(edited: _Edited, edit: Merge, mend: Mend) -> _Edited:
    """A new analysis may have the two as one track already, or in more pieces."""
    ones, others = edited.present(edit), edited.present(edit.other)
    if not (ones and others):
        return edited.missed()
    analysis, (first, *rest) = edited.analysis, dict.fromkeys(track.id for track in (*ones, *others))
    for other in rest:
        analysis = mend("merge_tracks", analysis, kept_id=first, other_id=other)
    return edited.reshaped(analysis, first, *rest)


def _noted(analysis: Analysis, note: str) -> Analysis:
    return replace(analysis, notes=tuple(dict.fromkeys((*analysis.notes, note))))


def _covers(analysis: Analysis, time: float) -> bool:
    """Whether `time` lies in the part that was analysed."""
    start, end = analysis.trim
    if analysis.camera:  # Where frames are few, the first may come well after the start.
        start = max(start or 0.0, float(analysis.camera.times[0]) - 0.09)
    return (start or 0.0) - 1e-3 <= time <= (end or np.inf) + 1e-3


def _in_view(track: Track, time: float) -> bool:
    return bool(np.isfinite(track.boxes_at([time])).all())


def _coincide(one: Track, other: Track) -> bool:
    """Whether the two share a moment between their first and last boxes, to the millisecond that saved times have."""
    return bool(max(one.times[0], other.times[0]) <= min(one.times[-1], other.times[-1]) + 1e-3)


def _mean_iou(one: Track, other: Track) -> float:
    """Over the times at which both are in view."""
    times = np.union1d(one.times, other.times)
    overlaps = iou(one.boxes_at(times) + _MARGIN, other.boxes_at(times) + _MARGIN)
    overlaps = overlaps[~np.isnan(overlaps)]
    return float(overlaps.mean()) if len(overlaps) else 0.0
