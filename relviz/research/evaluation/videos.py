"""The open-vocabulary protocol on VidVRD and VidOR."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic_core import to_json
from tqdm import tqdm

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.io.files import replacing
from relviz.language.phrases import parse
from relviz.models.dcran.model import Dcran
from relviz.research.evaluation.vidvrd import MAX_PREDICTIONS, Instance, instances, measure
from relviz.scene import Array, SceneGraph, Track
from relviz.scoring.relations import as_typed, relations
from relviz.scoring.spans import Spans, runs_of

Predictions = dict[str, list[Instance]]

# The share of its peak above which a span lasts, and the power of its share of the whole by which it is ranked.
_KEEP, _SHARE = 0.3, 0.25


def whole_spans(windows: Array, curves: Array) -> Spans:
    """Spans as the benchmark has them: long ones, where a hit must overlap half of the true span.

    A span lasts while it stays near its predicate's peak, and a fragment of a wavering relation is ranked lower.
    """
    columns, firsts, lasts, means = runs_of(curves >= _KEEP * curves.max(axis=0), curves)
    shares = means * (lasts + 1 - firsts) / curves.sum(axis=0, dtype=float)[columns].clip(1e-30)
    return Spans(columns, firsts, lasts, windows[firsts, 0], windows[lasts, 1], means * shares**_SHARE, curves)


def true_tracks(scene: SceneGraph) -> Analysis:
    return Analysis(scene.media, scene.objects)


def predict(
    model: Dcran,
    embedder: TextEmbedder,
    scenes: Iterable[SceneGraph],
    predicates: Sequence[str],
    analyze: Callable[[SceneGraph], Analysis] = true_tracks,
) -> Predictions:
    """Each video's best relations among `predicates`, on the tracks that `analyze` gives."""
    phrases = [parse(predicate) for predicate in predicates]
    predictions = {}
    for scene in tqdm(scenes, "Scoring", disable=None, delay=1):
        analysis = analyze(replace(scene, relations=()))
        trust = {track.id: _trust(track, analysis) for track in analysis.tracks}
        traces = [
            replace(trace, values={"score": trace.values["p_annotated"] * trust[trace.subject] * trust[trace.object]})
            for trace in as_typed(model.traces(analysis, phrases, embedder), phrases)
        ]
        found = relations(analysis, traces, phrases, model.config.vocabulary, MAX_PREDICTIONS, find=whole_spans)
        predictions[scene.media.name] = instances(
            SceneGraph(scene.media, analysis.tracks, tuple(found[:MAX_PREDICTIONS]))
        )
    return predictions


def _trust(track: Track, analysis: Analysis) -> float:
    """How likely a track is to be a whole object. A detected one that is brief is mostly a fragment, or a mistake."""
    share = np.ptp(track.times) / analysis.media.duration
    return 1.0 if track.score == 1 else track.score**2 * min(1.0, share) ** 0.5


def figures(scenes: Iterable[SceneGraph], predictions: Predictions, predicates: Collection[str]) -> dict[str, float]:
    """The measures against the true instances of `predicates`."""

    def truth(scene: SceneGraph) -> list[Instance]:
        return instances(replace(scene, relations=tuple(r for r in scene.relations if r.predicate in predicates)))

    return measure((truth(scene), predictions[scene.media.name]) for scene in scenes)


def write_submission(predictions: Predictions, path: Path) -> None:
    """The official format, written a video at a time, since it holds every box of every relation."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write('{"version": "VERSION 1.0", "results": {')
        for index, (video, found) in enumerate(predictions.items()):
            records = to_json([instance.record() for instance in found]).decode()
            file.write(f"{', ' if index else ''}{json.dumps(video)}: {records}")
        file.write("}}")
