"""Relationship proposing (eq. 4-12): which ordered pairs are related at all."""

import torch
from torch import Tensor, nn

from relviz.boxes import iou
from relviz.models.base import mlp
from relviz.models.photo.attention import Attention
from relviz.models.photo.features import FeatureEmbedding, Objects
from relviz.scene import Array


class PairProposal(nn.Module):
    """It has a narrow embedding of its own and reads no pixels, since it chooses the pairs that get crops."""

    def __init__(self, text_width: int, width: int, heads: int) -> None:
        super().__init__()
        self.embedding = FeatureEmbedding(text_width, width, context_width=width)
        self.attention = Attention(width, heads)
        self.norm = nn.LayerNorm(width)
        self.rating = mlp(3 * width, 2 * width, width, 1)

    def forward(self, objects: Objects, pairs: Tensor) -> Tensor:
        """Eq. 4-8: a logit for each of `pairs`, (Q, 2). A softmax over two classes is the sigmoid of one logit."""
        tokens = self.embedding(objects, pairs)
        return self.rating(self.norm(tokens + self.attention(tokens)).flatten(1)).squeeze(-1).float()


def rating_labels(boxes: Array, related: Array) -> Tensor:
    """Eq. 9-10: (N, N), with 1 where a pair of `boxes` (N, 4) overlaps one of the `related` (R, 2), and 0 where none.

    The pairs between the two thresholds, and each box with itself, are NaN and take no part in training.
    """
    overlaps = iou(boxes[:, None], boxes)
    best = torch.from_numpy((overlaps[:, None, related[:, 0]] * overlaps[None, :, related[:, 1]]).max(axis=-1))
    return torch.where(best > 0.5, 1.0, torch.where(best < 0.3, 0.0, torch.nan)).fill_diagonal_(torch.nan)
