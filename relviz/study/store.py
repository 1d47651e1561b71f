"""One study on disk: a SQLite database beside a folder of media."""

from __future__ import annotations

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from relviz.errors import RelvizError
from relviz.study.design import Design

DATABASE = "study.sqlite"
MEDIA = "media"
SCHEMA_VERSION = 1

_SCHEMA = f"""
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE settings (json TEXT NOT NULL);
CREATE TABLE clips (name TEXT PRIMARY KEY, kind TEXT NOT NULL, file TEXT NOT NULL UNIQUE);
CREATE TABLE items (
    id TEXT PRIMARY KEY, clip TEXT NOT NULL REFERENCES clips,
    subject TEXT NOT NULL, predicate TEXT NOT NULL, object TEXT NOT NULL,
    start REAL NOT NULL, end REAL NOT NULL, novel INTEGER NOT NULL
);
CREATE TABLE marks (item TEXT PRIMARY KEY REFERENCES items, json TEXT NOT NULL);
CREATE TABLE predictions (
    item TEXT NOT NULL REFERENCES items, system TEXT NOT NULL, rank INTEGER NOT NULL, score REAL NOT NULL,
    PRIMARY KEY (item, system)
);
CREATE TABLE raters (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, token TEXT NOT NULL UNIQUE);
CREATE TABLE tasks (
    rater INTEGER NOT NULL REFERENCES raters, position INTEGER NOT NULL, item TEXT NOT NULL REFERENCES items,
    PRIMARY KEY (rater, position), UNIQUE (rater, item)
);
CREATE TABLE answers (
    rater INTEGER NOT NULL, position INTEGER NOT NULL,
    ratings TEXT NOT NULL, comment TEXT NOT NULL, saved_at INTEGER NOT NULL,
    PRIMARY KEY (rater, position), FOREIGN KEY (rater, position) REFERENCES tasks
);
"""


class StorageError(RelvizError):
    """The disk or the lasting storage failed, which trying again may cure."""


@dataclass(frozen=True)
class Answer:
    """A rater's word on the item at `position` of their order. No `ratings` means "can't tell".

    `saved_at` is in nanoseconds since 1970. Of two answers to one item, the later one counts.
    """

    rater: int
    position: int
    ratings: dict[str, int]
    comment: str
    saved_at: int


