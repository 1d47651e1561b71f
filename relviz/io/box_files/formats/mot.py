"""Tables without headings, whose columns are known by their order: MOT's, and two for photos.

MOTChallenge, CVAT, ByteTrack, BoxMOT and VisDrone agree on MOT's first seven columns and on none after them.
"""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from relviz.io.box_files.class_names import class_namer
from relviz.io.box_files.entries import Entry, NotBoxes
from relviz.io.box_files.formats import table
from relviz.io.box_files.names import is_media
from relviz.io.tables import is_number, parse_number

_MOT = ["frame", "id", "left", "top", "width", "height", "score", "label"]
_VISDRONE_PHOTO = ["left", "top", "width", "height", "score"]
_RETINANET = ["file", "left", "top", "right", "bottom", "label"]


def read(head: list[list[str]], rest: Iterator[list[str]], path: Path) -> list[Entry]:
    """`head` are the first rows, which decide the format."""
    first = [cell for cell in head[0] if cell]
    if is_media(first[0]) and len(first) == 6 and not is_number(first[5]):
        columns = _RETINANET
    elif all(map(_is_visdrone_photo, head)):
        columns = _VISDRONE_PHOTO
    elif len(first) < 6 or not is_number(first[0]):
        raise NotBoxes(path.name)
    else:
        columns = [*_MOT[:6], "label", "score"] if len(first) > 6 and not is_number(first[6]) else _MOT
    # CVAT's nine columns number the lines of labels.txt from 1. No other table here says what its numbers mean.
    name = class_namer(path, ("labels.txt",) if len(first) == 9 else (), first=1)
    return table.read_rows({column: at for at, column in enumerate(columns)}, chain(head, rest), path, name)


def _is_visdrone_photo(row: list[str]) -> bool:
    """Its box is followed by a score, a class, truncation and occlusion. As MOT, it would be a pixel wide."""
    cells = [cell for cell in row if cell]
    if len(cells) != 8 or not all(map(is_number, cells)):
        return False
    score, category, truncation, occlusion = map(parse_number, cells[4:])
    return 0 <= score <= 1 and category in range(12) and truncation in (-1, 0, 1) and occlusion in (-1, 0, 1, 2)
