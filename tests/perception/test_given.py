"""The user's own boxes on their way to an analysis."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from relviz.errors import RelvizError
from relviz.io.media import open_media
from relviz.perception.given import given_tracks
from relviz.perception.pairs import most_prominent
from relviz.scene import SceneGraph, Track
from tests.box_samples import written
from tests.clips import COFFEE, DOGS, encode, sliding

DOG = Track(1, "dog", 0.9, np.zeros(1), np.array([[10.0, 10, 90, 90]]))


def prepared(tracks, path=DOGS, start=None):
    return given_tracks(tracks, open_media(path), path, start, None, lambda *_: None)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"score": 87}, "score"),
        ({"boxes": np.array([[90.0, 10, 10, 90]])}, "top left corner first"),
        ({"boxes": np.full((1, 4), np.nan)}, "finite"),
        ({"boxes": np.ones(4)}, "boxes"),
        ({"times": np.zeros(2)}, "one box for each time"),
        ({"times": np.array([30.0])}, "after the end"),
        ({"boxes": DOG.boxes / 100}, "in pixels"),
        ({"label": "a" * 101}, "100 characters"),
        ({"label": 3}, "label"),
        ({"id": -1}, "id"),
    ],
)
def test_tracks_from_python_get_the_checks_of_files(change, cause):
    with pytest.raises(RelvizError, match=cause):
        prepared([replace(DOG, **change)])


@pytest.mark.parametrize(("tracks", "cause"), [([DOG, DOG], "Two tracks"), ([{}], "not dict"), (DOG, "not a Track")])
def test_what_is_no_list_of_tracks_is_refused(tracks, cause):
    with pytest.raises(RelvizError, match=cause):
        prepared(tracks)


def test_plain_lists_and_numpy_numbers_make_a_track_that_can_be_saved():
    (track,) = prepared([Track(np.int64(1), "dog", np.float32(0.5), [0], [[10, 10, 90, 90]])])
    saved = SceneGraph(open_media(DOGS).media, (track,), ()).to_json()
    assert SceneGraph.from_json(saved).objects[0].boxes.tolist() == DOG.boxes.tolist()


@pytest.mark.parametrize("step", [1, 5])
def test_unlinked_detections_become_one_track_for_each_object(tmp_path, step):
    """Two balls cross, and one is missed for a while. A doubtful box shows once."""
    paths = {(230, 30, 30): lambda n: 20 + 5 * n, (30, 60, 230): lambda n: 260 - 5 * n}
    frames, rows = sliding(50, (320, 180)), ["11,-1,5,5,20,20,0.3"] * (step == 1)
    for n, frame in enumerate(frames):
        for ball, (colour, left) in enumerate(paths.items()):
            cv2.rectangle(frame, (left(n), 70 + 9 * ball), (left(n) + 30, 100 + 9 * ball), colour, -1)
            if n % step == 0 and not (ball and 30 <= n < 38):
                rows.append(f"{n + 1},-1,{left(n)},{70 + 9 * ball},30,30,0.4")
    video = encode(tmp_path / "a.mp4", frames, fps=25)
    tracks = prepared(written(tmp_path, {"det.txt": "\n".join(rows)}), video, start=0.2)
    assert len(tracks) == 2 and [track.times[0] for track in tracks] == pytest.approx([0.2, 0.2])
    for track, left in zip(tracks, paths.values(), strict=True):
        assert track.boxes[:, 0] == pytest.approx(left(track.times * 25)) and track.score == pytest.approx(0.4)


def test_tracks_that_take_turns_are_no_crowd():
    turns = [np.r_[0:1:0.1, 100:101:0.1] + 2 * number for number in range(40)]
    tracks = [replace(DOG, id=id, times=times, boxes=DOG.boxes.repeat(20, 0)) for id, times in enumerate(turns)]
    assert most_prominent(tracks) == tracks


def test_boxes_with_no_class_are_named_from_the_pixels(perceiver):
    found = perceiver.analyze(COFFEE).tracks
    blank = Track(8, "object", 1.0, np.zeros(1), np.array([[0.0, 0, 12, 12]]))
    given = [*(replace(track, label="object") for track in found), blank, replace(found[0], id=9, label="mug")]
    analysis = perceiver.analyze(COFFEE, tracks=given)
    assert [track.label for track in analysis.tracks] == [*(track.label for track in found), "object", "mug"]
    assert "named from the pixels, but for 1" in analysis.notes[-1]


def test_typed_names_go_to_boxes_with_no_class(perceiver):
    given = [replace(track, label="object") for track in perceiver.analyze(DOGS).tracks]
    named = perceiver.analyze(DOGS, tracks=given, objects=["samoyed", "guitar"]).tracks
    assert [track.label for track in named] == ["samoyed"] * 2


@pytest.mark.parametrize(
    ("media", "boxes"),
    [
        ("clip.mp4", "det.txt"),
        ("clip.mp4", "pandas_numbered.csv"),
        ("clip.mp4", "cvat/gt.txt"),
        ("photo.jpg", "voc.xml"),
    ],
)
def test_real_footage_gets_its_three_objects(data, perceiver, media, boxes):
    analysis = perceiver.analyze(data.parent / "faults" / media, tracks=data.parent / "faults" / boxes)
    assert [track.label for track in analysis.tracks] == ["dog", "skateboard", "person"]
