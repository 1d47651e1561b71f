"""A lasting copy of each study, for hosts whose own disk is wiped.

A mounted bucket has no locks between machines, and may not allow writing into the middle of a file, so SQLite never
runs on it. The database stays on the local disk, and the bucket gets only files that are written once, from start to
end: a study's first database, its media, and one small file for each answer and each change to a rater.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from relviz.errors import RelvizError
from relviz.study.design import Rater
from relviz.study.store import DATABASE, MEDIA, Answer, StorageError, Store

# Holds the study's random id. It is written last, so a folder without it is an interrupted copy.
MARKER = "id"
ANSWERS = "answers"
RATERS = "raters"
_BUCKET = "/data"
# Each file is a round trip to the bucket.
_READERS = 16


def on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def lasting_storage() -> Storage | None:
    """The storage that RELVIZ_STUDY_STORAGE names. A Space must have one, by default its bucket at /data."""
    name = os.environ.get("RELVIZ_STUDY_STORAGE") or (_BUCKET if on_space() else None)
    if name is None:
        return None
    folder = Path(name).expanduser().resolve()
    mounted = any(os.path.ismount(part) for part in [folder, *folder.parents][:-1])
    if on_space() and not (mounted and folder.is_dir()):
        raise RelvizError(
            "Studies cannot start here, since a Space's disk is wiped on every restart: in the Space's settings, "
            f"mount a private storage bucket at {folder}, with write access."
        )
    if not folder.is_dir():
        raise RelvizError(f"RELVIZ_STUDY_STORAGE names {folder}, which is not a folder.")
    return Storage(folder / "relviz-studies")


class Storage:
    """A folder with a copy of each study."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def publish(self, name: str, store: Store) -> None:
        """Copy a study here, unless it is here already."""
        copy, identity = self.folder / name, study_id(store.folder)
        with _as_storage_error():
            if is_study(copy):
                if study_id(copy) != identity:
                    raise RelvizError(f"The lasting storage holds another study with the name {name}.")
                return
            for leftover in (copy / ANSWERS, copy / RATERS):  # Of a namesake whose deletion was interrupted.
                if leftover.exists():
                    shutil.rmtree(leftover)
            (copy / MEDIA).mkdir(parents=True, exist_ok=True)
            for file in store.files():
                shutil.copyfile(store.folder / MEDIA / file, copy / MEDIA / file)
            _write(copy / DATABASE, store.snapshot())
            _write(copy / MARKER, identity)

    def restore(self, name: str, folder: Path) -> None:
        """Copy a study's first database into `folder`. Its media are served from here."""
        with _as_storage_error():
            for file in (DATABASE, MARKER):
                shutil.copyfile(self.folder / name / file, folder / file)

    def delete(self, name: str) -> None:
        with _as_storage_error():
            (self.folder / name / MARKER).unlink()
            shutil.rmtree(self.folder / name)

    def record(self, name: str, answer: Answer) -> None:
        _write_record(
            self.folder / name / ANSWERS, f"{answer.rater}-{answer.position}-{answer.saved_at}", asdict(answer)
        )

    def record_rater(self, name: str, number: int, rater: Rater) -> None:
        """Changes to the raters are numbered from 1."""
        last = max((int(file.stem) for file in self._rater_files(name)), default=0)
        _write_record(self.folder / name / RATERS, str(last + 1), {"id": number, **rater._asdict()})

    def catch_up_raters(self, name: str, store: Store) -> None:
        """Give the database the raters who were added, and each one's latest link."""
        with _as_storage_error():
            latest = {record.pop("id"): Rater(**record) for record in map(_read, self._rater_files(name)) if record}
        for number, rater in latest.items():
            if store.rater_id(rater.token) is None:
                store.save_rater(number, rater)

    def catch_up_answers(self, name: str, store: Store) -> None:
        """Give the database every answer that is recorded here and newer than its own."""
        known = store.saved_at()

        def is_newer(file: Path) -> bool:
            rater, position, saved_at = map(int, file.stem.split("-"))
            return saved_at > known.get((rater, position), 0)

        with _as_storage_error(), ThreadPoolExecutor(_READERS) as readers:
            files = (self.folder / name / ANSWERS).glob("[0-9]*-[0-9]*-*[0-9].json")
            store.save([Answer(**record) for record in readers.map(_read, filter(is_newer, files)) if record])

    def _rater_files(self, name: str) -> list[Path]:
        files = (self.folder / name / RATERS).glob("*.json")
        return sorted((file for file in files if file.stem.isdecimal()), key=lambda file: int(file.stem))


def study_id(folder: Path) -> bytes:
    """What tells a study from an earlier one of its name. It is empty where the folder holds no study."""
    marker = folder / MARKER
    return marker.read_bytes() if marker.is_file() else b""


def is_study(folder: Path) -> bool:
    return bool(study_id(folder))


def _read(file: Path) -> dict[str, Any] | None:
    """A record. A file that was cut short was never confirmed to anyone, and gives None."""
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        return None


def _write_record(folder: Path, stem: str, record: dict[str, Any]) -> None:
    with _as_storage_error():
        folder.mkdir(exist_ok=True)
        _write(folder / f"{stem}.json", json.dumps(record).encode())


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _as_storage_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"The lasting storage cannot be used ({error.strerror}).") from error
