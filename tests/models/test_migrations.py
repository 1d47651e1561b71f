import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from relviz.models import checkpoint
from tests.photo_support import RIDER, photo
from tests.staged import clip, scores


@pytest.fixture(scope="module")
def released(data):
    folder = data.parent / "released" / "8424af4"
    if not folder.is_dir():
        pytest.skip("needs what users stored with the first release, in released/ beside RELVIZ_DATA")
    return folder


@pytest.mark.parametrize("kind", ["photo", "video"])
def test_a_released_network_opens_with_every_weight_and_scores_its_own_predicates(released, detector, tmp_path, kind):
    folder = released / "checkpoints" / kind
    model, stored = checkpoint.load(folder), load_file(folder / "model.safetensors")
    weights = {name.replace("verb_head", "manner"): value for name, value in model.state_dict().items()}
    assert not any(weights.pop(name).any() for name in list(weights) if name.endswith("head.expected"))
    torch.testing.assert_close(weights, stored, rtol=0, atol=0)
    checkpoint.save(model, tmp_path)
    assert checkpoint.load(tmp_path).config == model.config

    own = model.config.vocabulary[0]
    analysis = (
        photo(*RIDER)
        if kind == "photo"
        else clip(("person", [200, 100, 500, 700], 0), ("bottle", [450, 400, 500, 520], 0))
    )
    shipped, theirs = (
        system.score(analysis, own, min_score=0) for system in (detector, detector.with_checkpoint(folder))
    )
    assert scores(theirs).keys() == scores(shipped).keys() and scores(theirs) != scores(shipped)
    assert not theirs.relations[0].novel


def test_a_released_evidence_checkpoint_keeps_its_vocabulary_and_says_what_is_replaced(released, detector):
    scene = detector.with_checkpoint(released / "checkpoints" / "evidence").score(
        photo(*RIDER), "checking", min_score=0
    )
    assert not scene.relations[0].novel
    assert "the shipped calibration replaces the rest" in scene.notes[0]


def test_an_evidence_checkpoints_probes_shift_the_log_odds_as_they_did(released, detector, tmp_path):
    folder = released / "checkpoints" / "evidence"
    config, weights = json.loads((folder / "config.json").read_text()), load_file(folder / "model.safetensors")
    config["model"]["probes"] = [["checking", "horse", "person"]]
    weights["probes"] = 0.2 * torch.randn(1, 512, generator=torch.Generator().manual_seed(0))
    weights["stances.bias"] = torch.tensor([-0.5])
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_file(weights, tmp_path / "model.safetensors")

    analysis = detector.analyze(released / "media" / "jockey.jpg")
    before, after = (
        system.score(analysis, "checking, riding").traces[0].values["score"][0].astype(float)
        for system in (detector, detector.with_checkpoint(tmp_path))
    )
    probed = 10 * (analysis.union(0, 1).vectors[0] - weights["centre"].numpy()) @ weights["probes"][0].numpy() - 1.5
    expected = 1.6 * (np.logaddexp(0, 1) - np.logaddexp(0, 1 - probed))
    assert np.log(after / (1 - after)) - np.log(before / (1 - before)) == pytest.approx([expected, 0], abs=1e-3)
