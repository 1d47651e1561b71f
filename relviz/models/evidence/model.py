"""A triplet's log odds as a sum: what boxes, labels and knowledge suggest, and what the crop shows."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from relviz.language.phrases import Phrase
from relviz.models.base import ModelConfig, RelationModel
from relviz.models.evidence.crops import CROP_CUES
from relviz.models.evidence.cues import KNOWLEDGE_CUES, PRIOR_CUES

KINDS = ("image", "video")


class EvidenceConfig(ModelConfig):
    """`vocabulary` holds the phrases that had training photos.

    In most training photos the labels alone give the verb away, so fitting leaves the crop too little weight for
    telling two verbs on the same objects apart. After training, it counts `gain` times, less `toll`.
    """

    gain: float = Field(1.8, gt=0)
    toll: float = 1.0


class Evidence(RelationModel):
    """Linear in its cues. No weight belongs to a particular phrase, but for `probes`.

    A probe is a direction in CLIP's image space. It can veto a phrase whose training photos the crop is unlike, but
    hardly raise it, so trained phrases do not crowd out new ones.
    """

    kind = "evidence"
    Config = EvidenceConfig
    config: EvidenceConfig
    centre: Tensor

    def __init__(self, config: EvidenceConfig) -> None:
        super().__init__()
        self.config = config
        # For each kind of media, without the graph and with it.
        self.prior_weights = nn.Parameter(torch.zeros(len(KINDS), 2, PRIOR_CUES))
        self.prior_bias = nn.Parameter(torch.zeros(2 * len(KINDS)))
        self.crop_weights = nn.Parameter(torch.zeros(CROP_CUES))
        self.probes = nn.Parameter(torch.zeros(len(config.vocabulary), config.embedding_width))
        self.register_buffer("centre", torch.zeros(config.embedding_width))

    def prior(self, cues: Tensor, kind: str, knowledge: bool) -> Tensor:
        """(R, P) log odds from `Cues.prior`, whose graph cues count only with `knowledge`."""
        which, first = KINDS.index(kind), 0 if knowledge else KNOWLEDGE_CUES
        weights = self.prior_weights[which, int(knowledge)]
        return cues[..., first:] @ weights[first:] + 3 * self.prior_bias[2 * which + knowledge] - 2

    def shown(self, crops: Tensor, seen: Tensor, probes: Tensor) -> Tensor:
        """(K, P): what each crop adds to the log odds, given `probes` (P, D). A blank adds nothing."""
        veto = functional.logsigmoid(10 * crops @ probes.T + 1) - functional.logsigmoid(crops.new_ones(()))
        shown = seen @ self.crop_weights + veto
        if not self.training:
            shown = self.config.gain * shown - self.config.toll
        return shown * crops.any(dim=-1, keepdim=True)

    def probes_for(self, phrases: Sequence[Phrase]) -> Tensor:
        """(P, D), with zeros for a phrase that had no training photos."""
        vocabulary = self.config.vocabulary
        chosen = torch.tensor([[phrase.text == text for text in vocabulary] for phrase in phrases])
        return chosen.to(self.probes) @ self.probes
