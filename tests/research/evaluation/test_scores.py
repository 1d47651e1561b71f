"""The benchmarks of what users get, on samples of their training splits: no test gates on the reported figures."""

import json

import numpy as np
import pytest

from relviz.cli import main
from relviz.research.datasets.coco_scenes import matches, read_vcoco
from relviz.research.evaluation.vcoco import average_precision
from tests.photo_support import photo


def evaluate(capsys, data, name, limit):
    assert main(["evaluate", name, str(data / name), "--split", "train", "--limit", str(limit), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("scores", "true", "total", "expected"),
    [([3, 2, 1], [1, 0, 1], 2, 5 / 6), ([3, 2, 1], [1, 0, 1], 4, 5 / 12), ([1, 1], [1, 0], 1, 0.5), ([], [], 3, 0)],
)
def test_average_precision_counts_misses_and_gains_nothing_from_ties(scores, true, total, expected):
    assert average_precision(np.array(scores), np.array(true, bool), total) == pytest.approx(expected)


def test_each_true_box_takes_one_detection_that_overlaps_it_by_half():
    true = photo(("person", [0, 0, 100, 100]), ("cup", [200, 0, 300, 100]))
    detected = photo(("person", [0, 0, 100, 70]), ("person", [0, 0, 100, 90]), ("cup", [200, 0, 300, 40]))
    assert matches(true.tracks, detected.tracks) == {10: 20}


def test_what_vcocos_rules_leave_out_is_ignored_and_unlabelled_people_are_unknown(tmp_path):
    objects = [{"label": label, "box": [0, 0, 9, 9]} for label in ("person", "skis", "person", "dog")]
    scene = {"id": 1, "split": "val", "width": 9, "height": 9, "objects": objects, "labelled": [0]}
    (tmp_path / "scenes.jsonl").write_text(json.dumps(scene | {"relations": [[0, "skiing on", 1]]}))
    example = read_vcoco(tmp_path, "val")[0].example
    assert (0, "riding", 1) in example.ignored
    assert (1, "lying on", 3) in example.ignored and (0, "lying on", 3) not in example.ignored
    assert example.labelled == {0, 1}


def test_vcoco_beats_its_baselines_with_true_and_with_detected_boxes(data, capsys):
    result = evaluate(capsys, data, "vcoco", 20)
    for figures in result.values():
        assert figures["relviz"]["mAP"] > max(figures[name]["mAP"] for name in figures if name != "relviz")
    assert result["true boxes"]["relviz"]["recall at 0.5"] > result["detected boxes"]["relviz"]["recall at 0.5"]


def test_vsr_tells_true_statements_from_false_ones(data, capsys):
    figures = evaluate(capsys, data, "vsr", 120)["all statements"]["relviz"]
    assert figures["AUC"] > 75 and figures["accuracy at 0.5"] > 65


@pytest.mark.parametrize(("name", "limit"), [("interactions", 4), ("motions", 10)])
def test_clips_beat_the_commonest_verb(data, capsys, name, limit):
    figures = evaluate(capsys, data, name, limit)["clips"]
    assert figures["relviz"]["top-1"] > figures["the commonest verb"]["top-1"]
