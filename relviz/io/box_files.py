"""The user's own boxes: a relviz scene graph, a MOT table or COCO JSON."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, ValidationError

from relviz.errors import RelvizError, first_problem
from relviz.io.media import Photo, Video
from relviz.io.tables import parse_json, read_table, read_text
from relviz.limits import MAX_PHRASE_CHARACTERS
from relviz.scene import Array, Media, SceneGraph, Track
from relviz.scene_schema import Pixels

# MOT's columns in their order, with the headings that people give them.
_COLUMNS = {
    "frame": "frame frameid framenumber frameno frameindex",
    "id": "id trackid objectid track identity",
    "left": "left bbleft x x1 xmin",
    "top": "top bbtop y y1 ymin",
    "width": "width bbwidth w",
    "height": "height bbheight h",
    "score": "score conf confidence",
    "label": "label class classid classname category name",
    "right": "right x2 xmax",
    "bottom": "bottom y2 ymax",
}
_HEADINGS = {heading: column for column, headings in _COLUMNS.items() for heading in headings.split()}
_MOT_CLASSES = {"1": "person", "2": "person", "3": "car", "4": "bicycle", "5": "motorcycle", "7": "person"}


class _Box(NamedTuple):
    """`frame` counts from 0, and `sides` are left, top, width and height."""

    track: Hashable
    frame: int
    label: str
    score: float
    sides: tuple[float, ...]


_Key = Annotated[int | str, Field(union_mode="left_to_right")]  # 3, 3.0 and "3" are one id.


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True)


class _Image(_Record):
    id: _Key
    file_name: str = ""
    frame: int | None = Field(None, ge=0, validation_alias=AliasChoices("frame_id", "frame_index"))
    video_id: _Key | None = None


class _Annotation(_Record):
    image_id: _Key
    category_id: _Key
    bbox: tuple[Pixels, Pixels, Pixels, Pixels]
    score: float = 1.0
    track_id: _Key | None = Field(
        None, validation_alias=AliasChoices("track_id", "instance_id", AliasPath("attributes", "track_id"))
    )


class _Named(_Record):
    id: _Key
    name: Annotated[str, Field(min_length=1, validation_alias=AliasChoices("name", "file_name"))]


class Coco(_Record):
    """The one kind of file that can hold the boxes of many photos and videos."""

    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Named] = []
    videos: list[_Named] = []


def read_boxes(path: Path) -> SceneGraph | Coco | list[_Box]:
    """What a file holds, as far as that can be checked without its media."""
    text = read_text(path)
    if not text.lstrip().startswith(("{", "[")):
        return _mot(path)
    data = parse_json(text, path.name)
    if isinstance(data, list):
        raise RelvizError(f"{path.name} is a bare list: COCO JSON needs its images, annotations and categories.")
    if "annotations" not in data:
        return SceneGraph.from_dict(data, path.name)
    try:
        return Coco.model_validate(data)
    except ValidationError as error:
        raise RelvizError(f"{path.name} is not COCO JSON ({first_problem(error)}).") from error


def read_tracks(path: Path, opened: Photo | Video) -> list[Track]:
    """The tracks in a file, in the pixels and seconds of `opened`."""
    given, media = read_boxes(path), opened.media
    if isinstance(given, SceneGraph):
        tracks = _scene_tracks(given, path.name, media)
    else:
        boxes = _coco(given, path.name, media) if isinstance(given, Coco) else given
        tracks = _gather(boxes, opened.times if isinstance(opened, Video) else np.zeros(1), path.name, media)
    corner = np.array([media.width, media.height])
    if not any(((track.boxes[:, :2] < corner) & (track.boxes[:, 2:] > 1.001)).all(axis=1).any() for track in tracks):
        raise RelvizError(
            f"{path.name} has no box, in pixels, within the {media.width}x{media.height} of {media.name}."
        )
    if any(len(track.label) > MAX_PHRASE_CHARACTERS for track in tracks):
        raise RelvizError(f"{path.name} has a label of over {MAX_PHRASE_CHARACTERS} characters.")
    return tracks


def _scene_tracks(scene: SceneGraph, name: str, media: Media) -> list[Track]:
    """A scene graph knows its picture's size, so it also fits a larger or a smaller copy."""
    scale = np.array([media.width / scene.media.width, media.height / scene.media.height] * 2)
    if scene.media.kind != media.kind or abs(scale[0] / scale[1] - 1) > 0.02:
        raise RelvizError(
            f"{name} is for a {scene.media.width}x{scene.media.height} {scene.media.kind}, "
            f"but {media.name} is a {media.width}x{media.height} {media.kind}."
        )
    if any(track.times[-1] > media.duration + 0.5 for track in scene.objects):
        raise RelvizError(f"{name} has boxes after the end of {media.name}, which lasts {media.duration:.1f} s.")
    return [replace(track, boxes=track.boxes * scale) for track in scene.objects]


