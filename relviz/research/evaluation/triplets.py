"""Recall of triplets in photos, by the protocol of Lu et al. (ECCV 2016)."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from relviz.boxes import iou, union
from relviz.scene import Array, SceneGraph, Track

Task = Literal["predicate", "phrase", "relationship"]
Triplet = tuple[str, str, str]
CUTS = (50, 100)


@dataclass(frozen=True, eq=False)
class Ranking:
    """One photo's `scores`, of shape (pairs, predicates), for ordered `pairs` of `tracks`, by position."""

    tracks: Sequence[Track]
    pairs: Sequence[tuple[int, int]]
    predicates: Sequence[str]
    scores: Array

    def best(self, per_pair: int, total: int) -> list[tuple[int, int]]:
        """(pair, predicate) indices, best first, with at most `per_pair` for a pair."""
        columns = np.argsort(-self.scores, axis=1, kind="stable")[:, :per_pair]
        kept = np.take_along_axis(self.scores, columns, axis=1)
        rows, ranks = np.unravel_index(np.argsort(-kept, axis=None, kind="stable")[:total], kept.shape)
        return list(zip(rows.tolist(), columns[rows, ranks].tolist(), strict=True))

    def records(self) -> list[dict[str, Any]]:
        """The photo's best 100 triplets and every pair's best, in the format of `--predictions`."""
        chosen = dict.fromkeys(self.best(len(self.predicates), max(CUTS)) + self.best(1, len(self.pairs)))
        regions = [{"label": track.label, "box": track.boxes[0].tolist()} for track in self.tracks]
        return [
            {
                "subject": regions[self.pairs[pair][0]],
                "predicate": self.predicates[predicate],
                "object": regions[self.pairs[pair][1]],
                "score": float(self.scores[pair, predicate]),
            }
            for pair, predicate in chosen
        ]


def annotated_pairs(scene: SceneGraph) -> list[tuple[int, int]]:
    """Each distinct annotated pair once, sorted, so that neither repeats nor order give a hint."""
    return sorted({(relation.subject, relation.object) for relation in scene.relations})


def named_triplets(scene: SceneGraph) -> list[Triplet]:
    return [(scene.tracks[r.subject].label, r.predicate, scene.tracks[r.object].label) for r in scene.relations]


def hit_ranks(truth: SceneGraph, ranking: Ranking, task: Task, per_pair: int) -> Array:
    """For each true relation, the rank from 0 of the prediction that found it, or infinity.

    Going down by score, a prediction takes the unmatched relation with its three labels that it overlaps most. The IoU
    must reach 0.5: on the box around both objects in phrase detection, and on each object in relationship detection.
    In predicate detection it finds the relations of its very pair, so a triplet that was annotated twice counts twice.
    """
    best = ranking.best(per_pair, max(CUTS))
    if task == "predicate":
        found = {(*ranking.pairs[pair], ranking.predicates[column]): rank for rank, (pair, column) in enumerate(best)}
        return np.array([found.get((r.subject, r.object, r.predicate), np.inf) for r in truth.relations])
    ranks = np.full(len(truth.relations), np.inf)
    waiting: dict[Triplet, list[int]] = {}
    for index, triplet in enumerate(named_triplets(truth)):
        waiting.setdefault(triplet, []).append(index)
    boxes = np.array([[truth.tracks[end].boxes[0] for end in (r.subject, r.object)] for r in truth.relations])
    for rank, (pair, predicate) in enumerate(best):
        subject, target = (ranking.tracks[end] for end in ranking.pairs[pair])
        candidates = waiting.get((subject.label, ranking.predicates[predicate], target.label))
        if candidates:
            fit = _fit(np.array([[subject.boxes[0], target.boxes[0]]]), boxes[candidates], task)
            if fit.max() >= 0.5:
                ranks[candidates.pop(int(fit.argmax()))] = rank
    return ranks


def _fit(found: Array, true: Array, task: Task) -> Array:
    # Boxes include their last pixel, as in the benchmark's own code.
    found, true = (boxes + np.array([0, 0, 1, 1]) for boxes in (found, true))
    if task == "phrase":
        return iou(union(found[:, 0], found[:, 1]), union(true[:, 0], true[:, 1]))
    return iou(found, true).min(axis=1)


def recalls(
    truths: Sequence[SceneGraph], rankings: Sequence[Ranking], task: Task, seen: Collection[Triplet]
) -> dict[str, float]:
    """Percentages, keyed like "zero-shot k=1 R@50". Zero-shot keeps the triplets that are not in `seen`.

    Recall pools all triplets; mean recall averages over the predicates that occur.
    """
    triplets = [triplet for truth in truths for triplet in named_triplets(truth)]
    totals = Counter(predicate for _, predicate, _ in triplets)
    weights = {
        "": np.ones(len(triplets)),
        "zero-shot ": np.array([triplet not in seen for triplet in triplets], float),
        "mean ": np.array([1 / totals[predicate] for _, predicate, _ in triplets]),
    }
    ranks = {
        k: np.concatenate(
            [
                hit_ranks(truth, ranking, task, 1 if k == "1" else len(ranking.predicates))
                for truth, ranking in zip(truths, rankings, strict=True)
            ]
        )
        for k in ("1", "all")
    }
    return {
        f"{kind}k={k} R@{cut}": 100 * float(np.average(ranks[k] < cut, weights=weight))
        for kind, weight in weights.items()
        if weight.any()
        for k in ranks
        for cut in CUTS
    }
