"""Facts that users add to the graph from a table of their own."""

import re
from collections.abc import Iterable
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.tables import parse_number, read_table
from relviz.knowledge.graph import USER, KnowledgeGraph
from relviz.language.lists import without_camel_case
from relviz.language.phrases import check, parse, plain
from relviz.limits import MAX_FACTS, MAX_LIST_BYTES, MAX_PHRASE_CHARACTERS
from relviz.scene import Fact

# The headings of each column. Where a table has several, the first here counts.
_HEADINGS = (
    "subject subj sub head entity1 node1 source from start h s".split(),
    "predicate relation relationship verb pred rel action edge property label r p".split(),
    "object obj tail entity2 node2 target to end t o".split(),
    "count instances weight frequency freq n".split(),
)
_TITLE_ROWS = 50
_COUNT = re.compile(r"\d{1,9}([.,]\d+)?([eE][-+]?0?\d)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def load_graph(facts: Iterable[str | Path] = ()) -> KnowledgeGraph:
    """The shipped graph, with the facts in these files."""
    added = [fact for path in facts for fact in read_facts(path)]
    graph = KnowledgeGraph.load()
    return graph.with_facts(added) if added else graph


def read_facts(path: str | Path) -> list[Fact]:
    """Rows of subject, predicate, object and, if wanted, a count. A header row may name them in any order."""
    name = Path(path).name
    rows = _under_headings([row for row in read_table(path, MAX_LIST_BYTES) if not row[0].startswith("#")], name)
    if not rows:
        raise RelvizError(f"{name} holds no facts: each row needs a subject, a predicate and an object.")
    if len(rows) > MAX_FACTS:
        raise RelvizError(f"{name} holds {len(rows):,} facts, and the limit is {MAX_FACTS:,}.")
    # 1.875 may be a decimal or a thousand and more, unless a count such as 0.875 or 2.5 shows which.
    decimal_marks = {mark for *_, count in rows for mark in ".," if mark in count and not _GROUPED.fullmatch(count)}
    facts = []
    for subject, predicate, target, count in rows:
        try:
            facts.append(_fact(subject, without_camel_case(predicate), target, _instances(count, decimal_marks)))
        except RelvizError as error:
            cells = ", ".join(filter(None, (subject, predicate, target, count)))
            raise RelvizError(f"{name}, row “{cells[:80]}”: {error}") from error
    return facts


def _under_headings(rows: list[list[str]], name: str) -> list[list[str]]:
    """The subject, predicate, object and count of each row: by the headings, or in that order if there are none."""
    columns: list[int | None] = [0, 1, 2, 3]
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        cells = [_heading(cell) for cell in row]
        found = [next((cells.index(word) for word in words if word in cells), None) for words in _HEADINGS]
        if None not in found[:3]:
            columns, rows = found, [other for other in rows[number + 1 :] if other != row]
            break
        if sum(map(bool, row)) >= 3:
            # The first full row is a fact, unless it has a word that only a heading would have, or two headings.
            if {"subject", "predicate", "relation", "relationship"} & set(cells) or found[:3].count(None) == 1:
                raise RelvizError(f"{name} has no column named {_HEADINGS[found.index(None)][0]}.")
            break
    return [[row[at] if at is not None and at < len(row) else "" for at in columns] for row in rows]


def _heading(cell: str) -> str:
    """The word that matters in a heading: "head" in "Head entity", and "subject" in "subjectName" or "Subjects"."""
    words = re.sub(r" (name|label|class|category|type|entity|node|text)$", "", plain(without_camel_case(cell)))
    return re.sub(r"(subject|object|predicate|relation)s$", r"\1", words).replace(" ", "")


def _instances(count: str, decimal_marks: set[str]) -> float:
    grouped = _GROUPED.fullmatch(count)
    if grouped and grouped[1] not in decimal_marks:
        raise RelvizError(f"“{count}” may have a thousands separator: write it without one, or with a fourth decimal.")
    if count and not (_COUNT.fullmatch(count) and parse_number(count)):
        raise RelvizError(f"the count “{count}” must be a number above 0.")
    return parse_number(count or "1")


def _fact(subject: str, predicate: str, target: str, instances: float) -> Fact:
    if not all(plain(cell) for cell in (subject, predicate, target)):
        raise RelvizError("a fact needs a subject, a predicate and an object.")
    if max(map(len, (subject, predicate, target))) > MAX_PHRASE_CHARACTERS:
        raise RelvizError(f"a cell may hold at most {MAX_PHRASE_CHARACTERS} characters.")
    check(parse(predicate))
    return Fact(subject, predicate, target, instances, USER)
