"""What the server holds for each browser tab, under that tab's secret token.

The page owns the user's work. A visit only spares it from sending files and from having them analysed again, so any
of it may be deleted.
"""

import secrets
import shutil
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from relviz.analysis import Analysis
from relviz.errors import RelvizError
from relviz.io.media import Preview
from relviz.limits import MAX_HELD_BYTES, MAX_IDLE_SECONDS, MAX_VISITS
from relviz.scene import SceneGraph
from relviz.ui.edits import EditCache
from relviz.ui.marks import Teaching
from relviz.ui.memory import footprint

Trim = tuple[float | None, float | None]


class Expired(RelvizError):
    def __init__(self) -> None:
        super().__init__("This file is no longer on the server: drop it in again.")


class Inputs(NamedTuple):
    """All that an analysis depends on."""

    source: Path | None
    attachment: Path | None
    objects: tuple[str, ...]
    trim: Trim
    more_objects: bool = False


@dataclass(frozen=True, eq=False)
class Result:
    """The answer to a question.

    `followed` pairs the old and new ids of the objects that the page asked after. `notes` are for the page alone.
    """

    scene: SceneGraph
    thumbnails: dict[int, bytes]
    followed: list[tuple[int, int]]
    notes: tuple[str, ...] = ()
    teaching: Teaching = field(default_factory=Teaching)


@dataclass(frozen=True)
class HitList:
    """The answer to a search, as the library page gets it. The counts are those of `search.library.Answer`."""

    hits: list[dict[str, Any]]
    readings: list[dict[str, Any]]
    notes: list[str]
    teaching: dict[str, Any]
    searched: int
    count: int
    files: int
    seconds: float


Product = Result | HitList | Path
"""What a question, a search or a download gives."""


class Failure(NamedTuple):
    """A sentence for the user, and the field of the form that it is about, if any."""

    error: str
    field: str | None = None
    expired: bool = False


@dataclass(eq=False)
class Job:
    """A question, a search or a download. The page gives it a rising `number`, and polls it for its `outcome`."""

    number: int
    is_question: bool = False
    inputs: Inputs | None = None
    stage: tuple[str, float] = ("Starting", 0.0)
    cancelled: bool = False
    outcome: Product | Failure | None = None
    thread: threading.Thread | None = None


@dataclass(eq=False)
class Visit:
    """`files` are by the page's ids, and `clips`, which the player shows, by source and trim.

    `left` is when the page was closed or left, unless it has been back since. One question at a time holds `lock`.
    """

    token: str
    folder: Path
    files: dict[str, Path] = field(default_factory=dict)
    jobs: dict[int, Job] = field(default_factory=dict)
    analysed: tuple[Inputs, Analysis] | None = None
    edit_cache: EditCache = field(default_factory=dict)
    clips: dict[tuple[Path | None, Trim], Preview] = field(default_factory=dict)
    held_bytes: int = 0
    used: float = field(default_factory=time.monotonic)
    left: float | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def running(self) -> list[Job]:
        return [job for job in list(self.jobs.values()) if job.outcome is None]

    def file(self, file_id: str | None) -> Path | None:
        if file_id is not None and file_id not in self.files:
            raise Expired
        return None if file_id is None else self.files[file_id]

    def result(self, number: int) -> tuple[Inputs, Result]:
        job = self.jobs.get(number)
        if not (job and job.inputs and isinstance(job.outcome, Result)):
            raise Expired
        return job.inputs, job.outcome

    def download_folder(self, job: Job) -> Path:
        return self.folder / f"download-{job.number}"

    def forget(self, job: Job) -> None:
        job.cancelled = True
        self.jobs.pop(job.number, None)
        shutil.rmtree(self.download_folder(job), ignore_errors=True)

    def remove(self, file_id: str) -> None:
        """Delete a file, and all that was made from it."""
        if (path := self.files.pop(file_id, None)) is None:
            return
        jobs = [job for job in list(self.jobs.values()) if job.inputs and path in job.inputs]
        for job in jobs:
            self.forget(job)
        shutil.rmtree(self.folder / file_id, ignore_errors=True)
        if self.lock.acquire(blocking=False):  # If not, the question that holds it tidies when it ends.
            try:
                self.tidy()
            finally:
                self.lock.release()

    def tidy(self) -> None:
        """Delete the analysis and the clips that are of no more use, and measure the rest. The caller holds `lock`."""
        if self.analysed:
            inputs, _ = self.analysed
            if not {inputs.source, inputs.attachment} <= {None, *self.files.values()}:
                self.analysed = None
        analysis = self.analysed and self.analysed[1]
        self.edit_cache = {key: edited for key, edited in self.edit_cache.items() if key[0] is analysis}
        jobs = list(self.jobs.values())
        needed = [*(job.inputs for job in jobs if job.is_question), self.analysed and self.analysed[0]]
        for key in self.clips.keys() - {(inputs.source, inputs.trim) for inputs in needed if inputs}:
            self.clips.pop(key).path.unlink(missing_ok=True)
        self.held_bytes = footprint([self.analysed, self.edit_cache, *(job.outcome for job in jobs)])

    def release(self) -> None:
        """Free the memory, unless a question is at work. The files stay, so the page can have its result made again."""
        if self.lock.acquire(blocking=False):
            try:
                self.analysed = None
                for job in list(self.jobs.values()):
                    if isinstance(job.outcome, Result):
                        self.forget(job)
                self.tidy()
            finally:
                self.lock.release()


class Visits:
    """The open visits, each with a folder in `root`. One ends after an idle hour, or to make room."""

    def __init__(self, root: Path, budget: int = MAX_HELD_BYTES) -> None:
        self._root, self._budget = root, budget
        self._visits: OrderedDict[str, Visit] = OrderedDict()
        self._lock = threading.Lock()

    def open(self) -> Visit:
        token = secrets.token_urlsafe(24)
        visit = Visit(token, self._root / secrets.token_hex(16))
        visit.folder.mkdir(mode=0o700, parents=True)
        with self._lock:
            self._visits[token] = visit
        self.sweep()
        return visit

    def get(self, token: str) -> Visit:
        with self._lock:
            if token not in self._visits:
                raise Expired
            self._visits.move_to_end(token)
            visit = self._visits[token]
        visit.used, visit.left = time.monotonic(), None
        return visit

    def close(self, token: str) -> None:
        """Stop the visit's work, and delete its files once that has stopped."""
        with self._lock:
            visit = self._visits.pop(token, None)
        if visit:
            jobs = list(visit.jobs.values())
            for job in jobs:
                job.cancelled = True
            for thread in (job.thread for job in jobs if job.thread):
                thread.join()
            with visit.lock:
                shutil.rmtree(visit.folder, ignore_errors=True)

    def close_all(self) -> None:
        for token in list(self._visits):
            self.close(token)

    def sweep(self) -> None:
        """Keep to the limits on visits and memory, at the cost of the least recently used."""
        with self._lock:
            visits = list(self._visits.values())
        resting = [visit for visit in visits if not visit.running]
        for place, visit in enumerate(resting):
            if place < len(visits) - MAX_VISITS or time.monotonic() - visit.used > MAX_IDLE_SECONDS:
                self.close(visit.token)
        holding = [visit for visit in visits if visit.held_bytes and visit.token in self._visits]
        for visit in holding[:-1]:
            if sum(one.held_bytes for one in holding) > self._budget and not visit.running:
                visit.release()
