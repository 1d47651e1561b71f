"""From traces to ranked relations."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from relviz.analysis import Analysis
from relviz.language.phrases import Phrase
from relviz.scene import PairTrace, Relation
from relviz.scoring.spans import merge

_PARTS = ("proposal", "fusion", "knowledge", "boxes", "crop")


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
    traces: Iterable[PairTrace],
    phrases: Sequence[Phrase],
    trained: Collection[str],
    top: int | None = None,
) -> list[Relation]:
    """The best `top` spans of every pair and phrase, best first. `trained` holds the checkpoint's `Phrase.text`s."""
    merged = [(trace, merge(trace.windows, trace.values["score"])) for trace in traces]
    if not merged:
        return []
    scores = np.concatenate([spans.scores for _, spans in merged])
    least = np.sort(scores)[-top:][0] if top else 0.0
    tracks = {track.id: track for track in analysis.tracks}
    frame = 1 / analysis.media.fps if analysis.media.fps else 0.0
    found = []
    for trace, spans in merged:
        chosen = spans.scores >= least
        columns, firsts, lasts = spans.columns[chosen], spans.firsts[chosen], spans.lasts[chosen]
        # A span starts and ends where both objects are in view.
        both = tracks[trace.subject].times, tracks[trace.object].times
        opening = max(times[0] for times in both)
        closing = max(opening, min(*(times[-1] + frame for times in both), analysis.media.duration))
        starts, ends = (
            trace.windows[at, side].clip(opening, closing).tolist() for side, at in enumerate((firsts, lasts))
        )
        middles, curves = trace.windows.mean(axis=1).clip(opening, closing).tolist(), spans.curves.T.tolist()
        peaks = [
            first + int(spans.curves[first : last + 1, c].argmax())
            for c, first, last in zip(columns, firsts, lasts, strict=True)
        ]
        parts = {name: trace.values[name][peaks, columns].tolist() for name in _PARTS if name in trace.values}
        rows = zip(columns.tolist(), firsts.tolist(), (lasts + 1).tolist(), spans.scores[chosen].tolist(), strict=True)
        for row, (column, first, stop, score) in enumerate(rows):
            curve = zip(middles[first:stop], curves[column][first:stop], strict=True) if closing > opening else ()
            found.append(
                Relation(
                    trace.subject,
                    phrases[column].typed,
                    trace.object,
                    score,
                    starts[row],
                    ends[row],
                    novel=phrases[column].text not in trained,
                    curve=tuple(curve),
                    parts={name: values[row] for name, values in parts.items() if values[row] >= 0},
                )
            )
    return sorted(found, key=lambda relation: -relation.score)[:top]
