from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from relviz.limits import MAX_RELATED_OBJECTS
from relviz.perception.editing import merge_tracks
from relviz.scene import SceneGraph
from relviz.ui import edits as editing
from relviz.ui.edits import Addition, Edit, Merge, Move, Rename
from relviz.ui.engine import Engine, QueuedEditor, no_progress
from relviz.ui.marks import TripletMark, judged_in
from relviz.ui.matching import matching_ids
from tests.clips import DOGS
from tests.staged import clip

STREET = clip(
    ("person", (0, 0, 100, 300), 50),
    ("person", (20, 0, 120, 300), 50),
    ("person", (600, 0, 700, 300), -50),
    ("horse", (600, 0, 700, 300), -50),
    ("dog", (900, 500, 900, 500), 0),
)


def record(track):
    return {"id": track.id, "label": track.label, "times": track.times.tolist(), "boxes": track.boxes.tolist()}


def edit(track, label=None):
    return Rename(**record(track), new_label=label)


def move_box(analysis, track_id, box, time):
    tracks = (
        replace(one, boxes=np.tile(box, (len(one.times), 1))) if one.id == track_id else one for one in analysis.tracks
    )
    return replace(analysis, tracks=tuple(tracks))


def replay(edits, analysis):
    return editing.apply(edits, analysis, SimpleNamespace(move_box=move_box, merge_tracks=merge_tracks), {})


def apply(edits, analysis):
    return replay(edits, analysis).analysis


def part(track, frames, **changes):
    return replace(track, times=track.times[frames], boxes=track.boxes[frames], **changes)


def names(analysis):
    return SceneGraph(analysis.media, analysis.tracks, ()).names


@given(st.permutations(range(5)), st.integers(0, 50))
def test_an_object_is_found_under_a_new_id_in_any_part_of_the_clip(ids, first):
    again = [part(track, np.s_[first::2], id=id) for track, id in zip(STREET.tracks, ids, strict=True)]
    assert [matching_ids(edit(track), again) for track in STREET.tracks] == [[id] for id in ids]


def test_an_edit_reaches_each_piece_of_a_broken_track_and_no_stranger():
    walker, _, stranger, *_ = STREET.tracks
    pieces = [part(walker, np.s_[:20], id=7), part(walker, np.s_[40:], id=8), stranger]
    assert sorted(matching_ids(edit(walker), pieces)) == [7, 8]
    without = apply([edit(walker)], replace(STREET, tracks=(stranger,)))
    assert (len(without.tracks), "not found" in without.notes[0]) == (1, True)


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([None, "person", "horse", "cat"])), min_size=1))
def test_an_edit_changes_no_other_name_and_names_stay_unique_and_are_saved(steps):
    edits = [edit(STREET.tracks[index], label) for index, label in steps]
    before, edited = names(apply(edits[:-1], STREET)), apply(edits, STREET)
    after = names(edited)
    assert len(set(after.values())) == len(after)
    assert all(after[id] == name for id, name in before.items() if id != edits[-1].id)
    assert SceneGraph.from_json(SceneGraph(edited.media, edited.tracks, ()).to_json()).names == after


def test_a_merge_joins_pieces_under_the_first_name_and_does_nothing_once_they_are_one_track():
    walker, _, stranger, *_ = STREET.tracks
    early, late = part(walker, np.s_[:20], id=7), part(walker, np.s_[40:], id=8, label="statue")
    edits = [edit(early, "guide"), Merge(**record(early), other=record(late)), edit(late, "runner")]
    broken = replace(STREET, tracks=(early, late, stranger))
    assert names(apply(edits[:2], broken)) == {7: "guide", 2: "person 2"}
    assert names(apply(edits, broken)) == {7: "runner", 2: "person 2"}
    whole = apply(edits, replace(STREET, tracks=(walker, stranger)))
    assert (names(whole), whole.notes) == ({0: "runner", 2: "person 2"}, ())


