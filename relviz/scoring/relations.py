"""From traces to ranked relations."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from relviz.analysis import Analysis
from relviz.language.phrases import Phrase
from relviz.scene import DEFAULT_MIN_SCORE, Array, PairTrace, Relation
from relviz.scoring.spans import Spans, events, merge

_PARTS = ("proposal", "fusion", "knowledge", "video", "crop")
_CURVE_POINTS = 120


def as_typed(traces: Sequence[PairTrace], phrases: Sequence[Phrase]) -> list[PairTrace]:
    """The traces with each passive phrase's column taken from the same pair the other way round."""
    swapped = np.array([phrase.swapped for phrase in phrases])
    if not swapped.any():
        return list(traces)
    pairs = {(trace.subject, trace.object): trace.values for trace in traces}
    return [
        replace(t, values={k: np.where(swapped, pairs[t.object, t.subject][k], v) for k, v in t.values.items()})
        for t in traces
    ]


def relations(
    analysis: Analysis,
    traces: Sequence[PairTrace],
    phrases: Sequence[Phrase],
    trained: Collection[str],
    top: int,
    min_score: float = 0.0,
    find: Callable[[Array, Array], Spans] = events,
) -> list[Relation]:
    """The best `top` spans that reach `min_score`, and each phrase's best one, best first.

    `trained` holds the `Phrase.text` of the predicates that are not novel.
    """
    merged = [merge(trace.windows, trace.values["score"], find) for trace in traces]
    if not merged:
        return []
    scores, columns = (np.concatenate([getattr(spans, name) for spans in merged]) for name in ("scores", "columns"))
    order, chosen = np.argsort(-scores, kind="stable"), np.zeros(len(scores), bool)
    chosen[order[:top]] = scores[order[:top]] >= min_score
    chosen[order[np.unique(columns[order], return_index=True)[1]]] = True
    tracks = {track.id: track for track in analysis.tracks}
    frame = 1 / analysis.media.fps if analysis.media.fps else 0.0
    found = []
    each = np.split(chosen, np.cumsum([len(spans.scores) for spans in merged]))
    for trace, spans, own in zip(traces, merged, each, strict=False):
        if not own.any():
            continue
        # A span starts and ends where both objects are in view.
        both = tracks[trace.subject].times, tracks[trace.object].times
        opening = float(max(times[0] for times in both))
        closing = float(max(opening, min(*(times[-1] + frame for times in both), analysis.media.duration)))
        middles = trace.windows.mean(axis=1).clip(opening, closing)
        for column, first, last, start, end, score in zip(*(field[own].tolist() for field in spans[:-1]), strict=True):
            curve, points = (
                spans.curves[first : last + 1, column],
                slice(None, None, (last - first) // _CURVE_POINTS + 1),
            )
            peak = first + int(curve.argmax())
            parts = {name: float(trace.values[name][peak, column]) for name in _PARTS if name in trace.values}
            times = middles[first : last + 1] if closing > opening else middles[:0]
            found.append(
                Relation(
                    trace.subject,
                    phrases[column].typed,
                    trace.object,
                    score,
                    min(max(start, opening), closing),
                    min(max(end, opening), closing),
                    novel=phrases[column].text not in trained,
                    curve=tuple(zip(times[points].tolist(), curve[points].tolist(), strict=False)),
                    parts={name: value for name, value in parts.items() if value >= 0},
                )
            )
    return sorted(found, key=lambda relation: -relation.score)


def joined(earlier: Sequence[Relation], later: Sequence[Relation]) -> list[Relation]:
    """The relations of two consecutive parts of a video, best first, with those that run on across the seam as one.

    The windows on both sides of the seam overlap, and so do just those relations.
    """
    seam = min((relation.start for relation in later), default=np.inf)
    kept = [relation for relation in earlier if relation.end <= seam]
    reaching = {(r.subject, r.predicate, r.object): r for r in earlier if r.end > seam}
    for relation in sorted(later, key=lambda relation: relation.start):
        before = reaching.pop((relation.subject, relation.predicate, relation.object), None)
        if before and before.end > relation.start:
            if (before.score >= DEFAULT_MIN_SCORE) == (relation.score >= DEFAULT_MIN_SCORE):
                relation, before = _as_one(before, relation), None
            else:
                before = replace(before, end=max(before.start, relation.start))
        kept += [before, relation] if before else [relation]
    return sorted([*kept, *reaching.values()], key=lambda relation: -relation.score)


def _as_one(one: Relation, other: Relation) -> Relation:
    score = np.average([one.score, other.score], weights=[r.end - r.start + 1e-9 for r in (one, other)])
    curve = one.curve + other.curve
    best = max(one, other, key=lambda relation: relation.score)
    return replace(
        best, score=float(score), start=one.start, end=other.end, curve=curve[:: len(curve) // _CURVE_POINTS + 1]
    )
