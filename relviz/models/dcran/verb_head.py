"""How a tracklet rests or travels: the verb of "walking behind" and "sitting left of"."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.language.spatial import RESTING, TRAVELLING
from relviz.models.base import mlp

# The verb of a bare place word: a ball is "being left of" a dog.
NO_VERB = "being"
_NEVER = -1e4


class VerbHead(nn.Module):
    """One of `verbs`, the first of which is `NO_VERB`, for each tracklet, whatever its partner.

    The choice is made in steps: whether it takes a verb at all, which its label and its own box decide, then the kind
    of verb, then the verb. So what riders who sit teach, that being carried is rest, holds for riders who stand.
    """

    kinds: Tensor

    def __init__(self, verbs: Sequence[str], width: int, dropout: float) -> None:
        super().__init__()
        kinds = torch.tensor([(verb in RESTING) + 2 * (verb in TRAVELLING) for verb in verbs[1:]])
        self.register_buffer("kinds", kinds == kinds.unique()[:, None], persistent=False)
        self.bare = mlp(2 * width, width // 2, 1, dropout=dropout)
        self.by_label = nn.Linear(width, len(verbs) - 1)
        self.by_context = mlp(3 * width, 2 * width, len(verbs) - 1 + len(self.kinds), dropout=dropout)

    def forward(self, labels: Tensor, motions: Tensor, tracklets: Tensor) -> tuple[Tensor, Tensor]:
        """From three (M, width): the logit (M, 1) of `NO_VERB`, and the others' log shares (M, verbs - 1)."""
        bare, usual = self.bare(torch.cat([labels, motions], dim=1)), 2 * self.by_label(labels)
        kind, verb = self.by_context(torch.cat([labels, motions, tracklets], dim=1)).tensor_split([len(self.kinds)], 1)
        kind = kind + usual[:, None].where(self.kinds, _NEVER).logsumexp(dim=2)
        within = (usual + verb)[:, None].where(self.kinds, _NEVER).log_softmax(dim=2)
        return bare - 2, (within + kind.log_softmax(dim=1)[:, :, None]).amax(dim=1)


def every_verb(bare: Tensor, shares: Tensor) -> Tensor:
    """(M, verbs) log probabilities from what `VerbHead` returns."""
    return torch.cat([functional.logsigmoid(bare), shares + functional.logsigmoid(-bare)], dim=1)
