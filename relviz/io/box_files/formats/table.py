"""Tables whose headings name their columns, and JSON records with the same fields.

These are supervision's CSV and JSON, Ultralytics' CSV and JSON, Roboflow's TensorFlow CSV, and people's own.
"""

import mimetypes
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from relviz.errors import RelvizError
from relviz.io.box_files.class_names import class_namer
from relviz.io.box_files.entries import FRACTIONS, Corners, Entry, NotBoxes, around, from_centre, from_corner
from relviz.io.box_files.formats.records import stated_size
from relviz.io.box_files.names import is_media
from relviz.io.tables import is_number, parse_number

# Each column's headings, without spaces and punctuation. Where a table has several, the first here counts.
_HEADINGS = {
    "file": "filename file imagename imagepath imagefile image img photo path videoname video imageid videoid",
    "frame": "frame frameid framenumber framenum frameno frameindex frameidx",
    "id": "trackid trackerid targetid objectid instanceid track identity id",
    "left": "left bbleft bboxleft x1 xmin minx xtl bboxx x",
    "top": "top bbtop bboxtop y1 ymin miny ytl bboxy y",
    "right": "right x2 xmax maxx xbr",
    "bottom": "bottom y2 ymax maxy ybr",
    "x": "xcenter centerx xcentre centrex cx xc",
    "y": "ycenter centery ycentre centrey cy yc",
    "width": "bbwidth bboxwidth bboxw boxwidth w width",
    "height": "bbheight bboxheight bboxh boxheight h height",
    "box": "box",
    "picture_width": "imagewidth imgwidth framewidth",
    "picture_height": "imageheight imgheight frameheight",
    "score": "score conf confidence probability prob",
    "label": "classname labelname categoryname label class category name object objectname objectcategory type "
    "classid categoryid labelid cls",
}
_SHAPES = ("left top right bottom", "left top width height", "x y width height", "box")
_CORNER = re.compile(r"""["'][xy]\d["']\s*:\s*([-+.\deE]+)""")
_GROUPED = re.compile(r"[1-9]\d?[.,]\d{3}([.,]\d+)?")


def columns_of(headings: Sequence[str], first_row: Sequence[str] = ()) -> dict[str, int]:
    """The place of each column, or nothing if the headings give no box.

    `first_row` shows which column has the file names, and which has a class's name where another has its number.
    """
    plain = [_plain(heading) for heading in headings]
    found = {
        column: [plain.index(word) for word in words.split() if word in plain] for column, words in _HEADINGS.items()
    }
    files = [at for at, cell in enumerate(first_row) if is_media(cell)]
    numbers = [at for at, cell in enumerate(first_row) if is_number(cell)]
    found["file"] = [at for at in found["file"] if at in files] or files or found["file"]
    found["label"] = sorted((at for at in found["label"] if at not in files), key=numbers.__contains__)
    columns = {column: places[0] for column, places in found.items() if places}
    return columns if any(set(shape.split()) <= columns.keys() for shape in _SHAPES) and len(plain) > 1 else {}


def read(headings: list[str], rows: Iterable[list[str]], path: Path) -> list[Entry]:
    """Comments, totals, and the repeated headings of files that were joined are passed over."""
    rows = (row for row in rows if row != headings and row[0][:1] != "#" and row[0].lower() != "total")
    first = next(rows, None)
    if first is None:
        return [Entry()]
    if not (columns := columns_of(headings, first)):
        raise NotBoxes(path.name)
    entries = read_rows(columns, chain([first], rows), path, class_namer(path))
    plain = set(map(_plain, headings))
    # An index counts from 0, as supervision's does, but for VisDrone's, which stands beside a target_id.
    first_frame = 0 if plain & {"frameindex", "frameidx"} and "targetid" not in plain else 1
    fractions = all(abs(entry.table[:, 2:]).max(initial=0) <= 1.1 for entry in entries)
    for entry in entries:
        entry.first_frame, entry.size = first_frame, FRACTIONS if fractions else entry.size
    return entries


def from_records(records: list[dict[str, Any]], path: Path) -> list[Entry]:
    headings = list(dict.fromkeys(key for record in records for key in record))
    rows = (["" if record.get(key) is None else str(record[key]) for key in headings] for record in records)
    if not columns_of(headings):
        raise NotBoxes(path.name)
    return read(headings, rows, path)


