"""Contextual tracklet features (section 3.1): CLIP adapters and the Spatio-Temporal Gating Module."""

import torch
from torch import Tensor, nn

from relviz.models.base import mlp
from relviz.models.dcran.motion import COURSE_FEATURES

# Differences of unit embeddings are small.
_CHANGE_SCALE = 12.0


class Adapter(nn.Module):
    """A bottleneck from frozen CLIP features to the model's width. A missing (zero) feature stays zero."""

    def __init__(self, embedding_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.layers = mlp(embedding_width, width // 4, width, dropout=dropout)
        self.gain = nn.Parameter(torch.zeros(width))

    def forward(self, features: Tensor) -> Tensor:
        return self.gain * self.layers(features * features.shape[-1] ** 0.5) * features.any(dim=-1, keepdim=True)


class Changes(nn.Module):
    """What one frame cannot show: how the union's CLIP features change over time, and how the two paths run."""

    def __init__(self, embedding_width: int, width: int) -> None:
        super().__init__()
        self.features = nn.Parameter(torch.zeros(2 * embedding_width, width))
        self.paths = nn.Linear(COURSE_FEATURES + 1, width)

    def forward(self, union_changes: Tensor, courses: Tensor, drifts: Tensor) -> Tensor:
        """(E, width) from `Windows.union_changes`, and what `course` and `drift` return."""
        paths = self.paths(torch.cat([courses, drifts], dim=1))
        return paths + _CHANGE_SCALE * union_changes.flatten(1) @ self.features if len(self.features) else paths


class SpatioTemporalGating(nn.Module):
    """Eq. 1 and 2. `Aggregate` is the maximum over neighbours, each described by where it is and what it is."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.neighbour = nn.Linear(2 * width, width // 2)
        self.spatial = mlp(width // 2, width, width, dropout=dropout)
        self.gate = mlp(2 * width, width, width, dropout=dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, raw: Tensor, moving: Tensor, positions: Tensor, subjects: Tensor, objects: Tensor) -> Tensor:
        """V^e (M, width) from V^raw and the embedded M_i (M, width), and P_ij (E, width) of pairs of rows."""
        messages = self.neighbour(torch.cat([positions, (raw + moving)[objects]], dim=-1))
        nearest = messages.new_zeros(len(raw), messages.shape[1]).scatter_reduce(
            0, subjects[:, None].expand_as(messages), messages, "amax", include_self=False
        )
        context = moving + self.spatial(nearest)
        return self.norm(raw + self.gate(torch.cat([raw, context], dim=-1)))
