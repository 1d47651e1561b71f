import io
import threading

import numpy as np
import pytest
from PIL import Image

from relviz.boxes import iou
from relviz.io.files import ASSETS
from relviz.io.media import open_media, write_video
from relviz.scene import Track
from tests.clips import BOX, COFFEE, DOGS, encode, picture, sliding


def labels(analysis):
    return sorted(track.label for track in analysis.tracks)


def test_a_photo_has_objects_thumbnails_and_the_proposed_pairs(perceiver):
    analysis = perceiver.analyze(COFFEE, propose=lambda bare: [(1, 0), (0, 1)], embed_objects=True)
    assert labels(analysis) == ["cup", "dining table", "spoon"]
    assert (list(analysis.union_embeddings), list(analysis.object_embeddings)) == ([(0, 1)], [0, 1])
    assert analysis.union(1, 0).vectors.shape == (1, perceiver.clip.width)
    assert [Image.open(io.BytesIO(jpeg)).format for jpeg in analysis.thumbnails.values()] == ["JPEG"] * 3


def test_boxes_are_in_the_pixels_of_a_large_photo(perceiver):
    small, large = (perceiver.analyze(picture(DOGS, (side * 4, side * 3))) for side in (256, 1024))
    boxes = [np.array([track.boxes[0] for track in analysis.tracks]) for analysis in (small, large)]
    assert labels(large) == ["dog", "dog"] and iou(4 * boxes[0][:, None], boxes[1]).max(axis=1).min() > 0.9


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("photographer.jpg", ["Tripod", "giraffe", "kettle"], ["Tripod", "person"]),
        ("two_dogs.jpg", ["samoyed", "guitar"], ["samoyed", "samoyed"]),
        ("coffee.jpg", ["guitar", "chef", "Cup"], ["cup", "dining table", "spoon"]),
    ],
)
def test_typed_names_go_only_where_they_fit(perceiver, name, typed, expected):
    assert labels(perceiver.analyze(ASSETS / name, objects=typed)) == expected


def test_a_blank_picture_has_no_pairs(perceiver):
    assert not perceiver.analyze(np.full((1, 1, 3), 128, np.uint8), objects=["kettle"]).union_embeddings


def test_a_trimmed_clip_keeps_the_files_clock(perceiver):
    reports = []
    analysis = perceiver.analyze(BOX, start=1, end=2.5, objects=["box"], progress=lambda _, done: reports.append(done))
    assert "person" in labels(analysis) and labels(analysis).count("box") == 1
    box = next(track for track in analysis.tracks if track.label == "box")
    assert np.array_equal(box.times, open_media(BOX).times_between(1, 2.5))
    assert reports == sorted(reports) and (reports[0], reports[-1]) == (0, 1)


def test_a_single_frame_and_a_recording_cut_short(tmp_path, perceiver):
    write_video(tmp_path / "one.mp4", [(0, picture(size=(320, 240)))])
    assert labels(perceiver.analyze(tmp_path / "one.mp4")) == ["dog", "dog"]
    path = encode(tmp_path / "a.mkv", sliding(20, (320, 240)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    analysis = perceiver.analyze(path)
    assert labels(analysis) == ["dog", "dog"] and "cut short" in analysis.notes[0]


def test_cancelling_leaves_no_thread_behind(perceiver):
    def decoders():
        return [thread for thread in threading.enumerate() if thread.name.startswith("relviz-prefetch")]

    def cancel(stage, done):
        if done > 0:
            assert decoders()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        perceiver.analyze(BOX, progress=cancel)
    assert not decoders()


@pytest.mark.parametrize("source", [DOGS, BOX])
def test_given_tracks_replace_detection_and_the_least_prominent_are_left_out(perceiver, source):
    times = np.array([0.0, 0.2] if source == BOX else [0.0])
    given = [
        Track(100 + n, "thing", 1.0, times, np.tile([5.0 * n, 0, 6 * n + 20, 50], (len(times), 1))) for n in range(32)
    ]
    analysis = perceiver.analyze(source, tracks=given, end=0.3)
    assert [track.id for track in analysis.tracks] == list(analysis.thumbnails) == list(range(102, 132))
    assert analysis.union_embeddings and "30 most prominent" in analysis.notes[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("cups", {"cup": 3, "person": 1}), ("juggle", {"person": 1, "sports ball": 1}), ("dog", {"person": 1, "dog": 1})],
)
def test_the_sample_clips_have_one_track_for_each_object(data, perceiver, name, expected):
    analysis = perceiver.analyze(data / "samples" / "videos" / f"{name}.mp4")
    assert {label: labels(analysis).count(label) for label in expected} == expected
    assert all(np.ptp(track.times) > 9 for track in analysis.tracks if track.label in expected)
