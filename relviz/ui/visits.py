"""What the server holds for each open page: one piece of media and its results, under that page's secret token."""

import secrets
import shutil
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path

from relviz.analysis import Analysis, Progress
from relviz.errors import RelvizError
from relviz.io.media import Preview
from relviz.limits import MAX_IDLE_SECONDS, MAX_VISITS
from relviz.scene import SceneGraph


class Expired(RelvizError):
    def __init__(self) -> None:
        super().__init__("This file is no longer on the server: drop it in again.")


@dataclass(eq=False)
class Visit:
    """`source` is the photo or video, and `attachment` a saved scene graph or a file of boxes that came with it.

    The page numbers its jobs. Those up to `cancelled` stop at their next report of progress.
    """

    token: str
    folder: Path
    source: Path | None = None
    attachment: Path | None = None
    example_names: list[str] = field(default_factory=list)
    clip: Preview | None = None
    trim: tuple[float | None, float | None] = (None, None)
    analysis: Analysis | None = None
    analysed_with: object = None
    scene: SceneGraph | None = None
    stage: tuple[str, float] = ("", 0.0)
    cancelled: float = -1
    used: float = field(default_factory=time.monotonic)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def progress(self, job: int) -> Progress:
        def report(stage: str, fraction: float) -> None:
            if job <= self.cancelled:
                raise RelvizError("Cancelled.")
            self.stage, self.used = (stage, fraction), time.monotonic()

        return report


class Visits:
    """The open visits, each with a folder in `root`. One ends with its page, after an idle hour, or to make room."""

    def __init__(self, root: Path) -> None:
        self._root = root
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
        visit.used = time.monotonic()
        return visit

    def close(self, token: str) -> None:
        """Stop the visit's work, and delete its files once that has stopped."""
        with self._lock:
            visit = self._visits.pop(token, None)
        if visit:
            visit.cancelled = float("inf")
            with visit.lock:
                shutil.rmtree(visit.folder, ignore_errors=True)

    def close_all(self) -> None:
        for token in list(self._visits):
            self.close(token)

    def sweep(self) -> None:
        with self._lock:
            surplus = len(self._visits) - MAX_VISITS
            resting = [visit for visit in self._visits.values() if not visit.lock.locked()]
        for place, visit in enumerate(resting):
            if place < surplus or time.monotonic() - visit.used > MAX_IDLE_SECONDS:
                self.close(visit.token)