class Store:
    """A study's database. Every call has its own connection, so threads and processes can share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # SQLite's own wait for a lock sleeps and polls; this one hands over at once.
        self._writing = threading.Lock()
        version = self._rows("PRAGMA user_version")[0]["user_version"]
        if version != SCHEMA_VERSION:
            raise RelvizError(
                f"The study {folder.name} has schema version {version}, and this relviz reads version {SCHEMA_VERSION}."
            )
        self.settings: dict[str, Any] = json.loads(self._rows("SELECT json FROM settings")[0]["json"])

    @staticmethod
    def write(folder: Path, design: Design) -> None:
        """Make the database of a new study."""
        with _connection(folder, "rwc") as database:
            database.executescript(_SCHEMA)
            database.execute("INSERT INTO settings VALUES (?)", [json.dumps(design.settings)])
            database.executemany("INSERT INTO clips VALUES (?, ?, ?)", design.clips)
            for key, item in design.items.items():
                row = (key, item.clip, *item.words, item.start, item.end, item.novel)
                database.execute("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
                database.execute("INSERT INTO marks VALUES (?, ?)", (key, json.dumps(item.marks)))
                votes = [(key, *vote) for vote in item.votes]
                database.executemany("INSERT INTO predictions VALUES (?, ?, ?, ?)", votes)
            for number, rater in enumerate(design.raters):
                database.execute("INSERT INTO raters VALUES (?, ?, ?)", (number, rater.name, rater.token))
                tasks = [(number, position, key) for position, key in enumerate(rater.order)]
                database.executemany("INSERT INTO tasks VALUES (?, ?, ?)", tasks)

    def save(self, answers: Iterable[Answer]) -> None:
        """Commit answers. They are on the disk when this returns, and saving one twice changes nothing."""
        with self._writing, _connection(self.folder) as database:
            database.executemany(
                """INSERT INTO answers VALUES (:rater, :position, :ratings, :comment, :saved_at)
                ON CONFLICT (rater, position) DO UPDATE SET ratings = :ratings, comment = :comment, saved_at = :saved_at
                WHERE :saved_at >= saved_at""",
                [{**asdict(answer), "ratings": json.dumps(answer.ratings)} for answer in answers],
            )

    def saved_at(self, rater: int | None = None) -> dict[tuple[int, int], int]:
        """When each (rater, position) was last answered, for one rater or for all."""
        rows = self._rows("SELECT rater, position, saved_at FROM answers WHERE rater = coalesce(?, rater)", rater)
        return {(row["rater"], row["position"]): row["saved_at"] for row in rows}

    def raters(self) -> list[dict[str, Any]]:
        """Each rater's id, name and token, with the counts of items `assigned`, `answered` and `skipped`."""
        return self._rows(
            """SELECT id, name, token, count(*) AS assigned, count(ratings) AS answered,
                count(*) FILTER (WHERE ratings = '{}') AS skipped
            FROM raters JOIN tasks ON rater = id LEFT JOIN answers USING (rater, position) GROUP BY id"""
        )

    def answered(self, rater: int) -> list[bool]:
        """For each position in a rater's order, whether it has an answer."""
        query = "SELECT saved_at FROM tasks LEFT JOIN answers USING (rater, position) WHERE rater = ? ORDER BY position"
        return [row["saved_at"] is not None for row in self._rows(query, rater)]

    def task(self, rater: int, position: int) -> dict[str, Any] | None:
        """All that a rater may know of one item, with their own answer. It reads nothing of the systems."""
        rows = self._rows(
            """SELECT subject, predicate, object, start, end, novel, kind, file, json AS marks, ratings, comment
            FROM tasks JOIN items ON id = item JOIN marks USING (item) JOIN clips ON name = clip
            LEFT JOIN answers USING (rater, position) WHERE rater = ? AND position = ?""",
            rater,
            position,
        )
        return _decoded(rows[0], "marks", "ratings") if rows else None

    def files(self) -> set[str]:
        """The names in the media folder."""
        return {row["file"] for row in self._rows("SELECT file FROM clips")}

    def items(self) -> list[dict[str, Any]]:
        """Every item, with the `systems` that predicted it and the `answers` that it got. For the owner alone."""
        items = {row["id"]: {**row, "systems": [], "answers": []} for row in self._rows("SELECT * FROM items")}
        for row in self._rows("SELECT * FROM predictions ORDER BY rowid"):
            items[row.pop("item")]["systems"].append(row)
        for row in self._rows(
            """SELECT item, name AS annotator, ratings, comment,
                strftime('%Y-%m-%dT%H:%M:%SZ', saved_at / 1000000000, 'unixepoch') AS saved_at
            FROM answers JOIN tasks USING (rater, position) JOIN raters ON id = rater ORDER BY rater"""
        ):
            items[row.pop("item")]["answers"].append(_decoded(row, "ratings"))
        return [{**item, "novel": bool(item["novel"])} for item in items.values()]

    def snapshot(self) -> bytes:
        """The whole database file, as it is between two transactions."""
        with _connection(self.folder) as database:
            return database.serialize()

    def _rows(self, query: str, *values: Any) -> list[dict[str, Any]]:
        with _connection(self.folder) as database:
            return [dict(row) for row in database.execute(query, values)]


@contextmanager
def _connection(folder: Path, mode: str = "rw") -> Iterator[sqlite3.Connection]:
    """One transaction. The rollback journal is kept, since WAL is unsafe in a home folder on a network."""
    address = f"{(folder / DATABASE).resolve().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(address, timeout=20, uri=True)) as database, database:
            database.row_factory = sqlite3.Row
            database.executescript("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON")
            yield database
    except sqlite3.Error as error:
        raise StorageError(f"The study's database cannot be used ({error}).") from error


def _decoded(row: dict[str, Any], *columns: str) -> dict[str, Any]:
    return {**row, **{column: json.loads(row[column] or "null") for column in columns}}
