from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from relviz.analysis import Features
from relviz.models.checkpoint import load
from relviz.models.photo.fusion import spell
from relviz.models.photo.model import SCORED_PAIRS
from relviz.models.photo.proposal import rating_labels
from relviz.scene import Fact
from tests.photo_support import RIDER, embedder, graph, photo, phrases, values

SIDE_BY_SIDE = (("car", [40, 200, 260, 340]), ("bus", [300, 120, 620, 350]))
TEXTS = ["riding", "left of", "right of", "underneath", "pouring coffee into", "zorbing", "standing left of", "amid"]
BOXES = st.tuples(st.integers(0, 400), st.integers(0, 300), st.integers(0, 240), st.integers(0, 180)).map(
    lambda box: [box[0], box[1], box[0] + box[2], box[1] + box[3]]
)
OBJECTS = st.lists(st.tuples(st.sampled_from(["person", "horse", "cup", "flumph"]), BOXES), min_size=2, max_size=4)


@pytest.fixture(scope="module")
def model():
    return load("photo")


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
@given(OBJECTS, st.sampled_from(TEXTS))
def test_values_are_probabilities_that_ignore_the_other_phrases(model, objects, text):
    together, alone = (model.traces(photo(*objects), phrases(*texts), embedder(), graph()) for texts in (TEXTS, [text]))
    assert len(alone) == len(objects) * (len(objects) - 1)
    for many, one in zip(together, alone, strict=True):
        assert set(many.values) == {"p_true", "p_annotated", "proposal", "fusion", "knowledge"}
        for name, row in many.values.items():
            assert ((row >= 0) & (row <= 1)).all()
            assert row[0, TEXTS.index(text)] == pytest.approx(one.values[name].item(), rel=1e-2, abs=1e-6)


def test_a_mirror_swaps_left_and_right(model):
    objects = (*SIDE_BY_SIDE, RIDER[0])
    mirrored = photo(*((label, [640 - x2, y1, 640 - x1, y2]) for label, (x1, y1, x2, y2) in objects))
    before = values(model, photo(*objects), ["left of", "parked on the right of", "behind"])
    after = values(model, mirrored, ["right of", "parked on the left of", "behind"])
    for pair, row in before.items():
        np.testing.assert_allclose(after[pair], row, rtol=1e-2)


def test_knowledge_can_be_switched_off(model):
    trace, _ = model.traces(photo(*RIDER), phrases("riding"), embedder(), None)
    assert "knowledge" not in trace.values
    assert trace.values["p_true"] == pytest.approx(trace.values["fusion"] * trace.values["proposal"])


@pytest.mark.parametrize("verb", ["vaulting", "feeding"])
def test_one_fact_of_the_users_changes_the_score(model, verb):
    taught = graph().with_facts([Fact("person", verb, "horse", 1, "user")])
    before, after = (values(model, photo(*RIDER), [verb, "under"], knowledge=g)[10, 20] for g in (graph(), taught))
    assert after[0] > before[0] + 0.15
    assert after[1] == pytest.approx(before[1], abs=0.02)


def test_a_crowd_is_cut_to_the_best_proposals_and_the_cropped_pairs(model):
    cups = [("cup", [30 * index, 0, 30 * index + 8, 8]) for index in range(20)]
    analysis = photo(*RIDER, *cups)
    proposals = model.propose(analysis, embedder())
    assert np.unravel_index(proposals.argmax(), proposals.shape) == (0, 1)
    assert not proposals.diagonal().any()
    scored = values(model, analysis, ["riding"])
    assert len(scored) == SCORED_PAIRS
    left_out = next((30, other) for other in range(220, 30, -10) if (30, other) not in scored)
    cropped = replace(analysis, union_embeddings={left_out: Features(np.zeros(1), np.ones((1, 512), np.float32))})
    assert set(values(model, cropped, ["riding"])) == {*scored, left_out, left_out[::-1]}


@pytest.mark.parametrize("objects", [(), RIDER[:1]])
def test_fewer_than_two_objects_have_no_pairs(model, objects):
    assert values(model, photo(*objects), ["on"]) == {}
    assert model.propose(photo(*objects), embedder()).shape == (len(objects), len(objects))


def test_the_decoder_gives_the_likelihood_that_it_is_trained_on(model):
    texts = ["on", "on top of", "sitting next to"]
    spelling, pairs = spell(texts, model.lexicon), torch.tensor([[0, 1], [1, 0]])
    generator = torch.Generator().manual_seed(0)
    regions = torch.rand(2, 3, model.config.width, generator=generator)
    labels = torch.randn(2, 512, generator=generator)
    truth = torch.cartesian_prod(torch.arange(2), torch.arange(3), torch.zeros(1, dtype=torch.long))
    dataset_logit_bias = torch.zeros(1, len(spelling.prefixes), len(model.lexicon))
    losses = model.fusion.loss(regions, labels, pairs, spelling, truth, dataset_logit_bias)
    torch.testing.assert_close(model.fusion(regions, labels, pairs, spelling).flatten(), -losses, rtol=1e-3, atol=1e-3)


def test_rating_labels_follow_the_overlap_with_an_annotated_pair():
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [0, 0, 10, 6], [0, 0, 10, 4], [0, 0, 10, 2]], float)
    labels = rating_labels(boxes, np.array([[0, 1]]))
    np.testing.assert_array_equal(labels[:, 1], [1, np.nan, 1, np.nan, 0])
    assert labels[1, 0] == 0
