"""The output that says whether a predicate is true. Both networks have it, when their data has false examples."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.backbones.text_embedder import TextEmbedder
from relviz.language.phrases import Phrase, parse

# In each training step, this share of the predicates is scored as if it were unknown.
_HIDDEN = 0.2


class Queries(NamedTuple):
    """P phrases as a head reads them.

    `embeddings` (P, D) are their centred CLIP text embeddings. `terms` (P, terms) and `spatial` (P, relations) mark
    their parts among those that the head was trained on. `only_spatial` (P,) marks those such as "behind".
    """

    embeddings: Tensor
    terms: Tensor
    spatial: Tensor
    only_spatial: Tensor


def terms_of(phrase: Phrase) -> set[str]:
    """What has weights of its own: the whole phrase, and the verb of "standing behind", which all its uses share."""
    if not phrase.spatial:
        return {phrase.text}
    return {phrase.text, f"{phrase.verb} *"} if phrase.verb else set()


def spatial_relations_of(vocabulary: Iterable[str]) -> list[str]:
    return sorted({parse(text).spatial for text in vocabulary} - {""})


def covers(vocabulary: tuple[str, ...], phrases: Sequence[Phrase]) -> Tensor:
    """(P,): whether training on `vocabulary` has shaped every part of each phrase."""
    terms, spatial = _parts(vocabulary)
    return torch.tensor([p.spatial in spatial and (not terms_of(p) or bool(terms_of(p) & terms)) for p in phrases])


@lru_cache(maxsize=32)
def _parts(vocabulary: tuple[str, ...]) -> tuple[set[str], set[str]]:
    return set().union(*(terms_of(parse(text)) for text in vocabulary)), {"", *spatial_relations_of(vocabulary)}


class MultiLabelHead(nn.Module):
    """A sigmoid for each predicate, whose weights are a projection of its text embedding plus a learned offset.

    An unknown predicate has no offset. A phrase with a spatial relation is true only if that relation is, so
    "sitting on" teaches "on", and "parked left of" is known from "left of".
    """

    def __init__(self, vocabulary: Sequence[str], text_width: int, width: int) -> None:
        super().__init__()
        self.terms = {term: column for column, term in enumerate(sorted(_parts(tuple(vocabulary))[0]))}
        self.spatial_relations = spatial_relations_of(vocabulary)
        self.project = nn.Linear(text_width, width, bias=False)
        self.offsets = nn.Parameter(torch.zeros(len(self.terms), width))
        self.biases = nn.Parameter(torch.zeros(len(self.terms)))
        self.bias = nn.Parameter(torch.tensor(-4.0))

    def queries(self, phrases: Sequence[Phrase], embedder: TextEmbedder) -> Queries:
        terms = np.zeros((len(phrases), len(self.terms)), np.float32)
        for row, phrase in zip(terms, phrases, strict=True):
            row[[self.terms[term] for term in terms_of(phrase) if term in self.terms]] = 1
        spatial = torch.tensor([[p.spatial == name for name in self.spatial_relations] for p in phrases]).float()
        return Queries(
            embedder.embed([phrase.text for phrase in phrases]),
            torch.from_numpy(terms),
            spatial,
            spatial.any(dim=1) & torch.tensor([not phrase.verb for phrase in phrases]),
        )

    def forward(self, states: Tensor, queries: Queries, prior: Tensor, spatial_logits: Tensor) -> Tensor:
        """Log probabilities (Q, P) from the pairs' `states` (Q, width) and their `spatial_logits` (Q, relations).

        `prior` (Q, P) is the logit that the head corrects, such as CLIP's own answer.
        """
        terms = queries.terms * (torch.rand_like(queries.terms[:, :1]) > _HIDDEN) if self.training else queries.terms
        weights = self.project(queries.embeddings) + terms @ self.offsets
        own = states @ weights.T + prior + (terms * self.biases).sum(dim=1) + self.bias
        spatial = functional.logsigmoid(spatial_logits) @ queries.spatial.T
        return functional.logsigmoid(own) * ~queries.only_spatial + spatial
