from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from relviz.models.checkpoint import load
from relviz.models.photo.fusion import spell
from relviz.models.photo.proposal import rating_labels
from relviz.models.windows import cut, labels_in, moments
from tests.photo_support import RIDER, embedder, photo, phrases, values

SIDE_BY_SIDE = (("car", [40, 200, 260, 340]), ("bus", [300, 120, 620, 350]))
TEXTS = ["riding", "left of", "right of", "underneath", "pouring coffee into", "zorbing", "standing left of", "amid"]
BOXES = st.tuples(st.integers(0, 400), st.integers(0, 300), st.integers(0, 240), st.integers(0, 180)).map(
    lambda box: [box[0], box[1], box[0] + box[2], box[1] + box[3]]
)
OBJECTS = st.lists(st.tuples(st.sampled_from(["person", "horse", "cup", "flumph"]), BOXES), min_size=2, max_size=4)


cached_load = cache(load)


@pytest.fixture(scope="module")
def model():
    return cached_load("photo")


@pytest.mark.parametrize(
    ("objects", "true", "false"),
    [
        (RIDER, ["riding", "on"], ["under", "wearing", "eating", "standing beneath"]),
        ((("cup", [300, 200, 350, 260]), ("dining table", [80, 220, 600, 470])), ["on", "upon"], ["below", "riding"]),
        (SIDE_BY_SIDE, ["left of", "next to", "alongside"], ["right of", "on", "holding"]),
    ],
)
def test_what_holds_scores_above_what_does_not(model, objects, true, false):
    scores = values(model, photo(*objects), true + false)[10, 20]
    assert scores[: len(true)].min() > 0.3 > scores[len(true) :].max()


def test_a_horse_does_not_ride_a_person(model):
    scores = values(model, photo(*RIDER), ["riding", "grooming"])
    assert (scores[10, 20] > 3 * scores[20, 10]).all()


@settings(max_examples=10)
@given(OBJECTS, st.sampled_from(TEXTS), st.sampled_from(["photo", "photo-vrd"]))
def test_values_are_probabilities_that_ignore_the_other_phrases(objects, text, name):
    together, alone = (values(cached_load(name), photo(*objects), texts) for texts in (TEXTS, [text]))
    assert len(alone) == len(objects) * (len(objects) - 1)
    for pair, row in together.items():
        assert ((row >= 0) & (row <= 1)).all()
        assert row[TEXTS.index(text)] == pytest.approx(alone[pair].item(), rel=1e-2, abs=1e-6)


def test_a_mirror_swaps_left_and_right(model):
    objects = (*SIDE_BY_SIDE, RIDER[0])
    mirrored = photo(*((label, [640 - x2, y1, 640 - x1, y2]) for label, (x1, y1, x2, y2) in objects))
    before = values(model, photo(*objects), ["left of", "parked on the right of", "behind"])
    after = values(model, mirrored, ["right of", "parked on the left of", "behind"])
    for pair, row in before.items():
        np.testing.assert_allclose(after[pair], row, rtol=1e-2)


def test_knowledge_can_be_switched_off(model):
    every = moments(photo(*RIDER))
    output = model.predict(cut(photo(*RIDER), every, embedder()), labels_in(every), phrases("riding"), embedder(), None)
    assert list(output.branches) == ["fusion", "boxes"]
    assert output.branches["fusion"][0].exp() > 0.5


def odds(probability):
    return probability / (1 - probability)


def test_a_rival_lowers_a_bystanders_proposal(model):
    bicycle, beside, rider = (
        ("bicycle", [260, 220, 400, 440]),
        ("person", [200, 90, 310, 420]),
        ("person", [280, 80, 390, 390]),
    )
    alone, with_rider = (
        model.propose(photo(*objects), embedder())[1] for objects in ((bicycle, beside), (bicycle, beside, rider))
    )
    assert with_rider[2, 0] > with_rider[1, 0]
    assert odds(with_rider[1, 0]) < odds(alone[1, 0]) / 4


def test_in_a_crowd_every_pair_is_scored_and_the_one_that_interacts_is_cropped_first(model):
    analysis = photo(*RIDER, *(("cup", [30 * index, 0, 30 * index + 8, 8]) for index in range(20)))
    related, interacts = model.propose(analysis, embedder())
    assert np.unravel_index(interacts.argmax(), interacts.shape) == (0, 1)
    assert not related.diagonal().any()
    assert len(values(model, analysis, ["riding"])) == 22 * 21
    cropped = model.pairs_to_crop(analysis, embedder())
    assert cropped[0] == (10, 20) and len(cropped) < 22


@pytest.mark.parametrize("objects", [(), RIDER[:1]])
def test_fewer_than_two_objects_have_no_pairs(model, objects):
    assert model.pairs_to_crop(photo(*objects), embedder()) == []
    assert model.propose(photo(*objects), embedder())[0].shape == (len(objects), len(objects))


@pytest.mark.parametrize(
    ("label", "read"),
    [("cyclist", "person"), ("Young Jockeys", "person"), ("player 2", "person"), ("ruler", "ruler"), ("pony", "pony")],
)
def test_words_for_people_are_read_as_person(model, label, read):
    assert model.config.general_label(label) == read


def test_the_decoder_gives_the_likelihood_that_it_is_trained_on(model):
    spelling = spell(["on", "on top of", "standing next to"], model.lexicon)
    tokens = torch.randn(2, 5, model.config.width, generator=torch.Generator().manual_seed(0))
    truth = torch.cartesian_prod(torch.arange(2), torch.arange(3), torch.zeros(1, dtype=torch.long))
    losses = model.fusion.loss(tokens, spelling, truth, torch.zeros(1, len(spelling.prefixes), len(model.lexicon)))
    torch.testing.assert_close(model.fusion(tokens, spelling).flatten(), -losses, rtol=1e-3, atol=1e-3)


def test_rating_labels_follow_the_overlap_with_an_annotated_pair():
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [0, 0, 10, 6], [0, 0, 10, 4], [0, 0, 10, 2]], float)
    labels = rating_labels(boxes, np.array([[0, 1]]))
    np.testing.assert_array_equal(labels[:, 1], [1, np.nan, 1, np.nan, 0])
    assert labels[1, 0] == 0
