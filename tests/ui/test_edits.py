from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from relviz.scene import SceneGraph
from relviz.ui.edits import Edit, apply, find
from tests.staged import clip

STREET = clip(
    ("person", (0, 0, 100, 300), 50),
    ("person", (20, 0, 120, 300), 50),
    ("person", (600, 0, 700, 300), -50),
    ("horse", (600, 0, 700, 300), -50),
    ("dog", (900, 500, 900, 500), 0),
)


def edit(track, label=None):
    return Edit(id=track.id, label=track.label, times=track.times.tolist(), boxes=track.boxes.tolist(), new_label=label)


def part(track, frames, **changes):
    return replace(track, times=track.times[frames], boxes=track.boxes[frames], **changes)


def names(analysis):
    return SceneGraph(analysis.media, analysis.tracks, ()).names


@given(st.permutations(range(5)), st.integers(0, 50))
def test_an_object_is_found_under_a_new_id_in_any_part_of_the_clip(ids, first):
    again = [part(track, np.s_[first::2], id=id) for track, id in zip(STREET.tracks, ids, strict=True)]
    assert [find(edit(track), again) for track in STREET.tracks] == [[id] for id in ids]


def test_an_edit_reaches_each_piece_of_a_broken_track_and_no_stranger():
    walker, _, stranger, *_ = STREET.tracks
    pieces = [part(walker, np.s_[:20], id=7), part(walker, np.s_[40:], id=8), stranger]
    assert sorted(find(edit(walker), pieces)) == [7, 8]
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
