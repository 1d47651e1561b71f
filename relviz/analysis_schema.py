"""The saved form of an analysis: a NumPy archive of plain arrays, with a JSON header that says whose rows are whose."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Literal

import numpy as np
from pydantic import BaseModel, NonNegativeInt, PositiveInt

from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.scene import Array, Media
from relviz.scene_schema import Outline

VERSION = 1
_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error)


class TrackRecord(BaseModel):
    id: int
    label: str
    score: float
    number: int | None = None
    outline: Outline | None = None
    rows: PositiveInt
    thumbnail_bytes: NonNegativeInt


class RegionRecord(BaseModel):
    """The embeddings of one object, or of the union of two."""

    ids: tuple[int] | tuple[int, int]
    rows: PositiveInt


class Format(BaseModel):
    format: Literal["relviz-analysis"] = "relviz-analysis"
    version: int = VERSION


class Header(Format):
    media: Media
    backbone: str
    detector: str
    notes: tuple[str, ...]
    trim: tuple[float | None, float | None] = (None, None)
    looked_for: tuple[str, ...] = ()
    tracks: list[TrackRecord]
    regions: list[RegionRecord]


def write_archive(path: Path, header: Header, parts: Mapping[str, list[Array]]) -> None:
    """Each of `parts` is stored as one array, its pieces end to end."""
    arrays = {name: np.concatenate(pieces) for name, pieces in parts.items() if pieces}
    with replacing(path) as scratch, scratch.open("wb") as file:
        text = np.frombuffer(header.model_dump_json().encode(), np.uint8)
        np.savez_compressed(file, allow_pickle=False, header=text, **arrays)


def read_header(path: Path) -> Header:
    """The header alone, which is much quicker than the whole."""
    with _opened(path) as (header, _):
        return header


def read_archive(path: Path) -> tuple[Header, dict[str, Array]]:
    with _opened(path) as (header, stored):
        arrays = {name: stored[name] for name in stored if name != "header"}
        rows, crops = (sum(record.rows for record in records) for records in (header.tracks, header.regions))
        thumbnail_bytes = sum(record.thumbnail_bytes for record in header.tracks)
        shapes = {
            "times": (rows,),
            "boxes": (rows, 4),
            "thumbnails": (thumbnail_bytes,),
            "crop_times": (crops,),
            "vectors": (crops, None),
            "fast_vectors": (crops * ("fast_vectors" in arrays), None),
            "camera": (len(arrays.get("camera", ())), 4),
        }
        for name, shape in shapes.items():
            if shape[0] or name in arrays:
                fits = all(size in (None, found) for size, found in zip(shape, arrays[name].shape, strict=True))
                if not fits or not np.isfinite(arrays[name]).all():
                    raise ValueError("the arrays do not fit the header")
    return header, arrays


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Header, Mapping[str, Array]]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise RelvizError(f"{path.name} cannot be read: {error.strerror}.") from error
    try:
        with file, np.load(file, allow_pickle=False) as stored:
            text = stored["header"].tobytes()
            if (version := Format.model_validate_json(text).version) > VERSION:
                raise RelvizError(f"{path.name} has format version {version}, which needs a newer relviz.")
            yield Header.model_validate_json(text), stored
    except _DAMAGE as error:
        raise RelvizError(f"{path.name} is damaged, or is not an analysis that relviz saved.") from error


def split(arrays: Mapping[str, Array], name: str, lengths: list[int], dtype: type) -> list[Array]:
    """The pieces that `write_archive` joined, or none if the part was empty."""
    return np.split(arrays[name].astype(dtype), np.cumsum(lengths)[:-1]) if name in arrays else []
