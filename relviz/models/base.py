"""What every trained part of relviz has in common."""

from itertools import pairwise
from typing import ClassVar

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from relviz.analysis import FAST_BACKBONE


class ModelConfig(BaseModel):
    """All that is needed to build a model again.

    `vocabulary` holds the `Phrase.text` of its training predicates, and `verified` those that had false examples too.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    backbone: str = FAST_BACKBONE
    embedding_width: int = 512
    vocabulary: tuple[str, ...] = ()
    verified: tuple[str, ...] = ()


class RelationModel(nn.Module):
    """A network that is built from its config alone, so that a checkpoint is that config and a state dictionary."""

    kind: ClassVar[str]
    Config: ClassVar[type[ModelConfig]]
    config: ModelConfig


def mlp(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    """Linear layers of these widths, with GELU and dropout between them."""
    layers: list[nn.Module] = [nn.Linear(widths[0], widths[1])]
    for before, after in pairwise(widths[1:]):
        layers += [nn.GELU(), _Dropout(dropout), nn.Linear(before, after)]
    return nn.Sequential(*layers)


class _Dropout(nn.Dropout):
    """The same as its parent, whose Bernoulli draws cost more on a CPU than the layers around it."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        return input * ((torch.rand_like(input) >= self.p) / (1 - self.p))
