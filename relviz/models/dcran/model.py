"""DCRAN: tracklets in, and for each ordered pair and window the probability of any predicate out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.language.phrases import Phrase
from relviz.models.base import RelationModel
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.network import Network
from relviz.models.geometry import mirror
from relviz.models.windows import Windows, by_pair, cut, moments, runs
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
    def predict(self, windows: Windows, phrases: Sequence[Phrase], embedder: TextEmbedder) -> dict[str, Tensor]:
        """(E, P) each, for every ordered pair of each window: `p_annotated`, `p_true` and section 4.4's cosines.

        Every value is the mean over the clip and its mirror image, so mirroring swaps left and right exactly.
        """
        windows = windows.to(next(self.parameters()).device)
        views = (windows, phrases), (replace(windows, boxes=mirror(windows.boxes)), [p.mirrored() for p in phrases])
        each = [net.head.values(net(view).pairs, wording, embedder) for net in self.networks for view, wording in views]
        return {name: torch.stack([values[name] for values in each]).mean(dim=0).cpu() for name in each[0]}

    def traces(self, analysis: Analysis, phrases: Sequence[Phrase], embedder: TextEmbedder) -> list[PairTrace]:
        """What `predict` returns for a whole video, by ordered pair. The benchmarks rank by its `p_annotated`."""
        every = moments(analysis)
        if not every or not phrases:
            return []
        analysis = analysis.with_backbone(self.config.backbone)
        windows = (cut(analysis, run, embedder, self.config.pixels) for run in runs(every, _PAIRS_AT_ONCE))
        parts = [self.predict(some, phrases, embedder) for some in windows]
        return by_pair(every, {name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
