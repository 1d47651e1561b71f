"""What every trained part of relviz has in common."""

from functools import lru_cache
from itertools import pairwise
from typing import ClassVar

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from relviz.analysis import FAST_BACKBONE
from relviz.language.phrases import plain


class ModelConfig(BaseModel):
    """All that is needed to build a model again.

    `vocabulary` holds the `Phrase.text` of its training predicates, and `verified` those that had false examples too.
    `people` lists the nouns that it reads as "person", the one label that all its false examples have for a subject.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    backbone: str = FAST_BACKBONE
    embedding_width: int = 512
    vocabulary: tuple[str, ...] = ()
    verified: tuple[str, ...] = ()
    people: str = ""

    def general_label(self, label: str) -> str:
        """The label as the model reads it: "person" for "cyclist", "young cyclists" and "cyclist 2"."""
        if not self.people:
            return label
        noun = next((word for word in reversed(plain(label).split()) if not word.isdecimal()), "")
        return "person" if {noun, noun.removesuffix("s")} & _words(self.people) else label


@lru_cache(maxsize=4)
def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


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
