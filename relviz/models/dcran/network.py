"""The paper's parts, joined: windows in, each pair's vector and prompt out."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from relviz.models.base import mlp
from relviz.models.dcran.clip_head import ClipHead
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.drp import DynamicRelationalPrompting, Prompt
from relviz.models.dcran.lexicon import Lexicon
from relviz.models.dcran.mgsa import RelationalRepresentation
from relviz.models.dcran.motion import MOTION_FEATURES, PAIR_MOTION_FEATURES, course, drift, motion, pair_motion
from relviz.models.dcran.predicates import Encoded, PhraseHead, WordHead
from relviz.models.dcran.stgm import Adapter, Changes, SpatioTemporalGating
from relviz.models.windows import Windows, ordered_pairs

# In training, the shares of labels that are treated as unknown words, and that are hidden altogether.
_FORGOTTEN, _HIDDEN = 0.15, 0.1


class Output(NamedTuple):
    """`tracklets` is V^e (M, width); `prompt` is the DRP's, whether or not it takes part in the score."""

    pairs: Encoded
    tracklets: Tensor
    prompt: Prompt | None


class Network(nn.Module):
    centre: Tensor

    def __init__(self, config: DcranConfig) -> None:
        super().__init__()
        self.config = config
        width, dropout, clip_width = config.width, config.dropout, config.embedding_width
        space = clip_width if config.in_clip_space else width * 3 // 4
        self.labels = Lexicon(len(config.labels), clip_width, width, scale=0.5, sharpness=config.label_sharpness)
        self.adapters = nn.ModuleList(Adapter(clip_width, width, dropout) for _ in range(2 * config.pixels))
        self.motions = mlp(MOTION_FEATURES, width, width, dropout=dropout)
        self.positions = mlp(PAIR_MOTION_FEATURES, 2 * width, width, dropout=dropout)
        self.changes = Changes(clip_width * config.pixels, width) if config.changes else None
        self.stgm = SpatioTemporalGating(width, dropout) if config.stgm else None
        self.drp = DynamicRelationalPrompting(width, space, dropout) if config.drp else None
        self.mgsa = RelationalRepresentation(width, space, dropout)
        self.head: ClipHead | WordHead | PhraseHead
        if config.verified:
            self.head = ClipHead(config)
            self.register_buffer("centre", torch.zeros(clip_width))
            self.start_weights = nn.Parameter(torch.tensor([1.0, 1.0, 0.25]))
        else:
            self.head = WordHead(config, space) if config.by_words else PhraseHead(config)
        self.object_temperature = nn.Parameter(torch.tensor(config.object_temperature).log())

    def forward(self, windows: Windows) -> Output:
        subjects, objects, reverse = ordered_pairs(windows.sizes)
        texts = self.labels(windows.labels, _FORGOTTEN * self.training)
        if self.training:
            texts = texts * (torch.rand(len(texts), 1) > _HIDDEN).to(texts.device)
        boxes = windows.boxes[subjects], windows.boxes[objects]
        positions = self.positions(pair_motion(*boxes))
        courses = torch.stack([course(*boxes), course(*(side.flip(1) for side in boxes))])
        # The label's vector stands for the tracklet, and its CLIP features are added where there are pixels.
        raw, interaction, start = texts, positions * self.config.geometry, None
        if self.config.pixels:
            own, unions = windows.object_embeddings, windows.union_embeddings
            if self.config.verified:
                own, unions = ((crops - self.centre) * crops.any(dim=1, keepdim=True) for crops in (own, unions))
                start = (
                    torch.stack([unions, windows.union_changes[:, 0], windows.labels[objects]], -1) @ self.start_weights
                )
            raw, interaction = raw + self.adapters[0](own), interaction + self.adapters[1](unions)
        if self.changes:
            interaction = interaction + self.changes(windows.union_changes, courses[0], drift(*boxes))
        moving = self.motions(motion(windows.boxes, windows.frame))
        enhanced = self.stgm(raw, moving, positions, subjects, objects) if self.stgm else raw
        ends = enhanced[subjects], enhanced[objects]
        prompt = self.drp(*ends, texts[subjects], texts[objects]) if self.drp else None
        states, relations = self.mgsa(*ends, interaction, start)
        used = prompt if self.config.prompt_in_score else None
        pairs = Encoded(states, relations, used, reverse, courses, subjects, (texts, moving, enhanced))
        return Output(pairs, enhanced, prompt)
