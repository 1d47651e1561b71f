"""An analysis of any length, scored in pieces of bounded size and put together as a scene graph."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from relviz.analysis import Analysis, Progress
from relviz.language.phrases import Phrase
from relviz.limits import MAX_PHOTO_RELATIONS, MAX_VIDEO_RELATIONS
from relviz.models.windows import by_pair, moments, runs
from relviz.scene import DEFAULT_MIN_SCORE, PairTrace, Relation, SceneGraph
from relviz.scoring.baseline import ClipBaseline
from relviz.scoring.pruning import prune_redundant
from relviz.scoring.relations import as_typed, joined, relations
from relviz.scoring.scorer import Scorer

# In cells, each a pair's window and a predicate: what goes through the networks at once, what is merged into spans at
# once, and what is kept for the heatmaps.
_BATCH_CELLS, _SECTION_CELLS, _TRACE_CELLS = 200_000, 3_000_000, 3_000_000
_BATCH_PAIRS = 4096
# The first screen is chosen from this many times as many relations as are asked for, and at least the second number.
_CANDIDATES, _LEAST_CANDIDATES = 4, 5000


def scene_graph(
    scorer: Scorer | ClipBaseline,
    analysis: Analysis,
    phrases: Sequence[Phrase],
    typed: bool,
    min_score: float,
    top: int | None,
    progress: Progress,
) -> SceneGraph:
    """The best `top` relations that reach `min_score`. Unless `typed`, they are pruned to a first screen."""
    limit = MAX_VIDEO_RELATIONS if analysis.media.kind == "video" else MAX_PHOTO_RELATIONS
    wanted = limit if top is None else min(limit, top if typed else max(_CANDIDATES * top, _LEAST_CANDIDATES))
    # Pruning must see the likely actions, whatever the threshold.
    least = min_score if typed else min(min_score, DEFAULT_MIN_SCORE)
    every, done, traces = moments(analysis), 0, _BestTraces()
    found: list[Relation] = []
    for section in runs(every, _SECTION_CELLS // len(phrases)):
        parts = []
        for run in runs(section, min(_BATCH_PAIRS, _BATCH_CELLS // len(phrases))):
            progress("Scoring the relations", done / len(every))
            parts.append(scorer.values(analysis, run, phrases))
            done += len(run)
        values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        own = as_typed(by_pair(section, values), phrases)
        found = joined(found, relations(analysis, own, phrases, scorer.trained, wanted, least))
        found = list({id(r): r for r in (*found[:wanted], *_best_of_each(found))}.values())
        traces.add(own)

    notes = analysis.notes + scorer.notes + (() if every else (_why_nothing(analysis),))
    if sum(relation.score >= min_score for relation in found) >= limit:
        notes += (f"Only the best {limit:,} triplets are kept.",)
    shown = found if typed else prune_redundant(found, analysis.tracks)
    predicates = tuple(phrase.typed for phrase in phrases)
    scene = SceneGraph(
        analysis.media, analysis.tracks, tuple(shown), predicates, notes, typed, traces.joined(), *analysis.trim
    )
    scene = scene.filtered(min_score, top)
    return replace(scene, relations=scorer.with_facts(scene, analysis))


class _BestTraces:
    """The traces of each section, less the pairs with the lowest scores when they outgrow their budget."""

    def __init__(self) -> None:
        self._pieces: dict[tuple[int, int], list[PairTrace]] = {}
        self._best: dict[tuple[int, int], float] = {}

    def add(self, traces: Iterable[PairTrace]) -> None:
        for trace in traces:
            pair = trace.subject, trace.object
            if pair in self._pieces or pair not in self._best:
                self._pieces.setdefault(pair, []).append(trace)
                self._best[pair] = max(self._best.get(pair, 0.0), float(trace.values["score"].max()))
        cells = 0
        for pair in sorted(self._pieces, key=self._best.__getitem__, reverse=True):
            if cells > _TRACE_CELLS:
                del self._pieces[pair]
            else:
                cells += sum(piece.values["score"].size for piece in self._pieces[pair])

    def joined(self) -> tuple[PairTrace, ...]:
        return tuple(pieces[0] if len(pieces) == 1 else _end_to_end(pieces) for pieces in self._pieces.values())


def _end_to_end(pieces: Sequence[PairTrace]) -> PairTrace:
    values = {name: np.concatenate([piece.values[name] for piece in pieces]) for name in pieces[0].values}
    return replace(pieces[0], windows=np.concatenate([piece.windows for piece in pieces]), values=values)


def _best_of_each(ranked: Sequence[Relation]) -> list[Relation]:
    """Each predicate's best relation, which is its nearest miss if it falls short."""
    return sorted({r.predicate: r for r in reversed(ranked)}.values(), key=lambda relation: -relation.score)


def _why_nothing(analysis: Analysis) -> str:
    if len(analysis.tracks) > 1:
        return "No two objects are in view together, so there is nothing to relate."
    found = f"Only one object ({analysis.tracks[0].label}) was" if analysis.tracks else "No objects were"
    return f"{found} found, and a relation needs two: try typing the names of the objects."
