"""What a saved scene graph must look like."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from relviz.errors import RelvizError, first_problem

FORMAT = "relviz"
VERSION = 1

Probability = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(ge=0, le=1e7)]
Pixels = Annotated[float, Field(ge=-1e6, le=1e6)]
Share = Annotated[float, Field(ge=0, le=1)]
Outline = Annotated[list[tuple[Share, Share]], Field(min_length=3, max_length=1000)]
Side = Annotated[int, Field(gt=0, le=1_000_000)]
Id = Annotated[int, Field(ge=0, lt=2**31)]
Text = Annotated[str, Field(min_length=1)]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class MediaRecord(_Record):
    name: str
    kind: Literal["video", "image"]
    width: Side
    height: Side
    duration: Seconds = 0.0
    fps: Annotated[float, Field(ge=0)] = 0.0


class TrackRecord(_Record):
    id: Id
    label: Text
    score: Probability = 1.0
    times: Annotated[list[Seconds], Field(min_length=1)]
    boxes: list[tuple[Pixels, Pixels, Pixels, Pixels]]
    number: Id | None = None
    outline: Outline | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.times) != len(self.boxes):
            raise ValueError("there must be one box for each time")
        if any(later < earlier for earlier, later in pairwise(self.times)):
            raise ValueError("times must rise")
        if any(x2 < x1 or y2 < y1 for x1, y1, x2, y2 in self.boxes):
            raise ValueError("boxes must be [x1, y1, x2, y2], with the top left corner first")
        return self


class FactRecord(_Record):
    subject: str
    predicate: str
    object: str
    instances: float
    source: str


class RelationRecord(_Record):
    subject: Id
    predicate: Text
    object: Id
    score: Probability
    start: Seconds = 0.0
    end: Seconds = 0.0
    novel: bool = False
    curve: tuple[tuple[Seconds, Probability], ...] = ()
    parts: dict[str, float] = {}
    facts: tuple[FactRecord, ...] = ()
    verdict: bool | None = None


class ReadingRecord(_Record):
    entry: Text
    subject: str = ""
    predicate: Text
    object: str = ""


class SceneRecord(_Record):
    format: Literal["relviz"]
    version: Annotated[int, Field(ge=1)]
    media: MediaRecord
    objects: list[TrackRecord]
    relations: list[RelationRecord] = []
    predicates: tuple[str, ...] = ()
    typed: bool = True
    notes: tuple[str, ...] = ()
    start: Seconds | None = None
    end: Seconds | None = None
    readings: tuple[ReadingRecord, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        ids = {track.id for track in self.objects}
        if len(ids) < len(self.objects):
            raise ValueError("two objects have the same id")
        for index, relation in enumerate(self.relations):
            if not {relation.subject, relation.object} <= ids:
                raise ValueError(f"relation {index} names an object that is not listed")
            if relation.end < relation.start:
                raise ValueError(f"relation {index} ends before it starts")
        return self


def validate(data: Any, name: str) -> SceneRecord:
    """Check parsed JSON, or say in a sentence about `name` why it is no scene graph."""
    if isinstance(data, dict) and isinstance(data.get("version"), int) and data["version"] > VERSION:
        raise RelvizError(f"{name} has format version {data['version']}, which needs a newer relviz.")
    try:
        return SceneRecord.model_validate(data)
    except ValidationError as error:
        raise RelvizError(f"{name} is not a relviz scene graph ({first_problem(error)}).") from error


def validate_track(fields: dict[str, Any]) -> TrackRecord:
    try:
        return TrackRecord.model_validate(fields)
    except ValidationError as error:
        raise RelvizError(f"Track {fields['id']} is not valid ({first_problem(error)}).") from error
