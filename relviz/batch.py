"""Scene graphs for many files: the models load once, and only what is missing or out of date is made."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import relviz
from relviz.analysis import Progress
from relviz.cluster import map_with_model
from relviz.errors import RelvizError
from relviz.io.files import WEIGHTS
from relviz.io.media import check_media, media_files
from relviz.io.outputs import Output, assign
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
        """Changes with any setting, with any file that a setting names, and with relviz and its weights."""
        named = [
            self.tracks,
            self.models.get("detector"),
            *self.models.get("checkpoints", ()),
            *self.models.get("facts", ()),
        ]
        paths = [WEIGHTS, *(Path(name) for name in named if name)]
        files = [file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
        state = [version("relviz"), asdict(self), [_fingerprint(file) for file in files]]
        return hashlib.sha256(json.dumps(state, default=str, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Outcome:
    """What became of one input. `error` is empty unless it failed, and `skipped` says that it was up to date."""

    output: Output
    error: str = ""
    notes: Sequence[str] = ()
    skipped: bool = False


def plan(inputs: Iterable[Path], out: Path, tracks: Path | None = None) -> list[Output]:
    """An output for each file, and for each photo and video in each folder but for earlier overlays."""
    out, sources = out.resolve(), []
    for path in (Path(os.path.abspath(path)) for path in inputs):  # noqa: PTH100 (a link keeps its own name)
        files = media_files(path) if path.is_dir() else []
        sources += [file for file in files if not _is_overlay(file)] or [path]
    return assign(list(dict.fromkeys(sources)), out, [tracks.resolve()] if tracks else [])


def detect_files(
    outputs: Sequence[Output],
    settings: Settings,
    exports: Sequence[str] = (),
    *,
    ray: str | None = None,
    progress: Progress | None = None,
) -> Iterator[Outcome]:
    """Write each output's JSON and `exports`, here or on the Ray cluster at `ray`. A bad file fails alone."""
    kinds, due = list(dict.fromkeys(["json", *exports])), []
    for output in outputs:
        if set(kinds) <= set(output.finished(_stamp(output, settings))):
            yield Outcome(output, skipped=True)
        else:
            due.append(output)
    work = partial(_detect_file, settings=settings, kinds=kinds, progress=None if ray else progress)
    for index, text in map_with_model(partial(_load, settings.models), work, due, ray):
        yield Outcome(due[index], **json.loads(text))


def _detect_file(
    model: Callable[[], Detector], output: Output, settings: Settings, kinds: Sequence[str], progress: Progress | None
) -> str:
    source, stamp, span = output.source, _stamp(output, settings), {"start": settings.start, "end": settings.end}
    done = output.finished(stamp)
    # The report shows thumbnails and traces, which the JSON does not keep.
    fresh = "json" not in done or ("html" in kinds and "html" not in done)
    try:
        if source.is_dir():
            raise RelvizError(f"{source.name} holds no photos or videos.")
        check_media(source, **span)
    except RelvizError as error:
        return json.dumps({"error": str(error)})
    detector = model() if fresh else None
    try:
        if detector:
            analysis = detector.analyze(
                source,
                objects=settings.objects,
                more_objects=settings.more_objects,
                tracks=settings.tracks,
                progress=progress,
                **span,
            )
            scene = detector.score(
                analysis,
                settings.predicates,
                min_score=settings.min_score,
                top=settings.top,
                knowledge=settings.knowledge,
            )
        else:
            scene = SceneGraph.load(done["json"])
        output.record(stamp, done)
        for kind in (kind for kind in kinds if kind not in done):
            done[kind] = output.path(suffix(scene, kind))
            export(scene, kind, done[kind], source, progress=progress, **span)
            output.record(stamp, done)
    except RelvizError as error:
        return json.dumps({"error": str(error)})
    except OSError as error:
        return json.dumps({"error": f"{source.name} could not be finished: {error.strerror or error}."})
    except Exception as error:  # One file must not end a night's work.
        return json.dumps({"error": f"{source.name} failed ({type(error).__name__}: {error})."})
    return json.dumps({"notes": scene.notes})


def _load(models: Mapping[str, Any]) -> Detector:
    return relviz.load(**models)


def _is_overlay(file: Path) -> bool:
    return file.stem.endswith(".overlay") and file.with_name(f"{file.stem.removesuffix('.overlay')}.json").exists()


def _fingerprint(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _stamp(output: Output, settings: Settings) -> str:
    return f"{settings.digest} {_fingerprint(output.source)}" if output.source.is_file() else ""
