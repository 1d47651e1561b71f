"""What a user taught: linear probes that correct the log odds of their own predicates, and of no others."""

from collections.abc import Sequence

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from relviz.language.phrases import Phrase
from relviz.models.base import ModelConfig, RelationModel
from relviz.models.geometry import BOX_FEATURES, PAIR_FEATURES, mirror, pair_geometry

GEOMETRY_FEATURES = PAIR_FEATURES - 2 * BOX_FEATURES
CROP_SCALE, GEOMETRY_SCALE = 10.0, 3.0


class ProbesConfig(ModelConfig):
    """`probes` has a `Phrase.text` and two sorted labels for each probe, which acts on such pairs alone.

    A probe's logit counts `gain` times, and levels off near `ceiling`. `notes` are shown with every result.
    """

    probes: tuple[tuple[str, str, str], ...] = ()
    gain: PositiveFloat = 1.0
    ceiling: PositiveFloat = 12.0
    notes: tuple[str, ...] = ()


class Probes(RelationModel):
    """Each probe is linear in the pair's centred union crop and in its geometry."""

    kind = "probes"
    Config = ProbesConfig
    config: ProbesConfig
    centre: Tensor

    def __init__(self, config: ProbesConfig) -> None:
        super().__init__()
        self.config = config
        self.crop_weights = nn.Parameter(torch.zeros(len(config.probes), config.embedding_width))
        self.geometry_weights = nn.Parameter(torch.zeros(len(config.probes), GEOMETRY_FEATURES))
        self.biases = nn.Parameter(torch.zeros(len(config.probes)))
        self.register_buffer("centre", torch.zeros(config.embedding_width))

    def forward(
        self, crops: Tensor, boxes: Tensor, labels: Sequence[tuple[str, str]], phrases: Sequence[Phrase]
    ) -> Tensor:
        """(E, P) to add to the log odds, from union `crops` (E, D) and normalised `boxes` (E, 2, 4).

        A pair with no crop, all zeros, is left as it is.
        """
        logits = CROP_SCALE * (crops - self.centre) @ self.crop_weights.T
        logits = logits + GEOMETRY_SCALE * (symmetric_geometry(boxes, labels) @ self.geometry_weights.T + self.biases)
        probes, ceiling = self.config.probes, torch.tensor(self.config.ceiling)
        fits = {pair: [sorted(pair) == list(probe[1:]) for probe in probes] for pair in set(labels)}
        logits = logits * torch.tensor([fits[pair] for pair in labels]) * crops.any(dim=1, keepdim=True)
        logits = logits @ torch.tensor([[phrase.text == probe[0] for probe in probes] for phrase in phrases]).float().T
        return self.config.gain * (functional.logsigmoid(logits - ceiling) - functional.logsigmoid(-ceiling))


def symmetric_geometry(boxes: Tensor, labels: Sequence[tuple[str, str]]) -> Tensor:
    """(E, GEOMETRY_FEATURES): how `boxes` (E, 2, 4) lie, in the order of their sorted labels, alike in a mirror."""
    boxes = boxes.where(torch.tensor([one <= other for one, other in labels])[:, None, None], boxes.flip(1))
    return sum(pair_geometry(*view.unbind(dim=1)) for view in (boxes, mirror(boxes)))[:, -GEOMETRY_FEATURES:] / 2  # type: ignore[index]
