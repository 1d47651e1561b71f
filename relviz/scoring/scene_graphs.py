"""An analysis of any length, scored in pieces of bounded size and put together as a scene graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from relviz.analysis import Analysis, Features, Progress
from relviz.limits import MAX_PHOTO_RELATIONS, MAX_VIDEO_RELATIONS
from relviz.models.windows import Moment, by_pair, moments, runs
from relviz.scene import DEFAULT_MIN_SCORE, Array, PairTrace, Relation, SceneGraph
from relviz.scoring.baseline import ClipBaseline
from relviz.scoring.pruning import prune_redundant
from relviz.scoring.queries import AllowedPairs, Query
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
    query: Query,
    min_score: float,
    top: int | None,
    progress: Progress,
) -> SceneGraph:
    """The best `top` relations that reach `min_score`. Unless they were typed, they are pruned to a first screen."""
    limit, typed = MAX_VIDEO_RELATIONS if analysis.media.kind == "video" else MAX_PHOTO_RELATIONS, bool(query.readings)
    wanted = limit if top is None else min(limit, top if typed else max(_CANDIDATES * top, _LEAST_CANDIDATES))
    # Pruning must see the likely actions, whatever the threshold.
    least = min_score if typed else min(min_score, DEFAULT_MIN_SCORE)
    traces = _BestTraces()
    found = best_relations(scorer, analysis, query, wanted, least, progress, traces.add)

    labels = [track.label for track in analysis.tracks]
    notes = (*analysis.notes, *scorer.notes, *query.notes, *query.notes_on(labels, analysis.looked_for))
    if not found and not moments(analysis):
        notes += (_why_nothing(analysis),)
    elif missing := query.lacking(labels):
        notes += (f"No object was found for {', '.join(f'“{noun}”' for noun in missing)}.",)
    elif not found:
        notes += ("No two objects of these kinds are in view together.",)
    if sum(relation.score >= min_score for relation in found) >= limit:
        notes += (f"Only the best {limit:,} triplets are kept.",)
    shown = tuple(found if typed else prune_redundant(found, analysis.tracks))
    predicates = tuple(phrase.typed for phrase in query.phrases)
    scene = SceneGraph(
        analysis.media,
        analysis.tracks,
        shown,
        predicates,
        notes,
        typed,
        traces.joined(),
        *analysis.trim,
        query.readings,
    ).filtered(min_score, top)
    return replace(scene, relations=scorer.with_facts(scene, analysis))


def best_relations(
    scorer: Scorer | ClipBaseline,
    analysis: Analysis,
    query: Query,
    top: int,
    min_score: float,
    progress: Progress,
    keep: Callable[[list[PairTrace]], None] = lambda traces: None,
) -> list[Relation]:
    """The best `top` that reach `min_score`, and each predicate's best. `keep` is given each section's traces."""
    allowed, phrases = query.allowed(analysis), query.phrases
    every, done = allowed.among(moments(analysis)), 0
    found: list[Relation] = []
    for section in runs(every, _SECTION_CELLS // len(phrases)):
        parts = []
        for run in runs(section, _batch_pairs(query)):
            progress("Scoring the relations", done / len(every))
            parts.append(scorer.values(analysis, run, phrases))
            done += len(run)
        values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        traces = _traces(section, values, query, allowed)
        found = joined(found, relations(analysis, traces, phrases, scorer.trained, top, min_score, allowed=allowed))
        found = list({id(r): r for r in (*found[:top], *_best_of_each(found))}.values())
        keep(traces)
    return found


def best_photo_relations(
    scorer: Scorer | ClipBaseline, photos: Sequence[Analysis], query: Query, top: int, min_score: float
) -> list[list[Relation]]:
    """`best_relations` for each of many photos of one backbone, which go through the networks together."""
    allowed, trained = [query.allowed(photo) for photo in photos], scorer.trained
    own = [pairs.among(moments(photo)) for photo, pairs in zip(photos, allowed, strict=True)]
    pool, every = _pooled([(photo, pairs) for photo, pairs, some in zip(photos, allowed, own, strict=True) if some])
    parts = [scorer.values(pool, run, query.phrases) for run in runs(every, _batch_pairs(query)) if pool]
    values = {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}
    found, end = [], 0
    for photo, pairs, some in zip(photos, allowed, own, strict=True):
        start, end = end, end + sum(len(moment.pairs()) for moment in some)
        traces = _traces(some, {name: x[start:end] for name, x in values.items()}, query, pairs) if some else []
        found.append(relations(photo, traces, query.phrases, trained, top, min_score, allowed=pairs))
    return found


def _pooled(photos: Sequence[tuple[Analysis, AllowedPairs]]) -> tuple[Analysis | None, list[Moment]]:
    """One analysis that holds all the photos' objects under new ids, and a moment for each photo.

    A photo's crop bears only on its own pair, so the crops of pairs that nobody asked about are left out.
    """
    objects: dict[int, Features] = {}
    unions: dict[tuple[int, int], Features] = {}
    every, free = [], count()
    for photo, allowed in photos:
        ids = {id: next(free) for id in sorted(track.id for track in photo.tracks)}
        every.append(Moment(0.0, 0.0, tuple(replace(track, id=ids[track.id]) for track in photo.tracks), photo.media))
        objects |= {ids[id]: found for id, found in photo.object_embeddings.items() if id in ids}
        unions |= {
            (ids[one], ids[other]): found
            for (one, other), found in photo.union_embeddings.items()
            if one in ids and other in ids and allowed.either(one, other)
        }
    return (replace(photos[0][0], object_embeddings=objects, union_embeddings=unions) if photos else None), every


def _batch_pairs(query: Query) -> int:
    return min(_BATCH_PAIRS, _BATCH_CELLS // len(query.phrases))


def _traces(
    section: Sequence[Moment], values: Mapping[str, Array], query: Query, allowed: AllowedPairs
) -> list[PairTrace]:
    """Those of the pairs that were asked about, in either order."""
    traces = [trace for trace in by_pair(section, values) if allowed.either(trace.subject, trace.object)]
    return as_typed(traces, query.phrases)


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
