"""Feature embedding (eq. 1-3), and each object's view of the others in its photo."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.models.base import mlp
from relviz.models.geometry import BOX_FEATURES, PAIR_FEATURES, box_geometry, centre_and_size, pair_geometry

NEIGHBOURS = 10


class Objects(NamedTuple):
    """N objects of one photo or of several.

    `boxes` (N, 4) are normalised, `labels` (N, D) are text embeddings, and `neighbours` (N, NEIGHBOURS) are the indices
    of the nearest other objects in the same photo, padded with -1.
    """

    boxes: Tensor
    labels: Tensor
    neighbours: Tensor


def nearest_neighbours(boxes: Tensor) -> Tensor:
    """`Objects.neighbours` for the normalised boxes of one photo."""
    centres, _ = centre_and_size(boxes)
    distances = (centres[:, None] - centres).norm(dim=-1).fill_diagonal_(-1)
    nearest = distances.argsort(dim=1, stable=True)[:, 1 : NEIGHBOURS + 1]
    return functional.pad(nearest, (0, NEIGHBOURS - nearest.shape[1]), value=-1)


class Context(nn.Module):
    """What lies around each object, and where. The paper has no such part: it sees one pair at a time."""

    def __init__(self, text_width: int, width: int) -> None:
        super().__init__()
        self.labels = nn.Linear(text_width, 2 * width)
        self.geometry = nn.Linear(PAIR_FEATURES, width)
        self.out = nn.Linear(2 * width + 1, width)

    def forward(self, objects: Objects) -> Tensor:
        """(N, width)."""
        present = (objects.neighbours >= 0)[..., None]
        own, theirs = self.labels(objects.labels).chunk(2, dim=-1)
        layout = self.geometry(pair_geometry(objects.boxes[:, None], objects.boxes[objects.neighbours]))
        messages = (layout + own[:, None] + functional.embedding(objects.neighbours.clamp(min=0), theirs)).relu()
        messages, count = messages * present, present.sum(dim=1).clamp(min=1)
        return self.out(torch.cat([messages.sum(dim=1) / count, messages.max(dim=1).values, count.log()], dim=-1))


class FeatureEmbedding(nn.Module):
    """Eq. 2-3: three tokens for a pair, ReLU(Norm(Linear(V) + Linear(B) + idx)), for subject, object and union.

    V is the label's text embedding and, where there are pixels, the region's CLIP features. The union's B is the shared
    pair geometry, which holds all of eq. 1.
    """

    def __init__(self, text_width: int, width: int, pixel_width: int = 0, context_width: int = 0) -> None:
        super().__init__()
        self.context = Context(text_width, context_width) if context_width else None
        self.object = nn.Linear(text_width + BOX_FEATURES + context_width, width)
        self.union = mlp(PAIR_FEATURES, width, width)
        self.pixels = nn.Parameter(torch.zeros(3, pixel_width, width))
        self.index = nn.Parameter(0.5 * torch.randn(3, width))
        self.norm = nn.LayerNorm(width)

    def forward(self, objects: Objects, pairs: Tensor, pixels: Tensor | None = None) -> Tensor:
        """(Q, 3, width) for `pairs` (Q, 2) of object indices. `pixels` is (Q, 3, D), with zeros for no crop."""
        around = [self.context(objects)] if self.context else []
        singles = self.object(torch.cat([objects.labels, box_geometry(objects.boxes), *around], dim=-1))
        union = self.union(pair_geometry(*objects.boxes[pairs].unbind(dim=1)))
        tokens = torch.cat([functional.embedding(pairs, singles), union[:, None]], dim=1) + self.index
        if pixels is not None:
            tokens = tokens + torch.einsum("qrd,rdw->qrw", pixels, self.pixels)
        return self.norm(tokens).relu()
