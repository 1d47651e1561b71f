"""ImageNet-VidVRD and VidOR, which share a format.

Their labels are laid out in frames (30 at a step of 15), whatever the frame rate, so frame n is put at n / 30 seconds.
"""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypedDict

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from relviz.errors import RelvizError
from relviz.research.datasets.annotations import ZIP_ERRORS, read_json
from relviz.scene import Media, Relation, SceneGraph, Track

FPS = 30
_FOLDERS = {"train": ("train", "training"), "test": ("test", "validation")}
_Frame = Annotated[int, Field(ge=0, le=10_000_000)]


class _Box(TypedDict):
    xmin: FiniteFloat
    ymin: FiniteFloat
    xmax: FiniteFloat
    ymax: FiniteFloat


class _Sighting(TypedDict):
    tid: int
    bbox: _Box


class _Object(BaseModel):
    tid: int
    category: str


class _Instance(BaseModel):
    subject_tid: int
    object_tid: int
    predicate: str
    begin_fid: _Frame
    end_fid: _Frame


class _Annotation(BaseModel):
    video_id: str
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    objects: list[_Object] = Field(alias="subject/objects")
    trajectories: list[list[_Sighting]]
    relation_instances: list[_Instance]


class _Detected(BaseModel):
    category: str
    score: float = Field(ge=0, le=1)
    trajectory: dict[_Frame, tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]] = Field(min_length=1)


@dataclass(frozen=True)
class Classes:
    base: tuple[str, ...]
    novel: tuple[str, ...]


@dataclass(frozen=True)
class Splits:
    """Which classes an open-vocabulary model may train on."""

    objects: Classes
    predicates: Classes

    def base_only(self, scene: SceneGraph) -> SceneGraph:
        """The scene with nothing but base objects and the base predicates between them."""
        objects = {track.id: track for track in scene.objects if track.label in self.objects.base}
        relations = tuple(
            relation
            for relation in scene.relations
            if relation.predicate in self.predicates.base and {relation.subject, relation.object} <= objects.keys()
        )
        return replace(scene, objects=tuple(objects.values()), relations=relations)


def read_splits(path: Path) -> Splits:
    return read_json(path, Splits)


def read_videos(folder: Path, split: str) -> list[SceneGraph]:
    """The true scene graphs of `split` (train or test), from folders or zip files of annotations under `folder`.

    VidOR's splits are its `training` and `validation` folders. Where there are no such folders, any `annotations`
    folder stands for either split.
    """
    files = sorted(_annotation_files(folder, _FOLDERS[split]), key=lambda file: file.name)
    if not files and not any(_annotation_files(folder, _FOLDERS["train"] + _FOLDERS["test"])):
        files = sorted(_annotation_files(folder, ("annotations",)), key=lambda file: file.name)
    if not files:
        raise RelvizError(f"{folder} holds no annotations of the {split} split.")
    once = {file.name: file for file in files}
    return [_scene(read_json(file, _Annotation), name) for name, file in once.items()]


def read_detected_tracks(path: Path) -> dict[str, tuple[Track, ...]]:
    """A detector's tracks by video id, from `{id: [{category, score, trajectory: {frame: box}}]}`."""
    videos = read_json(path, dict[str, list[_Detected]])
    return {
        video: tuple(_track(index, item.category, item.score, item.trajectory) for index, item in enumerate(items))
        for video, items in videos.items()
    }


def video_files(folder: Path) -> dict[str, Path]:
    """The videos under `folder`, by id."""
    return {path.stem: path for path in folder.rglob("*.mp4")}


def _annotation_files(folder: Path, parents: tuple[str, ...]) -> Iterator[Path | zipfile.Path]:
    for path in folder.rglob("*.json"):
        if set(path.relative_to(folder).parts).intersection(parents) and not path.name.startswith("."):
            yield path
    for path in folder.glob("*.zip"):
        try:
            archive = zipfile.ZipFile(path)
        except ZIP_ERRORS as error:
            raise RelvizError(f"{path.name} is a broken zip file.") from error
        for name in archive.namelist():
            *folders, file = name.split("/")
            if file.endswith(".json") and set(folders).intersection(parents) and not file.startswith("."):
                yield zipfile.Path(archive, name)


def _track(track_id: int, label: str, score: float, boxes: dict[int, Any]) -> Track:
    frames = sorted(boxes)
    return Track(track_id, label, score, np.array(frames) / FPS, np.array([boxes[frame] for frame in frames], float))


def _scene(video: _Annotation, name: str) -> SceneGraph:
    boxes: dict[int, dict[int, Any]] = defaultdict(dict)
    for frame, sightings in enumerate(video.trajectories):
        for sighting in sightings:
            box = sighting["bbox"]
            boxes[sighting["tid"]][frame] = box["xmin"], box["ymin"], box["xmax"], box["ymax"]
    tracks = {
        item.tid: _track(item.tid, item.category, 1.0, boxes[item.tid]) for item in video.objects if boxes[item.tid]
    }
    for item in video.relation_instances:
        if not {item.subject_tid, item.object_tid} <= tracks.keys() or item.end_fid <= item.begin_fid:
            raise RelvizError(f"{name} has a relation with no frames, or with an object that has no boxes.")
    relations = tuple(
        Relation(item.subject_tid, item.predicate, item.object_tid, 1.0, item.begin_fid / FPS, item.end_fid / FPS)
        for item in video.relation_instances
    )
    media = Media(video.video_id, "video", video.width, video.height, len(video.trajectories) / FPS, FPS)
    return SceneGraph(media, tuple(tracks.values()), relations)
