"""Multi-Granular Semantic Alignment (section 3.3): the relation's vector and the contrastive losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.models.base import mlp

# The scale of the projection where it is a residual, so that an untrained one leaves CLIP's features as they are.
_RESIDUAL = 0.05


class RelationalRepresentation(nn.Module):
    """Eq. 6 and 7: the unit vector L_rel (E, space) of a subject, an object and their interaction."""

    def __init__(self, width: int, space: int, dropout: float) -> None:
        super().__init__()
        self.relation = mlp(3 * width, 2 * width, width, dropout=dropout)
        self.projection = mlp(width, width, space, dropout=dropout)

    def forward(
        self, subjects: Tensor, objects: Tensor, interaction: Tensor, start: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """V_rel (E, width) and L_rel. Given `start` (E, space), the projection is a residual adapter on it."""
        relation = interaction + self.relation(torch.cat([subjects, objects, interaction], dim=-1))
        projected = self.projection(relation)
        return relation, functional.normalize(projected if start is None else start + _RESIDUAL * projected, dim=-1)


def alignment_loss(vectors: Tensor, candidates: Tensor, truth: Tensor, temperature: Tensor | float) -> Tensor:
    """Eq. 8, and eq. 9 as written: each of `vectors` (N, D) is to pick its `truth` among `candidates` (K, D)."""
    cosines = functional.normalize(vectors, dim=-1) @ functional.normalize(candidates, dim=-1).T
    return functional.cross_entropy(cosines / temperature, truth)


def softmax_loss(logits: Tensor, truth: Tensor, known: Tensor, dim: int) -> Tensor:
    """The mean of -log softmax at the `truth` cells of (pairs, predicates), among the `known` cells along `dim`.

    Along predicates this is eq. 10. Along pairs it is eq. 9 with a prompt for each predicate: the pairs of which a
    predicate holds must match its prompt better than the other pairs match theirs.
    """
    log_shares = logits.masked_fill(~(known | truth), -1e4).log_softmax(dim=dim)
    return -(log_shares * truth).sum() / truth.sum().clamp(min=1)
