"""One study on disk: a SQLite database beside a folder of media."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from relviz.errors import RelvizError
from relviz.study.design import Coverage, Design, Rater

DATABASE = "study.sqlite"
MEDIA = "media"
# Version 2 allows unfinished answers. Version 1 has the same tables, so it is read as it is, and becomes version 2 when
# an answer is saved.
SCHEMA_VERSION = 2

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
_FINISHED_ANSWERS = "(SELECT * FROM answers WHERE ratings NOT LIKE '%null%')"


class StorageError(RelvizError):
    """The disk or the lasting storage failed, which trying again may cure."""


@dataclass(frozen=True)
class Answer:
    """A rater's answer to the item at `position` of their order. No `ratings` means "can't tell".

    While any rating is None the answer is unfinished: it is kept for its rater, and counts nowhere else.
    `saved_at` is in nanoseconds since 1970. Of two answers to one item, the later one counts.
    """

    rater: int
    position: int
    ratings: Mapping[str, int | None]
    comment: str
    saved_at: int


class Store:
    """A study's database. Every call has its own connection, so threads and processes can share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # SQLite's own wait for a lock sleeps and polls; this one hands over at once.
        self._writing = threading.Lock()
        version = self._rows("PRAGMA user_version")[0]["user_version"]
        if not 1 <= version <= SCHEMA_VERSION:
            raise RelvizError(
                f"The study {folder.name} has schema version {version}, and this relviz reads up to {SCHEMA_VERSION}."
            )

    @property
    def settings(self) -> dict[str, Any]:
        return json.loads(self._rows("SELECT json FROM settings")[0]["json"])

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
                rankings = [(key, *ranking) for ranking in item.rankings]
                database.executemany("INSERT INTO predictions VALUES (?, ?, ?, ?)", rankings)
            for number, rater in enumerate(design.raters):
                _write_rater(database, number, rater)

    def save(self, answers: Iterable[Answer]) -> None:
        """Commit answers. They are on the disk when this returns, and saving one twice changes nothing."""
        rows = [{**asdict(answer), "ratings": json.dumps(answer.ratings)} for answer in answers]
        if not rows:
            return
        with self._writing, _connection(self.folder) as database:
            database.executemany(
                """INSERT INTO answers VALUES (:rater, :position, :ratings, :comment, :saved_at)
                ON CONFLICT (rater, position) DO UPDATE SET ratings = :ratings, comment = :comment, saved_at = :saved_at
                WHERE :saved_at >= saved_at""",
                rows,
            )
            database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    def save_rater(self, number: int, rater: Rater) -> None:
        """Commit a new rater, or a new token for one who is there."""
        with self._writing, _connection(self.folder) as database:
            _write_rater(database, number, rater)
            settings = self.settings
            settings["raters"] = [row["name"] for row in database.execute("SELECT name FROM raters ORDER BY id")]
            fewest = "SELECT min(raters) FROM (SELECT count(*) AS raters FROM tasks GROUP BY item)"
            settings["raters_per_item"] = database.execute(fewest).fetchone()[0]
            database.execute("UPDATE settings SET json = ?", [json.dumps(settings)])

    def saved_at(self) -> dict[tuple[int, int], int]:
        """When each (rater, position) was last saved."""
        rows = self._rows("SELECT rater, position, saved_at FROM answers")
        return {(row["rater"], row["position"]): row["saved_at"] for row in rows}

    def answers(self, rater: int, after: int = 0) -> list[Answer]:
        """A rater's answers that were saved later than `after`, oldest first, with the unfinished ones."""
        rows = self._rows("SELECT * FROM answers WHERE rater = ? AND saved_at > ? ORDER BY saved_at", rater, after)
        return [Answer(**_decoded(row, "ratings")) for row in rows]

    def raters(self) -> list[dict[str, Any]]:
        """Each rater's id, name and token, with the counts of items `assigned`, `answered` and `skipped`."""
        return self._rows(
            f"""SELECT id, name, token, count(*) AS assigned, count(ratings) AS answered,
                count(*) FILTER (WHERE ratings = '{{}}') AS skipped
            FROM raters JOIN tasks ON rater = id LEFT JOIN {_FINISHED_ANSWERS} USING (rater, position) GROUP BY id"""
        )

    def rater_id(self, token: str) -> int | None:
        return next((row["id"] for row in self._rows("SELECT id FROM raters WHERE token = ?", token)), None)

    def order(self, rater: int) -> list[str]:
        """The ids of a rater's items, by position."""
        return [row["item"] for row in self._rows("SELECT item FROM tasks WHERE rater = ? ORDER BY position", rater)]

    def answered(self, rater: int) -> list[bool]:
        """For each position in a rater's order, whether it has a finished answer."""
        rows = self._rows(
            f"""SELECT saved_at FROM tasks LEFT JOIN {_FINISHED_ANSWERS} USING (rater, position)
            WHERE rater = ? ORDER BY position""",
            rater,
        )
        return [row["saved_at"] is not None for row in rows]

    def coverage(self) -> list[Coverage]:
        """An entry for each clip."""
        rows = self._rows(
            f"""SELECT json_group_array(DISTINCT item) AS items, count(DISTINCT rater) AS raters,
                count(ratings) AS answers
            FROM tasks JOIN items ON id = item LEFT JOIN {_FINISHED_ANSWERS} USING (rater, position)
            GROUP BY clip ORDER BY clip"""
        )
        return [Coverage(sorted(json.loads(row["items"])), row["raters"], row["answers"]) for row in rows]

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

    def shown(self, item: str) -> tuple[str, list[list[list[float] | None]]]:
        """The name of an item's file in the media folder, and its `Item.marks`."""
        query = "SELECT file, json FROM items JOIN marks ON item = id JOIN clips ON name = clip WHERE id = ?"
        [row] = self._rows(query, item)
        return row["file"], json.loads(row["json"])

    def files(self) -> set[str]:
        """The names in the media folder."""
        return {row["file"] for row in self._rows("SELECT file FROM clips")}

    def items(self) -> list[dict[str, Any]]:
        """Every item, with the `systems` that predicted it and its finished `answers`. For the owner alone."""
        items = {row["id"]: {**row, "systems": [], "answers": []} for row in self._rows("SELECT * FROM items")}
        for row in self._rows("SELECT * FROM predictions ORDER BY rowid"):
            items[row.pop("item")]["systems"].append(row)
        for row in self._rows(
            f"""SELECT item, name AS annotator, ratings, comment,
                strftime('%Y-%m-%dT%H:%M:%SZ', saved_at / 1000000000, 'unixepoch') AS saved_at
            FROM {_FINISHED_ANSWERS} JOIN tasks USING (rater, position) JOIN raters ON id = rater ORDER BY rater"""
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


def database_uri(path: PurePath, mode: str) -> str:
    """The path is escaped whole. `Path.as_uri` makes a network share's server the URI's host, which SQLite refuses."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"


@contextmanager
def _connection(folder: Path, mode: str = "rw") -> Iterator[sqlite3.Connection]:
    """One transaction. The rollback journal is kept, since WAL is unsafe in a home folder on a network."""
    address = database_uri((folder / DATABASE).absolute(), mode)
    try:
        with closing(sqlite3.connect(address, timeout=20, uri=True)) as database, database:
            database.row_factory = sqlite3.Row
            database.executescript("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON")
            yield database
    except sqlite3.Error as error:
        raise StorageError(f"The study's database cannot be used ({error}).") from error


def _write_rater(database: sqlite3.Connection, number: int, rater: Rater) -> None:
    database.execute(
        "INSERT INTO raters VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET token = excluded.token",
        (number, rater.name, rater.token),
    )
    tasks = [(number, position, key) for position, key in enumerate(rater.order)]
    database.executemany("INSERT OR IGNORE INTO tasks VALUES (?, ?, ?)", tasks)


def _decoded(row: dict[str, Any], *columns: str) -> dict[str, Any]:
    return {**row, **{column: json.loads(row[column] or "null") for column in columns}}
