"""The studies of this machine, each kept in step with its lasting copy if there is one."""

from __future__ import annotations

import logging
import os
import re
import secrets
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from relviz.errors import RelvizError
from relviz.study.storage import MARKER, Storage, is_study, lasting_storage
from relviz.study.store import MEDIA, Answer, Store

_NAME = re.compile(r"\w[\w .-]{0,59}(?<![ .])")


def studies_folder() -> Path:
    return Path(os.environ.get("RELVIZ_STUDIES") or "~/.local/share/relviz/studies").expanduser()


@dataclass(frozen=True)
class Study:
    name: str
    store: Store
    storage: Storage | None

    def answer(self, rater: int, position: int, ratings: dict[str, int], comment: str) -> None:
        """Save an answer. When this returns it is in the database and in the lasting storage."""
        # Later than the answer that it replaces, even if the clock has been set back.
        saved_at = max(time.time_ns(), self.store.saved_at(rater).get((rater, position), 0) + 1)
        answer = Answer(rater, position, ratings, comment, saved_at)
        if self.storage:
            self.storage.record(self.name, answer)
        self.store.save([answer])

    def catch_up(self) -> None:
        """Take in answers that only the lasting storage has: all after a restart, and a former server's last."""
        if self.storage:
            self.storage.catch_up(self.name, self.store)

    def media(self, file: str) -> Path:
        local = self.store.folder / MEDIA / file
        return self.storage.folder / self.name / MEDIA / file if self.storage and not local.exists() else local


class Library:
    """Studies by name, and raters by the token in their link. Threads can share it."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or studies_folder()
        self.storage = lasting_storage()
        self._studies: dict[str, Study] = {}
        self._raters: dict[str, tuple[Study, int]] = {}
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        places = [self.folder, self.storage.folder] if self.storage else [self.folder]
        return sorted({path.name for place in places for path in place.glob("[!.]*") if is_study(path)})

    def open(self, name: str) -> Study:
        """A study, restored from the lasting storage if the disk has lost it."""
        with self._lock:
            if name not in self._studies or not is_study(self.folder / name):
                self._load(name)
            return self._studies[name]

    def rater(self, token: str) -> tuple[Study, int] | None:
        """The study and the rater's id that a link's token stands for."""
        if token not in self._raters:
            for name in self.names():
                try:
                    self.open(name)
                except RelvizError as error:
                    logging.getLogger(__name__).warning("The study %s cannot be opened. %s", name, error)
        return self._raters.get(token)

    def check_name(self, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise RelvizError("A study's name has 1 to 60 letters and digits, with spaces, dots or dashes between.")
        if name.casefold() in map(str.casefold, self.names()) or (self.folder / name).exists():
            raise RelvizError(f"There is a study named {name} already: choose another name.")

    @contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """Yield an empty folder to build a study in. It joins the library whole, or not at all."""
        self.check_name(name)
        with self._building(name) as folder:
            yield folder
            (folder / MARKER).write_text(secrets.token_hex(16), encoding="ascii")
            self.check_name(name)
            if self.storage:
                self.storage.publish(name, Store(folder))

    def _load(self, name: str) -> None:
        names = self.names()
        if name not in names:
            raise RelvizError(f"There is no study named {name}; {self.folder} holds {', '.join(names) or 'none'}.")
        if self.storage and not is_study(self.folder / name):
            with self._building(name) as folder:
                self.storage.restore(name, folder)
        study = Study(name, Store(self.folder / name), self.storage)
        if self.storage:
            self.storage.publish(name, study.store)
        study.catch_up()
        self._studies[name] = study
        self._raters.update({rater["token"]: (study, rater["id"]) for rater in study.store.raters()})

    @contextmanager
    def _building(self, name: str) -> Iterator[Path]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
            folder = Path(scratch, name)
            folder.mkdir(mode=0o700)
            yield folder
            if not is_study(self.folder / name):
                folder.rename(self.folder / name)
