from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from relviz.errors import RelvizError
from relviz.io.media import open_media
from relviz.scene import Relation, Track
from relviz.views import style
from relviz.views.labels import Board, Label
from relviz.views.overlay import Painter, save_overlay
from tests.scenes import GREY, TIMES, grey_media, moving, photo_scene, video_scene


def painted(scene, time=0.0, size=(640, 360)):
    return Painter(scene).draw(np.full((size[1], size[0], 3), GREY, np.uint8), time)


def has_colour(pixel, track_id, tolerance=0):
    return np.abs(pixel.astype(int) - ImageColor.getrgb(style.colour(track_id))).max() <= tolerance


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize(("time", "left"), [(0.0, 220), (1.25, 270), (3.9, 376)])
def test_a_box_follows_its_object_on_a_frame_of_any_size(time, left, scale):
    frame = painted(video_scene(), time, (640 * scale, 360 * scale))
    assert has_colour(frame[300 * scale, left * scale], 1)


def test_an_object_is_drawn_only_while_in_view():
    assert (painted(video_scene(), 1.0)[300, 555] == GREY).all()
    assert has_colour(painted(video_scene(), 3.0)[300, 555], 2)


@pytest.mark.parametrize(("time", "pairs"), [(0.5, [(0, 1)]), (2.2, [(0, 1), (1, 2), (5, 1)]), (3.0, [(1, 2), (5, 1)])])
def test_arrows_are_the_relations_that_hold_now(time, pairs):
    assert list(Painter(video_scene()).arrows(time, {0, 1, 2, 5})) == pairs


def test_a_crowd_gets_only_its_best_arrows():
    crowd = tuple(moving(index, "person", (20 * index, 50, 20 * index + 40, 200)) for index in range(20))
    relations = tuple(Relation(index, "beside", index + 1, 1 - index / 20, 0, 4) for index in range(19))
    arrows = Painter(replace(video_scene(), objects=crowd, relations=relations)).arrows(1.0, set(range(20)))
    assert list(arrows) == [(index, index + 1) for index in range(style.MAX_ARROWS)]


def test_a_label_moves_aside_or_is_left_out_but_never_covers_another():
    canvas = np.zeros((100, 200, 3), np.uint8)
    board = Board(canvas, {})
    for plate in ("#ff0000", "#00ff00", "#0000ff"):
        board.place(plate, Label(["dog"], 14, plate, plate), [(0, 0), (100, 50)])
    assert (canvas[8, 8].tolist(), canvas[58, 108].tolist()) == ([255, 0, 0], [0, 255, 0])
    assert not canvas[..., 2].any()


@pytest.mark.parametrize(("one", "other"), [("café", "cafè"), ("кот", "дом"), ("γάτα", "άνθη")])
def test_letters_beyond_ascii_are_drawn_as_themselves(one, other):
    assert (painted(video_scene(one)) != painted(video_scene(other))).any()


corners = st.tuples(*[st.floats(-2000, 2000)] * 2, *[st.floats(0, 2000)] * 2)


@given(st.lists(corners, min_size=2, max_size=2), st.text(min_size=1, max_size=100), st.integers(1, 90))
def test_any_boxes_and_words_can_be_drawn(sides, words, width):
    boxes = [np.array([[x, y, x + across, y + down]]) for x, y, across, down in sides]
    objects = tuple(Track(index, words, 1.0, TIMES[:1], box) for index, box in enumerate(boxes))
    scene = replace(photo_scene(), objects=objects, relations=(Relation(0, words, 1, 0.5), Relation(1, words, 1, 0.5)))
    assert (painted(scene, size=(width, 40)) != GREY).any()


def test_a_photo_becomes_a_png_of_its_own_size(tmp_path):
    save_overlay(photo_scene(), grey_media(photo_scene(), tmp_path), tmp_path / "out.png")
    pixels = np.asarray(Image.open(tmp_path / "out.png"))
    assert pixels.shape == (360, 640, 3)
    assert has_colour(pixels[340, 200], 1)


def test_a_trimmed_video_keeps_its_boxes_in_step(tmp_path):
    save_overlay(video_scene(), grey_media(video_scene(), tmp_path), tmp_path / "out.mp4", start=2.0, end=3.0)
    frames = [frame.rgb() for frame in open_media(tmp_path / "out.mp4").frames()]
    assert len(frames) == 10
    assert has_colour(frames[0][300, 300], 1, tolerance=60)


def test_a_cancelled_overlay_leaves_no_file(tmp_path):
    def progress(stage, fraction):
        if fraction > 0.5:
            raise RelvizError("Cancelled.")

    source = grey_media(video_scene(), tmp_path)
    with pytest.raises(RelvizError, match="Cancelled"):
        save_overlay(video_scene(), source, tmp_path / "out.mp4", progress=progress)
    assert list(tmp_path.iterdir()) == [source]
