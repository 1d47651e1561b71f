"""A triplet's log odds as a sum: what boxes, labels and knowledge suggest, and what the crop shows."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from relviz.language.phrases import Phrase
from relviz.models.base import ModelConfig, RelationModel
from relviz.models.evidence.crops import CROP_CUES
from relviz.models.evidence.cues import KNOWLEDGE_CUES, PRIOR_CUES, STANCE_CUES

KINDS = ("image", "video")
# A probe that has no opinion stands this far below even odds, which bounds how far it can raise its phrase.
_ROOM = 1.0


class EvidenceConfig(ModelConfig):
    """`vocabulary` holds the phrases that had training photos, and `probes` a phrase and two labels for each probe.

    In most training photos the labels alone give the verb away, so fitting leaves the crop too little weight for
    telling two verbs on the same objects apart. Once fitted, it counts `gain` times, less `toll`.
    """

    probes: tuple[tuple[str, str, str], ...] = ()
    gain: float = Field(1.6, gt=0)
    toll: float = 0.1


class Evidence(RelationModel):
    """Linear in its cues. No weight belongs to a particular phrase, but for `probes`.

    A probe is linear in the crop and in how the boxes lie. On the objects that it was trained on, it can veto its
    phrase but raise it only a little. So trained phrases do not crowd out new ones, and feeding a dog need not look
    like feeding a horse.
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
        self.probes = nn.Parameter(torch.zeros(len(config.probes), config.embedding_width))
        self.stances = nn.Linear(STANCE_CUES, max(1, len(config.probes)))
        for weight in self.stances.parameters():
            nn.init.zeros_(weight)
        self.register_buffer("centre", torch.zeros(config.embedding_width))

    def prior(self, cues: Tensor, kind: str, knowledge: bool) -> Tensor:
        """(R, P) log odds from `Cues.prior`, whose graph cues count only with `knowledge`."""
        which, first = KINDS.index(kind), 0 if knowledge else KNOWLEDGE_CUES
        weights = self.prior_weights[which, int(knowledge)]
        return cues[..., first:] @ weights[first:] + 3 * self.prior_bias[2 * which + knowledge] - 2

    def shown(
        self, crop: Tensor, crops: Tensor, seen: Tensor, stance: Tensor, fitting: Tensor, testing: Tensor
    ) -> Tensor:
        """(R, P): what each row's crop adds to the log odds; a blank adds nothing. See `Cues` and the methods below."""
        probed = (((10 * crops @ self.probes.T)[crop] + 3 * self.stances(stance)) * fitting) @ testing
        verdict = functional.logsigmoid(probed - _ROOM) - functional.logsigmoid(torch.tensor(-_ROOM))
        shown = (seen @ self.crop_weights)[crop] + verdict
        return (self.config.gain * shown - self.config.toll) * crops.any(dim=-1, keepdim=True)[crop]

    def fitting(self, labels: Sequence[tuple[str, str]]) -> Tensor:
        """(R, probes): whether each probe was trained on a row's two labels, which are sorted."""
        pairs = {pair: index for index, pair in enumerate(dict.fromkeys(labels))}
        fits = torch.tensor([[pair == probe[1:] for probe in self.config.probes] for pair in pairs])
        return fits[[pairs[pair] for pair in labels]].float()

    def testing(self, phrases: Sequence[Phrase]) -> Tensor:
        """(probes, P): whether each probe is for each phrase."""
        return torch.tensor([[phrase.text == probe[0] for probe in self.config.probes] for phrase in phrases]).float().T
