"""Scene graphs for many files: the models load once, and only what is missing or out of date is made."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import relviz
from relviz.analysis import Analysis, Progress
from relviz.cluster import map_with_model
from relviz.errors import RelvizError
from relviz.io.box_files import read_tracks
from relviz.io.files import WEIGHTS
from relviz.io.media import check_media, media_files, open_media
from relviz.io.outputs import Output, assign, overlays
from relviz.io.receipts import fingerprint
from relviz.scene import SceneGraph
from relviz.views.exports import export, suffix

if TYPE_CHECKING:
    from relviz.pipeline import Detector


@dataclass(frozen=True)
class Settings:
    """All that decides a scene graph besides its media. `models` are the keyword arguments of `relviz.load`."""

    min_score: float
    predicates: Sequence[str] = ()
    objects: Sequence[str] = ()
    top: int | None = None
    knowledge: bool = True
    tracks: Path | None = None
    start: float | None = None
    end: float | None = None
    models: Mapping[str, Any] = field(default_factory=dict)
    more_objects: bool = False

    @cached_property
    def digest(self) -> str:
        """Changes with any setting, with the models and facts that they name, and with relviz and its weights."""
        checkpoints = [_downloaded(name) for name in self.models.get("checkpoints", ())]
        named = [WEIGHTS, self.models.get("detector"), *checkpoints, *self.models.get("facts", ())]
        return _digest([version("relviz"), self, checkpoints, [_fingerprints(name) for name in named if name]])

    def analysis_key(self, detector: Detector, source: Path, boxes: object) -> str:
        """Changes with all that decides the analysis of `source`, and with nothing that only its scores depend on."""
        scoring = ("min_score", "predicates", "objects", "top", "knowledge", "models")
        own = {name: value for name, value in asdict(self).items() if name not in scoring}
        perceiver = detector.perceiver
        models = [perceiver.clip.name, perceiver.detector.name, _fingerprints(perceiver.detector.name)]
        names = detector.objects_for(self.predicates, self.objects)
        return _digest([version("relviz"), own, names, models, source.name, fingerprint(source), boxes])[:16]


@dataclass(frozen=True)
class Outcome:
    """What became of one input. `error` is empty unless it failed, and `skipped` says that it was up to date.

    `result` is the name of its JSON in the output's folder, and `device` is where the models ran, if they did.
    """

    output: Output
    error: str = ""
    notes: Sequence[str] = ()
    skipped: bool = False
    result: str = ""
    device: str = ""


def plan(inputs: Iterable[Path], out: Path, tracks: Path | None = None) -> list[Output]:
    """An output for each file, and for each photo and video in each folder, except overlays that relviz drew."""
    out, sources, overlays_in = out.resolve(), [], cache(overlays)
    if tracks and out.is_relative_to(tracks.resolve()):
        raise RelvizError("The results cannot go into the folder of the boxes: the next run would read them as boxes.")
    for path in (Path(os.path.abspath(path)) for path in inputs):  # noqa: PTH100 (a link keeps its own name)
        files = media_files(path) if path.is_dir() else []
        files = [file for file in files if ".overlay" not in file.name or file not in overlays_in(file.parent)]
        sources += files or [path]  # A folder with no media stays as an input, and fails alone.
    return assign(list(dict.fromkeys(sources)), out, [tracks] if tracks else [])


def detect_files(
    outputs: Sequence[Output],
    settings: Settings,
    exports: Sequence[str] = (),
    *,
    ray: str | None = None,
    progress: Progress | None = None,
    on_device: Callable[[str], None] = lambda device: None,
) -> Iterator[Outcome]:
    """Write each output's JSON and `exports`, here or on the Ray cluster at `ray`. A bad file fails alone.

    `on_device` is called once with the name of each device that the models are loaded on.
    """
    kinds, due = list(dict.fromkeys(["json", *exports])), []
    on_device = cache(on_device)
    for output in outputs:
        # Whether its boxes have changed shows only once the media is open, which is the workers' job.
        done = {} if settings.tracks or not output.source.is_file() else _finished(output, _stamp(output, settings))
        if set(kinds) <= set(done):
            yield _up_to_date(output, done)
        else:
            due.append(output)
    load = partial(_load, settings, None if ray else on_device)
    work = partial(_report_on_file, settings=settings, kinds=kinds, progress=None if ray else progress)
    for index, text in map_with_model(load, work, due, ray):
        outcome = Outcome(due[index], **json.loads(text))
        if outcome.device:
            on_device(outcome.device)
        yield outcome


class _LoadError(Exception):
    """Models that cannot load end the run, whereas every other error fails one file."""


def _report_on_file(
    model: Callable[[], Detector], output: Output, settings: Settings, kinds: Sequence[str], progress: Progress | None
) -> str:
    """The file's `Outcome` without its output, as JSON, since a worker on a cluster answers with a text."""

    def loaded() -> Detector:
        try:
            return model()
        except Exception as error:
            raise _LoadError from error

    name = output.source.name
    try:
        outcome = _detect_file(loaded, output, settings, kinds, progress)
    except _LoadError as error:
        raise error.__cause__ or error from None
    except RelvizError as error:
        outcome = Outcome(output, error=str(error))
    except OSError as error:
        outcome = Outcome(output, error=f"{name} could not be finished: {error.strerror or error}.")
    except Exception as error:  # One file must not end a night's work.
        outcome = Outcome(output, error=f"{name} failed ({type(error).__name__}: {error}).")
    return json.dumps({key: value for key, value in vars(outcome).items() if key != "output"})


