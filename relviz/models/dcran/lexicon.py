"""Learned vectors for the words of training, reached by any other word through CLIP's text space."""

import torch
from torch import Tensor, nn

SHARPNESS = 30.0
"""The inverse temperature at which an unknown word is likened to the known ones."""


class Lexicon(nn.Module):
    """A word's vector is a mean of the known words' vectors, weighted by how alike their text embeddings are.

    A known word gets its own. Nothing that training did not shape can leak in, as it would through a linear map.
    """

    keys: Tensor

    def __init__(
        self, size: int, embedding_width: int, width: int, scale: float = 1.0, sharpness: float = SHARPNESS
    ) -> None:
        super().__init__()
        self.sharpness = sharpness
        self.register_buffer("keys", torch.zeros(size, embedding_width))
        self.shared = nn.Linear(embedding_width, width, bias=False)
        self.own = nn.Parameter(scale * 0.5 * torch.randn(size, width))
        nn.init.normal_(self.shared.weight, std=scale)

    def vectors(self) -> Tensor:
        """(size, width), for the known words."""
        return self.own + self.shared(self.keys)

    def weights(self, embeddings: Tensor, forget: float = 0.0, barred: Tensor | None = None) -> Tensor:
        """(N, size), each row summing to 1, with none where `barred`.

        A share `forget` of the rows is treated as if its word were unknown.
        """
        cosines = embeddings @ self.keys.T
        cosines = cosines if barred is None else cosines - 2 * barred
        same = cosines > 0.999
        forgotten = (torch.rand(len(cosines), 1) < forget).to(same.device) if forget else torch.zeros_like(same[:, :1])
        return (self.sharpness * cosines + same * torch.where(forgotten, -100.0, 100.0)).softmax(dim=-1)

    def forward(self, embeddings: Tensor, forget: float = 0.0) -> Tensor:
        return self.weights(embeddings, forget) @ self.vectors()
