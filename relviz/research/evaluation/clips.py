"""Actions in video, with all of a set's verbs typed. The answer is the best triplet whose subject is a person."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tqdm import tqdm

from relviz.analysis import Analysis
from relviz.language.spatial import REVERSED_ACTIONS
from relviz.pipeline import Detector
from relviz.research.datasets.clips import LabelledClip
from relviz.research.evaluation.report import Figures, System, percent
from relviz.scene import SceneGraph


class _Trial(NamedTuple):
    """What was right for one clip. None marks what its labels cannot tell, and a clip with no pair gets all wrong."""

    pair_found: bool
    verb: bool
    actor: bool | None
    span: bool | None
    beats_opposite: bool | None
    false_verbs: list[bool]


def evaluate(
    detector: Detector, systems: Mapping[str, System], clips: Sequence[LabelledClip], training: Sequence[LabelledClip]
) -> dict[str, Figures]:
    verbs = sorted({clip.predicate for clip in (*clips, *training)})
    trials = defaultdict(list)
    for clip in tqdm(clips, "Scoring", disable=None):
        analysis = detector.analyze(clip.path)
        for name, system in systems.items():
            seen = analysis if system.pixels else analysis.blanked()
            scene = system.for_verb(clip.predicate).score(seen, verbs, min_score=0, knowledge=system.knowledge)
            trials[name].append(_trial(clip, analysis, scene, verbs))
    commonest = Counter(clip.predicate for clip in training).most_common(1)[0][0]
    baseline = {"clips": len(clips), "top-1": percent([clip.predicate == commonest for clip in clips])}
    return {"clips": {**{name: _figures(own) for name, own in trials.items()}, "the commonest verb": baseline}}


def _trial(clip: LabelledClip, analysis: Analysis, scene: SceneGraph, verbs: Sequence[str]) -> _Trial:
    relations = [relation for relation in scene.relations if scene.tracks[relation.subject].label == "person"]
    best = {relation.predicate: relation for relation in reversed(relations)}
    scores = {verb: best[verb].score if verb in best else 0.0 for verb in verbs}
    true, opposite, duration = best.get(clip.predicate), REVERSED_ACTIONS.get(clip.predicate), scene.media.duration
    return _Trial(
        pair_found=bool(relations),
        verb=bool(relations) and relations[0].predicate == clip.predicate and relations[0].score > 0,
        actor=bool(true and (true.subject, true.object) in clip.pairs(analysis))
        if clip.actor in ("left", "right")
        else None,
        span=bool(true and true.start <= duration / 2 <= true.end and true.end - true.start <= 0.75 * duration)
        if clip.actor
        else None,
        beats_opposite=scores[clip.predicate] > scores[opposite] if true and opposite in scores else None,
        false_verbs=[score >= 0.5 for verb, score in scores.items() if verb != clip.predicate],
    )


def _figures(trials: Sequence[_Trial]) -> dict[str, float | None]:
    def share(field: str) -> float | None:
        return percent([value for trial in trials if (value := getattr(trial, field)) is not None])

    figures = {
        "clips": len(trials),
        "pair found": share("pair_found"),
        "top-1": share("verb"),
        "who acts": share("actor"),
        "span": share("span"),
        "against its reverse": share("beats_opposite"),
        "false verbs at 0.5": percent([false for trial in trials for false in trial.false_verbs]),
    }
    return {name: value for name, value in figures.items() if value is not None}
