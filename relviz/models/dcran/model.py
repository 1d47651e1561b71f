"""DCRAN: tracklets in, and for each ordered pair and window the probability of any predicate out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from relviz.analysis import Analysis
from relviz.language.phrases import Phrase
from relviz.language.words import Words
from relviz.models.base import RelationModel, mlp
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.drp import DynamicRelationalPrompting, Prompt
from relviz.models.dcran.lexicon import Lexicon
from relviz.models.dcran.mgsa import RelationalRepresentation
from relviz.models.dcran.motion import CLOSING, PAIR_MOTION_FEATURES, motion, pair_motion
from relviz.models.dcran.predicates import Encoded, PhraseHead, WordHead
from relviz.models.dcran.stgm import Adapter, SpatioTemporalGating
from relviz.models.dcran.windows import Moment, Windows, cut, moments
from relviz.models.geometry import mirror
from relviz.scene import PairTrace

_PAIRS_AT_ONCE = 4096
# In training, the shares of labels that are treated as unknown words, and that are hidden altogether.
_FORGOTTEN, _HIDDEN = 0.2, 0.2


class Output(NamedTuple):
    """`tracklets` is V^e (M, width); `prompt` is the DRP's, whether or not it takes part in the score."""

    pairs: Encoded
    tracklets: Tensor
    prompt: Prompt | None


class Dcran(RelationModel):
    kind = "video"
    Config = DcranConfig
    config: DcranConfig

    def __init__(self, config: DcranConfig) -> None:
        super().__init__()
        self.config = config
        width, dropout, clip_width = config.width, config.dropout, config.embedding_width
        space = width * 3 // 4 if config.by_words else clip_width
        self.labels = Lexicon(len(config.labels), clip_width, width, scale=0.5)
        self.adapters = nn.ModuleList(Adapter(clip_width, width, dropout) for _ in range(2 * config.pixels))
        self.positions = mlp(PAIR_MOTION_FEATURES, 2 * width, width, dropout=dropout)
        self.stgm = SpatioTemporalGating(width, dropout) if config.stgm else None
        self.drp = DynamicRelationalPrompting(width, space, dropout) if config.drp else None
        self.mgsa = RelationalRepresentation(width, space, dropout)
        self.head = WordHead(config, space) if config.by_words else PhraseHead(config)
        self.object_temperature = nn.Parameter(torch.tensor(config.object_temperature).log())

    def forward(self, windows: Windows) -> Output:
        subjects, objects, reverse = windows.pairs()
        texts = self.labels(windows.labels, _FORGOTTEN * self.training)
        if self.training:
            texts = texts * (torch.rand(len(texts), 1) > _HIDDEN).to(texts.device)
        geometry = pair_motion(windows.boxes[subjects], windows.boxes[objects])
        positions = self.positions(geometry)
        # The label's vector stands for the tracklet, and its look is added where there are pixels.
        raw, interaction = texts, positions * self.config.geometry
        if self.config.pixels:
            raw, interaction = raw + self.adapters[0](windows.looks), interaction + self.adapters[1](windows.unions)
        enhanced = (
            self.stgm(raw, motion(windows.boxes, windows.frame), positions, subjects, objects) if self.stgm else raw
        )
        ends = enhanced[subjects], enhanced[objects]
        prompt = self.drp(*ends, texts[subjects], texts[objects]) if self.drp else None
        relations = self.mgsa(*ends, interaction)
        pairs = Encoded(relations, prompt if self.config.prompt_in_score else None, reverse, geometry[:, CLOSING])
        return Output(pairs, enhanced, prompt)

    @torch.inference_mode()
    def traces(self, analysis: Analysis, phrases: Sequence[Phrase], words: Words) -> list[PairTrace]:
        """A trace for each ordered pair that shares a window. `score`, which the benchmarks rank by, is the chance
        of being labelled, times both tracks' confidence; `holds` is the chance of being true.

        Every value is the mean over the clip and its mirror image, so mirroring swaps left and right exactly.
        """
        every = moments(analysis)
        if not every or not phrases:
            return []
        names = sorted({track.label for track in analysis.tracks})
        labels = dict(zip(names, words.embed(names), strict=True))
        seen = analysis if analysis.backbone == self.config.backbone else analysis.blanked()
        parts = [self._values(cut(seen, run, labels, self.config.pixels), phrases, words) for run in _runs(every)]
        values = {name: np.concatenate([part[name].cpu().numpy() for part in parts]) for name in parts[0]}

        rows = defaultdict(list)
        for row, pair in enumerate(pair for moment in every for pair in moment.pairs()):
            rows[pair].append(row)
        spans = np.repeat([(m.start, m.end) for m in every], [len(m.tracks) * (len(m.tracks) - 1) for m in every], 0)
        sure = {track.id: track.score for track in analysis.tracks}
        traces = []
        for (subject, object_), chosen in rows.items():
            own = {name: value[chosen] for name, value in values.items()}
            own["score"] *= sure[subject] * sure[object_]
            traces.append(PairTrace(subject, object_, spans[chosen], own))
        return traces

    def _values(self, windows: Windows, phrases: Sequence[Phrase], words: Words) -> dict[str, Tensor]:
        windows = windows.to(self.object_temperature.device)
        plain = self.head.values(self(windows).pairs, phrases, words)
        reflected = self(windows.with_boxes(mirror(windows.boxes))).pairs
        mirrored = self.head.values(reflected, [phrase.mirrored() for phrase in phrases], words)
        return {name: (plain[name] + mirrored[name]) / 2 for name in plain}


def _runs(every: list[Moment]) -> Iterator[list[Moment]]:
    """Runs of moments that are small enough for one pass."""
    step = max(1, _PAIRS_AT_ONCE // max(len(moment.tracks) for moment in every) ** 2)
    return (every[start : start + step] for start in range(0, len(every), step))