def _gather(boxes: Iterable[_Box], times: Array, name: str, media: Media) -> list[Track]:
    """Tracks keep their ids if those are all whole numbers, and are numbered in order if not."""
    groups: defaultdict[Hashable, dict[int, _Box]] = defaultdict(dict)
    for box in boxes:
        if box.frame >= len(times):
            raise RelvizError(
                f"{name} has a box in frame {box.frame + 1}, but {media.name} ends at frame {len(times)}."
            )
        if min(box.sides[2:]) < 0:
            raise RelvizError(
                f"{name} has a box of negative size in frame {box.frame + 1}: give left, top, width, height."
            )
        if groups[box.track].setdefault(box.frame, box) != box:
            raise RelvizError(
                f"{name} has two boxes for object {box.track} in frame {box.frame + 1}: each needs its own id."
            )
    numbered = all(isinstance(key, int) and 0 <= key < 2**31 for key in groups)
    tracks = []
    for index, (key, group) in enumerate(groups.items()):
        _, frames, labels, scores, sides = zip(*(group[frame] for frame in sorted(group)), strict=True)
        corners = np.array(sides, float)
        corners[:, 2:] += corners[:, :2]
        id = key if numbered and isinstance(key, int) else index
        label, score = max(dict.fromkeys(labels), key=labels.count), float(np.mean(scores))
        tracks.append(Track(id, label, score if 0 < score <= 1 else 1.0, times[list(frames)], corners))
    return sorted(tracks, key=lambda track: track.id)


def _mot(path: Path) -> list[_Box]:
    """Rows of frame, id, left, top, width, height, and perhaps score and class, or any order under headings."""
    rows = [row[0].split() if len(row) == 1 else row for row in read_table(path)]
    _refuse_thousands(rows, path.name)
    columns, headed = dict(enumerate(list(_COLUMNS)[:8])), False
    boxes: list[_Box] = []
    for row in rows:
        headings = [] if row[0].isdigit() else [_HEADINGS.get(re.sub("[^a-z0-9]", "", cell.lower())) for cell in row]
        if "frame" in headings and "id" in headings:
            # MOT ends with x, y and z in the world, so the first of each column counts.
            columns, headed = {headings.index(column): column for column in headings if column}, True
        elif not row[0].startswith("#") and (boxes or len([cell for cell in row if cell]) >= 6):
            cells = {column: row[index] for index, column in columns.items() if index < len(row) and row[index]}
            try:
                box = _mot_box(cells, ground_truth=not headed and len([cell for cell in row if cell]) == 9)
            except (KeyError, ValueError) as error:
                raise RelvizError(
                    f"{path.name} has a row that is not frame, id, left, top, width, height: “{', '.join(row)[:80]}”."
                ) from error
            boxes.append(box)
    if not boxes:
        raise RelvizError(f"{path.name} holds no boxes as relviz JSON, COCO JSON or a MOT table.")
    first = min(1, *(box.frame for box in boxes))  # MOT counts from 1, and some tools from 0.
    return [box._replace(frame=box.frame - first) for box in boxes if not np.isnan(box.score)]


