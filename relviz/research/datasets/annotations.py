"""JSON files of annotations, checked against a data set's format."""

import codecs
import zipfile
import zlib
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from relviz.errors import RelvizError, first_problem

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_adapter = cache(TypeAdapter)


def read_json[Content](path: Path | zipfile.Path, shape: type[Content]) -> Content:
    try:
        return _adapter(shape).validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))  # type: ignore[arg-type]
    except OSError as error:
        raise RelvizError(f"{path} cannot be read: {error.strerror}.") from error
    except ValidationError as error:
        raise RelvizError(f"{path.name} is not in the data set's format ({first_problem(error)}).") from error
    except ZIP_ERRORS as error:
        raise RelvizError(f"{path} cannot be unpacked ({error}).") from error
