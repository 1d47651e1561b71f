"""Lists of predicates or object names, as people type and save them."""

import re
from collections.abc import Iterable
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.tables import read_text
from relviz.language.phrases import check, parse
from relviz.limits import MAX_LIST_BYTES, MAX_OBJECT_NAMES, MAX_PHRASE_CHARACTERS, MAX_PREDICATES

_SEPARATORS = re.compile(r"[,;\t\r\n，；、\u2028]")
_BULLET = re.compile(r"^([-*•–]|\d+[.)])\s+")
_HEADING = re.compile(r"(predicate|relation|relationship|verb|object|label|name)s?:?", re.IGNORECASE)
_WRAPPING = " \"'“”‘’[]\ufeff\u200b"


def split_list(typed: str | Iterable[str] | None) -> list[str]:
    """The entries as typed, less stray spaces, quotes, bullets and repeats in any capitals."""
    entries: dict[str, str] = {}
    for line in [typed] if isinstance(typed, str) else typed or []:
        for piece in _SEPARATORS.split(line):
            entry = _BULLET.sub("", " ".join(piece.split()).strip(_WRAPPING)).strip(_WRAPPING)
            if len(entry) > MAX_PHRASE_CHARACTERS:
                raise RelvizError(f"“{entry[:40]}…” is longer than the limit of {MAX_PHRASE_CHARACTERS} characters.")
            if entry:
                entries.setdefault(entry.casefold(), entry)
    return list(entries.values())


def predicate_list(typed: str | Iterable[str] | None) -> list[str]:
    """The entries, if they can be scored. This needs no model, so it goes before any costly work."""
    return _checked(split_list(typed), MAX_PREDICATES, "predicates")


def name_list(typed: str | Iterable[str] | None) -> list[str]:
    """As `predicate_list`, for the names of objects."""
    return _checked(split_list(typed), MAX_OBJECT_NAMES, "object names")


def read_list(path: str | Path) -> list[str]:
    """The entries of a text file. Lines that start with # are comments, and a column may have a heading."""
    lines = read_text(path, MAX_LIST_BYTES).splitlines()
    entries = split_list(line for line in lines if not line.lstrip(_WRAPPING).startswith(("#", "sep=")))
    if entries and _HEADING.fullmatch(entries[0]):
        del entries[0]
    if not entries:
        raise RelvizError(f"{Path(path).name} lists nothing.")
    return entries


def _checked(entries: list[str], limit: int, what: str) -> list[str]:
    if len(entries) > limit:
        raise RelvizError(f"{len(entries)} {what} are more than the limit of {limit}.")
    for entry in entries:
        check(parse(entry))
    return entries
