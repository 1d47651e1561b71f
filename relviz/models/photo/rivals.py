"""How a pair compares with the pairs that compete with it. The paper has no such part."""

import torch
from torch import Tensor, nn

from relviz.models.geometry import PAIR_FEATURES
from relviz.models.photo.features import Objects

_HIDDEN, _CHANNELS = 32, 8


class Rivals(nn.Module):
    """A bystander may stand close to a bicycle, but its rider is closer still.

    A small network gives every pair some strengths. A pair is then described by its share of each strength among three
    kinds of rival: the other subjects for its object, its subject's other objects, and those of the same class.
    """

    def __init__(self, text_width: int, width: int) -> None:
        super().__init__()
        self.labels = nn.Linear(text_width, 2 * _HIDDEN)
        self.geometry = nn.Linear(PAIR_FEATURES, _HIDDEN)
        self.strengths = nn.Linear(_HIDDEN, _CHANNELS)
        self.out = nn.Linear(7 * _CHANNELS, width)

    def forward(self, objects: Objects, pairs: Tensor) -> Tensor:
        """(Q, width) for `pairs` (Q, 2) of object indices."""
        every = self._log_strengths(objects, objects.pairs)
        own = every if pairs is objects.pairs else self._log_strengths(objects, pairs)
        subjects, others = objects.pairs[objects.classes[objects.pairs].diff(dim=1)[:, 0] == 0].T
        first_of_class = objects.positions.scatter_reduce(0, subjects, objects.positions[others], "amin")
        most = int(objects.positions.max()) + 1

        def groups(ends: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            return ends[:, 1], ends[:, 0], ends[:, 0] * most + first_of_class[ends[:, 1]]

        features, strengths = [own], every.exp()
        for members, wanted, size in zip(groups(objects.pairs), groups(pairs), (1, 1, most), strict=True):
            totals = strengths.new_ones(size * len(objects.boxes), _CHANNELS).index_add(0, members, strengths)
            log_totals = totals.index_select(0, wanted).log()
            features += [log_totals, 4 * (own - log_totals).exp()]
        return self.out(torch.cat(features, dim=1) / 2)

    def _log_strengths(self, objects: Objects, pairs: Tensor) -> Tensor:
        as_subject, as_object = self.labels(objects.labels).chunk(2, dim=-1)
        subjects, others = objects.classes[pairs].T
        hidden = self.geometry(objects.geometry_of(pairs))
        hidden = hidden + as_subject.index_select(0, subjects) + as_object.index_select(0, others)
        return (3 * self.strengths(hidden.relu())).clamp(max=12)
