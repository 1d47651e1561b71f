"""Tell a box file's format from its contents, and read it once however many photos it serves."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pydantic import ValidationError

from relviz.errors import RelvizError, first_problem
from relviz.io.box_files.entries import Entry, NotBoxes
from relviz.io.box_files.formats import coco, cvat, label_studio, mot, roboflow, table, voc, yolo
from relviz.io.box_files.names import entry_keys, stem, video_keys
from relviz.io.tables import is_number, open_text, parse_json, read_text, table_rows
from relviz.scene import SceneGraph

_HEAD_ROWS = 50
_KEPT_FILES = 4  # A data set has a file for each of its splits.


class BoxFile:
    """A file's entries.

    By the keys that `names.py` makes, `by_name` finds those of a photo or a video, and `by_video` those of its frames.
    """

    def __init__(self, path: Path, entries: list[Entry]) -> None:
        self.path, self.entries = path, entries
        self.by_name: dict[str, list[Entry]] = defaultdict(list)
        self.by_video: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            for key in entry_keys(entry.name) if entry.name else ():
                self.by_name[key].append(entry)
            for key in [stem(entry.video)] if entry.video else set(video_keys(entry.name)):
                self.by_video[key] += [] if entry.sequence else [entry]


_recent_files: dict[tuple[Path, int, int], BoxFile] = {}
_lock = threading.Lock()


def serves_many(path: Path) -> bool:
    """Whether a file or a folder says which media its boxes are for, so that it can be given with several."""
    if path.is_dir():
        return True
    entries = read_given(path).entries
    return all(entry.name and not entry.scene for entry in entries)


def read_given(path: Path) -> BoxFile:
    """A file that was given on its own. In a folder an empty one means "no objects", but here a failed export."""
    file = read_file(path)
    if not any(entry.name or entry.labels or entry.scene for entry in file.entries):
        raise RelvizError(f"{path.name} holds no boxes.")
    return file


def read_file(path: Path) -> BoxFile:
    """The last few files with several entries are remembered until they change."""
    try:
        status = path.stat()
    except OSError as error:
        raise RelvizError(f"{path.name} cannot be read: {error.strerror}.") from error
    key = path.absolute(), status.st_mtime_ns, status.st_size
    file = _recent_files.get(key) or BoxFile(path.absolute(), _entries(path))
    if len(file.entries) > 1:
        with _lock:
            _recent_files[key] = file
            if len(_recent_files) > _KEPT_FILES:
                del _recent_files[next(iter(_recent_files))]
    return file


def _entries(path: Path) -> list[Entry]:
    if path.suffix.lower() == ".zip":
        raise RelvizError(f"{path.name} is an archive: unpack it, and give the folder or the file of boxes in it.")
    with open_text(path) as file:
        opening = file.read(4096).lstrip()[:1]
    try:
        if opening in ("{", "[") or path.suffix.lower() == ".json":
            return _json(parse_json(read_text(path), path.name), path)
        return _xml(read_text(path), path.name) if opening == "<" else _text(path)
    except ValidationError as error:
        raise RelvizError(f"{path.name} departs from its format ({first_problem(error)}).") from error
    except (ValueError, OverflowError) as error:
        raise RelvizError(f"{path.name} has a box that cannot be read ({str(error)[:100]}).") from error


def _json(data: Any, path: Path) -> list[Entry]:
    if isinstance(data, dict) and data.keys() & {"format", "media"} and "annotations" not in data:
        scene = SceneGraph.from_dict(data, path.name)
        size = scene.media.width, scene.media.height
        return [Entry(scene.media.name, size, sequence=scene.media.kind == "video", scene=scene)]
    records = data if isinstance(data, list) else [data]
    if not records:
        return [Entry()]
    if all(isinstance(record, list) for record in records):
        return table.from_frames(records, path)
    if not all(isinstance(record, dict) for record in records):
        raise NotBoxes(path.name)
    keys = records[0].keys()
    if label_studio.fits(records[0]):
        return label_studio.read(records, path.name)
    if "predictions" in keys:
        return roboflow.read_predictions(records)
    if "annotations" in keys:
        return coco.read(data) if isinstance(data, dict) and "image" not in keys else roboflow.read_createml(records)
    if {"image_id", "bbox"} <= keys:
        raise RelvizError(f"{path.name} is a bare list: COCO JSON needs its images, annotations and categories.")
    return table.from_records(records, path)


def _xml(text: str, name: str) -> list[Entry]:
    if "<!ENTITY" in text:  # No tool writes them, and they can swell a small file beyond any memory.
        raise RelvizError(f"{name} defines XML entities, which relviz does not expand.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise RelvizError(f"{name} is not valid XML ({error}).") from error
    if root.tag not in ("annotation", "annotations"):
        raise NotBoxes(name)
    return [voc.read(root)] if root.tag == "annotation" else cvat.read(root, name)


def _text(path: Path) -> list[Entry]:
    with closing(table_rows(path)) as source:
        rows: Iterator[list[str]] = (row[0].split() if len(row) == 1 else row for row in source)
        head = list(islice(rows, _HEAD_ROWS))
        if not head:  # This is how YOLO says that a photo has no objects.
            return [Entry()]
        for number, row in enumerate(head):
            below = chain(head[number + 1 :], rows)
            if label_studio.fits(dict.fromkeys(row)):
                return label_studio.read_csv(row, below, path.name)
            if table.columns_of(row):
                return table.read(row, below, path)
        head, rows = _without_headings(head, rows)
        if not head:
            raise NotBoxes(path.name)
        if yolo.fits(head):
            return [yolo.read(chain(head, rows), path)]
        return mot.read(head, rows, path)


def _without_headings(head: list[list[str]], rows: Iterator[list[str]]) -> tuple[list[list[str]], Iterator[list[str]]]:
    """The first rows and the rest, without comments, a title, or the numbers that pandas gives to rows and columns."""
    head, rows = [row for row in head if row[0][:1] != "#"], (row for row in rows if row[0][:1] != "#")
    while head and sum(map(is_number, head[0])) < 4:
        if len([cell for cell in head.pop(0) if cell]) >= 5 and head and sum(map(is_number, head[0])) >= 4:
            return [], rows  # Headings that are not known leave the columns' meaning open.
    if head:
        indexed = not head[0][0]
        if head[0][indexed:] == [str(number) for number in range(len(head[0]) - indexed)]:
            return [row[indexed:] for row in head[1:]], (row[indexed:] for row in rows)
    return head, rows
