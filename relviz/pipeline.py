"""relviz from end to end: `analyze` once, then `score` as often as there are new words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import ArrayLike

from relviz.analysis import Analysis, Progress
from relviz.backbones.clip import FAST_BACKBONE, Clip, backbone_name, shared_clip
from relviz.backbones.detector import ObjectDetector
from relviz.backbones.runtime import choose_device
from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.io.media import Source
from relviz.knowledge.facts import load_graph
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.lists import name_list, predicate_list
from relviz.language.phrases import Phrase, parse, plain, unreadable
from relviz.language.vocabulary import DEFAULTS
from relviz.models import checkpoint
from relviz.models.photo.model import PhotoModel
from relviz.perception import editing
from relviz.perception.perceiver import Perceiver
from relviz.scene import DEFAULT_MIN_SCORE, SceneGraph, Track
from relviz.scoring.baseline import ClipBaseline
from relviz.scoring.pruning import prune_redundant
from relviz.scoring.relations import as_typed, relations
from relviz.scoring.scorer import Scorer

Names = str | Iterable[str] | None

BASELINE = "clip"
_EVIDENCE = {"ViT-B/32": "evidence-b32", "ViT-L/14": "evidence-l14"}


@dataclass(frozen=True)
class Detector:
    """The loaded models. It holds no user state, and is safe to share between threads.

    `scorers` has one for each kind of media.
    """

    perceiver: Perceiver
    scorers: Mapping[str, Scorer]
    baseline: bool = False

    @property
    def device(self) -> torch.device:
        return self.perceiver.clip.device

    @property
    def embeds_objects(self) -> bool:
        """Whether a relation model reads each track's own crops, which an analysis has only if it was made for one."""
        return any(scorer.model.config.pixels for scorer in self.scorers.values())

    def analyze(
        self,
        source: Source,
        *,
        objects: Names = None,
        more_objects: bool = False,
        tracks: str | Path | Sequence[Track] | None = None,
        start: float | None = None,
        end: float | None = None,
        progress: Progress | None = None,
    ) -> Analysis:
        """Find and follow the objects in a path, a PIL image or an RGB array. This is the costly step.

        `objects` are names of further things to find, and `more_objects` adds a built-in list of everyday ones.
        `tracks`, a file or `Track`s, replaces the detector. `start` and `end` trim a video, in seconds.
        """
        return self.perceiver.analyze(
            source,
            objects=[phrase.typed for phrase in self._phrases(name_list(objects))],
            more_objects=more_objects,
            tracks=tracks,
            start=start,
            end=end,
            propose=self._propose,
            embed_objects=self.embeds_objects,
            progress=progress,
        )

    def score(
        self,
        analysis: Analysis,
        predicates: Names = None,
        *,
        min_score: float = DEFAULT_MIN_SCORE,
        top: int | None = None,
        knowledge: bool = True,
    ) -> SceneGraph:
        """The scene graph for a list of predicates or a text of them; with none, for the default vocabulary.

        It keeps the best `top` triplets that reach `min_score`. `knowledge=False` leaves the knowledge graph out.
        """
        typed = self._phrases(predicate_list(predicates))
        phrases = typed or [parse(text) for text in DEFAULTS[analysis.media.kind]]
        chosen = self.scorers[analysis.media.kind]
        scorer = ClipBaseline(chosen.clip) if self.baseline else chosen
        traces = as_typed(scorer.traces(analysis, phrases, knowledge), phrases)
        scene = SceneGraph(
            analysis.media,
            analysis.tracks,
            tuple(relations(analysis, traces, phrases, scorer.trained)),
            predicates=tuple(phrase.typed for phrase in phrases),
            notes=analysis.notes + (() if traces else (_why_nothing(analysis),)),
            typed=bool(typed),
            traces=tuple(traces),
        )
        scene = (scene if typed else replace(scene, relations=prune_redundant(scene))).filtered(min_score, top)
        return _with_facts(scene, chosen) if knowledge and not self.baseline else scene

    def add_object(
        self,
        analysis: Analysis,
        source: Source,
        *,
        point: ArrayLike | None = None,
        box: ArrayLike | None = None,
        time: float | None = None,
        label: str | None = None,
        progress: Progress | None = None,
    ) -> Analysis:
        """The analysis of `source` with one more track, its last: the thing at a `point` (x, y) or in a `box`.

        In a video it is followed forwards and backwards from `time`. Without a `label` it gets a suggested one.
        """
        return editing.add_object(analysis, source, self.perceiver, point, box, time, label, progress)

    def move_box(
        self,
        analysis: Analysis,
        source: Source,
        track_id: int,
        box: ArrayLike,
        *,
        time: float | None = None,
        progress: Progress | None = None,
    ) -> Analysis:
        """The analysis of `source` with a track's box moved or resized. In a video the change fades out over 2 s."""
        return editing.move_box(analysis, source, self.perceiver.clip, track_id, box, time, progress)

    def merge_tracks(self, analysis: Analysis, kept_id: int, other_id: int) -> Analysis:
        """The analysis with two tracks as one, under the id and the label of the first."""
        return editing.merge_tracks(analysis, kept_id, other_id)

    def with_checkpoint(self, name: str | Path) -> Detector:
        """A detector that shares the large models, with another relation model or, for "clip", the CLIP baseline."""
        if name == BASELINE:
            return replace(self, baseline=True)
        model = checkpoint.load(name)
        kept = {old.kind: old for scorer in self.scorers.values() for old in (scorer.model, scorer.evidence)}
        scorers = _scorers(kept | {model.kind: model}, self.perceiver.clip, self.scorers["image"].graph)
        return replace(self, scorers=scorers, baseline=False)

    def _phrases(self, entries: list[str]) -> list[Phrase]:
        for entry in entries:
            if not self.perceiver.clip.reads(plain(entry)):
                raise unreadable(entry)
        return [parse(entry) for entry in entries]

    def _propose(self, analysis: Analysis) -> list[tuple[int, int]]:
        scorer = self.scorers["image"]
        scores = cast(PhotoModel, scorer.model).propose(analysis, scorer.embedder)
        ones, others = np.triu_indices(len(scores), 1)
        order = np.argsort(-np.maximum(scores, scores.T)[ones, others], kind="stable")
        return [(analysis.tracks[ones[at]].id, analysis.tracks[others[at]].id) for at in order]


