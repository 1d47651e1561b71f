"""The saved form of an analysis: a NumPy archive of plain arrays, with a JSON header that says whose rows are whose."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, NonNegativeInt, PositiveInt

from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.scene import Array, Media
from relviz.scene_schema import Outline

VERSION = 1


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
    tracks: list[TrackRecord]
    regions: list[RegionRecord]


def write_archive(path: Path, header: Header, parts: Mapping[str, list[Array]]) -> None:
    """Each of `parts` is stored as one array, its pieces end to end."""
    arrays = {name: np.concatenate(pieces) for name, pieces in parts.items() if pieces}
    with replacing(path) as scratch, scratch.open("wb") as file:
        text = np.frombuffer(header.model_dump_json().encode(), np.uint8)
        np.savez_compressed(file, allow_pickle=False, header=text, **arrays)


def read_archive(path: Path) -> tuple[Header, dict[str, Array]]:
    try:
        with np.load(path, allow_pickle=False) as stored:
            text = stored["header"].tobytes()
            if (version := Format.model_validate_json(text).version) > VERSION:
                raise RelvizError(f"{path.name} has format version {version}, which needs a newer relviz.")
            header, arrays = Header.model_validate_json(text), dict(stored)
        for records, names in ((header.tracks, ("times", "boxes")), (header.regions, ("crop_times", "vectors"))):
            if records and {len(arrays[name]) for name in names} != {sum(record.rows for record in records)}:
                raise ValueError("the arrays do not fit the header")
    except OSError as error:
        raise RelvizError(f"{path.name} cannot be read: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise RelvizError(f"{path.name} is damaged, or is not an analysis that relviz saved.") from error
    return header, arrays


def split(arrays: Mapping[str, Array], name: str, lengths: list[int], dtype: type) -> list[Array]:
    """The pieces that `write_archive` joined, or none if the part was empty."""
    return np.split(arrays[name].astype(dtype), np.cumsum(lengths)[:-1]) if name in arrays else []
