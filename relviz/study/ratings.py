"""The tidy table of ratings: out to a CSV, and back from one that a spreadsheet has saved again."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from relviz.errors import RelvizError
from relviz.io.tables import read_table, write_csv
from relviz.study.criteria import SCALE, TITLES, asked
from relviz.study.design import name_key


class Rating(NamedTuple):
    """One row. An item that systems share has a row for each of them. A `rating` of None is "can't tell"."""

    item: str
    system: str
    annotator: str
    criterion: str
    rating: int | None
    clip: str = ""
    subject: str = ""
    predicate: str = ""
    object: str = ""
    start: float | None = None
    end: float | None = None
    rank: int | None = None
    score: float | None = None
    comment: str = ""


REQUIRED = Rating._fields[:5]
_TEXTS = ("item", "system", "annotator", "clip", "subject", "predicate", "object", "comment")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "can't tell"}
_WHOLE = re.compile(r"([1-5])(?:[.,]0+)?")


def ratings_of(items: Iterable[Mapping[str, Any]]) -> list[Rating]:
    """The rows for a store's items."""
    return [
        Rating(
            item["id"],
            ranking["system"],
            answer["annotator"],
            criterion,
            answer["ratings"].get(criterion),
            **{column: item[column] for column in ("clip", "subject", "predicate", "object", "start", "end")},
            rank=ranking["rank"],
            score=ranking["score"],
            comment=answer["comment"],
        )
        for item in items
        for ranking in item["systems"]
        for answer in item["answers"]
        for criterion in asked(item["novel"])
    ]


def to_csv(ratings: Iterable[Rating]) -> str:
    return write_csv([Rating._fields, *ratings])


def read_csv(path: Path) -> list[Rating]:
    """The ratings in a file with at least the required columns, in any order. Spans, ranks and scores are not read."""
    table = read_table(path)
    first = next((number for number, row in enumerate(table) if set(REQUIRED) <= set(map(_key, row))), None)
    if first is None:
        nearest = max(table[:20], key=lambda row: len(set(REQUIRED) & set(map(_key, row))), default=[])
        missing = [column for column in REQUIRED if column not in map(_key, nearest)]
        raise RelvizError(f"{path.name} is not a table of ratings: it has no column named {', '.join(missing)}.")
    header = [_key(cell) for cell in table[first]]
    for column in (*REQUIRED, "clip"):
        if header.count(column) > 1:
            raise RelvizError(f"{path.name} has two columns named {column}.")
    ratings = []
    for row in table[first + 1 :]:
        cells = dict(zip(header, row, strict=False))
        if any(row[len(header) :]):
            raise RelvizError(f"{path.name} has more cells than columns in the row “{_quoted(row)}”.")
        if _key(cells.get("criterion", "")) != "criterion":  # Tables pasted together repeat their header.
            ratings.append(_rating(cells, f"{path.name}, in the row “{_quoted(row)}”,"))
    return _consistent(ratings, path.name)


def _key(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _quoted(row: Sequence[str]) -> str:
    return ", ".join(" ".join(cell.split())[:30] for cell in row[:5])


def _rating(cells: Mapping[str, str], place: str) -> Rating:
    for column in (*REQUIRED[:-1], *cells.keys() & {"clip"}):
        if not cells.get(column):
            raise RelvizError(f"{place} has no {column}.")
    criterion, value = _key(cells["criterion"]), cells.get("rating", "").lower()
    if criterion not in TITLES:
        raise RelvizError(f"{place} has a criterion that is none of {', '.join(TITLES)}.")
    whole = _WHOLE.fullmatch(value.removeprefix("'"))
    if not whole and value not in _MISSING:
        raise RelvizError(f"{place} has the rating “{value[:30]}”, not a whole number from {SCALE[0]} to {SCALE[-1]}.")
    texts: dict[str, Any] = {column: normalize("NFC", cells.get(column, "")) for column in _TEXTS}
    texts |= {column: " ".join(text.split()) for column, text in texts.items() if column != "comment"}
    return Rating(criterion=criterion, rating=int(whole[1]) if whole else None, **texts)


def _consistent(ratings: Sequence[Rating], name: str) -> list[Rating]:
    """Drop repeated rows, and refuse rows that contradict each other."""
    given: dict[tuple[str, str, str], int | None] = {}
    clips: dict[str, str] = {}
    spellings: dict[tuple[str, str], str] = {}
    for row in ratings:
        if given.setdefault((row.item, row.annotator, row.criterion), row.rating) != row.rating:
            raise RelvizError(
                f"{name} has two different ratings of {row.criterion} by {row.annotator} for {row.item}: "
                "an item is one triplet, rated once, even where systems share it."
            )
        if clips.setdefault(row.item, row.clip) != row.clip:
            raise RelvizError(f"{name} puts {row.item} in two clips, {clips[row.item]} and {row.clip}.")
        for column, text in zip(REQUIRED[:3], row[:3], strict=True):
            other = spellings.setdefault((column, name_key(text)), text)
            if other != text:
                raise RelvizError(f"{name} spells one {column} in two ways, “{other}” and “{text}”.")
    return list({row[:4]: row for row in ratings}.values())
