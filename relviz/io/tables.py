"""Text files and tables, in from spreadsheets and safely out to them."""

import csv
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from relviz.errors import RelvizError
from relviz.limits import MAX_TEXT_BYTES

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def read_text(path: str | Path, largest: int = MAX_TEXT_BYTES) -> str:
    """The text of a UTF-8 file, with or without the mark that Windows puts first."""
    path = Path(path)
    try:
        if path.stat().st_size > largest:
            raise RelvizError(f"{path.name} is over the limit of {largest // 10**6:,} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise RelvizError(f"{path.name} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise RelvizError(
            f"{path.name} is not UTF-8 text: save it as UTF-8 (in a spreadsheet, “CSV UTF-8”)."
        ) from error


def read_table(path: str | Path, largest: int = MAX_TEXT_BYTES) -> list[list[str]]:
    """The rows of a file parted by commas, semicolons or tabs: cells stripped, empty rows and `sep=` left out."""
    text = read_text(path, largest)
    try:
        # The right delimiter is the one that parts the most of the first rows.
        delimiter = max("\t;,", key=lambda mark: sum(len(row) > 1 for row in _rows(text[:20_000], mark)[:50]))
        return _rows(text, delimiter)
    except csv.Error as error:
        raise RelvizError(f"{Path(path).name} is not a table ({error}).") from error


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


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _rows(text: str, delimiter: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    stripped = ([_unguarded(cell).strip() for cell in row] for row in rows)
    return [row for row in stripped if any(row) and not row[0].lower().startswith("sep=")]
