import json
import shutil

import numpy as np
import pytest
import torch
from torch.nn import functional

from relviz.errors import RelvizError
from relviz.io.files import WEIGHTS, shipped_checkpoints
from relviz.models import checkpoint
from relviz.models.dcran.drp import Prompt
from relviz.models.windows import Windows, moments
from tests.staged import clip


def test_the_prompt_cosines_are_those_of_the_adapted_texts():
    torch.manual_seed(0)
    prompt = Prompt(torch.rand(5, 8), torch.randn(5, 8))
    vectors, texts = (functional.normalize(torch.randn(count, 8), dim=-1) for count in (5, 3))
    adapted = functional.normalize(prompt.gain[:, None] * texts + prompt.shift[:, None], dim=-1)
    assert torch.allclose(prompt.similarity(vectors, texts), (adapted * vectors[:, None]).sum(-1), atol=1e-5)
    assert torch.allclose(prompt.similarity_to_static(texts), (adapted * texts).sum(-1), atol=1e-5)


def test_pairs_stay_within_their_window_and_know_their_opposite():
    subjects, objects, reverse = Windows(torch.tensor([2, 3]), *[torch.empty(0)] * 5).pairs()
    assert list(zip(subjects.tolist(), objects.tolist(), strict=True)) == [
        (0, 1), (1, 0), (2, 3), (2, 4), (3, 2), (3, 4), (4, 2), (4, 3)
    ]  # fmt: skip
    assert torch.equal(subjects[reverse], objects)


@pytest.mark.parametrize("fps", [5, 30, 240])
def test_windows_last_a_second_at_any_frame_rate(fps):
    analysis = clip(("dog", [0, 0, 9, 9], 0), ("cat", [20, 0, 29, 9], 0), fps=fps)
    assert np.allclose([(moment.start, moment.end) for moment in moments(analysis)], [(0, 1), (0.5, 1.5), (1, 2)])


@pytest.mark.parametrize("name", shipped_checkpoints())
def test_shipped_checkpoints_are_small_and_have_a_card(name):
    assert sum(weight.numel() for weight in checkpoint.load(name).parameters()) < 5e6
    assert "research" in (WEIGHTS / name / "README.md").read_text()


def test_a_bad_checkpoint_is_named(tmp_path):
    folder = shutil.copytree(WEIGHTS / "video", tmp_path / "mine")
    config = json.loads((folder / "config.json").read_text())
    for changed, cause in (
        ({"version": 2}, "newer relviz"),
        ({"kind": "x"}, "kind"),
        ({"model": {}}, "fit each other"),
    ):
        (folder / "config.json").write_text(json.dumps(config | changed))
        with pytest.raises(RelvizError, match=cause):
            checkpoint.load(folder)
    with pytest.raises(RelvizError, match="no folder"):
        checkpoint.load("nonesuch")