def _refuse_thousands(rows: list[list[str]], name: str) -> None:
    """A mark that only ever stands as in 1,108 may part thousands or decimals."""
    for mark in ",.":
        marked = (cell for row in rows for cell in row if mark in cell and cell[0].isdigit() and cell != f"1{mark}000")
        grouped = re.compile(rf"[1-9]\d?[{mark}]\d{{3}}([.,]\d+)?").fullmatch
        if (first := next(marked, None)) and grouped(first) and all(map(grouped, marked)):
            raise RelvizError(f"{name} has the ambiguous number {first}: save it without thousands separators.")


def _mot_box(cells: dict[str, str], ground_truth: bool) -> _Box:
    """In MOT's nine-column `ground_truth`, classes have numbers, and a score of 0 means "ignore": here NaN."""
    frame, left, top = (_number(cells[column]) for column in ("frame", "left", "top"))
    if frame < 0 or frame % 1:
        raise ValueError(frame)
    width = _number(cells["width"]) if "width" in cells else _number(cells["right"]) - left
    height = _number(cells["height"]) if "height" in cells else _number(cells["bottom"]) - top
    label, score = cells.get("label", "0"), _number(cells.get("score", "1"))
    if re.fullmatch(r"[\W\d]+([eE][-+]?\d+)?", label):
        label = _MOT_CLASSES.get(f"{_number(label):g}", "object") if ground_truth else "object"
    track = int(_number(cells["id"])) if re.fullmatch(r"\d+([.,]0*)?", cells["id"]) else cells["id"]
    return _Box(track, int(frame), label, np.nan if ground_truth and not score else score, (left, top, width, height))


def _number(cell: str) -> float:
    """A comma is a decimal mark."""
    number = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("%"))
    if not abs(number) <= 1e7:
        raise ValueError(cell)
    return number / 100 if cell.endswith("%") else number


def _coco(coco: Coco, name: str, media: Media) -> list[_Box]:
    """A photo's entry is found by its name. A video's frames are the images, and its annotations need a track id."""
    if media.kind == "image":
        frames = {_entry({image.id: image.file_name for image in coco.images}, name, media): 0}
    else:
        video = _entry({video.id: video.name for video in coco.videos}, name, media) if len(coco.videos) > 1 else None
        images = [image for image in coco.images if video in (None, image.video_id)]
        numbers = [_frame_number(image, place) for place, image in enumerate(images)]
        first = min([1, *numbers])
        frames = {image.id: number - first for image, number in zip(images, numbers, strict=True)}
    labels = {category.id: category.name for category in coco.categories}
    boxes = []
    for index, item in enumerate(item for item in coco.annotations if item.image_id in frames):
        if media.kind == "video" and item.track_id is None:
            raise RelvizError(f"{name} has an annotation with no track_id, which a video needs to link its boxes.")
        key = item.track_id if media.kind == "video" else index
        boxes.append(_Box(key, frames[item.image_id], labels.get(item.category_id, "object"), item.score, item.bbox))
    return boxes


def _entry(names: dict[int | str, str], name: str, media: Media) -> int | str:
    """The id of the only entry, or of the one with the media's name."""
    stem = _stem(media.name)
    ids = [id for id, text in names.items() if len(names) == 1 or _stem(text) == stem]
    if len(ids) != 1:
        raise RelvizError(f"{name} has {len(ids) or 'no'} entries for {media.name}, and needs exactly one.")
    return ids[0]


def _stem(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", PureWindowsPath(name).stem)


def _frame_number(image: _Image, place: int) -> int:
    digits = re.findall(r"\d{1,9}", _stem(image.file_name))
    return image.frame if image.frame is not None else int(digits[-1]) if digits else place
