import json

import pytest
import torch

from relviz.cli import main
from relviz.language.phrases import parse
from relviz.models import checkpoint
from relviz.models.calibration import Calibration, CalibrationConfig
from relviz.research.corpus import Example, without_verbs
from relviz.research.training.calibration import Cases, fit, without_each_verb
from relviz.research.training.recipe import read_recipe
from relviz.scene import Relation
from tests.photo_support import RIDER, photo

SOURCES = '[[sources]]\nformat = "actions"\npath = "horses"\n'
CONFIGS = {
    "photo": f'kind = "photo"\n{SOURCES}[model]\nwidth = 16\nside_width = 8\n'
    "[schedule]\nepochs = 30\nlearning_rate = 0.01",
    "video": f'kind = "video"\n{SOURCES}[model]\nwidth = 16\npixels = true\n[schedule]\nepochs = 2',
    "calibration": f'kind = "calibration"\nnetworks = ["photo.toml", "video.toml"]\n{SOURCES}',
}


def test_the_fit_finds_the_true_weights_though_half_of_one_sources_true_cases_are_unlabelled():
    torch.manual_seed(0)
    count = 40_000
    inputs, trusted = torch.cat([torch.ones(count, 1), 2 * torch.randn(count, 1)], dim=1), torch.rand(count, 1) < 0.5
    true = torch.rand(count) < torch.sigmoid(inputs[:, 1] * torch.where(trusted[:, 0], 2.0, 0.5) - 1)
    sparse = torch.rand(count) < 0.5
    labelled = true & ~(sparse & (torch.rand(count) < 0.5))
    config = CalibrationConfig(inputs=("bias", "x"), signed=("bias",), conditions=("trusted",), labels=())
    cases = Cases(inputs, trusted.float(), labelled, torch.ones(count), sparse.long(), sparse, sparse[:, None])
    weights = fit(Calibration(config), cases).weights({"trusted": torch.tensor([0.0, 1.0])})
    assert weights["x"].tolist() == pytest.approx([0.5, 2.0], rel=0.1)
    assert weights["bias"].tolist() == pytest.approx([-1, -1], abs=0.1)


def test_a_hidden_verb_leaves_no_label_and_no_pair_that_would_count_as_false():
    def example(source, *predicates):
        return Example(photo(*RIDER), tuple(Relation(10, text, 20, 1.0) for text in predicates), source)

    examples = [example("vcoco", "riding"), example("vcoco", "rides", "holding"), example("vg", "riding in", "on")]
    left = without_verbs(examples, {"riding"})
    assert [[relation.predicate for relation in example.relations] for example in left] == [["holding"], ["on"]]


def test_a_calibration_is_trained_in_folds_and_measured_on_verbs_that_no_stage_met(
    tmp_path, data, detector, capsys, monkeypatch
):
    monkeypatch.setenv("RELVIZ_CACHE", str(tmp_path / "cache"))
    lines = (data / "actions" / "labels.tsv").read_text().splitlines()
    (tmp_path / "horses").mkdir()
    (tmp_path / "horses" / "images").symlink_to(data / "actions" / "images")
    (tmp_path / "horses" / "labels.tsv").write_text("\n".join([lines[0], *[x for x in lines if "\thorse\t" in x][::5]]))
    for name, text in CONFIGS.items():
        (tmp_path / f"{name}.toml").write_text(text)
    config = tmp_path / "calibration.toml"
    assert main(["train", str(config), "--data", str(tmp_path), "--out", str(tmp_path / "out"), "--device", "cpu"]) == 0
    assert checkpoint.load(tmp_path / "out").by_condition.any()

    hidden = without_each_verb(detector, read_recipe(config), tmp_path)
    assert hidden.keys() == {"riding", "feeding"}
    for verb, system in hidden.items():
        scorer = system.scorers["video"]
        assert scorer.trained == hidden.keys() - {verb}
        assert not scorer.graph.instances_of([parse(verb)]).any()

    capsys.readouterr()
    assert (
        main(["evaluate", "actions", str(tmp_path / "horses"), "--config", str(config), "--ablations", "--json"]) == 0
    )
    result = json.loads(capsys.readouterr().out)["known objects"]
    assert result["relviz"]["two verbs, same objects"] >= 80 > result["the object's usual verb"]["top-1"]
    assert result["relviz"]["direction"] >= 90
    assert result["hidden verbs"] != result["relviz"] != result["pixels blanked"]
