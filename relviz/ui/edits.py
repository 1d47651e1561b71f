"""A user's corrections to objects, replayed on each new analysis. Each names its object by its boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Protocol

import numpy as np
from pydantic import BaseModel, Field

from relviz.analysis import Analysis
from relviz.limits import MAX_PHRASE_CHARACTERS, MAX_RELATED_OBJECTS
from relviz.scene import SceneGraph, Track
from relviz.scene_schema import Pixels, Seconds, TrackRecord
from relviz.ui.matching import matching_ids, mean_iou

_DUPLICATE_IOU = 0.8
_CACHE_SIZE = 3

Point = tuple[Pixels, Pixels]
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

    prompt: Point | Box
    time: Seconds


Edit = Rename | Move | Merge | Addition


class Editor(Protocol):
    """The methods of `Detector` of these names, on the media that was analysed."""

    def add_object(self, analysis: Analysis, prompt: Point | Box, time: float) -> Analysis: ...

    def move_box(self, analysis: Analysis, track_id: int, box: Box, time: float) -> Analysis: ...

    def merge_tracks(self, analysis: Analysis, kept_id: int, other_id: int) -> Analysis: ...


@dataclass(frozen=True)
class Edited:
    """An `analysis` after some edits, and what the next edit needs to know of them.

    `originals` are the objects under their first names, dropped ones too, and `former` are their boxes before a move
    or a merge. `last_numbers` has each label's highest number. `unmatched` counts the edits that could not be made.
    """

    analysis: Analysis
    originals: Mapping[int, Track]
    last_numbers: Mapping[str, int]
    former: tuple[Track, ...] = ()
    unmatched: int = 0

    def tracks_of(self, known: TrackRecord) -> list[Track]:
        """The tracks that the object `known` is now, best first, though it may have been moved or merged since."""
        renamed = [track for track in self.analysis.tracks if track.label != self.originals[track.id].label]
        ids = dict.fromkeys(matching_ids(known, [*self.originals.values(), *self.former, *renamed]))
        return [track for id in ids for track in self.analysis.tracks if track.id == id]

    def with_unmatched(self) -> "Edited":
        return replace(self, unmatched=self.unmatched + 1)

    def with_note(self, note: str) -> "Edited":
        return replace(self, analysis=replace(self.analysis, notes=tuple(dict.fromkeys((*self.analysis.notes, note)))))

    def with_label(self, track: Track, label: str) -> "Edited":
        """With `track` under `label`, and with its first number or else the next that is free."""
        original, last = self.originals.get(track.id), dict(self.last_numbers)
        if original and original.label == label:
            number = original.number
        else:
            number = last[label] = max(last[label], 1) + 1 if label in last else 0
        tracks = tuple(
            replace(one, label=label, number=number) if one is track else one for one in self.analysis.tracks
        )
        return replace(self, analysis=replace(self.analysis, tracks=tracks), last_numbers=last)

    def with_boxes(self, analysis: Analysis, track_id: int, *merged: int) -> "Edited":
        """With `analysis`, in which one track has other boxes, and the `merged` tracks have become part of it."""
        [track], old = (one for one in analysis.tracks if one.id == track_id), self.originals[track_id]
        originals = {id: one for id, one in self.originals.items() if id not in merged}
        originals[track_id] = replace(old, times=track.times, boxes=track.boxes)
        earlier = (old, *(self.originals[id] for id in merged), *self.former)
        former = tuple(replace(one, id=track_id) if one.id in merged else one for one in earlier)
        return replace(self, analysis=analysis, originals=originals, former=former)


EditCache = dict[tuple[Analysis, tuple[str, ...]], Edited]
"""The outcomes of the latest edits that ran models, by the analysis and the JSON of all edits up to that one."""


def apply(edits: Sequence[Edit], analysis: Analysis, editor: Editor, cache: EditCache) -> Edited:
    """Make each edit in turn. An object that was not renamed keeps its name, number and all.

    It goes on from the furthest edit in `cache`, which it brings up to date.
    """
    texts = tuple(edit.model_dump_json() for edit in edits)
    done = max((len(made) for base, made in cache if base is analysis and made == texts[: len(made)]), default=0)
    if done:
        edited = cache[analysis, texts[:done]] = cache.pop((analysis, texts[:done]))
    else:
        edited = _unedited(analysis)
    if not edits:
        return replace(edited, analysis=analysis)
    for count, edit in enumerate(edits[done:], done + 1):
        match edit:
            case Rename():
                edited = _rename(edited, edit)
            case Merge():
                edited = _merge(edited, edit, editor)
            case Move():
                edited = cache[analysis, texts[:count]] = _move(edited, edit, editor)
            case Addition():
                edited = cache[analysis, texts[:count]] = _add(edited, edit, editor)
        for key in list(cache)[:-_CACHE_SIZE]:
            del cache[key]
    note = f"The objects of {edited.unmatched} of your changes were not found this time. The changes are kept for them."
    return edited.with_note(note) if edited.unmatched else edited


def _unedited(analysis: Analysis) -> Edited:
    numbers = SceneGraph(analysis.media, analysis.tracks, ()).numbers
    originals = {track.id: replace(track, number=numbers[track.id]) for track in analysis.tracks}
    last_numbers = dict(sorted((track.label, numbers[track.id]) for track in analysis.tracks))
    return Edited(replace(analysis, tracks=tuple(originals.values())), originals, last_numbers)


def _rename(edited: Edited, edit: Rename) -> Edited:
    tracks = edited.tracks_of(edit)
    for track in tracks:
        if edit.new_label is None:
            edited = replace(edited, analysis=edited.analysis.without(track.id))
        else:
            edited = edited.with_label(track, edit.new_label)
    return edited if tracks or matching_ids(edit, list(edited.originals.values())) else edited.with_unmatched()


def _add(edited: Edited, edit: Addition, editor: Editor) -> Edited:
    """Nothing is added where there is an object already, as when a new analysis has found it by its name."""
    before = edited.analysis
    if not _covers(before, edit.time):
        return edited.with_unmatched()
    if _is_full(before, edit.time):
        return edited.with_note(f"The limit of {MAX_RELATED_OBJECTS} objects leaves no room for one that you added.")
    analysis = editor.add_object(before, edit.prompt, edit.time)
    added = analysis.tracks[-1]
    for track in before.tracks:
        if _in_view(track, edit.time) and mean_iou(added, track) >= _DUPLICATE_IOU:
            return edited.with_note(f"An object that you added is there already: {track.label}.")
    originals = {id: one for id, one in edited.originals.items() if id != added.id}
    edited = replace(edited, analysis=analysis, originals=originals).with_label(added, added.label)
    return replace(edited, originals=originals | {added.id: edited.analysis.tracks[-1]})


def _move(edited: Edited, edit: Move, editor: Editor) -> Edited:
    for track in edited.tracks_of(edit):
        if _covers(edited.analysis, edit.time) and _in_view(track, edit.time):
            return edited.with_boxes(editor.move_box(edited.analysis, track.id, edit.new_box, edit.time), track.id)
    return edited.with_unmatched()


def _merge(edited: Edited, edit: Merge, editor: Editor) -> Edited:
    """A new analysis may have the two as one track already, or in more pieces."""
    ones, others = edited.tracks_of(edit), edited.tracks_of(edit.other)
    if not (ones and others):
        return edited.with_unmatched()
    analysis, (first, *rest) = edited.analysis, dict.fromkeys(track.id for track in (*ones, *others))
    for other in rest:
        analysis = editor.merge_tracks(analysis, first, other)
    return edited.with_boxes(analysis, first, *rest)


def _covers(analysis: Analysis, time: float) -> bool:
    """Whether `time` lies in the part that was analysed."""
    start, end = analysis.trim
    if analysis.camera:  # Where frames are few, the first may come well after the start.
        start = max(start or 0.0, float(analysis.camera.times[0]) - 0.09)
    return (start or 0.0) - 1e-3 <= time <= (end or np.inf) + 1e-3


def _is_full(analysis: Analysis, time: float) -> bool:
    """Whether no object can be added to the frame that is shown at `time`, which may have begun a little before."""
    began = time - 1 / analysis.media.fps if analysis.media.fps else time
    return sum(_in_view(track, time) or _in_view(track, began) for track in analysis.tracks) >= MAX_RELATED_OBJECTS


def _in_view(track: Track, time: float) -> bool:
    return bool(np.isfinite(track.boxes_at([time])).all())
