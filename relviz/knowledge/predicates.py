"""From a typed phrase to the graph's predicates, through its verb, its spatial relation and text similarity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relviz.backbones.runtime import dots
from relviz.language.phrases import Phrase
from relviz.scene import Array

_SIMILAR_FROM = 0.6  # the cosine from which a predicate counts for another
_SIMILAR_WEIGHT = 0.1  # how much it counts at a cosine of 1


def _sideless(text: str) -> str:
    """Common sense has no left and right, so the graph gives both the same counts."""
    return " ".join("left" if word == "right" else word for word in text.split())


class PredicateMatch(NamedTuple):
    """Weights from 0 to 1 of shape (phrases, predicates).

    `exact` marks the phrase itself. `related` adds what shares its verb or its spatial relation, and `loose` also
    what has a similar embedding.
    """

    exact: Array
    related: Array
    loose: Array


@dataclass(frozen=True, eq=False)
class Predicates:
    """The graph's predicates as (text, verb, spatial relation), and their unit text embeddings (predicates, D)."""

    entries: Sequence[Sequence[str]]
    vectors: Array

    @cached_property
    def index(self) -> dict[str, int]:
        return {text: index for index, (text, _, _) in enumerate(self.entries)}

    @cached_property
    def _codes(self) -> tuple[dict[str, int], Array]:
        """A number for each text, verb and spatial relation, with 0 for none, and the entries in those numbers."""
        numbers = {"": 0}
        codes = [[numbers.setdefault(_sideless(part), len(numbers)) for part in entry] for entry in self.entries]
        return numbers, np.array(codes).T

    @property
    def actions(self) -> Array:
        """Which predicates have a verb."""
        return self._codes[1][1] > 0

    def match(self, phrases: Sequence[Phrase], vectors: Array | None = None) -> PredicateMatch:
        """Without the phrases' text embeddings, `vectors`, `loose` is `related`."""
        numbers, known = self._codes
        asked = np.array([[numbers.get(_sideless(part), -1) for part in (p.text, p.verb, p.spatial)] for p in phrases])
        text, verb, spatial = asked.T[:, :, None] == known[:, None, :]
        has_verb, has_spatial = (asked.T[1:, :, None] != 0).astype(bool)
        rules = [
            (text, 1.0),
            (verb & has_verb & spatial, 0.6),  # another wording of the same verb and spatial relation
            (verb & has_verb, 0.3),  # "riding on" borrows from "riding"
            (spatial & has_spatial & ~has_verb, 0.5),  # "beside" from "sitting next to"
            (spatial & has_spatial & ~self.actions, 0.002),  # but "sitting on" little from "on"
        ]
        related = np.select([applies for applies, _ in rules], [weight for _, weight in rules]).astype(np.float32)
        if vectors is None:
            return PredicateMatch(text.astype(np.float32), related, related)
        # Opposite spatial relations have similar embeddings, so similarity links only actions, or phrases with neither.
        comparable = np.where(has_verb, self.actions, ~has_spatial & ~self.actions)
        similar = np.clip((dots(vectors, self.vectors) - _SIMILAR_FROM) / (1 - _SIMILAR_FROM), 0, 1) * comparable
        return PredicateMatch(text.astype(np.float32), related, np.maximum(related, _SIMILAR_WEIGHT * similar))
