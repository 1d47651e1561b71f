"""The last step of a score: a logistic regression that joins everything that is known of a triplet."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.models.base import ModelConfig, RelationModel


class CalibrationConfig(ModelConfig):
    """The names of its inputs and conditions. The weights of `signed` inputs may be negative, and no others.

    `large_backbone` is the CLIP model whose cosines are further inputs, where an analysis has its embeddings.
    """

    inputs: tuple[str, ...]
    signed: tuple[str, ...]
    conditions: tuple[str, ...]
    labels: tuple[str, ...]
    large_backbone: str = ""
    large_width: int = 0


class Calibration(RelationModel):
    """logit = sum over i of w_i(c) x_i, for the inputs x of a pair and a phrase, and the conditions c of the phrase.

    A condition is such as whether the networks were trained on the phrase. Each w_i is linear in c, through a softplus
    unless it is signed, so more evidence never lowers a score. No weight belongs to a particular word.
    `centre` and `large_centre` are the mean crop of each backbone, and `labels` embed the training objects' labels.
    """

    kind = "calibration"
    Config = CalibrationConfig
    config: CalibrationConfig
    centre: Tensor
    large_centre: Tensor
    labels: Tensor

    def __init__(self, config: CalibrationConfig) -> None:
        super().__init__()
        self.config = config
        self._signed = torch.tensor([name in config.signed for name in config.inputs])
        self.base = nn.Parameter(-2.0 * ~self._signed)
        self.by_condition = nn.Parameter(torch.zeros(len(config.conditions), len(config.inputs)))
        self.register_buffer("centre", torch.zeros(config.embedding_width))
        self.register_buffer("large_centre", torch.zeros(config.large_width))
        self.register_buffer("labels", torch.zeros(len(config.labels), config.embedding_width))

    def forward(self, conditions: Tensor) -> Tensor:
        """The weights (P, inputs) under `conditions` (P, conditions)."""
        linear = self.base + conditions @ self.by_condition
        return linear.where(self._signed, functional.softplus(linear))

    def weights(self, conditions: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Each input's weights (P,) by name, under `conditions` (P,) by name."""
        weights = self(torch.stack([conditions[name] for name in self.config.conditions], dim=1))
        return dict(zip(self.config.inputs, weights.T, strict=True))
