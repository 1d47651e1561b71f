"""COCO JSON, with the fields that TAO, COCO-VID and CVAT add for video."""

from typing import Any

from pydantic import AliasChoices, AliasPath, Field, field_validator

from relviz.io.box_files.entries import Corners, Entry, from_corner, rotated
from relviz.io.box_files.formats.records import Id, Record, stated_size


class _Image(Record):
    id: Id
    file_name: str = ""
    width: float | None = None
    height: float | None = None
    video_id: Id | None = None
    frame_id: int | None = Field(None, ge=0)
    frame_index: int | None = Field(None, ge=0)  # TAO's, which counts from 0


class _Annotation(Record):
    image_id: Id
    category_id: Id | None = None
    bbox: Corners | None
    score: float | None = None
    rotation: float = Field(0, validation_alias=AliasPath("attributes", "rotation"))
    track_id: Id | None = Field(
        None, validation_alias=AliasChoices("track_id", "instance_id", AliasPath("attributes", "track_id"))
    )

    @field_validator("bbox", mode="before")
    @classmethod
    def _none_if_empty(cls, bbox: Any) -> Any:
        return bbox or None


class _Named(Record):
    id: Id
    name: str = Field("", validation_alias=AliasChoices("name", "file_name"))
    merged: list["_Named"] = Field([])  # TAO lists here the other ids of a category.


class _Coco(Record):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Named] = Field([])
    videos: list[_Named] = Field([])


def read(data: dict[str, Any]) -> list[Entry]:
    coco = _Coco.model_validate(data)
    labels = {alias.id: category.name for category in coco.categories for alias in (category, *category.merged)}
    videos = {video.id: video.name for video in coco.videos}
    entries = {
        image.id: Entry(
            image.file_name,
            stated_size(image.width, image.height),
            first_frame=0 if image.frame_id is None and image.frame_index is not None else 1,
            video="" if image.video_id is None else videos.get(image.video_id, ""),
            frame=image.frame_index if image.frame_id is None else image.frame_id,
        )
        for image in coco.images
    }
    if len(entries) < len(coco.images):
        raise ValueError("two images have the same id")
    for item in coco.annotations:
        if item.bbox and item.image_id in entries:
            label = "" if item.category_id is None else labels.get(item.category_id, "")
            corners = rotated(from_corner(*item.bbox), item.rotation)
            entries[item.image_id].add(corners, label, 1.0 if item.score is None else item.score, item.track_id)
    return list(entries.values())