def _detect_file(
    model: Callable[[], Detector], output: Output, settings: Settings, kinds: Sequence[str], progress: Progress | None
) -> Outcome:
    """Make those of the `kinds` of file that are missing or out of date. The models load only if they are needed."""
    source, span, device = output.source, {"start": settings.start, "end": settings.end}, ""
    if source.is_dir():
        raise RelvizError(f"{source.name} holds no photos or videos.")
    boxes = read_tracks(settings.tracks, open_media(source), source) if settings.tracks else None
    stamp = _stamp(output, settings, boxes) if source.is_file() else ""
    done = _finished(output, stamp)
    missing = [kind for kind in kinds if kind not in done]
    if not missing:
        return _up_to_date(output, done)
    check_media(source, **span)
    # The report shows thumbnails and traces, which the JSON does not keep. But a user's corrections come first.
    if "json" in missing or ("html" in missing and done["json"].name not in output.kept()):
        detector = model()
        device = str(detector.device)
        key = settings.analysis_key(detector, source, boxes)
        analysis = _analysis(detector, source, settings, output.analysis_path(key), progress)
        scene = detector.score(
            analysis, settings.predicates, min_score=settings.min_score, top=settings.top, knowledge=settings.knowledge
        )
    else:
        scene = SceneGraph.load(done["json"])
    with output.scratch() as scratch:
        for kind in missing:
            made = scratch / f"{output.name}{suffix(scene, kind)}"
            export(scene, kind, made, source, progress=progress, **span)
            if kind == "json":
                output, done["json"] = output.add_scene(made, stamp, key)
            else:
                output.add_export(made, kind, suffix(scene, kind), stamp)
    return Outcome(output, notes=[*scene.notes, *_kept_notes(output)], result=done["json"].name, device=device)


def _analysis(detector: Detector, source: Path, settings: Settings, path: Path, progress: Progress | None) -> Analysis:
    """The analysis saved at `path`, which is made first if it is missing or damaged."""
    with suppress(RelvizError):
        return Analysis.load(path)
    detector.analyze(
        source,
        objects=detector.objects_for(settings.predicates, settings.objects),
        more_objects=settings.more_objects,
        tracks=settings.tracks,
        start=settings.start,
        end=settings.end,
        progress=progress,
    ).save(path)
    return Analysis.load(path)  # It is saved in half precision, and every question must get the same numbers.


def _finished(output: Output, stamp: str) -> dict[str, Path]:
    """The files that are up to date, by kind. An edited JSON still is, as long as it is a scene graph."""
    done = output.finished(stamp)
    if done and done["json"].name in output.kept():
        try:
            SceneGraph.load(done["json"])
        except RelvizError:
            return {}
    return done


def _up_to_date(output: Output, done: Mapping[str, Path]) -> Outcome:
    return Outcome(output, notes=_kept_notes(output), skipped=True, result=done["json"].name)


def _kept_notes(output: Output) -> list[str]:
    return [f"{name} was kept as it is: it was edited, or relviz has no record of it." for name in output.kept()]


def _load(settings: Settings, on_device: Callable[[str], None] | None) -> Detector:
    detector = relviz.load(**settings.models)
    detector.read(settings.predicates)  # An entry that cannot be read ends the run, before any file is analysed.
    if on_device:
        on_device(str(detector.device))
    return detector


def _downloaded(checkpoint: str | Path) -> str | Path:
    """A Hub checkpoint's folder, brought up to date, whose name is its revision. Any other checkpoint as it is."""
    if Path(checkpoint).exists() or "/" not in str(checkpoint):
        return checkpoint
    from relviz.models.checkpoint import folder_of  # It imports torch, which a run with nothing to do does not need.

    return folder_of(checkpoint)


def _fingerprints(name: str | Path) -> list[str]:
    return [fingerprint(file) for file in (Path(name), *sorted(Path(name).rglob("*"))) if file.is_file()]


def _digest(state: Any) -> str:
    def plain(value: Any) -> Any:
        if is_dataclass(value) and not isinstance(value, type):
            return asdict(value)
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return hashlib.sha256(json.dumps(state, default=plain, sort_keys=True).encode()).hexdigest()


def _stamp(output: Output, settings: Settings, boxes: object = None) -> str:
    """Changes with the settings, the media, and the `boxes` that were read for it, whichever files they came from."""
    return _digest([settings.digest, fingerprint(output.source), boxes])
