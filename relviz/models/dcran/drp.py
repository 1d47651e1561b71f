"""Dynamic Relational Prompting (section 3.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.models.base import mlp

_TOKENS = 4


class Prompt(NamedTuple):
    """A pair's prompt, both (E, D). It adapts the text vector t of any predicate to `gain * t + shift`."""

    gain: Tensor
    shift: Tensor

    def similarity(self, vectors: Tensor, texts: Tensor) -> Tensor:
        """(E, K) cosines of each pair's unit vector (E, D) and its adapted `texts` (K, D), which are never built."""
        dots = (vectors * self.gain) @ texts.T + (vectors * self.shift).sum(dim=-1, keepdim=True)
        return dots / self._lengths(texts)

    def similarity_to_static(self, texts: Tensor) -> Tensor:
        """(E, K) cosines of the adapted and the fixed unit `texts`."""
        return (self.gain @ texts.square().T + self.shift @ texts.T) / self._lengths(texts)

    def _lengths(self, texts: Tensor) -> Tensor:
        squares = self.gain.square() @ texts.square().T + 2 * (self.gain * self.shift) @ texts.T
        return (squares + self.shift.square().sum(dim=-1, keepdim=True)).clamp(min=1e-8).sqrt()


class DynamicRelationalPrompting(nn.Module):
    """Eq. 3 to 5. The joint context is read by the small transformer as four tokens; the paper's p is `shift`."""

    def __init__(self, width: int, space: int, dropout: float) -> None:
        super().__init__()
        self.fusion = mlp(4 * width, width // 2, width, dropout=dropout)
        self.transformer = nn.TransformerEncoderLayer(
            width // _TOKENS, 1, width // 2, dropout=0.0, batch_first=True, norm_first=True
        )
        self.out = nn.Linear(width, 2 * space)

    def forward(self, subjects: Tensor, objects: Tensor, subject_texts: Tensor, object_texts: Tensor) -> Prompt:
        joint = self.fusion(torch.cat([subjects, objects, subject_texts, object_texts], dim=-1))
        gain, shift = self.out(self.transformer(joint.unflatten(-1, (_TOKENS, -1))).flatten(1)).chunk(2, dim=-1)
        return Prompt(1 + functional.tanh(gain), shift / shift.shape[-1] ** 0.5)
