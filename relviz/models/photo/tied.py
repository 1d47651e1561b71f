"""Outputs that are tied to text embeddings, so that a model can score what it was not trained on."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class TiedVectors(nn.Module):
    """A vector and a bias for any text: a projection of its embedding plus, for the `known` texts, a learned offset.

    Ids below `known` are the training texts, whose embeddings are kept here. Higher ids count into `new`.
    """

    embeddings: Tensor

    def __init__(self, known: int, text_width: int, width: int) -> None:
        super().__init__()
        self.register_buffer("embeddings", torch.zeros(known, text_width))
        self.project = nn.Linear(text_width, width, bias=False)
        self.offset = nn.Parameter(0.02 * torch.randn(known, width))
        self.bias = nn.Parameter(torch.zeros(known))

    def forward(self, new: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Vectors (known + new, width) and biases. A new text is taken to be as rare as the rarer known ones."""
        vectors = self.project(self.embeddings) + self.offset
        if new is None:
            return vectors, self.bias
        return torch.cat([vectors, self.project(new)]), torch.cat([self.bias, self.bias.quantile(0.2).expand(len(new))])


def open_log_softmax(logits: Tensor, known: int) -> Tensor:
    """Log-probabilities along the last axis. Each new entry competes with the first `known`, and with no other."""
    total = logits[..., :known].logsumexp(dim=-1, keepdim=True)
    return torch.cat([logits[..., :known] - total, functional.logsigmoid(logits[..., known:] - total)], dim=-1)
