"""The systems that a study compares: models that relviz runs, and predictions that other tools made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from relviz.errors import RelvizError
from relviz.io.media import Photo, Video
from relviz.language.lists import name_list, predicate_list
from relviz.limits import MAX_STUDY_SYSTEMS
from relviz.scene import Relation, SceneGraph
from relviz.study.design import Plan, check_count
from relviz.study.items import predicate_key
from relviz.study.predictions import Predictions

if TYPE_CHECKING:
    from relviz.analysis import Analysis, Progress
    from relviz.pipeline import Detector
    from relviz.scoring.queries import Query

OUR_MODEL = "relviz"
DEFAULT_SYSTEMS = (OUR_MODEL, "clip")


def named(systems: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Sources by name, from (name, source) pairs. A system with no name takes its source's."""
    sources: dict[str, str] = {}
    for name, source in systems:
        if not source.strip():
            raise RelvizError(f"The system {name} needs a checkpoint or a file of predictions.")
        name = " ".join(name.split()) or Path(source).name.removesuffix(".json") or source
        if name.casefold() in map(str.casefold, sources):
            raise RelvizError(f"Two systems are named {name}: give each a name of its own.")
        sources[name] = source.strip()
    check_count("The number of systems", len(sources), MAX_STUDY_SYSTEMS)
    return sources


class Systems:
    """Runs every system on a clip. The models share one analysis, and load when the first clip needs them.

    A source is "relviz", a checkpoint's name, folder or repository, or a file or folder of predictions.
    """

    def __init__(
        self, sources: Mapping[str, str], clips: Sequence[str], plan: Plan, get_detector: Callable[[], Detector]
    ) -> None:
        self.names, self._plan = list(sources), plan
        paths = {name: Path(source).expanduser() for name, source in sources.items() if _is_predictions(source)}
        self._files = {name: Predictions(path, clips) for name, path in paths.items()}
        self._checkpoints = {name: source for name, source in sources.items() if name not in paths}
        self._get_detector = get_detector
        if self._checkpoints:  # Refused now, and not after the first clip's analysis.
            predicate_list([*plan.predicates, *plan.novel])
            name_list(plan.objects)

    @cached_property
    def _models(self) -> dict[str, Detector]:
        return {
            name: self._get_detector() if source == OUR_MODEL else self._get_detector().with_checkpoint(source)
            for name, source in self._checkpoints.items()
        }

    @cached_property
    def predicates(self) -> list[str]:
        """The plan's `predicates`, with that of each entry that names its nouns too."""
        return self._with_predicates(self._plan.predicates)

    @cached_property
    def novel(self) -> list[str]:
        """The same for the plan's `novel` ones."""
        return self._with_predicates(self._plan.novel)

    def lacking(self, clip: str) -> list[str]:
        """The systems whose files say nothing of a clip."""
        return [name for name, predictions in self._files.items() if not predictions.covers(clip)]

    def scenes(self, clip: str, path: Path, source: Photo | Video, progress: Progress) -> dict[str, SceneGraph]:
        scenes = {name: self._within(predictions.scene(clip, source)) for name, predictions in self._files.items()}
        if self._models:
            detector, plan = self._get_detector(), self._plan
            objects = detector.objects_for([*plan.predicates, *plan.novel], plan.objects)
            analysis = detector.analyze(path, objects=objects, progress=progress)
            scenes |= {name: self._score(model, analysis) for name, model in self._models.items()}
        return {name: scenes[name] for name in self.names}

    def _read(self, entries: Sequence[str]) -> Query | None:
        """A study of files alone loads no model, and takes each entry as a predicate."""
        return self._get_detector().read(entries) if self._models else None

    def _with_predicates(self, entries: Sequence[str]) -> list[str]:
        query = self._read(entries)
        return [*(phrase.typed for phrase in query.phrases), *entries] if query else list(entries)

    def _within(self, scene: SceneGraph) -> SceneGraph:
        """Keep to the study's predicates, if it has a list, and to the nouns that its entries name."""
        if not self._plan.predicates:
            return scene
        entries = [*self._plan.predicates, *self._plan.novel]
        keys, query = set(map(predicate_key, entries)), self._read(entries)

        def is_asked(relation: Relation) -> bool:
            key = predicate_key(relation.predicate)
            if key in keys or not query:
                return key in keys
            subject, object_ = (scene.tracks[end].label for end in (relation.subject, relation.object))
            return any(
                key == predicate_key(one.predicate)
                and query.fits(one.subject, subject)
                and query.fits(one.object, object_)
                for one in query.readings
            )

        return replace(scene, relations=tuple(filter(is_asked, scene.relations)))

    def _score(self, model: Detector, analysis: Analysis) -> SceneGraph:
        """Score the study's predicates, or else the model's own, and the novel ones too.

        There is no threshold, since systems' scores are not on one scale.
        """
        scene = model.score(analysis, list(self._plan.predicates), min_score=0)
        if not self._plan.novel:
            return scene
        novel = model.score(analysis, list(self._plan.novel), min_score=0)
        return replace(scene, relations=scene.relations + novel.relations)


def _is_predictions(source: str) -> bool:
    path = Path(source).expanduser()
    if source in DEFAULT_SYSTEMS:
        return False
    if path.is_dir():
        return not any(path.glob("*.safetensors"))
    return path.is_file() or path.suffix.lower() == ".json"
