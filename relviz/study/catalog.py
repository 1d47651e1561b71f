"""The studies of this machine, each kept in step with its lasting copy if there is one."""

from __future__ import annotations

import logging
import os
import re
import secrets
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relviz.errors import RelvizError
from relviz.study.storage import MARKER, is_study, lasting_storage, study_id
from relviz.study.store import Store
from relviz.study.study import Study

_NAME = re.compile(r"\w[\w .-]{0,59}(?<![ .])")


def studies_folder() -> Path:
    return Path(os.environ.get("RELVIZ_STUDIES") or "~/.local/share/relviz/studies").expanduser()


class Catalog:
    """Studies by name, and raters by the token in their link. Threads can share it."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or studies_folder()
        self.storage = lasting_storage()
        self._studies: dict[str, Study] = {}
        self._last_found: dict[str, str] = {}
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        places = [self.folder, self.storage.folder] if self.storage else [self.folder]
        return sorted({path.name for place in places for path in place.glob("[!.]*") if is_study(path)})

    def open(self, name: str) -> Study:
        """A study, restored from the lasting storage if the disk has lost it."""
        with self._lock:
            if name not in self._studies or self._studies[name].id != study_id(self.folder / name):
                self._load(name)
            return self._studies[name]

    def rater(self, token: str) -> tuple[Study, int] | None:
        """The study and the rater's id that a link's token stands for now.

        The database is asked every time, since a link can be replaced, and a study deleted, from outside this process.
        """
        last = self._last_found.get(token)
        for name in [last] if last and is_study(self.folder / last) else self.names():
            try:
                study = self.open(name)
                rater = study.store.rater_id(token)
            except RelvizError as error:
                if name == last:
                    raise
                logging.getLogger(__name__).warning("The study %s cannot be opened. %s", name, error)
                continue
            if rater is not None:
                self._last_found[token] = name
                return study, rater
        # Its study may have been renamed, and another given the old name.
        return self.rater(token) if self._last_found.pop(token, None) else None

    def delete(self, name: str) -> None:
        """Delete a study with its ratings and its lasting copy, even one that cannot be opened."""
        with self._lock:
            self.check_exists(name)
            local = study_id(self.folder / name)
            if self.storage and (lasting := study_id(self.storage.folder / name)) and local in (lasting, b""):
                self.storage.delete(name)
            if local:
                # It leaves the catalog in one step, however far the deletion of its files gets.
                with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
                    (self.folder / name).rename(Path(scratch, name))
            self._studies.pop(name, None)

    def check_exists(self, name: str) -> None:
        names = self.names()
        if name not in names:
            raise RelvizError(f"There is no study named {name}; {self.folder} holds {', '.join(names) or 'none'}.")

    def check_name(self, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise RelvizError("A study's name has 1 to 60 letters and digits, with spaces, dots or dashes between.")
        if name.casefold() in map(str.casefold, self.names()) or (self.folder / name).exists():
            raise RelvizError(f"There is a study named {name} already: choose another name.")

    @contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """Yield an empty folder to build a study in. It joins the catalog whole, or not at all."""
        self.check_name(name)
        with self._building(name) as folder:
            yield folder
            (folder / MARKER).write_text(secrets.token_hex(16), encoding="ascii")
            self.check_name(name)
            if self.storage:
                self.storage.publish(name, Store(folder))

    def _load(self, name: str) -> None:
        self.check_exists(name)
        if self.storage and not is_study(self.folder / name):
            with self._building(name) as folder:
                self.storage.restore(name, folder)
        study = Study(name, Store(self.folder / name), self.storage)
        if self.storage:
            self.storage.publish(name, study.store)
        study.catch_up()
        self._studies[name] = study

    @contextmanager
    def _building(self, name: str) -> Iterator[Path]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
            folder = Path(scratch, name)
            folder.mkdir(mode=0o700)
            yield folder
            if not is_study(self.folder / name):
                folder.rename(self.folder / name)
