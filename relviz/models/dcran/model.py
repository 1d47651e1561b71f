"""DCRAN: tracklets in, and for each ordered pair and window the probability of any predicate out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import Phrase
from relviz.models.base import RelationModel
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.network import Network
from relviz.models.dcran.paths import holding
from relviz.models.dcran.windows import Moment, Windows, cut, moments
from relviz.models.geometry import mirror
from relviz.scene import PairTrace

_PAIRS_AT_ONCE = 4096


class Dcran(RelationModel):
    """The mean of `config.members` networks that were trained side by side from different starts."""

    kind = "video"
    Config = DcranConfig
    config: DcranConfig

    def __init__(self, config: DcranConfig) -> None:
        super().__init__()
        self.config = config
        self.networks = [Network(config) for _ in range(config.members)]
        self.members = nn.ModuleList(self.networks)

    @torch.inference_mode()
    def traces(
        self, analysis: Analysis, phrases: Sequence[Phrase], embedder: TextEmbedder, graph: KnowledgeGraph | None = None
    ) -> list[PairTrace]:
        """A trace for each ordered pair that shares a window. It reads no `graph`.

        Every value is the mean over the clip and its mirror image, so mirroring swaps left and right exactly.
        """
        every = moments(analysis)
        if not every or not phrases:
            return []
        names = sorted({track.label for track in analysis.tracks})
        labels = dict(zip(names, embedder.embed(names), strict=True))
        seen = analysis if analysis.backbone == self.config.backbone else analysis.blanked()
        parts = [self._values(cut(seen, run, labels, self.config.pixels), phrases, embedder) for run in _runs(every)]
        values = {name: np.concatenate([part[name].cpu().numpy() for part in parts]) for name in parts[0]}

        rows = defaultdict(list)
        for row, pair in enumerate(pair for moment in every for pair in moment.pairs()):
            rows[pair].append(row)
        spans = np.repeat([(m.start, m.end) for m in every], [len(m.tracks) * (len(m.tracks) - 1) for m in every], 0)
        return [
            PairTrace(*pair, spans[chosen], {name: value[chosen] for name, value in values.items()})
            for pair, chosen in rows.items()
        ]

    def _values(self, windows: Windows, phrases: Sequence[Phrase], embedder: TextEmbedder) -> dict[str, Tensor]:
        windows = windows.to(next(self.parameters()).device)
        views = (windows, phrases), (replace(windows, boxes=mirror(windows.boxes)), [p.mirrored() for p in phrases])
        each = [net.head.values(net(seen).pairs, wording, embedder) for net in self.networks for seen, wording in views]
        mean = {name: torch.stack([values[name] for values in each]).mean(dim=0) for name in each[0]}
        ends = (windows.boxes[rows] for rows in windows.pairs()[:2])
        mean["p_true"] = holding(mean.pop("manner"), mean["p_true"], phrases, *ends)
        return mean


def _runs(every: list[Moment]) -> Iterator[list[Moment]]:
    """Runs of moments that are small enough for one pass."""
    step = max(1, _PAIRS_AT_ONCE // max(len(moment.tracks) for moment in every) ** 2)
    return (every[start : start + step] for start in range(0, len(every), step))
