from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from relviz.backbones import sam
from relviz.boxes import iou
from relviz.errors import RelvizError
from relviz.io.files import ASSETS
from relviz.io.media import open_media
from relviz.perception.finder import Finder
from relviz.perception.naming import not_found
from relviz.perception.perceiver import Perceiver
from relviz.perception.regions import MAX_OUTLINE_POINTS, regions
from relviz.perception.vocabulary import EVERYDAY
from tests.clips import COFFEE, DOGS

PHOTOGRAPHER = ASSETS / "photographer.jpg"


def shares(analysis, label):
    """The boxes of the objects with a label, in shares of the picture."""
    boxes = [track.boxes[0] for track in analysis.tracks if track.label == label]
    return np.reshape(boxes, (-1, 4)) / np.tile([analysis.media.width, analysis.media.height], 2)


def test_typed_names_find_their_things_and_the_others_are_reported(detector):
    analysis = detector.analyze(PHOTOGRAPHER, objects="Tripod, coat, giraffe, no parking sign, non-stick pan")
    assert sorted(track.label for track in analysis.tracks) == ["Tripod", "coat", "person"]
    assert iou(shares(analysis, "Tripod")[0], np.array([0.43, 0.45, 0.8, 1])) > 0.6
    assert all((track.outline is None) == (track.label == "person") for track in analysis.tracks)
    notes = tuple(map(not_found, ["giraffe", "no parking sign", "non-stick pan"]))
    assert detector.score(analysis, "wearing", min_score=0).notes == notes


def test_other_names_on_the_same_photo_do_not_read_it_again(perceiver, monkeypatch):
    perceiver.analyze(PHOTOGRAPHER, objects=["tripod"])
    monkeypatch.setattr("relviz.backbones.siglip.Siglip.embed_patches", None)
    monkeypatch.setattr(sam.Sam, "encode", None)
    assert len(shares(perceiver.analyze(PHOTOGRAPHER, objects=["coat"]), "coat")) == 1


def test_more_objects_adds_everyday_things_and_reports_none_as_missing(detector):
    analysis = detector.analyze(PHOTOGRAPHER, more_objects=True)
    labels = {track.label for track in analysis.tracks}
    plain = {track.label for track in detector.analyze(PHOTOGRAPHER).tracks}
    assert {*plain, "tripod"} <= labels <= {*plain, *EVERYDAY} and not analysis.notes


def test_only_names_for_people_are_taken_for_them(perceiver):
    perceiver.finder.load()
    people, others = ["jockey", "chef", "girl", "skier"], ["helmet", "head", "uniform", "samoyed", "statue", "saddle"]
    assert perceiver.finder.vocabulary.are_people([*people, *others]).tolist() == [True] * 4 + [False] * 6


def test_the_models_load_only_when_needed_and_a_failed_download_leaves_a_note(detector, monkeypatch):
    fetched = []

    def fail(repository, files):
        fetched.append(repository)
        raise RelvizError(f"{repository} could not be downloaded.")

    monkeypatch.setattr(sam, "fetch", fail)
    perceiver = Perceiver(detector.perceiver.detector, detector.perceiver.clip)
    perceiver.finder = Finder(torch.device("cpu"))
    offline = replace(detector, perceiver=perceiver)
    assert not offline.analyze(DOGS, objects="dog").notes and not fetched
    analysis = offline.analyze(DOGS, objects="leash, cat")
    assert [track.label for track in analysis.tracks] == ["dog", "dog"] and fetched == [sam.SAM]
    assert "could not be downloaded" in analysis.notes[0] and analysis.notes[1:] == (not_found("cat"),)
    added = offline.add_object(analysis, DOGS, box=(10, 10, 90, 90))
    assert added.tracks[-1].label == "object" and "no outline" in added.notes[-1]
    with pytest.raises(RelvizError, match="Draw a box"):
        offline.add_object(analysis, DOGS, point=(10, 10))


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3)])
def test_a_picture_of_any_shape_can_be_searched(perceiver, shape):
    picture = np.resize(open_media(COFFEE).pixels[0, 0], (*shape, 3))
    assert perceiver.analyze(picture, objects=["kettle"]).notes == (not_found("kettle"),)


@given(st.integers(0, 1000), st.floats(-2, 3))
def test_any_mask_has_a_tight_box_and_a_small_outline(seed, level):
    logits = np.random.default_rng(seed).normal(size=(3, 24, 24)) - level
    for region in regions(sam.Masks(logits, np.ones(3))):
        places = np.argwhere(region.mask)[:, ::-1]
        assert np.allclose(24 * region.box, [*places.min(axis=0), *places.max(axis=0) + 1])
        outline = region.outline(region.box)
        assert outline is None or (3 <= len(outline) <= MAX_OUTLINE_POINTS and 0 <= outline.min() <= outline.max() <= 1)


@pytest.mark.parametrize(
    ("photo", "box"),
    [
        ("jockey", (0.37, 0.02, 0.44, 0.13)),
        pytest.param("motorcyclist_in_fog", (0.5, 0.27, 0.6, 0.37), marks=pytest.mark.xfail(reason="the box is loose")),
    ],
)
def test_a_helmet_is_found_inside_its_riders_box(data, perceiver, photo, box):
    analysis = perceiver.analyze(data / "samples" / "photos" / f"{photo}.jpg", objects=["helmet", "kettle"])
    assert (iou(shares(analysis, "helmet"), np.array(box)) > 0.5).tolist() == [True]
    assert len(shares(analysis, "person")) == 1 and analysis.notes == (not_found("kettle"),)


def test_a_kettle_is_followed_through_a_clip(data, perceiver):
    analysis = perceiver.analyze(data / "samples" / "videos" / "coffee.mp4", objects=["kettle"], start=1, end=5)
    [kettle] = (track for track in analysis.tracks if track.label == "kettle")
    true = np.array([[0.25, 0.11, 0.65, 0.66], [0.24, 0, 0.62, 0.39], [0.25, 0, 0.62, 0.47]]) * [1280, 720, 1280, 720]
    first, *later = iou(kettle.boxes_at([kettle.times[0], 3, 4]), true)
    assert np.ptp(kettle.times) > 3.9 and min(later) > 0.5
    assert first > 0.3  # In float32, the first mask takes in the arm that holds it.


def test_a_table_does_not_take_the_name_of_what_lies_on_it(perceiver):
    picture = next(open_media(ASSETS / "holding_a_box.mp4").frames()).rgb()
    found = perceiver.analyze(picture)
    named = perceiver.analyze(picture, objects=["box"])
    table = shares(found, "dining table")
    assert len(table) == len(shares(named, "box")) == 1 and np.array_equal(shares(named, "dining table"), table)
