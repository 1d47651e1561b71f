"""Facts that users add to the graph from a table of their own."""

import re
from collections.abc import Iterable
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.tables import read_table
from relviz.knowledge.graph import USER, KnowledgeGraph
from relviz.language.phrases import check, parse, plain
from relviz.limits import MAX_FACTS, MAX_LIST_BYTES, MAX_PHRASE_CHARACTERS
from relviz.scene import Fact

_HEADINGS = (
    ("subject",),
    ("predicate", "relation", "relationship", "verb"),
    ("object",),
    ("count", "instances", "weight"),
)
_TITLE_ROWS = 50
_COUNT = re.compile(r"\d{1,9}([.,]\d{1,2})?")


def load_graph(facts: Iterable[str | Path] = ()) -> KnowledgeGraph:
    """The shipped graph, with the facts in these files."""
    added = [fact for path in facts for fact in read_facts(path)]
    graph = KnowledgeGraph.load()
    return graph.with_facts(added) if added else graph


def read_facts(path: str | Path) -> list[Fact]:
    """Rows of subject, predicate, object and, if wanted, a count. A header row may name them in any order."""
    name, rows = Path(path).name, read_table(path, MAX_LIST_BYTES)
    columns: list[int | None] = [0, 1, 2, 3]
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        cells = [plain(cell) for cell in row]
        found = [next((cells.index(word) for word in words if word in cells), None) for words in _HEADINGS]
        if found[:3].count(None) == 1:
            raise RelvizError(f"{name} has no column named {_HEADINGS[found.index(None)][0]}.")
        if None not in found[:3]:
            columns, rows = found, [other for other in rows[number + 1 :] if other != row]
            break
    if not rows:
        raise RelvizError(f"{name} holds no facts: each row needs a subject, a predicate and an object.")
    if len(rows) > MAX_FACTS:
        raise RelvizError(f"{name} holds {len(rows):,} facts, and the limit is {MAX_FACTS:,}.")
    facts = []
    for row in rows:
        try:
            facts.append(_fact(*(row[at] if at is not None and at < len(row) else "" for at in columns)))
        except RelvizError as error:
            raise RelvizError(f"{name}, row “{', '.join(filter(None, row))[:80]}”: {error}") from error
    return facts


def _fact(subject: str, predicate: str, target: str, count: str) -> Fact:
    if not all(plain(cell) for cell in (subject, predicate, target)):
        raise RelvizError("a fact needs a subject, a predicate and an object.")
    if max(map(len, (subject, predicate, target))) > MAX_PHRASE_CHARACTERS:
        raise RelvizError(f"a cell may hold at most {MAX_PHRASE_CHARACTERS} characters.")
    check(parse(predicate))
    instances = float(count.replace(",", ".")) if _COUNT.fullmatch(count) else 0.0 if count else 1.0
    if not instances:
        raise RelvizError(f"the count “{count}” must be a number above 0, with no thousands separator.")
    return Fact(subject, predicate, target, instances, USER)
