"""Which pair, which verb, how sure: all of V-COCO's verbs typed, and every pair of its labelled people scored."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from relviz.analysis import Analysis
from relviz.boxes import iou
from relviz.pipeline import Detector
from relviz.research.datasets.coco_scenes import SAME_BOX, CocoScene, matches
from relviz.research.evaluation.report import Figures, System, percent
from relviz.scene import Array

Scores = Callable[[Analysis], Mapping[tuple[int, int], Array]]


class _Cases(NamedTuple):
    """(N, verbs) each, for N scored pairs. A case that V-COCO's rules leave out is not `counted`."""

    scores: Array
    true: Array
    counted: Array


def evaluate(
    detector: Detector, systems: Mapping[str, System], scenes: Sequence[CocoScene], training: Sequence[CocoScene]
) -> dict[str, Figures]:
    """On the `scenes` that have a photo, with true and with detected boxes. A pair that is not found is a miss."""
    verbs = sorted({relation.predicate for scene in (*scenes, *training) for relation in scene.example.relations})
    scorers: dict[str, Scores] = {name: partial(system.scores, predicates=verbs) for name, system in systems.items()}
    scorers["usual verb, by overlap"] = _usual_verbs(training, verbs)
    cases: dict[str, dict[str, list[_Cases]]] = {
        boxes: {name: [] for name in scorers} for boxes in ("true boxes", "detected boxes")
    }
    totals: Counter[str] = Counter()
    for scene in tqdm(scenes, "Scoring", disable=None):
        if scene.photo:
            totals.update(relation.predicate for relation in scene.example.relations)
            for boxes, tracks in zip(cases, (scene.example.analysis.tracks, None), strict=True):
                analysis = detector.analyze(scene.photo, tracks=tracks)
                for name, scorer in scorers.items():
                    cases[boxes][name].append(_cases(scene, analysis, scorer(analysis), verbs))
    counts = np.array([totals[verb] for verb in verbs])
    return {boxes: {name: _figures(own, counts) for name, own in each.items()} for boxes, each in cases.items()}


def average_precision(scores: Array, true: Array, total: int) -> float:
    """The all-points AP, where `total` counts the true cases, found or not. Ties rank the false ones first."""
    hits = true[np.lexsort((true, -scores))]
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ hits) / total


def _cases(scene: CocoScene, analysis: Analysis, scores: Mapping[tuple[int, int], Array], verbs: list[str]) -> _Cases:
    """A second box on a labelled person is scored too, and can only be wrong."""
    truth = scene.example.analysis.tracks
    example = scene.example.on_tracks(analysis, matches(truth, analysis.tracks))
    people = np.reshape([truth[id].boxes for id in scene.people], (-1, 4))
    subjects = {track.id for track in analysis.tracks if iou(track.boxes, people).max(initial=0) >= SAME_BOX}
    subjects -= {new for old, new in matches(truth, analysis.tracks).items() if old not in scene.people}
    pairs, true = (
        [pair for pair in scores if pair[0] in subjects],
        {(r.subject, r.predicate, r.object) for r in example.relations},
    )
    tables = (
        [scores[pair] for pair in pairs],
        [[(subject, verb, target) in true for verb in verbs] for subject, target in pairs],
        [[(subject, verb, target) not in example.ignored for verb in verbs] for subject, target in pairs],
    )
    return _Cases(
        *(np.array(rows, kind).reshape(-1, len(verbs)) for rows, kind in zip(tables, (float, bool, bool), strict=True))
    )


def _figures(parts: Sequence[_Cases], totals: Array) -> dict[str, float | None]:
    scores, true, counted = (np.concatenate(field) for field in zip(*parts, strict=True))
    columns = zip(scores.T, true.T, counted.T, totals, strict=True)
    return {
        "mAP": percent([average_precision(own[kept], hit[kept], total) for own, hit, kept, total in columns if total]),
        "true at 0.8 or more": percent(true[counted & (scores >= 0.8)]),
        "precision at 0.5": percent(true[counted & (scores >= 0.5)]),
        "recall at 0.5": 100 * float(true[scores >= 0.5].sum() / max(totals.sum(), 1)),
    }


def _usual_verbs(training: Sequence[CocoScene], verbs: Sequence[str]) -> Scores:
    """The trivial baseline: how often each verb holds of a person and an object of that class, overlapping or not."""
    pairs: Counter[tuple[str, bool]] = Counter()
    triplets: Counter[tuple[tuple[str, bool], str]] = Counter()

    def kinds(analysis: Analysis) -> dict[tuple[int, int], tuple[str, bool]]:
        tracks = analysis.tracks
        people = [track for track in tracks if track.label == "person"]
        return {
            (p.id, t.id): (t.label, bool(iou(p.boxes[0], t.boxes[0]) > 0)) for p in people for t in tracks if t is not p
        }

    for scene in training:
        kind = kinds(scene.example.analysis)
        pairs.update(kind[pair] for pair in kind if pair[0] in scene.people)
        triplets.update(
            (kind[r.subject, r.object], r.predicate) for r in scene.example.relations if (r.subject, r.object) in kind
        )
    return lambda analysis: {
        pair: np.array([triplets[kind, verb] for verb in verbs]) / (pairs[kind] + 1)
        for pair, kind in kinds(analysis).items()
    }
