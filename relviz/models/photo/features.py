"""Feature embedding (eq. 1-3), and each object's view of the others in its photo."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.models.base import mlp
from relviz.models.geometry import BOX_FEATURES, PAIR_FEATURES, box_geometry, centre_and_size, pair_geometry
from relviz.models.windows import ordered_pairs

NEIGHBOURS = 10


class Objects(NamedTuple):
    """N objects of one photo or of several, and the E ordered pairs that share a photo.

    `boxes` (N, 4) are normalised, `classes` (N,) are rows of the labels' text embeddings `labels` (L, D), and
    `positions` (N,) count the objects of each photo. `pairs` (E, 2) has the `geometry` (E, PAIR_FEATURES).
    `neighbours` (N, NEIGHBOURS) are each object's pairs with the nearest others, padded with -1.
    """

    boxes: Tensor
    classes: Tensor
    labels: Tensor
    positions: Tensor
    pairs: Tensor
    geometry: Tensor
    neighbours: Tensor

    @classmethod
    def of(cls, boxes: Tensor, classes: Tensor, labels: Tensor, sizes: Tensor) -> Self:
        """`sizes` counts the objects of each photo."""
        subjects, objects, _ = ordered_pairs(sizes)
        positions = torch.arange(len(boxes)) - (sizes.cumsum(0) - sizes).repeat_interleave(sizes)
        centres, _ = centre_and_size(boxes)
        shape, cells = (len(boxes), max(int(sizes.max()), NEIGHBOURS)), (subjects, positions[objects])
        distances = torch.full(shape, torch.inf).index_put(cells, (centres[subjects] - centres[objects]).norm(dim=-1))
        nearest = distances.argsort(dim=1, stable=True)[:, :NEIGHBOURS]
        neighbours = torch.full(shape, -1).index_put(cells, torch.arange(len(subjects))).gather(1, nearest)
        geometry = pair_geometry(boxes[subjects], boxes[objects])
        return cls(boxes, classes, labels, positions, torch.stack([subjects, objects], dim=1), geometry, neighbours)

    def geometry_of(self, pairs: Tensor) -> Tensor:
        return self.geometry if pairs is self.pairs else pair_geometry(*self.boxes[pairs].unbind(dim=1))


class Context(nn.Module):
    """What lies around each object, and where. The paper has no such part: it sees one pair at a time."""

    def __init__(self, text_width: int, width: int) -> None:
        super().__init__()
        self.labels = nn.Linear(text_width, 2 * width)
        self.geometry = nn.Linear(PAIR_FEATURES, width)
        self.out = nn.Linear(2 * width + 1, width)

    def forward(self, objects: Objects) -> Tensor:
        """(N, width)."""
        rows = objects.neighbours[objects.neighbours >= 0]
        own, theirs = self.labels(objects.labels).chunk(2, dim=-1)
        subjects, others = objects.pairs[rows].T
        messages = self.geometry(objects.geometry[rows]) + own.index_select(0, objects.classes[subjects])
        messages = (messages + theirs.index_select(0, objects.classes[others])).relu()
        count = (objects.neighbours >= 0).sum(dim=1)
        total, most = (torch.segment_reduce(messages, how, lengths=count, initial=0) for how in ("sum", "max"))
        count = count.clamp(min=1)[:, None]
        return self.out(torch.cat([total / count, most, count.log()], dim=-1))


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

    def forward(
        self, objects: Objects, pairs: Tensor, crops: Tensor | None = None, extra: Tensor | float = 0.0
    ) -> Tensor:
        """(Q, 3, width) for `pairs` (Q, 2) of object indices.

        `crops` is (Q, 3, D), with zeros for no crop. `extra` (Q, width) is added to the union's token.
        """
        by_label, by_box = self.object.weight.tensor_split([objects.labels.shape[1]], dim=1)
        around = [self.context(objects)] if self.context else []
        singles = functional.linear(torch.cat([box_geometry(objects.boxes), *around], dim=-1), by_box, self.object.bias)
        singles = singles + functional.linear(objects.labels, by_label).index_select(0, objects.classes)
        union = self.union(objects.geometry_of(pairs)) + extra
        tokens = torch.cat([functional.embedding(pairs, singles), union[:, None]], dim=1) + self.index
        if crops is not None:
            cropped = crops.flatten(1).any(dim=1).nonzero()[:, 0]
            tokens = tokens.index_add(0, cropped, torch.einsum("qrd,rdw->qrw", crops[cropped], self.pixels))
        return self.norm(tokens).relu()
