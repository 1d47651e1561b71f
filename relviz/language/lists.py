"""Lists of predicates or object names, as people type and paste them."""

import re
from collections.abc import Iterable

from relviz.errors import RelvizError
from relviz.language.phrases import check, check_script, parse
from relviz.limits import MAX_OBJECT_NAMES, MAX_PHRASE_CHARACTERS, MAX_PREDICATES

ID = r"\d{1,9}|[a-zA-Z]\d{2,9}|/[mg]/\w+"
"""How data sets number their classes: 7, Charades' c007, WordNet's n02084071 and Open Images' /m/0bt9lr."""

_WITH_ID = (
    re.compile(rf"(?P<id>{ID})[\s,;:.)=-]+(?P<entry>[^\W\d].*|[\"'].*)"),
    re.compile(rf"(?P<entry>[^\W\d][^\d]*?)(?:\s|[,;:=]\s?)(?P<id>{ID})"),
)
_CAMEL_CASE = re.compile("[A-Za-z][a-z]+[A-Z][A-Za-z]*")
_SEPARATORS = re.compile(r"[,;\t\r\n，；、\u2028]")
_BULLET = re.compile(r"^([-*•–]|\d+[.)])\s+")
_WRAPPING = " \"'“”‘’[]\ufeff\u200b"


def split_list(typed: str | Iterable[str] | None) -> list[str]:
    """The entries as typed, less stray spaces, quotes, bullets, ids, camel case and repeats in any capitals."""
    entries: dict[str, str] = {}
    texts = [typed] if isinstance(typed, str) else typed or []
    lines = [" ".join(line.replace("\t", ",").split()) for text in texts for line in text.splitlines() if line.strip()]
    for line in with_ids(lines).values() or lines:
        for piece in _SEPARATORS.split(line):
            entry = _BULLET.sub("", " ".join(piece.split()).strip(_WRAPPING)).strip(_WRAPPING)
            if len(entry) > MAX_PHRASE_CHARACTERS:
                raise RelvizError(f"“{entry[:40]}…” is longer than the limit of {MAX_PHRASE_CHARACTERS} characters.")
            if entry := without_camel_case(entry):
                entries.setdefault(entry.casefold(), entry)
    return list(entries.values())


def predicate_list(typed: str | Iterable[str] | None) -> list[str]:
    """The entries, if they can be scored. This needs no model, so it goes before any costly work."""
    entries = _limited(split_list(typed), MAX_PREDICATES, "predicates")
    for entry in entries:
        check(parse(entry))
    return entries


def name_list(typed: str | Iterable[str] | None) -> list[str]:
    """The entries, if they can name objects. Unlike a predicate, "no parking sign" is no negation."""
    entries = _limited(split_list(typed), MAX_OBJECT_NAMES, "object names")
    for entry in entries:
        check_script(entry)
    return entries


def with_ids(lines: list[str]) -> dict[str, str]:
    """The entries by id, if each of several lines has its own id before or after its entry. Otherwise nothing."""
    for pattern in _WITH_ID:
        found = {match["id"]: match["entry"] for match in map(pattern.fullmatch, lines) if match}
        # The numbers of "player 1" and "player 2" are part of their names.
        if len(found) == len(lines) > 1 and (pattern is _WITH_ID[0] or len(set(found.values())) == len(found)):
            return found
    return {}


def without_camel_case(entry: str) -> str:
    """ "inFrontOf" is "in front of", and "iPhone" stays."""
    return (
        " ".join(re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", entry)).lower() if _CAMEL_CASE.fullmatch(entry) else entry
    )


def _limited(entries: list[str], limit: int, what: str) -> list[str]:
    if len(entries) > limit:
        raise RelvizError(f"{len(entries)} {what} are more than the limit of {limit}.")
    return entries
