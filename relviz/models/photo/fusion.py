"""Vision-language fusion (eq. 13-14): an encoder-decoder transformer that scores a predicate word by word."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.models.photo.attention import Attention, EncoderBlock, FeedForward
from relviz.models.photo.features import Objects
from relviz.models.photo.tied import TiedVectors, open_log_softmax

# One token both starts a predicate and ends it.
STOP = 0
_POSITIONS = 6


class Spelling(NamedTuple):
    """P predicates as steps through their shared prefixes.

    `prefixes` (T, L) are word ids after a STOP, of which `lengths` (T,) count. At step s, predicate p stands at prefix
    `nodes[p, s]` and takes the word `targets[p, s]`, which is -1 past its end. `new` are the words that are not known.
    """

    prefixes: Tensor
    lengths: Tensor
    nodes: Tensor
    targets: Tensor
    new: list[str]


def lexicon(vocabulary: Sequence[str]) -> list[str]:
    """The words of the predicates, after an empty one for STOP."""
    return ["", *sorted({word for text in vocabulary for word in text.split()})]


def spell(texts: Sequence[str], known: Sequence[str]) -> Spelling:
    ids = {word: index for index, word in enumerate(known)}
    paths = [(STOP, *(ids.setdefault(word, len(ids)) for word in text.split()), STOP) for text in texts]
    prefixes: dict[tuple[int, ...], int] = {}
    nodes = [[prefixes.setdefault(path[:end], len(prefixes)) for end in range(1, len(path))] for path in paths]
    longest = max(map(len, nodes))

    def padded(rows: Sequence[Sequence[int]], filler: int) -> Tensor:
        return torch.tensor([[*row, *[filler] * (longest - len(row))] for row in rows])

    return Spelling(
        padded(list(prefixes), STOP),
        torch.tensor([len(prefix) for prefix in prefixes]),
        padded(nodes, 0),
        padded([path[1:] for path in paths], -1),
        list(ids)[len(known) :],
    )


class Fusion(nn.Module):
    """The decoder is one block deep, so its self-attention does not depend on the pair and runs once for a prefix."""

    def __init__(self, words: int, text_width: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.labels = nn.Linear(text_width, width)
        self.roles = nn.Parameter(0.5 * torch.randn(2, width))
        self.encoder = nn.Sequential(*(EncoderBlock(width, heads) for _ in range(layers)), nn.LayerNorm(width))
        self.words = TiedVectors(words, text_width, width)
        self.positions = nn.Parameter(0.1 * torch.randn(_POSITIONS, width))
        self.self_attention = Attention(width, heads)
        self.cross_attention = Attention(width, heads)
        self.summary = nn.Linear(3 * width, width)
        self.feed_forward = FeedForward(width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))

    def encode(self, regions: Tensor, objects: Objects, pairs: Tensor) -> Tensor:
        """The encoder's five tokens (Q, 5, width): the three `regions` of eq. 3, then the labels of `pairs` (Q, 2)."""
        labels = functional.embedding(objects.classes[pairs], self.labels(objects.labels)) + self.roles
        return self.encoder(torch.cat([regions, labels], dim=1))

    def forward(self, tokens: Tensor, spelling: Spelling, new: Tensor | None = None) -> Tensor:
        """Eq. 13, multiplied along each predicate: log-probabilities (Q, P). `new` embeds `spelling.new`."""
        vectors, bias = self.words(new)
        memory, summary = self._memory(tokens)
        states, queries = self._read(spelling, vectors)
        decoded = self._decode(states + summary, queries.expand(len(memory), -1, -1), memory)
        words = open_log_softmax(functional.linear(decoded, vectors, bias), len(self.words.bias))
        return (words[:, spelling.nodes, spelling.targets] * (spelling.targets >= 0)).sum(dim=-1)

    def loss(self, tokens: Tensor, spelling: Spelling, truth: Tensor, dataset_logit_bias: Tensor) -> Tensor:
        """Eq. 14 for each row (pair, predicate, source) of `truth`.

        `dataset_logit_bias` (sources, T, words) is added to the logits.
        """
        vectors, bias = self.words()
        states, queries = self._read(spelling, vectors)
        rows, steps = (spelling.targets[truth[:, 1]] >= 0).nonzero().T
        pairs, predicates, sources = truth[rows].T
        needed, pairs = pairs.unique(return_inverse=True)
        memory, summary = self._memory(tokens.index_select(0, needed))
        nodes = spelling.nodes[predicates, steps]
        decoded = self._decode(
            states.index_select(0, nodes)[:, None] + summary.index_select(0, pairs),
            queries.index_select(0, nodes)[:, None],
            memory.index_select(0, pairs),
        )
        logits = functional.linear(decoded[:, 0], vectors, bias) + dataset_logit_bias[sources, nodes]
        losses = functional.cross_entropy(logits, spelling.targets[predicates, steps], reduction="none")
        return losses.new_zeros(len(truth)).index_add(0, rows, losses)

    def _memory(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The keys and values of the five encoded tokens, and a summary (Q, 1, width) of the three regions."""
        return self.cross_attention.memory(tokens), self.summary(tokens[:, :3].flatten(1))[:, None]

    def _read(self, spelling: Spelling, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Each prefix after self-attention, (T, width), and as a query."""
        places = torch.arange(spelling.prefixes.shape[1]).clamp(max=_POSITIONS - 1)
        tokens = self.norms[0](functional.embedding(spelling.prefixes, vectors) + self.positions[places])
        states = (tokens + self.self_attention(tokens, causal=True))[torch.arange(len(tokens)), spelling.lengths - 1]
        return states, self.cross_attention.query(self.norms[1](states))

    def _decode(self, states: Tensor, queries: Tensor, memory: Tensor) -> Tensor:
        return self.norms[2](self.feed_forward(states + self.cross_attention.attend(queries, memory)))
