import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from relviz.errors import RelvizError
from relviz.scene import Track
from relviz.study.design import Coverage, Plan, assign, assign_new_rater, rater_names
from relviz.study.items import Item, clip_items, unify_wording
from tests.study.support import scene

RIDING = scene([("riding", 0.9, 0.0, 2.0)])


def items_of(*scenes, top=5, novel=(), seed=0):
    return clip_items("a.mp4", dict(zip("ABC", scenes, strict=False)), top, novel, random.Random(seed))


@pytest.mark.parametrize(
    ("other", "shared"),
    [
        (scene([("riding", 0.2, 0.0, 2.0)]), True),
        (scene([("Ride_on", 0.2, 0.2, 2.2)], shift=3), True),
        (scene([("riding", 0.2, 0.0, 1.0)]), False),
        (scene([("riding", 0.2, 0.0, 2.0)], shift=25), False),
        (scene([("riding", 0.2, 0.0, 2.0)], label="dog"), False),
        (scene([("ridden by", 0.2, 0.0, 2.0)]), False),
        (scene([("feeding", 0.2, 0.0, 2.0)]), False),
    ],
    ids=["same", "nearly", "half the span", "another person", "another label", "passive", "another verb"],
)
def test_which_predictions_are_one_item(other, shared):
    assert [len(item.rankings) for item in items_of(RIDING, other)] == ([2] if shared else [1, 1])


def test_a_systems_resolution_and_sampling_leave_no_trace():
    sparse = [Track(t.id, t.label, 1, t.times[[0, 10, 20, 29]], t.boxes[[0, 10, 20, 29]] * 2) for t in RIDING.objects]
    other = replace(RIDING, media=replace(RIDING.media, width=320, height=180), objects=tuple(sparse))
    np.testing.assert_allclose(items_of(other)[0].marks, items_of(RIDING)[0].marks, atol=1.1e-3)


def test_neither_system_is_always_the_one_shown():
    later = scene([("riding", 0.2, 0.2, 2.2)])
    assert {items_of(RIDING, later, seed=seed)[0].start for seed in range(10)} == {0.0, 0.2}


@pytest.mark.parametrize(
    ("frames", "span", "unmarked"),
    [
        (range(30), (2.0, 3.0), 0),
        (range(0, 30, 5), (2.0, 3.0), 0),
        ([*range(6), *range(20, 30)], (0.0, 0.6), 0),
        ([*range(6), *range(20, 30)], (1.9, 3.0), 0),
        ([*range(6), *range(20, 30)], (0.0, 3.0), 10),
    ],
    ids=["the clip's end", "sparse boxes", "before an absence", "after an absence", "across an absence"],
)
def test_a_span_is_marked_throughout_unless_its_objects_are_out_of_view(frames, span, unmarked):
    tracks = tuple(Track(t.id, t.label, 1, t.times[list(frames)], t.boxes[list(frames)]) for t in RIDING.objects)
    [item] = items_of(replace(scene([("riding", 0.9, *span)]), objects=tracks))
    assert [track.count(None) for track in item.marks] == [unmarked] * 2


def test_a_repeat_takes_no_place_in_the_top():
    ranked = scene([("near", 0.1, 0, 2), ("riding", 0.9, 0, 2), ("ride", 0.8, 0, 2.1), ("feeding", 0.5, 0, 2)])
    assert [(item.words[1], item.rankings[0].rank) for item in items_of(ranked, top=2)] == [
        ("riding", 1),
        ("feeding", 2),
    ]


def test_novelty_is_the_studys_and_not_the_systems():
    flagged = scene([("riding", 0.9, 0, 2, True), ("feeding", 0.8, 0, 2, False)])
    assert [item.novel for item in items_of(flagged, novel=["Feed"])] == [False, True]


@pytest.mark.parametrize(
    ("predicates", "listed", "shown"),
    [
        (["riding", "walk_past"], [], ["riding", "walking past"]),
        (["ride", "walk_past"], [], ["ride", "walk past"]),
        (["riding", "feed"], ["rides", "Feeds"], ["rides", "feeds"]),
    ],
)
def test_wording_does_not_tell_systems_apart(predicates, listed, shown):
    items = items_of(*(scene([(predicate, 0.9, 0, 2)]) for predicate in predicates))
    assert [item.words[1] for item in unify_wording(items, listed)] == shown


def bare_items(sizes):
    return [
        Item(str(clip), ("a", str(n), "b"), 0, 0, False, [], ()) for clip, size in enumerate(sizes) for n in range(size)
    ]


@given(st.lists(st.integers(1, 10), min_size=1, max_size=30), st.integers(1, 8), st.integers(1, 8), st.integers())
def test_work_is_shared_out_evenly_and_by_clip(sizes, people, panel, seed):
    assume(panel <= people <= len(sizes) * panel)
    items, raters = assign(bare_items(sizes), Plan(raters=rater_names(str(people)), raters_per_item=panel, seed=seed))
    assert Counter(key for rater in raters for key in set(rater.order)) == dict.fromkeys(items, panel)
    loads = [len(rater.order) for rater in raters]
    assert min(loads) >= max(1, max(loads) - max(sizes))
    for rater in raters:
        assert all(sizes[int(clip)] == n for clip, n in Counter(items[key].clip for key in rater.order).items())


def test_a_new_rater_takes_the_clips_with_the_fewest_raters_and_answers():
    clips = [Coverage(["a1", "a2"], 2, 4), Coverage(["b1", "b2"], 2, 1), Coverage(["c1", "c2"], 3, 0)]
    assert sorted(assign_new_rater(clips, 7, seed=0)) == ["b1", "b2"]
    assert sorted(assign_new_rater(clips, 4, seed=0)) == ["a1", "a2", "b1", "b2"]


@pytest.mark.parametrize("typed", ["Ann, Bo, ann", "Zoë; Zoe\N{COMBINING DIAERESIS}", "Bo\n Bo "])
def test_two_raters_of_one_name_are_refused(typed):
    with pytest.raises(RelvizError, match="Two raters would be named"):
        rater_names(typed)


def test_the_seed_fixes_the_orders_but_not_the_links():
    first, again, other = (assign(bare_items([5] * 5), Plan(seed=seed))[1] for seed in (1, 1, 2))
    assert [rater.order for rater in first] == [rater.order for rater in again]
    assert len({tuple(rater.order) for rater in first + other}) == 6
    assert len({rater.token for rater in first + again}) == 6


@pytest.mark.parametrize("choices", [{"top": 0}, {"top": 51}, {"raters": []}, {"raters_per_item": 4}, {"clips": -1}])
def test_a_plan_past_a_limit_is_refused(choices):
    with pytest.raises(RelvizError, match="must be from 1 to"):
        Plan(**choices)
