"""The config file of a training run."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from relviz.errors import RelvizError, first_problem
from relviz.io.tables import read_text


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class DataSource(_Section):
    """A data set, of which the training split is read. Paths are relative to the data folder.

    With `splits`, only base predicates between base objects are kept. `limit` takes an even sample of that many items.
    `boxes` says whose boxes a V-COCO photo has, and `weight` scales the loss on the source's verdicts.
    `backbone` reads this source with a larger CLIP model too, so that a calibration learns its worth.
    """

    format: Literal[
        "vidvrd",
        "vidor",
        "vrd",
        "vg",
        "vcoco",
        "vsr",
        "crop_embeddings",
        "actions",
        "captions",
        "interactions",
        "motions",
        "relviz",
    ]
    path: str
    splits: str | None = None
    pixels: bool = True
    boxes: Literal["true", "detected"] = "true"
    backbone: str | None = None
    weight: PositiveFloat = 1.0
    limit: PositiveInt | None = None


class Schedule(_Section):
    """AdamW's settings. The rate falls tenfold at each of `milestones` (epochs) or, with none, along a cosine.

    The weights that are kept are a running mean over about the last `average` of all steps.
    """

    epochs: PositiveInt = 20
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 2e-3
    weight_decay: float = Field(default=0.05, ge=0)
    milestones: tuple[int, ...] = ()
    average: float = Field(default=0.15, ge=0, le=1)
    seed: int = Field(default=0, ge=0)


class Recipe(_Section):
    """`model` holds fields of the kind's model config. `terms` goes on the model card.

    A predicate needs `fewest` labels to be trained on. `networks` are the configs of the photo and the video model
    whose predictions a calibration is fitted on.
    """

    kind: Literal["video", "photo", "calibration"]
    sources: tuple[DataSource, ...] = Field(min_length=1)
    backbone: str = "ViT-B/32"
    terms: str = "Those of the training data."
    networks: tuple[Path, ...] = ()
    fewest: PositiveInt = 1
    schedule: Schedule = Schedule()
    model: dict[str, Any] = {}

    def seeded(self, seed: int) -> "Recipe":
        return self.model_copy(update={"schedule": self.schedule.model_copy(update={"seed": seed})})


def read_recipe(path: Path) -> Recipe:
    try:
        recipe = Recipe.model_validate(tomllib.loads(read_text(path)))
        return recipe.model_copy(update={"networks": tuple(path.parent / other for other in recipe.networks)})
    except tomllib.TOMLDecodeError as error:
        raise RelvizError(f"{path.name} is not valid TOML ({error}).") from error
    except ValidationError as error:
        raise RelvizError(f"{path.name} is not a training config ({first_problem(error)}).") from error
