from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from relviz import boxes
from relviz.errors import RelvizError
from relviz.io.media import open_media
from relviz.scene import Relation, Track
from relviz.views import style
from relviz.views.overlay import Painter, save_overlay
from relviz.views.placement import LabelLayout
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


@pytest.mark.parametrize("left", [100, -40])
def test_an_outline_is_tinted_and_moves_with_its_box_also_past_the_edge(left):
    wedge = np.array([(0, 0), (1, 0), (1, 1)])
    boxes = np.array([(left, 100, left + 200, 300), (left + 200, 100, left + 400, 300)], float)
    scene = replace(
        video_scene(), objects=(Track(0, "sail", 1, np.array([0, 1.0]), boxes, outline=wedge),), relations=()
    )
    tint = style.TINT * np.array(ImageColor.getrgb(style.colour(0))) + (1 - style.TINT) * np.array(GREY)
    for time, x in [(0, left), (1, left + 200)]:
        frame = painted(scene, time)
        assert np.allclose(frame[160, x + 160], tint, atol=1) and (frame[260, x + 60] == GREY).all()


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


def test_actions_come_before_likelier_spatial_relations_and_stand_for_their_pair():
    crowd = tuple(moving(index, "person", (20 * index, 50, 20 * index + 40, 200)) for index in range(9))
    spatial = [Relation(index, "next to", index + 1, 0.9, 0, 4) for index in range(8)]
    rest = [Relation(2, "moving past", 0, 0.8, 0, 4), Relation(7, "hugging", 8, 0.4, 0, 4)]
    scene = replace(video_scene(), objects=crowd, relations=(*spatial, *rest, Relation(5, "eating", 6, 0.01, 0, 4)))
    assert list(Painter(scene).arrows(1.0, set(range(9))).values()) == [rest[1:], spatial[:1], spatial[1:2]]


def test_no_two_objects_share_a_colour():
    assert len({style.colour(track_id) for track_id in range(1000)}) == 1000


small_boxes = st.tuples(st.floats(0, 560), st.floats(0, 280), st.floats(10, 80), st.floats(10, 80))


@given(st.lists(small_boxes, min_size=1, max_size=5))
def test_labels_stay_in_the_picture_clear_of_each_other_and_off_the_objects(sides):
    objects = np.array([[x, y, x + across, y + down] for x, y, across, down in sides])
    layout = LabelLayout(640, 360, 12, objects, {})
    anchors = [*objects, np.tile(boxes.centre(objects[0]), 2)]
    labels = np.array([layout.place(key, anchor, 70, 18) for key, anchor in enumerate(anchors)])
    assert (labels >= 0).all() and (labels[:, 2:] <= (640, 360)).all()
    assert not np.triu(boxes.overlap(labels[:, None], labels), 1).any()
    assert (boxes.overlap(labels[:, None], objects) < 0.15 * 70 * 18).all()


def test_a_label_holds_its_place_by_a_moving_object_and_is_left_out_where_there_is_no_room():
    memory, offsets = {}, set()
    for step in range(30):
        box, other = np.array([200.0 + step, 100, 300 + step, 200]), np.array([100.0, 60, 210, 110])
        label = LabelLayout(640, 360, 12, np.array([box, other]), memory).place("dog", box, 50, 18)
        offsets.add(tuple((label - box).round(3)))
    assert len(offsets) == 1
    layout = LabelLayout(60, 20, 12, np.empty((0, 4)), {})
    assert [layout.place(key, np.zeros(4), 50, 18) is None for key in range(2)] == [False, True]


@pytest.mark.parametrize(("one", "other"), [("café", "cafè"), ("кот", "дом"), ("γάτα", "άνθη")])
def test_letters_beyond_ascii_are_drawn_as_themselves(one, other):
    assert (painted(video_scene(one)) != painted(video_scene(other))).any()


corners = st.tuples(*[st.floats(-2000, 2000)] * 2, *[st.floats(0, 2000)] * 2)


@given(st.lists(corners, min_size=2, max_size=2), st.text(min_size=1, max_size=100), st.integers(1, 90))
def test_any_boxes_and_words_can_be_drawn(sides, words, width):
    placed = [np.array([[x, y, x + across, y + down]]) for x, y, across, down in sides]
    objects = tuple(Track(index, words, 1.0, TIMES[:1], box) for index, box in enumerate(placed))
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
