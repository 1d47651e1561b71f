"""Label Studio's JSON, JSON-MIN and CSV. Boxes are percentages of the picture, and a video's are keyframes."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from pydantic import AliasChoices, Field

from relviz.errors import RelvizError
from relviz.io.box_files.entries import FRACTIONS, Corners, Entry, around, from_corner, rotated
from relviz.io.box_files.formats.records import Record, stated_size
from relviz.io.box_files.names import is_media


class _Keyframe(Record):
    frame: int = Field(ge=1)
    x: float
    y: float
    width: float
    height: float
    rotation: float = 0
    time: float | None = None
    enabled: bool = True


class _Region(Record):
    """A result's `value` together with its other fields, which is how JSON-MIN has it."""

    x: float | None = None
    y: float = 0
    width: float = 0
    height: float = 0
    rotation: float = 0
    points: list[tuple[float, float]] = Field([])
    sequence: list[_Keyframe] = Field([])
    frames: float | None = Field(None, alias="framesCount")
    duration: float | None = None
    original_width: float | None = None
    original_height: float | None = None
    score: float | None = None
    labels: list[str] = Field([], validation_alias=AliasChoices("rectanglelabels", "polygonlabels", "labels"))


class _Result(Record):
    id: str | None = None
    value: dict[str, Any] = Field({})
    original_width: float | None = None
    original_height: float | None = None
    score: float | None = None


class _Annotation(Record):
    result: list[_Result] = Field([])
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(Record):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field([], validation_alias=AliasChoices("annotations", "completions"))
    predictions: list[_Annotation | int] = Field([])  # An export may hold their ids alone.


def fits(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) or {"annotation_id", "annotator"} <= record.keys()


def read(records: list[dict[str, Any]], name: str) -> list[Entry]:
    """An entry for each annotation, so that a task which two people labelled is refused as ambiguous."""
    entries = []
    for record in records:
        if isinstance(record.get("data"), dict):
            task = _Task.model_validate(record)
            entries += [_entry(task.data, _regions(annotation), name) for annotation in _annotations(task)]
        else:
            lists = (value for value in record.values() if isinstance(value, list))
            entries.append(_entry(record, (item for items in lists for item in items if isinstance(item, dict)), name))
    return entries


def read_csv(headings: list[str], rows: Iterable[list[str]], name: str) -> list[Entry]:
    """The CSV is JSON-MIN with a task in each row."""
    cells = ([json.loads(cell) if cell.startswith("[{") else cell for cell in row] for row in rows)
    return read([dict(zip(headings, row, strict=False)) for row in cells], name)


def _annotations(task: _Task) -> list[_Annotation]:
    """Those marked as ground truth, or else those that were not skipped, or else the model's."""
    made = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    predicted = [prediction for prediction in task.predictions if isinstance(prediction, _Annotation)]
    return [annotation for annotation in made if annotation.ground_truth] or made or predicted


def _regions(annotation: _Annotation) -> Iterator[dict[str, Any]]:
    """A shape and its label may be two results with one id."""
    regions: dict[object, dict[str, Any]] = defaultdict(dict)
    for number, result in enumerate(annotation.result):
        regions[result.id or number] |= result.model_dump(exclude_none=True) | result.value
    return iter(regions.values())


def _entry(data: dict[str, Any], regions: Iterable[dict[str, Any]], name: str) -> Entry:
    addresses = (unquote(text.split("?d=")[-1].split("?")[0]) for text in data.values() if isinstance(text, str))
    entry = Entry(next(filter(is_media, addresses), ""), FRACTIONS)
    for number, region in enumerate(map(_Region.model_validate, regions)):
        label, score = "".join(region.labels[:1]), region.score or 1.0
        if region.sequence:
            if any(key.rotation % 360 for key in region.sequence):
                raise RelvizError(f"{name} has rotated boxes in a video, and lacks the size that would place them.")
            _add_keyframes(entry, region, label, score, number)
        elif region.points or (region.x is not None and region.height):
            entry.size = stated_size(region.original_width, region.original_height) or entry.size
            entry.add(_corners(region, entry.size or FRACTIONS), label, score)
    return entry


def _corners(region: _Region, size: tuple[float, float]) -> Corners:
    """A rectangle turns about its top left corner."""
    across, down = size[0] / 100, size[1] / 100
    if region.x is None:
        return around([side for x, y in region.points for side in (x * across, y * down)])
    corners = from_corner(region.x * across, region.y * down, region.width * across, region.height * down)
    return rotated(corners, region.rotation, corners[:2])


def _add_keyframes(entry: Entry, region: _Region, label: str, score: float, id: int) -> None:
    """Frames count from 1 at the rate of the labelling interface, which is 24 unless set, whatever the video's."""
    keys = {key.frame: key for key in region.sequence}
    last = keys[max(keys)]
    frames, seconds = (region.frames, region.duration) if region.frames and region.duration else (last.frame, last.time)
    if not entry.rate and not (seconds and 0 < frames / seconds < 1000):
        raise ValueError("a video region needs its framesCount and duration, or the time of its keyframes")
    entry.sequence, entry.rate = True, entry.rate or frames / (seconds or 1)
    for frame, key in keys.items():
        entry.add(from_corner(key.x / 100, key.y / 100, key.width / 100, key.height / 100), label, score, id, frame)
        if not key.enabled and frame + 1 not in keys:
            entry.add_exit(label, score, id, frame + 1)
