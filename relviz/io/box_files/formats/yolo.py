"""YOLO's text: a class, then a box's centre and size as fractions of the picture. One file holds one picture.

Ultralytics also writes an outline in place of the box, or keypoints after it, and may add a score and a track id.
"""

from collections.abc import Iterable
from pathlib import Path

from relviz.io.box_files.class_names import class_namer, lists_beside
from relviz.io.box_files.entries import FRACTIONS, Corners, Entry, around, from_centre
from relviz.io.tables import is_number, parse_number, read_text

_BODY_KEYPOINTS = 17


def fits(rows: list[list[str]]) -> bool:
    """Whether the rows are YOLO's. MOT's differ by whole numbers, their ids, in the second column, and by pixels."""
    if not all(len(row) >= 5 and all(map(is_number, row[1:5])) for row in rows):
        return False
    numbers = [[parse_number(cell) for cell in row[1:5]] for row in rows]
    ids = all(row[0] % 1 == 0 for row in numbers) and any(row[0] for row in numbers) and len(rows[0]) > 5
    return not ids and all(-0.5 <= number <= 1.5 for row in numbers for number in row)


def read(rows: Iterable[list[str]], path: Path) -> Entry:
    entry, name = Entry(size=FRACTIONS), class_namer(path)
    for row in rows:
        numbers = [parse_number(cell) for cell in row[1:] if cell]
        if len(numbers) < 4:
            raise ValueError(f"the row “{' '.join(row)}” is too short")
        corners, extras = _shape(numbers, path)
        id = extras.pop() if len(extras) == 2 or (extras and extras[0] % 1 == 0) else None
        entry.add(corners, name(row[0]), extras[0] if extras else 1.0, id)
    return entry


def _shape(numbers: list[float], path: Path) -> tuple[Corners, list[float]]:
    """The box, and the score and the id if they follow it."""
    box, rest = from_centre(*numbers[:4]), numbers[4:]
    tracked = len(rest) >= 2 and rest[-1] % 1 == 0 and rest[-1] >= 1
    if len(rest) < 2 or (len(rest) == 2 and (tracked or rest[-1] == 0)):
        return box, rest
    if _has_keypoints(box, rest):
        return box, rest[len(rest) - len(rest) % 3 :]
    if any("kpt_shape" in read_text(found) for found in lists_beside(path, ("data.yaml",))):
        return box, []
    # An outline has an even count. A last 1 is its point on the picture's edge as likely as it is an id.
    end = len(numbers) - (1 if len(numbers) % 2 else 2 if tracked and rest[-1] > 1 else 0)
    return around(numbers[:end]), numbers[end:]


def _has_keypoints(box: Corners, rest: list[float]) -> bool:
    """Keypoints are x, y and either a flag from 0 to 2 or a score. Those that are in view lie in the box."""
    points = list(zip(rest[0::3], rest[1::3], rest[2::3], strict=False))
    x1, y1, x2, y2 = box
    inside = all(x1 - 0.05 <= x <= x2 + 0.05 and y1 - 0.05 <= y <= y2 + 0.05 for x, y, seen in points if seen > 0.5)
    flagged = all(seen in (0, 1, 2) for _, _, seen in points)
    return bool(points) and ((flagged and (inside or len(points) > 2)) or (inside and len(points) == _BODY_KEYPOINTS))
