"""Multi-head attention (eq. 4-6) and the transformer block made of it."""

from torch import Tensor, nn
from torch.nn import functional

from relviz.models.base import mlp


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.memory = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)

    def forward(self, tokens: Tensor, causal: bool = False) -> Tensor:
        """Self-attention among `tokens`, (B, T, width)."""
        return self.attend(self.query(tokens), self.memory(tokens), causal)

    def attend(self, queries: Tensor, memory: Tensor, causal: bool = False) -> Tensor:
        """(B, N, width) for queries and a memory that have already been through `query` and `memory`."""
        parts = (queries, *memory.chunk(2, dim=-1))
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        heads = functional.scaled_dot_product_attention(query, key, value, is_causal=causal)
        return self.out(heads.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    """A fully connected layer with its residual connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.layers(tokens)


class EncoderBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        self.feed_forward = FeedForward(width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.feed_forward(tokens + self.attention(self.norm(tokens)))
