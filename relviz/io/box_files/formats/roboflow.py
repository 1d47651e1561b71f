"""The JSON that Roboflow's models answer with, and the CreateML JSON that it exports. Both give a box's centre."""

from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from relviz.io.box_files.entries import Corners, Entry, from_centre
from relviz.io.box_files.formats.records import Id, Record, stated_size


class _Centred(Record):
    x: float
    y: float
    width: float
    height: float

    @property
    def corners(self) -> Corners:
        return from_centre(self.x, self.y, self.width, self.height)


class _Prediction(_Centred):
    label: str = Field("", validation_alias=AliasChoices("class", "class_name"))
    confidence: float = 1.0
    tracker_id: Id | None = None
    image_path: str = ""


class _Answer(Record):
    predictions: list[_Prediction]
    width: float | None = Field(None, validation_alias=AliasPath("image", "width"))
    height: float | None = Field(None, validation_alias=AliasPath("image", "height"))


class _Annotation(Record):
    label: str = ""
    coordinates: _Centred


class _Picture(Record):
    image: str = Field(validation_alias=AliasChoices("image", "imagefilename"))
    annotations: list[_Annotation]


def read_predictions(records: list[dict[str, Any]]) -> list[Entry]:
    entries = []
    for answer in map(_Answer.model_validate, records):
        name = answer.predictions[0].image_path if answer.predictions else ""
        entries.append(entry := Entry(name, stated_size(answer.width, answer.height)))
        for item in answer.predictions:
            entry.add(item.corners, item.label, item.confidence, item.tracker_id)
    return entries


def read_createml(records: list[dict[str, Any]]) -> list[Entry]:
    entries = []
    for picture in map(_Picture.model_validate, records):
        entries.append(entry := Entry(picture.image))
        for item in picture.annotations:
            entry.add(item.coordinates.corners, item.label)
    return entries
