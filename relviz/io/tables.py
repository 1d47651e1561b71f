"""Text files and tables, in from spreadsheets and safely out to them."""

import csv
import io
import json
import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from relviz.errors import RelvizError
from relviz.limits import MAX_TEXT_BYTES

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


@contextmanager
def open_text(path: str | Path, largest: int = MAX_TEXT_BYTES) -> Iterator[TextIO]:
    """A UTF-8 file, with or without the mark that Windows puts first."""
    path = Path(path)
    try:
        if path.stat().st_size > largest:
            raise RelvizError(f"{path.name} is over the limit of {largest // 10**6:,} MB.")
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise RelvizError(f"{path.name} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise RelvizError(
            f"{path.name} is not UTF-8 text: save it as UTF-8 (in a spreadsheet, “CSV UTF-8”)."
        ) from error


def read_text(path: str | Path, largest: int = MAX_TEXT_BYTES) -> str:
    with open_text(path, largest) as file:
        return file.read()


def table_rows(path: str | Path, largest: int = MAX_TEXT_BYTES) -> Generator[list[str], None, None]:
    """The rows of a CSV file with commas, semicolons or tabs: stripped, without empty rows, `sep=` or code fences."""
    with open_text(path, largest) as file:
        head = file.read(20_000) + file.readline()

        def rows_split_by(mark: str) -> int:
            return sum(len(row) > 1 for row in islice(_rows(io.StringIO(head[:20_000]), mark), 50))

        try:
            # The right delimiter is the one that splits the most of the first rows.
            yield from _rows(chain(io.StringIO(head), file), max("\t;,", key=rows_split_by))
        except csv.Error as error:
            raise RelvizError(f"{Path(path).name} is not a table ({error}).") from error


def read_table(path: str | Path, largest: int = MAX_TEXT_BYTES) -> list[list[str]]:
    return list(table_rows(path, largest))


def parse_number(cell: str) -> float:
    """A cell's finite number, where a comma is a decimal mark. Anything else raises a ValueError."""
    try:
        number = float(cell)
    except ValueError:
        number = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("%"))
        number /= 100 if cell.endswith("%") else 1
    if not math.isfinite(number):
        raise ValueError(cell)
    return number


def is_number(cell: str) -> bool:
    try:
        parse_number(cell)
    except ValueError:
        return False
    return True


def parse_json(text: str | bytes, name: str) -> Any:
    """The value in `text`, which an error calls `name`."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RelvizError(f"{name} is not valid JSON ({error}).") from error


def write_csv(rows: Iterable[Iterable[object]]) -> str:
    """CSV text in which an apostrophe stands before any text that a spreadsheet would run as a formula."""
    out = io.StringIO()
    csv.writer(out).writerows([f"'{cell}" if _is_formula(cell) else cell for cell in row] for row in rows)
    return out.getvalue()


def csv_bytes(text: str) -> bytes:
    """Excel reads a CSV as UTF-8 only after a byte order mark, which in plain ASCII would just be in the way."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace")


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        row = [(_unguarded(cell) if "'" in cell else cell).strip() for cell in cells]
        if any(row) and not row[0].lower().startswith(("sep=", "```")):
            yield row
