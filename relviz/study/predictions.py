"""Another tool's predictions, from files in our JSON or in VidVRD's submission format."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath, PureWindowsPath
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from relviz.errors import RelvizError, first_problem
from relviz.io.media import SUFFIXES, Photo, Video
from relviz.io.tables import parse_json, read_text
from relviz.limits import MAX_PREDICTIONS_FILE_BYTES
from relviz.scene import Relation, SceneGraph, Track
from relviz.scene_schema import FORMAT, Id, Pixels, Text

_Trajectory = Annotated[list[tuple[Pixels, Pixels, Pixels, Pixels]], Field(min_length=1)]
# Tools round a picture's sides and a clip's length in their own ways.
_SHAPE_SLACK = 0.03
_LATE_SECONDS = 0.5


class _Instance(BaseModel):
    """One prediction in VidVRD's format. `duration` is its first frame and the one after its last."""

    model_config = ConfigDict(allow_inf_nan=False)

    triplet: tuple[Text, Text, Text]
    score: float
    duration: tuple[Id, Id]
    sub_traj: _Trajectory
    obj_traj: _Trajectory

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not len(self.sub_traj) == len(self.obj_traj) == self.duration[1] - self.duration[0]:
            raise ValueError("each trajectory must have one box for each frame of the duration")
        return self


_INSTANCES = TypeAdapter(list[_Instance])


class Predictions:
    """The predictions in a file, or in the JSON files of a folder, for the `clips` that they cover.

    `clips` are paths within the study's folder. They are matched by file name, with or without the extension.
    """

    def __init__(self, path: Path, clips: Sequence[str]) -> None:
        self._name = path.name
        entries: defaultdict[str, list[_Entry]] = defaultdict(list)
        for file in _json_files(path) if path.is_dir() else [path]:
            found = _entries(file, file.parent.relative_to(path) if path.is_dir() else PurePath())
            if not found and file == path:
                raise RelvizError(f"{file.name} is neither a relviz scene graph nor in VidVRD's submission format.")
            for entry in found:
                entries[entry.stem].append(entry)
        namesakes: defaultdict[str, list[str]] = defaultdict(list)
        for clip in clips:
            namesakes[_normal(PurePath(clip).stem)].append(clip)
        matches = {
            clip: self._match(clip, entries[stem], len(group)) for stem, group in namesakes.items() for clip in group
        }
        self._entries = {clip: entry for clip, entry in matches.items() if entry}
        if not self._entries:
            raise RelvizError(f"{path.name} has predictions for none of the clips, such as {clips[0]}.")

    def covers(self, clip: str) -> bool:
        return clip in self._entries

    def scene(self, clip: str, source: Photo | Video) -> SceneGraph:
        entry = self._entries[clip]
        if entry.instances is not None:
            return _vidvrd_scene(entry, source)
        scene = SceneGraph.load(entry.file)
        theirs, ours = scene.media, source.media
        if theirs.kind != ours.kind or abs(theirs.width / theirs.height * ours.height / ours.width - 1) > _SHAPE_SLACK:
            raise RelvizError(
                f"{entry.file.name} is for a {theirs.width}x{theirs.height} {theirs.kind}, "
                f"but {clip} is a {ours.width}x{ours.height} {ours.kind}."
            )
        if any(relation.end > ours.duration + _LATE_SECONDS for relation in scene.relations):
            raise RelvizError(f"{entry.file.name} has a relation past the end of {clip} ({ours.duration:.1f} s).")
        return scene

    def _match(self, clip: str, entries: list[_Entry], namesakes: int) -> _Entry | None:
        """A clip's entry. Where the name alone leaves doubt, the extension and then the subfolder must agree."""
        if not entries or len(entries) == namesakes == 1:
            return entries[0] if entries else None
        place = PurePath(_normal(clip))
        named = [entry for entry in entries if entry.place.name == place.name]
        placed = [entry for entry in named if entry.place == place]
        for fitting in (placed, named if namesakes == 1 else []):
            if len(fitting) == 1:
                return fitting[0]
        raise RelvizError(
            f"It is unclear which predictions in {self._name} are for {clip}: "
            "give each clip a name of its own, and one set of predictions."
        )


class _Entry:
    """Where a clip's predictions are: a scene graph's `file`, or VidVRD's `instances` from it, not yet checked."""

    def __init__(self, file: Path, place: PurePath, instances: Any = None) -> None:
        self.file, self.place, self.instances = file, PurePath(_normal(place.as_posix())), instances
        is_media_name = self.place.suffix in SUFFIXES
        self.stem = self.place.stem if is_media_name else self.place.name


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _json_files(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*.[jJ][sS][oO][nN]")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _entries(file: Path, subfolder: PurePath) -> list[_Entry]:
    """What a JSON file holds. One of another kind holds nothing."""
    data = parse_json(read_text(file, MAX_PREDICTIONS_FILE_BYTES), file.name)
    if not isinstance(data, dict):
        return []
    if data.get("format") == FORMAT:
        name = SceneGraph.from_dict(data, file.name).media.name
        return [_Entry(file, subfolder / PureWindowsPath(name).name)]
    results = data.get("results")
    if not isinstance(results, dict):
        return []
    return [_Entry(file, PurePath(video), instances or []) for video, instances in results.items()]


def _vidvrd_scene(entry: _Entry, source: Photo | Video) -> SceneGraph:
    """The format has no objects of its own, so each prediction brings two tracks."""
    media = source.media
    try:
        instances = _INSTANCES.validate_python(entry.instances)
    except ValidationError as error:
        problem = first_problem(error)
        raise RelvizError(f"{entry.file.name} is not in VidVRD's format for {media.name} ({problem}).") from error
    clock = source.times if isinstance(source, Video) else np.zeros(1)
    tracks: list[Track] = []
    relations = []
    for instance in instances:
        first, after = instance.duration
        times = clock[first:after]
        if not len(times) or after - len(clock) > _LATE_SECONDS * media.fps:
            raise RelvizError(f"{entry.file.name} goes up to frame {after}, but {media.name} has {len(clock)}.")
        subject, predicate, target = instance.triplet
        relations.append(Relation(len(tracks), predicate, len(tracks) + 1, instance.score, *times[[0, -1]].tolist()))
        for label, boxes in ((subject, instance.sub_traj), (target, instance.obj_traj)):
            tracks.append(Track(len(tracks), label, 1.0, times, np.array(boxes[: len(times)])))
    return SceneGraph(media, tuple(tracks), tuple(relations))
