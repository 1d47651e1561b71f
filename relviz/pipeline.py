"""relviz from end to end: `analyze` once, then `score` as often as there are new words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any, cast

import torch
from numpy.typing import ArrayLike

from relviz.analysis import FAST_BACKBONE, Analysis, Progress
from relviz.backbones.clip import backbone_name, shared_clip
from relviz.backbones.detector import ObjectDetector
from relviz.backbones.runtime import choose_device
from relviz.backbones.text_embedder import text_embedder
from relviz.errors import RelvizError
from relviz.io.media import Source
from relviz.knowledge.dictionary import dictionary_of
from relviz.knowledge.facts import load_graph
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.lists import name_list, predicate_list
from relviz.language.phrases import Phrase, parse, plain, unreadable
from relviz.language.verbs import gerund
from relviz.language.vocabulary import DEFAULTS
from relviz.models import checkpoint
from relviz.models.base import RelationModel
from relviz.models.calibration import Calibration
from relviz.models.dcran.model import Dcran
from relviz.models.photo.model import PhotoModel
from relviz.models.probes import Probes
from relviz.perception import editing
from relviz.perception.perceiver import Perceiver
from relviz.perception.vocabulary import EVERYDAY
from relviz.scene import DEFAULT_MIN_SCORE, SceneGraph, Track
from relviz.scoring.baseline import ClipBaseline
from relviz.scoring.queries import Query, read_query
from relviz.scoring.scene_graphs import scene_graph
from relviz.scoring.scorer import Scorer

Names = str | Iterable[str] | None

BASELINE = "clip"
_SHIPPED = ("photo", "video", "calibration")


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
        photos = self.scorers["image"]
        analysis = self.perceiver.analyze(
            source,
            objects=[phrase.typed for phrase in self._phrases(name_list(objects))],
            more_objects=more_objects,
            tracks=tracks,
            start=start,
            end=end,
            propose=partial(photos.photo.pairs_to_crop, embedder=photos.embedder),
            embed_objects=True,
            progress=progress,
        )
        trim = (start, end) if analysis.media.kind == "video" else (None, None)
        if tracks is not None:
            return replace(analysis, trim=trim)
        detector = self.perceiver.detector
        looked_for = (*detector.classes, *name_list(objects), *(EVERYDAY if more_objects else ()))
        return replace(analysis, detector=detector.name, trim=trim, looked_for=looked_for)

    def score(
        self,
        analysis: Analysis,
        predicates: Names = None,
        *,
        min_score: float = DEFAULT_MIN_SCORE,
        top: int | None = None,
        knowledge: bool = True,
        progress: Progress | None = None,
    ) -> SceneGraph:
        """The scene graph for a list of predicates or a text of them; with none, for the default vocabulary.

        An entry may name its subject and object too, as in "person holding cup". It keeps the best `top` triplets
        that reach `min_score`. `knowledge=False` leaves the knowledge graph out.
        """
        if not isinstance(analysis, Analysis):
            raise RelvizError(
                f"`score` takes what `analyze` or `Analysis.load` returns, not a {type(analysis).__name__}."
            )
        kind, progress = analysis.media.kind, progress or (lambda stage, done: None)
        query = self.read(predicates) or Query(tuple(map(parse, DEFAULTS[kind])))
        return scene_graph(self.scorer(kind, knowledge), analysis, query, min_score, top, progress)

    def read(self, predicates: Names) -> Query | None:
        """How typed entries are understood, or None if there are none. It refuses those that cannot be scored."""
        dictionary = dictionary_of(cast(KnowledgeGraph, self.scorers["image"].graph))
        entries = [phrase.typed for phrase in self._phrases(predicate_list(predicates))]
        taught = {word for text in self.scorers["image"].trained for word in text.split()}

        def is_known(word: str) -> bool:
            return word in taught or gerund(word) in taught or self.perceiver.clip.has_word(word)

        return read_query(entries, dictionary, is_known) if entries else None

    def objects_for(self, predicates: Names, objects: Names = None) -> list[str]:
        """What to give `analyze` as its `objects`: these, and the entries' nouns that the detector has no class for."""
        names, query = name_list(objects), self.read(predicates)
        return names + (query.lacking([*self.perceiver.detector.classes, *names]) if query and query.nouns else [])

    def scorer(self, kind: str, knowledge: bool = True) -> Scorer | ClipBaseline:
        """What scores an "image" or a "video"."""
        if self.baseline:
            return ClipBaseline(text_embedder(self.perceiver.clip))
        return self.scorers[kind] if knowledge else replace(self.scorers[kind], graph=None)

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
        """A detector that shares the large models, with another checkpoint or, for "clip", the CLIP baseline."""
        return replace(self, baseline=True) if name == BASELINE else self.with_model(checkpoint.load(name))

    def with_model(self, model: RelationModel) -> Detector:
        """Probes are added to the models. Another kind replaces its like, a photo model only for photos."""
        image, video = self.scorers["image"], self.scorers["video"]
        match model:
            case PhotoModel():
                image = replace(image, photo=model)
            case Dcran():
                video = replace(video, video=model)
            case Calibration():
                image, video = (replace(scorer, calibration=model) for scorer in (image, video))
            case Probes():
                if model.config.backbone not in ((backbone := self.perceiver.clip.name), FAST_BACKBONE):
                    raise RelvizError(f"The checkpoint is for {model.config.backbone}, but the backbone is {backbone}.")
                image, video = (replace(scorer, probes=(*scorer.probes, model)) for scorer in (image, video))
        return replace(self, scorers={"image": image, "video": video}, baseline=False)

    def _phrases(self, entries: list[str]) -> list[Phrase]:
        for entry in entries:
            if not self.perceiver.clip.reads(plain(entry)):
                raise unreadable(entry)
        return [parse(entry) for entry in entries]


