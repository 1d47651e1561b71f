from dataclasses import replace

import numpy as np
import pytest
import torch

import relviz
from relviz.backbones.clip import Clip
from relviz.backbones.detector import ObjectDetector
from relviz.check import differences, run_example
from relviz.cli import check, main
from relviz.perception.perceiver import Perceiver
from relviz.pipeline import Detector
from tests.clips import COFFEE, DOGS, encode, sliding

CPU = torch.device("cpu")


@pytest.fixture
def examples(tmp_path, monkeypatch, detector):
    (tmp_path / DOGS.name).write_bytes(DOGS.read_bytes())
    encode(tmp_path / "clip.mp4", sliding(4, (320, 240)))
    monkeypatch.setattr(check, "ASSETS", tmp_path)
    monkeypatch.setattr(relviz, "load", lambda **options: detector)


class OnAnotherDevice(Detector):
    device = torch.device("mps")


def test_on_the_cpu_the_examples_are_timed_once(examples, detector, monkeypatch, capsys):
    monkeypatch.setattr(check, "load_detector", lambda args: detector)
    assert main(["check"]) == 0
    report = capsys.readouterr().out
    assert all(
        part in report for part in ("Device: cpu", "detr-resnet-50", "ViT-B/32", "frames/s", "nothing to compare")
    )
    assert report.count("  cpu: ") == 2


def test_another_precision_agrees_and_an_overflow_does_not(examples, detector, monkeypatch, capsys):
    exact = Perceiver(ObjectDetector(None, CPU, exact=True), Clip("ViT-B/32", CPU, exact=True))
    monkeypatch.setattr(check, "load_detector", lambda args: OnAnotherDevice(**vars(detector) | {"perceiver": exact}))
    assert main(["check"]) == 0
    report = capsys.readouterr().out
    assert (report.count("  mps: "), report.count("  cpu: ")) == (2, 2) and "agree" in report

    embed = exact.clip.embed_texts
    monkeypatch.setattr(
        exact.clip, "embed_texts", lambda texts: embed(texts) * (np.nan if "two dogs" in str(texts) else 1)
    )
    assert main(["check"]) == 1
    assert "cosine of nan" in capsys.readouterr().out


def test_a_lost_or_misplaced_object_is_a_difference(detector):
    trial = run_example(detector, COFFEE)
    best, *others = sorted(trial.scene.tracks.values(), key=lambda track: -track.score)
    assert differences(trial, trial) == []
    for tracks in (others, [replace(best, boxes=best.boxes / 2), *others], [replace(best, label="yak"), *others]):
        changed = replace(trial, scene=replace(trial.scene, objects=tuple(tracks), relations=(), traces=()))
        assert f"only one of them finds the {best.label}" in differences(changed, trial)
