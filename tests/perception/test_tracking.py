"""Tracking in drawn scenes, where the truth is known. The detector is a stand-in that reports it at keyframes."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from relviz.backbones.detections import Detections
from relviz.boxes import area, iou, overlap
from relviz.io.media import open_media, write_video
from relviz.perception.perceiver import Perceiver
from relviz.perception.settings import CROPS
from relviz.perception.tracking.motion import Pace
from tests.clips import COFFEE, DOGS, picture

FPS, SIZE = 25, (640, 360)
WORLDS = [picture(DOGS, (1280, 720)) // 2 + 20, picture(COFFEE, (1280, 720)) // 2 + 20]
RED, BLUE, WHITE = (230, 30, 30), (30, 60, 230), (250, 250, 250)
CLASSES = ["sports ball", "frisbee"]


def analyse(
    tmp_path, clip, seconds, things, pan=lambda t: 0, world=lambda t: 0, wall=None, label=lambda *_: 0, pace=None
):
    """`things` are (colour, radius, time -> centre). Returns the analysis, the true boxes and the frames detected."""
    times = np.arange(seconds * FPS) / FPS
    truth = np.array([[np.r_[np.subtract(at(t), r), np.add(at(t), r)] for t in times] for _, r, at in things])

    def draw(index):
        left = round(pan(times[index]))
        canvas = WORLDS[world(times[index])][200:560, left : left + 640].copy()
        for (colour, radius, _), box in zip(things, truth[:, index], strict=True):
            cv2.circle(canvas, (box[:2] + radius).round().astype(int), radius, colour, -1)
        if wall:
            canvas[:, wall[0] : wall[1]] = 90
        canvas[:4, : 8 * 8] = np.repeat(np.unpackbits(np.uint8(index)) * 255, 8)[:, None]  # the frame's number
        return canvas

    calls = []

    def detect(frame):
        calls.append(index := int(np.packbits(frame[1, 4:64:8, 1] > 128)[0]))
        boxes = truth[:, index]
        hidden = overlap(boxes, np.array([wall[0], 0, wall[1], 360])) if wall else 0
        boxes = boxes[overlap(boxes, np.array([0, 0, *SIZE])) - hidden > 0.6 * area(boxes)]
        chances = np.tile(np.roll([0.97, 0.02], label(len(calls), times[index])), (len(boxes), 1))
        return Detections(boxes, np.array(CLASSES, object)[chances.argmax(axis=1)], chances.max(axis=1), chances)

    write_video(path := tmp_path / "scene.mp4", ((t, draw(index)) for index, t in enumerate(times)), fps=FPS)
    detector = SimpleNamespace(classes=CLASSES, batch_size=1, detect=lambda frames, **_: list(map(detect, frames)))
    return Perceiver(detector, clip, pace).analyze(path), truth, calls


@pytest.fixture
def run(tmp_path, perceiver):
    return lambda *arguments, **options: analyse(tmp_path, perceiver.clip, *arguments, **options)


def agreement(track, true):
    return np.nan_to_num(iou(track.boxes_at(np.arange(len(true)) / FPS), true)).mean()


def test_a_small_fast_ball_is_followed_in_every_frame_from_few_detections(run):
    bouncing = (WHITE, 9, lambda t: (60 + 130 * t, 330 - 250 * abs(np.sin(4 * t))))
    analysis, truth, calls = run(4, [bouncing])
    (track,) = analysis.tracks
    assert len(track.times) == 100 and agreement(track, truth[0]) > 0.8 and len(calls) <= 16


@pytest.mark.parametrize("pace", [Pace(), Pace(0, 0, 0)])
def test_crossing_objects_keep_their_identities(run, pace):
    things = [(RED, 30, lambda t: (100 + 220 * t, 180)), (BLUE, 30, lambda t: (540 - 220 * t, 190))]
    analysis, truth, _ = run(2, things, pace=pace)
    assert len(analysis.tracks) == 2
    assert min(agreement(track, true) for track, true in zip(analysis.tracks, truth, strict=True)) > 0.8
    features = analysis.union(0, 1)
    budget = CROPS.per_shot + 2 * (CROPS.per_second + 2 * CROPS.per_object_second)
    assert 1 <= len(features.times) <= budget and np.allclose(np.linalg.norm(features.vectors, axis=1), 1, atol=1e-3)


def test_one_object_is_one_track_through_an_occlusion(run):
    analysis, truth, _ = run(4, [(RED, 25, lambda t: (60 + 130 * t, 180))], wall=(260, 380))
    (track,) = analysis.tracks
    assert agreement(track, truth[0]) > 0.65 and track.times[[0, -1]] == pytest.approx([0, 3.96])


def test_an_object_has_no_box_while_it_is_out_of_the_picture(run):
    analysis, _, _ = run(5, [(RED, 25, lambda t: (950 - 250 * abs(t - 2.5), 180))])
    (track,) = analysis.tracks
    assert np.isnan(track.boxes_at([0.5, 2.5, 4.5])[:, 0]).tolist() == [False, True, False]


def test_the_cameras_pan_is_measured_and_taken_out(run):
    analysis, truth, _ = run(3, [(RED, 25, lambda t: (560 - 150 * t, 180))], pan=lambda t: 150 * t)
    (track,) = analysis.tracks
    steady = analysis.camera.steady(track.boxes, track.times, np.zeros_like(track.times))
    assert agreement(track, truth[0]) > 0.85 and np.abs(steady - truth[0, 0]).max() < 30


def test_no_track_crosses_a_cut_and_a_still_scene_needs_few_keyframes(run):
    analysis, _, calls = run(8, [(RED, 25, lambda t: (300, 180))], world=lambda t: int(t >= 4))
    assert np.array([track.times[[0, -1]] for track in analysis.tracks]) == pytest.approx(
        np.array([[0, 3.96], [4, 7.96]])
    )
    assert len(calls) <= 8


def test_the_label_is_the_majoritys(run):
    analysis, _, _ = run(
        4, [(WHITE, 30, lambda t: (60 + 130 * t, 180))], label=lambda call, _: int(call == 1), pace=Pace(0.3, 0.3)
    )
    assert [track.label for track in analysis.tracks] == ["sports ball"]


@pytest.mark.parametrize(
    ("path", "wall"),
    [(lambda t: (60 + 130 * t, 180), (300, 420)), (lambda t: (60 + 60 * t + 100 * (t > 2.5), 180), None)],
    ids=["hidden", "kicked"],
)
def test_a_ball_stays_one_ball_when_it_is_found_again_under_another_class(run, path, wall):
    analysis, _, _ = run(4, [(WHITE, 25, path)], wall=wall, label=lambda call, time: int(time > 2.5))
    (track,) = analysis.tracks
    assert track.label == "sports ball" and track.times[[0, -1]] == pytest.approx([0, 3.96])


def test_a_crowd_is_cut_to_the_most_prominent_and_says_so(run):
    things = [(RED, 18 if n >= 5 else 8, lambda t, n=n: (50 + 85 * (n % 7), 45 + 65 * (n // 7))) for n in range(35)]
    analysis, _, _ = run(2, things)
    assert len(analysis.tracks) == 30 and min(area(track.boxes[0]) for track in analysis.tracks) > 900
    assert "30 most prominent" in analysis.notes[0]


def test_frames_that_are_skipped_at_high_rates_still_get_boxes(tmp_path, perceiver):
    write_video(tmp_path / "a.mp4", ((n / 240, picture(size=(320, 240))) for n in range(60)), fps=240)
    tracks = perceiver.analyze(tmp_path / "a.mp4").tracks
    assert [(track.label, len(track.times)) for track in tracks] == [
        ("dog", len(open_media(tmp_path / "a.mp4").times))
    ] * 2
