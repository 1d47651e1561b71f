"""The models that all visitors share, and the queue in front of them. Nothing here keeps a visitor's data."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relviz.analysis import Analysis, Progress
from relviz.backbones.spaces import on_zero_gpu
from relviz.errors import RelvizError
from relviz.limits import MAX_QUEUE
from relviz.ui.edits import Box, Point
from relviz.ui.zero_gpu import ZeroGpu

if TYPE_CHECKING:
    from relviz.pipeline import Detector

DEFAULT_CHECKPOINT = "default"
_WORKERS = 2  # So that one long video does not hold up everyone else.
_POLL_SECONDS = 0.2

_log = logging.getLogger("relviz")


def user_message(error: Exception) -> str:
    """What to tell a visitor about a failure. One that they cannot have caused goes to the log instead."""
    if isinstance(error, RelvizError):
        return str(error)
    _log.error("A job failed", exc_info=error)
    if isinstance(error, OSError) and error.strerror:
        return f"The server could not read or write a file: {error.strerror}."
    return "Something went wrong on the server, and its log has the details."


def no_progress(stage: str, fraction: float) -> None:
    """A `Progress` that reports nothing."""


class Engine:
    """Loads the models in the background with `load`. `checkpoints` are those that visitors may choose from."""

    def __init__(self, load: Callable[[], Detector], checkpoints: Sequence[str] = ()) -> None:
        self.checkpoints = list(dict.fromkeys([DEFAULT_CHECKPOINT, *checkpoints]))
        self._load = load
        self._variants: dict[str, Detector] = {}
        self._queue: list[object] = []
        self._changed = threading.Condition()
        self._loading: Future[Detector] = Future()
        self._zero_gpu = ZeroGpu(load) if on_zero_gpu() else None
        if self._zero_gpu:
            self._loading.set_result(self._zero_gpu.detector)
            for checkpoint in self.checkpoints:  # Only this thread can put a checkpoint's backbone on ZeroGPU.
                with suppress(RelvizError):  # The visitor who chooses it is told.
                    self.variant(checkpoint)
        else:
            self._start_loading()

    def status(self) -> dict[str, str]:
        """The `device` once the models are ready, an `error` if they failed to load, and nothing until then."""
        loading = self._loading
        if not loading.done():
            return {}
        if error := loading.exception():
            return {"error": str(error)}
        return {"device": "ZeroGPU" if self._zero_gpu else loading.result().device.type.upper()}

    def detector(self, progress: Progress = no_progress) -> Detector:
        """Wait for the models. If they failed to load, as when the Hub is out of reach, try once more."""
        with self._changed:
            if "error" in self.status():
                self._start_loading()
            loading = self._loading
        while wait([loading], _POLL_SECONDS).not_done:
            progress("Loading the models", 0.0)
        return loading.result()

    @contextmanager
    def turn(self, progress: Progress = no_progress) -> Iterator[None]:
        """Wait in line for heavy work: analysing, editing and encoding. Scoring is cheap, and never waits."""
        ticket = object()
        with self._changed:
            if len(self._queue) >= _WORKERS + MAX_QUEUE:
                raise RelvizError(f"The queue is full, at its limit of {MAX_QUEUE} waiting jobs: try again shortly.")
            self._queue.append(ticket)
        try:
            with self._changed:
                while (place := self._queue.index(ticket)) >= _WORKERS:
                    progress(f"Number {place - _WORKERS + 1} in the queue", 0.0)
                    self._changed.wait(_POLL_SECONDS)
            yield
        finally:
            with self._changed:
                self._queue.remove(ticket)
                self._changed.notify_all()

    def perception(self, progress: Progress) -> Detector | ZeroGpu:
        """What runs the large models, once they are loaded. Use it only while holding a `turn`."""
        return self._zero_gpu or self.detector(progress)

    def analyze(self, source: Path, progress: Progress = no_progress, **options: Any) -> Analysis:
        """`Detector.analyze`, for a caller that holds a `turn`."""
        perception = self.perception(progress)
        progress("Analysing", 0.0)
        return perception.analyze(source, progress=progress, **options)

    def variant(self, checkpoint: str) -> Detector:
        """The loaded models with one of the offered checkpoints."""
        if checkpoint not in self.checkpoints:
            raise RelvizError(f"This server offers only these checkpoints: {', '.join(self.checkpoints)}.")
        detector = self._loading.result()
        if checkpoint == DEFAULT_CHECKPOINT:
            return detector
        if checkpoint not in self._variants:
            self._variants[checkpoint] = detector.with_checkpoint(checkpoint)
        return self._variants[checkpoint]

    def _start_loading(self) -> None:
        loading = self._loading = Future()

        def load() -> None:
            try:
                loading.set_result(self._load())
            except Exception as error:
                _log.error("relviz: %s", message := user_message(error))
                loading.set_exception(RelvizError(message))

        threading.Thread(target=load, name="relviz-load", daemon=True).start()


@dataclass(frozen=True)
class QueuedEditor:
    """An `edits.Editor` for the media at `source`. The edits that run models wait for a turn."""

    engine: Engine
    source: Path
    progress: Progress

    def add_object(self, analysis: Analysis, prompt: Point | Box, time: float) -> Analysis:
        point, box = (prompt, None) if len(prompt) == 2 else (None, prompt)
        with self._turn() as perception:
            return perception.add_object(analysis, self.source, point=point, box=box, time=time, progress=self.progress)

    def move_box(self, analysis: Analysis, track_id: int, box: Box, time: float) -> Analysis:
        with self._turn() as perception:
            return perception.move_box(analysis, self.source, track_id, box, time=time, progress=self.progress)

    def merge_tracks(self, analysis: Analysis, kept_id: int, other_id: int) -> Analysis:
        return self.engine.detector(self.progress).merge_tracks(analysis, kept_id, other_id)

    @contextmanager
    def _turn(self) -> Iterator[Detector | ZeroGpu]:
        perception = self.engine.perception(self.progress)
        with self.engine.turn(self.progress):
            self.progress("Changing the objects", 0.0)
            yield perception
