"""Relationship proposing (eq. 4-12): which ordered pairs are related at all."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from relviz.boxes import iou
from relviz.models.base import mlp
from relviz.models.photo.attention import Attention
from relviz.models.photo.features import FeatureEmbedding, Objects
from relviz.models.photo.rivals import Rivals
from relviz.scene import Array


class Proposals(NamedTuple):
    """Logits for Q pairs: `related` (Q,) is eq. 8, that an annotator would relate the two at all.

    A network that was trained on false examples also has `interacts` (Q,), that the subject does something to the
    object, and `spatial` (Q, relations). `states` (Q, 3 x width) is what they were read from.
    """

    related: Tensor
    interacts: Tensor
    spatial: Tensor
    states: Tensor


class PairProposal(nn.Module):
    """It has a narrow embedding of its own and reads no pixels, since it chooses the pairs that get crops.

    `spatial_relations` is their number, or None for a network with the paper's one output.
    """

    def __init__(self, text_width: int, width: int, heads: int, rivals: bool, spatial_relations: int | None) -> None:
        super().__init__()
        self.embedding = FeatureEmbedding(text_width, width, context_width=width)
        self.rivals = Rivals(text_width, width) if rivals else None
        self.attention = Attention(width, heads)
        self.norm = nn.LayerNorm(width)
        self.rating = mlp(3 * width, 2 * width, width, 1)
        self.verdicts = None if spatial_relations is None else mlp(3 * width, 3 * width, 1 + spatial_relations)

    def forward(self, objects: Objects, pairs: Tensor) -> Proposals:
        """Eq. 4-8 for `pairs` (Q, 2). A softmax over two classes is the sigmoid of one logit."""
        tokens = self.embedding(objects, pairs, extra=self.rivals(objects, pairs) if self.rivals else 0.0)
        states = self.norm(tokens + self.attention(tokens)).flatten(1)
        related = self.rating(states)
        verdicts = self.verdicts(states) if self.verdicts else related
        return Proposals(related[:, 0], verdicts[:, 0], verdicts[:, 1:], states)


def rating_labels(boxes: Array, related: Array) -> Tensor:
    """Eq. 9-10: (N, N), with 1 where a pair of `boxes` (N, 4) overlaps one of the `related` (R, 2), and 0 where none.

    The pairs between the two thresholds, and each box with itself, are NaN and take no part in training.
    """
    overlaps = iou(boxes[:, None], boxes)
    best = torch.from_numpy((overlaps[:, None, related[:, 0]] * overlaps[None, :, related[:, 1]]).max(axis=-1))
    return torch.where(best > 0.5, 1.0, torch.where(best < 0.3, 0.0, torch.nan)).fill_diagonal_(torch.nan)
