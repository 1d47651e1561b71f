"""A triplet's log odds as a sum: what boxes, labels and knowledge suggest, and what the crop shows."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor, nn

from relviz.language.phrases import Phrase
from relviz.models.base import ModelConfig, RelationModel, mlp
from relviz.models.evidence.crops import CROP_CUES
from relviz.models.evidence.cues import KNOWLEDGE_CUES, PRIOR_CUES


class EvidenceConfig(ModelConfig):
    """`vocabulary` holds the phrases that had training photos."""

    width: int = Field(24, gt=0, le=1024)


class Evidence(RelationModel):
    """No weight belongs to a particular phrase, so that untrained ones are judged alike, but for `probes`.

    A probe is a direction in CLIP's image space that adds to the evidence for a phrase with training photos.
    """

    kind = "evidence"
    Config = EvidenceConfig
    config: EvidenceConfig
    centre: Tensor

    def __init__(self, config: EvidenceConfig) -> None:
        super().__init__()
        self.config = config
        self.priors = nn.ModuleDict({kind: _Mixer(PRIOR_CUES + 1, config.width) for kind in ("image", "video")})
        self.crop = _Mixer(CROP_CUES, config.width)
        self.probes = nn.Parameter(torch.zeros(len(config.vocabulary), config.embedding_width))
        self.register_buffer("centre", torch.zeros(config.embedding_width))

    def prior(self, cues: Tensor, kind: str, knowledge: Tensor) -> Tensor:
        """(R, P) log odds from `Cues.prior`. `knowledge`, (R,) or one value, says whether the graph's cues count."""
        switch = knowledge.float().view(-1, 1, 1).expand(*cues.shape[:2], 1)
        graph, rest = cues.split([KNOWLEDGE_CUES, PRIOR_CUES - KNOWLEDGE_CUES], dim=-1)
        return self.priors[kind](torch.cat([graph * switch, rest, 1 - switch], dim=-1)) - 4

    def shown(self, crops: Tensor, seen: Tensor, probes: Tensor) -> Tensor:
        """(K, P): what each crop adds to the log odds, given `probes` (P, D). A blank adds nothing."""
        return (self.crop(seen) + 10 * crops @ probes.T) * crops.any(dim=-1, keepdim=True)

    def probes_for(self, phrases: Sequence[Phrase]) -> Tensor:
        """(P, D), with zeros for a phrase that had no training photos."""
        vocabulary = self.config.vocabulary
        chosen = torch.tensor([[phrase.text == text for text in vocabulary] for phrase in phrases])
        return chosen.to(self.probes) @ self.probes


class _Mixer(nn.Module):
    """A weighted sum of cues, and a small correction."""

    def __init__(self, cues: int, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(cues))
        self.correction = mlp(cues, width, 1)

    def forward(self, cues: Tensor) -> Tensor:
        return cues @ self.weights + self.correction(cues)[..., 0]