def load(
    device: str | torch.device | None = None,
    backbone: str | None = None,
    detector: str | None = None,
    checkpoints: str | Path | Iterable[str | Path] = (),
    facts: str | Path | Iterable[str | Path] = (),
) -> Detector:
    """Load the models, and download those that are missing.

    `backbone` is the CLIP model that reads the pixels: by default ViT-L/14 on CUDA, and ViT-B/32 elsewhere.
    `detector` is a Hub repository or a folder. `checkpoints` replace the shipped models of their kinds; `facts` are
    CSV or TSV files.
    """
    chosen, graph = choose_device(device), load_graph(_several(facts))
    others = _several(checkpoints)
    models = {model.kind: model for model in (checkpoint.load(other) for other in others if other != BASELINE)}
    name = backbone_name(backbone or _default_backbone(models, chosen))
    if "evidence" not in models and name not in _EVIDENCE:
        raise RelvizError(f"relviz ships weights for {' and '.join(_EVIDENCE)}; {name} needs an evidence checkpoint.")
    shipped = {"video": "video", "photo": "photo", "evidence": _EVIDENCE.get(name, "")}
    models |= {kind: checkpoint.load(default) for kind, default in shipped.items() if kind not in models}
    clip = shared_clip(name, chosen)
    return Detector(
        Perceiver(ObjectDetector(detector, chosen), clip), _scorers(models, clip, graph), BASELINE in others
    )


def _several(paths: str | Path | Iterable[str | Path]) -> list[str | Path]:
    return [paths] if isinstance(paths, str | Path) else list(paths)


def _default_backbone(models: Mapping[str, Any], device: torch.device) -> str:
    """That of a given checkpoint which reads pixels, or else the best that the device can afford."""
    reading = [model for kind, model in sorted(models.items()) if kind == "evidence" or model.config.pixels]
    return reading[0].config.backbone if reading else "ViT-L/14" if device.type == "cuda" else FAST_BACKBONE


def _scorers(models: Mapping[str, Any], clip: Clip, graph: KnowledgeGraph) -> dict[str, Scorer]:
    """One for each kind of media, from a model for each kind of checkpoint."""
    evidence = models["evidence"]
    if evidence.config.backbone != clip.name:
        raise RelvizError(
            f"The evidence checkpoint is for {evidence.config.backbone}, but the backbone is {clip.name}."
        )
    return {
        media: Scorer(model, evidence, TextEmbedder(shared_clip(model.config.backbone, clip.device)), clip, graph)
        for media, model in (("video", models["video"]), ("image", models["photo"]))
    }


def _why_nothing(analysis: Analysis) -> str:
    if len(analysis.tracks) > 1:
        return "No two objects are in view together, so there is nothing to relate."
    found = f"Only one object ({analysis.tracks[0].label}) was" if analysis.tracks else "No objects were"
    return f"{found} found, and a relation needs two: try typing the names of the objects."


def _with_facts(scene: SceneGraph, scorer: Scorer) -> SceneGraph:
    triplets = []
    for relation in scene.relations:
        phrase = parse(relation.predicate)
        subject, object_ = phrase.ends(relation.subject, relation.object)
        triplets.append((scene.tracks[subject].label, phrase, scene.tracks[object_].label))
    supported = zip(scene.relations, scorer.graph.facts_for(triplets), strict=True)
    return replace(scene, relations=tuple(replace(relation, facts=facts) for relation, facts in supported))
