"""One open study, whose every change goes to the lasting storage, if there is one, and then to the database."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from relviz.errors import RelvizError
from relviz.study.design import Rater, assign_new_rater, check_raters, name_key, new_token, split_names
from relviz.study.storage import Storage, study_id
from relviz.study.store import MEDIA, Answer, Store


class Study:
    """Threads can share it."""

    def __init__(self, name: str, store: Store, storage: Storage | None) -> None:
        self.name, self.store, self.storage = name, store, storage
        self.id = study_id(store.folder)
        self._changing_raters = threading.Lock()
        self._rater_locks: dict[int, threading.RLock] = {}

    def rater_lock(self, rater: int) -> AbstractContextManager[bool]:
        """While this is held, no other thread saves an answer of the rater."""
        return self._rater_locks.setdefault(rater, threading.RLock())

    def answer(self, rater: int, position: int, ratings: Mapping[str, int | None], comment: str) -> None:
        """Save an answer. When this returns it is in the database and in the lasting storage."""
        with self.rater_lock(rater):
            # Later than all the rater's answers so far, even if the clock has been set back.
            now = time.time_ns()
            saved_at = max([now, *(other.saved_at for other in self.store.answers(rater, after=now))]) + 1
            answer = Answer(rater, position, ratings, comment, saved_at)
            if self.storage:
                self.storage.record(self.name, answer)
            self.store.save([answer])

    def add_rater(self, typed: str) -> str:
        """Give one more person a share of the items, and return their token."""
        names = split_names(typed)
        if len(names) != 1:
            raise RelvizError("Give one rater's name, with no comma in it.")
        with self._changing_raters:
            settings = self.store.settings
            check_raters([*settings["raters"], *names])
            number = len(settings["raters"])
            return self._invite(number, names[0], assign_new_rater(self.store.coverage(), number, settings["seed"]))

    def replace_link(self, name: str) -> str:
        """End a rater's link, and return the token of their new one. Their answers stay."""
        with self._changing_raters:
            names = self.store.settings["raters"]
            for number, known in enumerate(names):
                if name_key(known) == name_key(name):
                    return self._invite(number, known, self.store.order(number))
        raise RelvizError(f"{self.name} has no rater named {name}; it has {', '.join(names)}.")

    def catch_up(self) -> None:
        """Take in changes that only the lasting storage has: all after a restart, and a former server's last."""
        if self.storage:
            with self._changing_raters:
                self.storage.catch_up_raters(self.name, self.store)
            self.storage.catch_up_answers(self.name, self.store)

    def media(self, file: str) -> Path:
        local = self.store.folder / MEDIA / file
        return self.storage.folder / self.name / MEDIA / file if self.storage and not local.exists() else local

    def _invite(self, number: int, name: str, order: list[str]) -> str:
        rater = Rater(name, new_token(), order)
        if self.storage:
            self.storage.record_rater(self.name, number, rater)
        self.store.save_rater(number, rater)
        return rater.token
