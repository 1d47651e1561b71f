"""The paper's parts, joined: windows in, each pair's vector and prompt out."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from relviz.models.base import mlp
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.drp import DynamicRelationalPrompting, Prompt
from relviz.models.dcran.lexicon import Lexicon
from relviz.models.dcran.mgsa import RelationalRepresentation
from relviz.models.dcran.motion import MOTION_FEATURES, PAIR_MOTION_FEATURES, course, motion, pair_motion
from relviz.models.dcran.predicates import Encoded, PhraseHead, WordHead
from relviz.models.dcran.stgm import Adapter, SpatioTemporalGating
from relviz.models.dcran.windows import Windows

# In training, the shares of labels that are treated as unknown words, and that are hidden altogether.
_FORGOTTEN, _HIDDEN = 0.15, 0.1


class Output(NamedTuple):
    """`tracklets` is V^e (M, width); `prompt` is the DRP's, whether or not it takes part in the score."""

    pairs: Encoded
    tracklets: Tensor
    prompt: Prompt | None


class Network(nn.Module):
    def __init__(self, config: DcranConfig) -> None:
        super().__init__()
        self.config = config
        width, dropout, clip_width = config.width, config.dropout, config.embedding_width
        space = width * 3 // 4 if config.by_words else clip_width
        self.labels = Lexicon(len(config.labels), clip_width, width, scale=0.5, sharpness=config.label_sharpness)
        self.adapters = nn.ModuleList(Adapter(clip_width, width, dropout) for _ in range(2 * config.pixels))
        self.motions = mlp(MOTION_FEATURES, width, width, dropout=dropout)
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
        boxes = windows.boxes[subjects], windows.boxes[objects]
        positions = self.positions(pair_motion(*boxes))
        courses = torch.stack([course(*boxes), course(*(side.flip(1) for side in boxes))])
        # The label's vector stands for the tracklet, and its look is added where there are pixels.
        raw, interaction = texts, positions * self.config.geometry
        if self.config.pixels:
            raw, interaction = (
                raw + self.adapters[0](windows.object_embeddings),
                interaction + self.adapters[1](windows.union_embeddings),
            )
        moving = self.motions(motion(windows.boxes, windows.frame))
        enhanced = self.stgm(raw, moving, positions, subjects, objects) if self.stgm else raw
        ends = enhanced[subjects], enhanced[objects]
        prompt = self.drp(*ends, texts[subjects], texts[objects]) if self.drp else None
        relations = self.mgsa(*ends, interaction)
        used = prompt if self.config.prompt_in_score else None
        pairs = Encoded(relations, used, reverse, courses, subjects, (texts, moving, enhanced))
        return Output(pairs, enhanced, prompt)
