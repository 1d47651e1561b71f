"""A study's results, from its ratings alone: so a database and its exported CSV give the same report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from relviz.study import statistics
from relviz.study.criteria import SCALE, TITLES
from relviz.study.ratings import Rating

FORMAT = "relviz-study-report"
VERSION = 1
_DISPUTED = 10
_FEW_CLIPS = 15

Report = dict[str, Any]


def report(ratings: Sequence[Rating]) -> Report:
    """Means, paired tests and agreement, as plain data. docs/studies.md describes the fields."""
    given = sorted((row for row in ratings if row.rating is not None), key=lambda row: row[:4])
    systems = sorted({row.system for row in ratings}, key=str.casefold)
    criteria = [criterion for criterion in TITLES if any(row.criterion == criterion for row in ratings)]
    # A shared item counts for each of its systems' means, and once for everything else.
    once = list({(row.item, row.annotator, row.criterion): row for row in given}.values())
    by_clip: defaultdict[tuple[str, str], defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in given:
        by_clip[row.system, row.criterion][row.clip or row.item].append(row.rating or 0)
    has_clips = all(row.clip for row in ratings)
    clips = len({row.clip for row in given}) if has_clips else None
    agreement = {name: _agreement([row for row in once if row.criterion == name]) for name in TITLES}
    comparisons = [
        {"criterion": name, "systems": [one, other], **_paired(by_clip[one, name], by_clip[other, name], has_clips)}
        for one, other in combinations(systems, 2)
        for name in criteria
    ]
    tested = [comparison for comparison in comparisons if comparison["p"] is not None]
    for comparison, corrected in zip(tested, statistics.holm([test["p"] for test in tested]), strict=True):
        comparison["p_holm"] = corrected
    return {
        "format": FORMAT,
        "version": VERSION,
        "systems": systems,
        "criteria": criteria,
        "counts": {
            "clips": clips,
            "items": len({row.item for row in given}),
            "annotators": len({row.annotator for row in ratings}),
            "ratings": len(once),
            "skipped": len({(r.item, r.annotator) for r in ratings} - {(r.item, r.annotator) for r in given}),
        },
        "means": {system: {name: _mean(by_clip[system, name]) for name in criteria} for system in systems},
        "comparisons": comparisons,
        "alpha": {name: entry["alpha"] for name, entry in agreement.items()},
        "agreement": agreement,
        "disputed": _disputed(ratings),
        "comments": _comments(ratings),
        "notes": _notes(clips, bool(given)),
    }


def _mean(by_clip: dict[str, list[int]]) -> dict[str, Any]:
    sums, counts = np.array([(sum(values), len(values)) for _, values in sorted(by_clip.items())]).reshape(-1, 2).T
    return {
        "mean": float(sums.sum() / counts.sum()) if by_clip else None,
        "interval": statistics.mean_interval(sums, counts) if by_clip else None,
        "ratings": int(counts.sum()),
        "clips": len(by_clip),
    }


def _paired(one: dict[str, list[int]], other: dict[str, list[int]], has_clips: bool) -> dict[str, Any]:
    """The first system's lead, from the difference of the two means in each clip that has ratings of both."""
    clips = sorted(one.keys() & other.keys()) if has_clips else []
    if len(clips) < 2:
        reason = "Fewer than two clips have ratings of both systems." if has_clips else "There are no clips to pair by."
        return {"clips": len(clips), **dict.fromkeys(("difference", "interval", "p", "p_holm")), "undefined": reason}
    differences = np.array([fmean(one[clip]) - fmean(other[clip]) for clip in clips])
    return {
        "clips": len(clips),
        "difference": float(differences.mean()),
        "interval": statistics.mean_interval(differences, np.ones(len(clips))),
        "p": statistics.sign_flip_p(differences),
    }


def _agreement(rows: Iterable[Rating]) -> dict[str, Any]:
    by_item = [group for group in _grouped(rows) if len(group) > 1]
    if not by_item:
        return {"alpha": None, "interval": None, "items": 0, "undefined": "No item has ratings from two raters."}
    tallies = np.array([[sum(row.rating == value for row in group) for value in SCALE] for group in by_item])
    clips, clip_of_item = np.unique([group[0].clip or group[0].item for group in by_item], return_inverse=True)
    matrices = np.zeros((len(clips), len(SCALE), len(SCALE)))
    np.add.at(matrices, clip_of_item, statistics.coincidences(tallies))
    alpha = float(statistics.ordinal_alpha(matrices.sum(axis=0)))
    if np.isnan(alpha):
        reason = f"Every paired rating is a {by_item[0][0].rating}, so agreement cannot be told from chance."
        return {"alpha": None, "interval": None, "items": len(by_item), "undefined": reason}
    return {"alpha": alpha, "interval": statistics.alpha_interval(matrices), "items": len(by_item)}


def _disputed(ratings: Iterable[Rating]) -> list[dict[str, Any]]:
    """The items whose ratings lie furthest apart, each on its worst criterion, by the mean gap between two raters."""
    worst: dict[str, dict[str, Any]] = {}
    for group in _grouped(row for row in ratings if row.rating is not None):
        values = {row.annotator: row.rating or 0 for row in sorted(group, key=lambda row: row.annotator)}
        gap = fmean([abs(one - other) for one, other in combinations(values.values(), 2)] or [0])
        if gap > worst.get(group[0].item, {"gap": 0})["gap"]:
            systems = sorted({row.system for row in group})
            found = {"systems": systems, "criterion": group[0].criterion, "ratings": values, "gap": gap}
            worst[group[0].item] = {**_about(group[0]), **found}
    return sorted(worst.values(), key=lambda entry: -entry["gap"])[:_DISPUTED]


def _comments(ratings: Iterable[Rating]) -> list[dict[str, Any]]:
    rows = {(row.item, row.annotator): row for row in ratings if row.comment}
    return [{**_about(row), "annotator": row.annotator, "comment": row.comment} for _, row in sorted(rows.items())]


def _about(row: Rating) -> dict[str, str]:
    return {"item": row.item, "clip": row.clip, "triplet": f"{row.subject} {row.predicate} {row.object}".strip()}


def _grouped(rows: Iterable[Rating]) -> list[list[Rating]]:
    """The rows of each item and criterion, in a fixed order."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.item, row.criterion].append(row)
    return [groups[key] for key in sorted(groups)]


def _notes(clips: int | None, rated: bool) -> list[str]:
    if not rated:
        return ["There are no ratings yet."]
    if clips is None:
        return ["The table has no clip column, so the intervals resample items, which may make them too narrow."]
    if clips == 1:
        return ["Only one clip has ratings, and intervals and tests need at least two."]
    if clips < _FEW_CLIPS:
        return [f"With only {clips} clips the intervals are rough, and no p can be below {2 ** (1 - clips):.2g}."]
    return []
