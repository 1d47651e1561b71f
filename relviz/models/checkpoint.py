"""Checkpoints: a folder with `config.json`, `model.safetensors` and a model card."""

import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from relviz.backbones.runtime import fetch
from relviz.errors import RelvizError, first_problem
from relviz.io.files import WEIGHTS, replacing, shipped_checkpoints
from relviz.models.base import RelationModel
from relviz.models.migrations import from_version_1

VERSION = 2
_FILES = ("config.json", "model.safetensors")
_CLASSES = {
    "video": "relviz.models.dcran.model:Dcran",
    "photo": "relviz.models.photo.model:PhotoModel",
    "calibration": "relviz.models.calibration:Calibration",
    "probes": "relviz.models.probes:Probes",
}


class _Header(BaseModel):
    format: Literal["relviz-checkpoint"]
    version: int
    kind: str
    model: dict[str, Any]


def save(model: RelationModel, folder: Path) -> None:
    header = _Header(format="relviz-checkpoint", version=VERSION, kind=model.kind, model=model.config.model_dump())
    with replacing(folder / _FILES[0]) as config, replacing(folder / _FILES[1]) as weights:
        config.write_text(header.model_dump_json(indent=1) + "\n", encoding="utf-8")
        save_file({name: value.cpu().contiguous() for name, value in model.state_dict().items()}, weights)


def load(name: str | Path) -> RelationModel:
    """The model in a shipped checkpoint, a folder or a Hub repository: on the CPU, ready to score."""
    folder = _folder(name)
    try:
        header = _Header.model_validate_json((folder / _FILES[0]).read_bytes())
        if header.version > VERSION:
            raise RelvizError(f"The checkpoint {name} has format version {header.version}, which needs a newer relviz.")
        kind, config, weights = header.kind, header.model, load_file(folder / _FILES[1])
        if header.version == 1:
            kind, config, weights = from_version_1(kind, config, weights)
        model_class = resolve_name(_CLASSES[kind])
        model: RelationModel = model_class(model_class.Config.model_validate(config))
        model.load_state_dict(weights)
    except ValidationError as error:
        raise RelvizError(f"{name} is not a relviz checkpoint ({first_problem(error)}).") from error
    except (OSError, KeyError, SafetensorError, RuntimeError) as error:
        raise RelvizError(
            f"The checkpoint {name} needs a {_FILES[0]} and a {_FILES[1]} that fit each other."
        ) from error
    return model.eval().requires_grad_(False)


def _folder(name: str | Path) -> Path:
    if isinstance(name, str) and re.fullmatch(r"[\w-]+", name) and (WEIGHTS / name).is_dir():
        return WEIGHTS / name
    if Path(name).is_dir() or re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(name)):
        return fetch(str(name), _FILES)
    raise RelvizError(
        f"The checkpoint {name} is no folder, no Hub repository and none of {', '.join(shipped_checkpoints())}."
    )
