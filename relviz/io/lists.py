"""Files that list predicates or classes, as people save them and as data sets ship them."""

import re
from pathlib import Path
from typing import Any

import yaml

from relviz.errors import RelvizError
from relviz.io.tables import is_number, parse_json, read_table, read_text
from relviz.language.lists import ID, split_list, with_ids
from relviz.language.phrases import plain
from relviz.limits import MAX_LIST_BYTES

# What a column of entries is called. Where a table has several, the first here counts.
_PREDICATE_HEADINGS = ("predicate", "relation", "relationship", "verb", "action")
_HEADINGS = (*_PREDICATE_HEADINGS, "name", "label", "class", "category", "object")
_TITLE_ROWS = 5


def read_list(path: str | Path) -> list[str]:
    """The entries of a text file, a table's column, or a list in JSON, YAML or a TensorFlow label map."""
    path = Path(path)
    entries = [entry for entry in split_list(_lines(path)) if entry != "__background__"]
    if not entries:
        raise RelvizError(f"{path.name} lists nothing.")
    return entries


def read_classes(path: Path, first: int) -> dict[int, str]:
    """Class names by number: the numbers that the file gives, or else those of its lines, counted from `first`."""
    if path.suffix.lower() in (".yaml", ".yml"):
        names = _names(_yaml(path), path)
        return {number: name for number, name in names.items() if isinstance(number, int)}
    lines = [line.strip() for line in read_text(path, MAX_LIST_BYTES).splitlines() if line.strip()[:1] not in "#"]
    numbered = with_ids(lines)
    if numbered and all(id.isdecimal() for id in numbered):
        return {int(id): name for id, name in numbered.items()}
    return dict(enumerate(lines, first))


def _lines(path: Path) -> list[str]:
    match path.suffix.lower():
        case ".json":
            return list(_names(parse_json(read_text(path, MAX_LIST_BYTES), path.name), path).values())
        case ".yaml" | ".yml":
            return list(_names(_yaml(path), path).values())
        case ".pbtxt":
            items = re.split(r"\}", read_text(path, MAX_LIST_BYTES))
            fields = (dict(re.findall(r"""(\w*name)\s*:\s*["'](.*?)["']\s""", f"{item} ")) for item in items)
            return [names.get("display_name") or names.get("name", "") for names in fields]
    return _column([row for row in read_table(path, MAX_LIST_BYTES) if not row[0].startswith("#")])


def _column(rows: list[list[str]]) -> list[str]:
    """The column under a heading, or else the one beside the ids. With neither, every cell is an entry."""
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        headings, below = [_heading(cell) for cell in row], [other for other in rows[number + 1 :] if other != row]
        several = sum(map(bool, row)) > 1
        # Below a title, a lone "label" or "object" may as well be an entry.
        for word in _HEADINGS if several or number == 0 else _PREDICATE_HEADINGS:
            for at in (at for at, heading in enumerate(headings) if heading == word):
                cells = [other[at] for other in below if at < len(other) and other[at]]
                if not several and all(sum(map(bool, other)) == 1 for other in below):
                    return [max(other) for other in below]
                if several and not all(map(_is_id, cells)):
                    return cells
                if not several:
                    return _column(below)
        if several:
            break
    filled = [[cell for cell in row if cell] for row in rows]
    if len(filled) > 1 and all(len(row) > 1 and any(map(_is_id, row)) for row in filled[1:]):
        # A first row with no id is their heading.
        return [next((cell for cell in row if not _is_id(cell)), "") for row in filled if any(map(_is_id, row))]
    return [",".join(row) for row in filled]


def _heading(cell: str) -> str:
    """The word that matters in a heading: "predicate" in "Predicates:" or "predicate_name"."""
    words = re.fullmatch(r"(?:display )?(\w+?)(?:(?<=ss)es|(?<!s)s)?(?: ?(?:name|label|text)s?)?", plain(cell))
    return words[1].replace("categorie", "category") if words else ""


def _is_id(cell: str) -> bool:
    return is_number(cell) or bool(re.fullmatch(ID, cell))


def _yaml(path: Path) -> Any:
    try:
        return yaml.load(read_text(path, MAX_LIST_BYTES), yaml.BaseLoader)  # All is text: "on" is no Boolean.
    except (yaml.YAMLError, RecursionError) as error:
        raise RelvizError(f"{path.name} is not valid YAML ({' '.join(str(error).split())[:100]}).") from error


def _names(data: Any, path: Path) -> dict[int | str, str]:
    """The names by id in a list, in a mapping either way round, or in one of those under a key such as `names`."""
    if isinstance(data, dict):
        nested = {_heading(key): value for key, value in data.items() if isinstance(value, list | dict)}
        data = next((nested[word] for word in _HEADINGS if word in nested), data)
    pairs = list(enumerate(data) if isinstance(data, list) else data.items() if isinstance(data, dict) else [(0, None)])
    if pairs and all(
        isinstance(value, int | str) and _is_id(str(value)) and not _is_id(str(key)) for key, value in pairs
    ):
        pairs = [(value, key) for key, value in pairs]
    names = {key: value.get("name") if isinstance(value, dict) else value for key, value in pairs}
    if not all(isinstance(name, str) and _is_id(str(key)) for key, name in names.items()):
        raise RelvizError(f"{path.name} is neither a list of names nor a mapping between names and their ids.")
    return {int(key) if str(key).isdecimal() else key: str(name) for key, name in names.items()}
