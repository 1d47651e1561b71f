"""True and false statements on spatial relations. Each takes its best score among its classes' true boxes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata
from tqdm import tqdm

from relviz.pipeline import Detector
from relviz.research.datasets.coco_scenes import CocoScene, Statement
from relviz.research.evaluation.report import Figures, System, percent
from relviz.scene import Array

RELATIONS = (
    "touching, in front of, behind, under, on, on top of, at the right side of, at the left side of, contains, above, "
    "beneath, next to, below, in, inside, far away from, left of, beside, far from, right of, near, close to, over"
).split(", ")


def evaluate(
    detector: Detector, systems: Mapping[str, System], scenes: Sequence[CocoScene], training: Sequence[CocoScene]
) -> dict[str, Figures]:
    """On all of the `scenes`, with pixels where there is a photo, and apart on those with one."""
    scores: dict[str, list[float]] = defaultdict(list)
    true, with_photo, usual = [], [], _usual_verdicts(training)
    for scene in tqdm(scenes, "Scoring", disable=None):
        for statement in (statement for statement in scene.statements if statement.predicate in RELATIONS):
            analysis = scene.example.analysis
            tracks = tuple(track for track in analysis.tracks if track.label in (statement.subject, statement.object))
            analysis = detector.analyze(scene.photo, tracks=tracks) if scene.photo else replace(analysis, tracks=tracks)
            labels = {track.id: track.label for track in tracks}
            for name, system in systems.items():
                found = system.scores(analysis, [statement.predicate])
                own = (
                    row[0]
                    for (s, o), row in found.items()
                    if (labels[s], labels[o]) == (statement.subject, statement.object)
                )
                scores[name].append(max(own, default=0.0))
            verdicts = (
                usual[statement.subject, statement.predicate, ""] + usual["", statement.predicate, statement.object]
            )
            scores["usual verdict for the words"].append((sum(verdicts) + 1) / (len(verdicts) + 2))
            true.append(statement.true)
            with_photo.append(bool(scene.photo))
    groups = {"all statements": np.ones(len(true), bool), "with a photo": np.array(with_photo, bool)}
    return {
        group: {name: _figures(np.array(own)[chosen], np.array(true)[chosen]) for name, own in scores.items()}
        for group, chosen in groups.items()
        if chosen.any()
    }


def _figures(scores: Array, true: Array) -> dict[str, float | None]:
    positives, negatives = int(true.sum()), int((~true).sum())
    ahead = rankdata(scores)[true].sum() - positives * (positives + 1) / 2
    return {
        "statements": len(true),
        "accuracy at 0.5": percent((scores >= 0.5) == true),
        "AUC": 100 * float(ahead) / (positives * negatives) if positives and negatives else None,
    }


def _usual_verdicts(training: Sequence[CocoScene]) -> Mapping[tuple[str, str, str], list[bool]]:
    """The trivial baseline's table: the training verdicts on each relation with each subject, and with each object."""
    verdicts = defaultdict(list)
    statements: list[Statement] = [statement for scene in training for statement in scene.statements]
    for statement in statements:
        verdicts[statement.subject, statement.predicate, ""].append(statement.true)
        verdicts["", statement.predicate, statement.object].append(statement.true)
    return verdicts
