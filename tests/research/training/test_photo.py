from dataclasses import replace

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from relviz.analysis import FAST_BACKBONE, Features
from relviz.language.phrases import parse
from relviz.models import checkpoint
from relviz.research.corpus import Example
from relviz.research.training.photo import train
from relviz.research.training.photo_samples import vocabulary_of, without_examples
from relviz.research.training.recipe import DataSource, Recipe, Schedule
from relviz.scene import Relation
from tests.photo_support import RIDER, embedder, graph, photo, values

APART = photo(("person", [20, 100, 140, 400]), ("horse", [260, 160, 600, 440]))
LOOKS = dict(
    zip(("riding", "grooming"), np.linalg.qr(np.random.default_rng(0).normal(size=(512, 2)))[0].T, strict=True)
)


def seen(analysis, verb):
    crop = Features(np.zeros(1), LOOKS[verb][None].astype(np.float32))
    return replace(analysis, backbone=FAST_BACKBONE, union_embeddings={(10, 20): crop})


def example(analysis, predicate, source):
    return Example(analysis, (Relation(10, predicate, 20, 1.0),), source)


def recipe(epochs, **model):
    return Recipe(
        kind="photo",
        sources=(DataSource(format="vrd", path="vrd"),),
        schedule=Schedule(epochs=epochs, batch_size=32, learning_rate=1e-2),
        model={"width": 32, "side_width": 8, **model},
    )


@pytest.fixture(scope="module")
def trained():
    """Places come from a data set with no pixels, and verbs from one in which only the pixels tell them apart."""
    places = [example(photo(*RIDER), "above", "vrd"), example(APART, "on the left of", "vrd")]
    verbs = [example(seen(photo(*RIDER), verb), verb, "captions") for verb in LOOKS]
    return train(recipe(30), 16 * (places + verbs), embedder(), graph=graph().only(["vidor"]))


def test_pixels_choose_the_verb_and_leave_the_places_alone(trained):
    texts = ["riding", "grooming", "above", "left of"]
    riding, grooming = (values(trained, seen(photo(*RIDER), verb), texts)[10, 20] for verb in LOOKS)
    assert riding[0] > 3 * riding[1] and grooming[1] > 3 * grooming[0]
    assert min(riding[2], grooming[2]) > 0.3 > max(riding[3], grooming[3])


def test_right_is_learned_from_left(trained):
    mirrored = photo(("person", [500, 100, 620, 400]), ("horse", [40, 160, 380, 440]))
    left, right = values(trained, mirrored, ["left of", "right of"])[10, 20]
    assert right > 3 * left


def test_another_backbones_pixels_are_not_read(trained):
    other = replace(seen(photo(*RIDER), "grooming"), backbone="ViT-L/14")
    assert values(trained, other, ["grooming"])[10, 20] == values(trained, photo(*RIDER), ["grooming"])[10, 20]


def test_a_checkpoint_keeps_every_weight(trained, tmp_path):
    checkpoint.save(trained, tmp_path)
    torch.testing.assert_close(checkpoint.load(tmp_path).state_dict(), trained.state_dict())


def test_a_photo_is_taken_out_of_the_graph_that_it_is_trained_with():
    riding = example(photo(*RIDER), "ride", "vrd")
    before, after = (
        knowledge.only(["vrd"]).facts("person", parse("riding"), "horse")[0].instances
        for knowledge in (graph(), without_examples(graph(), [riding, riding]))
    )
    assert after == before - 2


def test_the_vocabulary_has_one_wording_and_no_stray_caption_verbs():
    sources = {"ridden by": "vrd", "ride_on": "vg", "left of": "vrd", "ogling": "captions"}
    assert vocabulary_of([example(APART, *item) for item in sources.items()]) == ("left of", "riding", "right of")


@pytest.mark.parametrize("model", [{"width": 33}, {"alpha": 0, "beta": 0}, {"graph_sources": ["web"]}, {"depth": 2}])
def test_a_wrong_setting_is_refused(model):
    with pytest.raises(ValidationError):
        train(recipe(1, **model), [example(APART, "near", "vrd")], embedder())