def load(
    device: str | torch.device | None = None,
    backbone: str | None = None,
    detector: str | None = None,
    checkpoints: str | Path | Iterable[str | Path] = (),
    facts: str | Path | Iterable[str | Path] = (),
    lazy: bool = False,
) -> Detector:
    """Load the models, and download those that are missing.

    `backbone` is the CLIP model that reads the pixels: by default ViT-L/14 on CUDA, and ViT-B/32 elsewhere.
    `detector` is a Hub repository or a folder. `checkpoints` are as for `Detector.with_model`, and `facts` are
    CSV or TSV files. With `lazy`, the object detector loads only when it is first used.
    """
    chosen, graph = choose_device(device), load_graph(_several(facts))
    others = _several(checkpoints)
    models = [checkpoint.load(other) for other in others if other != BASELINE]
    clip = shared_clip(backbone_name(backbone or _default_backbone(models, chosen)), chosen)
    photo, video, calibration = cast(tuple[PhotoModel, Dcran, Calibration], tuple(map(checkpoint.load, _SHIPPED)))
    stills = Scorer(photo, None, calibration, text_embedder(clip.fast), graph)
    objects = cast(ObjectDetector, (_LazyDetector if lazy else ObjectDetector)(detector, chosen))
    shipped = Detector(Perceiver(objects, clip), {"image": stills, "video": replace(stills, video=video)})
    return replace(reduce(Detector.with_model, models, shipped), baseline=BASELINE in others)


class _LazyDetector:
    """Stands in for an `ObjectDetector`, and loads it when anything is asked of it."""

    def __init__(self, name: str | None, device: torch.device) -> None:
        self._loaded = cache(partial(ObjectDetector, name, device))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loaded(), name)


def _several(paths: str | Path | Iterable[str | Path]) -> list[str | Path]:
    return [paths] if isinstance(paths, str | Path) else list(paths)


def _default_backbone(models: Sequence[RelationModel], device: torch.device) -> str:
    """The larger one that a given checkpoint reads, or else the best that the device can afford."""
    reading = [model.config for model in models if getattr(model.config, "pixels", model.kind == "probes")]
    larger = [config.backbone for config in reading if config.backbone != FAST_BACKBONE]
    return larger[0] if larger else "ViT-L/14" if device.type == "cuda" else FAST_BACKBONE
