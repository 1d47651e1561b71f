"""What the readers of labelled photos share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from relviz.errors import RelvizError, first_problem
from relviz.scene import Media, Relation, SceneGraph, Track

T = TypeVar("T")
Region = tuple[str, tuple[float, float, float, float]]
"""A label and its `[x1, y1, x2, y2]` box."""


def read_json(path: Path, shape: type[T]) -> T:
    """The file's content, checked against `shape`."""
    try:
        return TypeAdapter(shape).validate_json(path.read_bytes())
    except OSError as error:
        raise RelvizError(f"{path} cannot be read: {error.strerror}.") from error
    except ValidationError as error:
        raise RelvizError(f"{path.name} is not in the data set's format ({first_problem(error)}).") from error


def photo_scene(name: str, size: tuple[int, int] | None, triplets: Iterable[tuple[Region, str, Region]]) -> SceneGraph:
    """A scene with one track for each distinct region. With no `size`, the photo ends where its boxes do.

    Tracks are sorted by label and box, so their order says nothing about the annotations.
    """
    triplets = list(triplets)
    regions = sorted({region for subject, _, target in triplets for region in (subject, target)})
    ids = {region: index for index, region in enumerate(regions)}
    width, height = size or (int(max([1, *(box[side] for _, box in regions)])) for side in (2, 3))
    return SceneGraph(
        Media(name, "image", width, height),
        tuple(Track(index, label, 1.0, np.zeros(1), np.array([box], float)) for (label, box), index in ids.items()),
        tuple(Relation(ids[subject], predicate, ids[target], 1.0) for subject, predicate, target in triplets),
    )
