from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relviz.analysis import Analysis, Features
from relviz.boxes import iou
from relviz.errors import RelvizError
from relviz.io.media import open_media, write_video
from relviz.perception.editing import merge_tracks
from relviz.perception.tracking.following import follow
from relviz.scene import Media, SceneGraph, Track
from tests.clips import BOX, COFFEE, DOGS, picture


@pytest.fixture(scope="module")
def coffee(detector):
    return detector.analyze(COFFEE)


def labelled(analysis, label):
    return next(track for track in analysis.tracks if track.label == label)


def test_a_click_brings_back_a_removed_object_with_its_name_outline_and_relations(detector, tmp_path):
    analysis = detector.analyze(DOGS)
    dog = analysis.tracks[-1]
    point = dog.boxes[0].reshape(2, 2).mean(axis=0)
    added = detector.add_object(analysis.without(dog.id), DOGS, point=point)
    new = added.tracks[-1]
    assert (new.label, new.id) == ("dog", dog.id + 1) and iou(new.boxes[0], dog.boxes[0]) > 0.8
    assert (
        added.union(new.id, analysis.tracks[0].id) and new.id in added.object_embeddings and new.id in added.thumbnails
    )
    added.save(tmp_path / "a.npz")
    added = Analysis.load(tmp_path / "a.npz")
    scene = SceneGraph.from_json(detector.score(added, "next to", min_score=0).to_json())
    assert new.id in {relation.subject for relation in scene.relations}
    assert np.array_equal(scene.tracks[new.id].outline, new.outline) and 8 < len(new.outline) <= 48


def test_a_drawn_box_is_kept_as_drawn_from_any_corner(detector, coffee):
    x1, y1, x2, y2 = box = labelled(coffee, "spoon").boxes[0]
    new = detector.add_object(coffee, COFFEE, box=(x2, y1, x1, y2), label=" tea  spoon ").tracks[-1]
    assert new.label == "tea spoon" and np.allclose(new.boxes[0], box) and new.outline is not None


def test_a_moved_box_gets_new_crops_and_the_others_keep_theirs(detector, coffee):
    cup, spoon = labelled(coffee, "cup"), labelled(coffee, "spoon")
    moved = detector.move_box(coffee, COFFEE, spoon.id, (-5, 10, 60, 70))
    assert labelled(moved, "spoon").boxes.tolist() == [[0, 10, 60, 70]]
    assert np.vdot(moved.object_embeddings[spoon.id].vectors, moved.object_embeddings[cup.id].vectors) < 0.9
    there = detector.perceiver.clip.embed_regions(open_media(COFFEE).pixels, np.array([[0.0, 10, 60, 70]]))
    assert np.vdot(moved.object_embeddings[spoon.id].vectors, there) > 0.99
    assert any(spoon.id not in key for key in coffee.union_embeddings)
    assert all(
        np.array_equal(f.vectors, moved.union(*key).vectors)
        for key, f in coffee.union_embeddings.items()
        if spoon.id not in key
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a point or a box"),
        ({"point": (1, 1), "box": (0, 0, 9, 9)}, "either a point or a box"),
        ({"point": (-1, 5)}, "outside the picture"),
        ({"point": "here"}, "two numbers"),
        ({"point": (np.nan, 5)}, "two numbers"),
        ({"box": (5, 5, 5, 9)}, "covers no pixel"),
        ({"point": (1, 1), "time": 4}, "outside the part"),
        ({"point": (1, 1), "source": DOGS}, "not what was analysed"),
    ],
)
def test_a_bad_edit_gets_a_sentence(detector, coffee, options, message):
    with pytest.raises(RelvizError, match=message):
        detector.add_object(coffee, **{"source": COFFEE, **options})


def test_an_object_added_to_a_video_is_followed_both_ways_and_can_be_moved(detector):
    analysis = detector.analyze(BOX, start=1, end=2.5)
    person = labelled(analysis, "person")
    added = detector.add_object(analysis.without(person.id), BOX, box=person.interpolated(1.7), time=1.7, label="man")
    new = added.tracks[-1]
    assert np.array_equal(new.times, open_media(BOX).times_between(1, 2.5))
    assert iou(new.boxes, person.interpolated(new.times)).mean() > 0.7
    assert len(added.object_embeddings[new.id].times)
    target = new.boxes[0] + [8, 8, -8, -8]
    moved = detector.move_box(added, BOX, new.id, target, time=1).tracks[-1]
    assert np.allclose(moved.boxes[0], target) and np.allclose((moved.boxes - new.boxes)[-1, :2], 2, atol=0.5)


@pytest.mark.parametrize("index", [5, 40, 64])
def test_following_reaches_the_cuts_on_both_sides(tmp_path, index):
    wall, other, thing = picture(DOGS, (320, 240)), picture(COFFEE, (320, 240)), picture(COFFEE, (48, 48))
    frames = [other] * 5 + [wall.copy() for _ in range(60)] + [other] * 5
    for number, frame in enumerate(frames[5:65]):
        frame[100:148, 20 + 3 * number : 68 + 3 * number] = thing
    write_video(tmp_path / "a.mp4", [(number / 10, frame) for number, frame in enumerate(frames)])
    video = open_media(tmp_path / "a.mp4")
    true = np.array([[20.0 + 3 * number, 100, 68 + 3 * number, 148] for number in range(60)])
    times, boxes = follow(video, video.times, video.times[index], true[index - 5], lambda _, b: b[:0], lambda *_: None)
    assert np.array_equal(times, video.times[5:65]) and iou(boxes, true).min() > 0.7


@given(st.integers(0, 30), st.integers(1, 30))
def test_merged_tracks_cover_both_and_share_their_crops(start, length):
    def track(id, frames):
        return Track(id, f"thing {id}", 0.5, frames / 10, np.tile([id, 0.0, id + 5, 5], (len(frames), 1)))

    def crop(time):
        return Features(np.array([time]), np.full((1, 2), time))

    tracks = track(0, np.arange(60)), track(1, np.arange(15)), track(2, np.arange(start, start + length))
    analysis = Analysis(Media("a", "video", 9, 9), tracks)
    analysis = replace(analysis, union_embeddings={(0, 1): crop(1.0), (0, 2): crop(0.5), (1, 2): crop(0.0)})
    merged = merge_tracks(analysis, 1, 2)
    assert [(one.id, one.label) for one in merged.tracks] == [(0, "thing 0"), (1, "thing 1")]
    for part in tracks[1:]:
        boxes = merged.tracks[1].boxes_at(part.times)
        assert (boxes[:, :2] <= part.boxes[:, :2]).all() and (boxes[:, 2:] >= part.boxes[:, 2:]).all()
    assert list(merged.union_embeddings) == [(0, 1)] and merged.union(0, 1).vectors[:, 0].tolist() == [0.5, 1.0]
    for ids, message in [((1, 1), "two different"), ((1, 7), "no object with the id 7")]:
        with pytest.raises(RelvizError, match=message):
            merge_tracks(analysis, *ids)