def from_frames(frames: list[list[Any]], path: Path) -> list[Entry]:
    """A list of records for each frame of a video, which is what Ultralytics gives."""
    if not all(isinstance(record, dict) for records in frames for record in records):
        raise NotBoxes(path.name)
    records = [{"frame_index": number, **record} for number, records in enumerate(frames) for record in records]
    return from_records(records, path) if records else [Entry()]


def read_rows(
    columns: dict[str, int], rows: Iterable[list[str]], path: Path, name: Callable[[str], str]
) -> list[Entry]:
    """An entry for each file that the rows name. `name` turns a class into its name."""
    entries: dict[str, Entry] = {}
    places = list(columns.items())
    for row in _without_thousands(rows, path.name):
        cells = {column: row[at] for column, at in places if at < len(row) and row[at]}
        try:
            frame, file = parse_number(cells["frame"]) if "frame" in columns else 0, cells.get("file", "")
            if (entry := entries.get(file)) is None:
                entry = entries[file] = Entry(file, sequence="frame" in columns)
                if entry.sequence and (mimetypes.guess_type(file)[0] or "").startswith("image"):
                    entry.sequence, entry.frame = False, int(frame)
            if not cells.keys() & {"left", "x", "box"} and not cells.keys() & {"top", "y"}:
                continue  # A picture or a frame with no objects.
            corners, score = _corners(cells, entry), parse_number(cells["score"]) if "score" in cells else 1.0
            entry.add(corners, name(cells.get("label", "")), score, cells.get("id"), frame * entry.sequence)
        except (KeyError, ValueError) as error:
            wanted = ", ".join(sorted(columns, key=columns.__getitem__)[:6])
            raise RelvizError(f"{path.name} has a row that is not {wanted}: “{', '.join(row)[:80]}”.") from error
    return list(entries.values())


def _corners(cells: dict[str, str], entry: Entry) -> Corners:
    """A row's box. If the row states the picture's size, that goes to `entry`."""
    if "picture_width" in cells:
        entry.size = stated_size(parse_number(cells["picture_width"]), parse_number(cells["picture_height"]))
    if "box" in cells and (points := _CORNER.findall(cells["box"])):
        return around([parse_number(side) for side in points])
    if "right" not in cells:
        size = parse_number(cells["width"]), parse_number(cells["height"])
        if "left" in cells:
            return from_corner(parse_number(cells["left"]), parse_number(cells["top"]), *size)
        return from_centre(parse_number(cells["x"]), parse_number(cells["y"]), *size)
    x1, y1, x2, y2 = (parse_number(cells[side]) for side in ("left", "top", "right", "bottom"))
    if "width" in cells and "height" in cells:
        # Beside both corners, a width and a height that are not the box's are the picture's.
        width, height = parse_number(cells["width"]), parse_number(cells["height"])
        if max(abs(width - (x2 - x1)), abs(height - (y2 - y1))) > 2:
            entry.size = entry.size or stated_size(width, height)
    return x1, y1, x2, y2


def _without_thousands(rows: Iterable[list[str]], name: str) -> Iterator[list[str]]:
    """The same rows, but a mark that only ever stands as in 1,108 is refused: it may part thousands or decimals."""
    ambiguous = {",": "", ".": ""}
    for row in rows:
        text = "".join(row)
        for mark in [mark for mark in ambiguous if mark in text]:
            marked = [cell for cell in row if mark in cell and cell != f"1{mark}000" and re.fullmatch(r"[\d.,]+", cell)]
            if not all(_GROUPED.fullmatch(cell) and cell.index(mark) <= 2 for cell in marked):
                del ambiguous[mark]
            elif marked:
                ambiguous[mark] = ambiguous[mark] or marked[0]
        yield row
    if number := max(ambiguous.values(), default=""):
        raise RelvizError(f"{name} has the ambiguous number {number}: save it without thousands separators.")


def _plain(heading: str) -> str:
    """A heading's letters and digits, without a unit in brackets."""
    return re.sub(r"\(.*?\)|[^a-z0-9]", "", heading.lower())