def test_edits_outside_the_trim_wait_with_a_note():
    walker = STREET.tracks[0]
    trimmed = replace(STREET, tracks=(part(walker, walker.times >= 1),), trim=(1.0, None))
    edits = [Addition(prompt=(5, 5), time=0.5), Move(**record(walker), new_box=(0, 0, 9, 9), time=0.5)]
    edited = apply(edits, trimmed)
    assert len(edited.tracks) == 1 and "2 of your changes" in edited.notes[0]


def test_an_addition_to_a_full_picture_waits_with_a_note_and_later_edits_are_made():
    crowd = clip(*(("person", (40 * place, 0, 40 * place + 30, 90), 0) for place in range(MAX_RELATED_OBJECTS)))
    edited = apply([Addition(prompt=(5, 500), time=0.51), edit(crowd.tracks[0], "guide")], crowd)
    assert len(edited.tracks) == MAX_RELATED_OBJECTS and "no room" in edited.notes[0]
    assert edited.tracks[0].label == "guide"


def merge(kept, other):
    return Merge(**record(STREET.tracks[kept]), other=record(STREET.tracks[other]))


@pytest.mark.parametrize(
    ("edits", "pairs"),
    [
        ([edit(STREET.tracks[3], "pony")], [(0, 3)]),
        ([Move(**record(STREET.tracks[3]), new_box=(1000, 400, 1100, 700), time=1)], [(0, 3)]),
        ([merge(3, 4)], [(0, 3)]),
        ([merge(4, 3)], [(0, 4)]),
        ([merge(4, 3), merge(1, 4)], [(0, 1)]),
        ([merge(0, 3)], []),
        ([edit(STREET.tracks[3])], []),
    ],
    ids=["renamed", "moved", "merged with", "merged into", "merged twice", "both merged", "dropped"],
)
def test_a_mark_follows_its_object_and_never_passes_to_another_in_the_same_box(edits, pairs):
    subject, horse = (record(part(STREET.tracks[index], np.s_[30:31])) for index in (0, 3))
    mark = TripletMark(subject=subject, predicate="feeding", object=horse, start=0, end=2, verdict=True)
    judged, notes = judged_in(replay(edits, STREET), [mark])
    assert [(one.subject, one.object) for one in judged] == pairs
    assert bool(notes) == (not pairs)


def test_each_kind_of_edit_is_read_as_itself():
    known = record(STREET.tracks[0])
    sent = [{"new_label": None}, {"new_box": [0, 0, 9, 9], "time": 0}, {"other": known}]
    read = TypeAdapter(list[Edit]).validate_python([*(known | one for one in sent), {"prompt": [1, 2], "time": 0}])
    assert [type(one) for one in read] == [Rename, Move, Merge, Addition]


def test_models_run_once_for_an_edit_and_an_object_is_not_added_twice(detector, model_edits):
    analysis, cache = detector.analyze(DOGS), {}
    editor = QueuedEditor(Engine(lambda: detector), DOGS, no_progress)
    dog = analysis.tracks[0]

    def edited(*edits):
        return editing.apply(edits, analysis, editor, cache).analysis

    again = Addition(prompt=dog.boxes[0].tolist(), time=0)
    assert names(twice := edited(again)) == names(analysis) and "there already" in twice.notes[-1]
    added = edited(edit(dog), again).tracks[-1]
    assert added.id not in names(analysis)
    # The rename was made while the move was under way, and so has the box from before it.
    move = Move(**record(added), new_box=(0, 0, 40, 40), time=0)
    edited(edit(dog), again, move)
    last = edited(edit(dog), again, move, edit(added, "pup")).tracks[-1]
    assert (last.label, last.boxes.tolist()) == ("pup", [[0, 0, 40, 40]])
    assert edited(edit(dog), again).tracks[-1] is added
    assert model_edits == ["add_object", "add_object", "move_box"]
