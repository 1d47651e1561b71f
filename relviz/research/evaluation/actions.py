"""Do typed verbs read the pixels? Measured on photos of one action each, through `Detector.score`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from relviz.analysis import Analysis
from relviz.language.phrases import parse
from relviz.pipeline import BASELINE, Detector
from relviz.research.datasets.grounding import DescribedPhoto
from relviz.research.training import evidence
from relviz.research.training.features import cached
from relviz.research.training.recipe import Recipe
from relviz.research.training.sources import Reader, unknown_objects
from relviz.scene import DEFAULT_MIN_SCORE, Array, Relation

_BINS = 10


@dataclass(frozen=True)
class _Trial:
    """One photo's true pair: every verb's score, the true verb's column, and those of its rivals for the object."""

    scores: Array
    true: int
    rivals: list[int]
    reverse: float


def held_out_detectors(
    detector: Detector, recipe: Recipe, data: Path, verbs: Sequence[str], folds: int
) -> dict[str, Detector]:
    """For each verb, the detector with its evidence stage trained again on no photo of that verb."""
    clip = detector.perceiver.clip
    reader = Reader(data, clip)
    table = evidence.tabulate([example for source in recipe.sources for example in reader.examples(source)], clip)
    detectors: dict[str, Detector] = {}
    for fold in (verbs[start::folds] for start in range(folds)):
        rest = table.without({parse(verb).verb for verb in fold})
        model = evidence.fit_table(rest, clip.name, recipe.schedule, recipe.model)
        scorers = {kind: replace(scorer, evidence=model) for kind, scorer in detector.scorers.items()}
        detectors |= dict.fromkeys(fold, replace(detector, scorers=scorers))
    return detectors


def evaluate(
    detector: Detector, photos: Sequence[DescribedPhoto], verbs: Sequence[str], held_out: Mapping[str, Detector]
) -> dict[str, Any]:
    """Figures in percent for each system, apart for objects that the detector knows and for those that are typed."""
    on_object = defaultdict(set)
    for _, verb, noun in (photo.triplets[0] for photo in photos):
        on_object[noun].add(verbs.index(verb))
    trials: dict[str, dict[str, list[_Trial]]] = defaultdict(lambda: defaultdict(list))
    totals: dict[str, int] = defaultdict(int)
    for photo in tqdm(photos, "Scoring", disable=None):
        (_, verb, noun), names = photo.triplets[0], unknown_objects(photo, detector.perceiver.detector.classes)
        group = "typed objects" if names else "known objects"
        totals[group] += 1
        analysis = _analysis(detector, photo, names)
        for relation in photo.ground(analysis.tracks)[:1]:
            still = replace(analysis, media=replace(analysis.media, kind="video", duration=1.0))
            systems = {
                "relviz": (detector, analysis),
                "verb held out": (held_out.get(verb), analysis),
                "as a still video": (detector, still),
                "pixels blanked": (detector, analysis.blanked()),
                "plain CLIP": (detector.with_checkpoint(BASELINE), analysis),
            }
            for name, (system, seen) in systems.items():
                if system and (trial := _trial(system, seen, relation, verbs, on_object[noun])):
                    trials[group][name].append(trial)
    return {
        group: {name: _figures(own, total) for name, own in trials[group].items()} for group, total in totals.items()
    }


def table(result: Mapping[str, Any]) -> str:
    """The result of `evaluate` as Markdown."""
    lines = []
    for group, systems in result.items():
        columns = list(next(iter(systems.values()), {}))
        lines += [f"| {group} | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
        for name, figures in systems.items():
            cells = ("" if value is None else f"{round(value, 1):g}" for value in figures.values())
            lines.append(f"| {name} | {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


def _analysis(detector: Detector, photo: DescribedPhoto, names: list[str]) -> Analysis:
    proposals = detector.scorers["image"].model
    weights = sum(float(weight.sum()) for weight in proposals.parameters())
    settings = f"whole {detector.perceiver.clip.name} {detector.perceiver.detector.name} {weights:.3f} {names}"
    return cached(photo.path, settings, lambda: detector.analyze(photo.path, objects=names))


def _trial(
    detector: Detector, analysis: Analysis, true: Relation, verbs: Sequence[str], on_object: set[int]
) -> _Trial | None:
    scene = detector.score(analysis, verbs, min_score=0, top=1)
    scores = {(trace.subject, trace.object): trace.values["score"][0] for trace in scene.traces}
    if (true.subject, true.object) not in scores:
        return None
    column = verbs.index(true.predicate)
    reverse = float(scores[true.object, true.subject][column])
    return _Trial(scores[true.subject, true.object], column, sorted(on_object - {column}), reverse)


def _figures(trials: Sequence[_Trial], photos: int) -> dict[str, float | None]:
    scores = np.stack([trial.scores for trial in trials])
    truth = np.arange(scores.shape[1]) == np.array([trial.true for trial in trials])[:, None]
    true = scores[truth]
    duels = [trial.scores[trial.true] > trial.scores[trial.rivals].max() for trial in trials if trial.rivals]
    bins = np.minimum((scores * _BINS).astype(int), _BINS - 1).ravel()
    shares = {
        "pair found": len(trials) / photos,
        f"top-1 of {scores.shape[1]}": np.mean(true > np.where(truth, -1, scores).max(axis=1)),
        "same objects": np.mean(duels) if duels else None,
        "direction": np.mean(true > [trial.reverse for trial in trials]),
        "true reported": np.mean(true >= DEFAULT_MIN_SCORE),
        "false reported": np.mean(scores[~truth] >= DEFAULT_MIN_SCORE) if scores.shape[1] > 1 else None,
        "calibration error": np.abs(np.bincount(bins, (scores - truth).ravel())).sum() / scores.size,
    }
    return {"photos": len(trials)} | {name: None if v is None else 100 * float(v) for name, v in shares.items()}
