"""From a typed phrase to the graph's predicates, through its verb, its place and text similarity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relviz.backbones.runtime import dots
from relviz.language.phrases import Phrase
from relviz.scene import Array

_SIMILAR_FROM = 0.6


def unsided(text: str) -> str:
    """Common sense has no left and right, so the graph gives both the same counts."""
    return " ".join("left" if word == "right" else word for word in text.split())


class PredicateMatch(NamedTuple):
    """Weights from 0 to 1 of shape (phrases, predicates).

    `exact` marks the phrase itself, `kin` adds what shares its verb or its place, and `loose` similar wordings too.
    """

    exact: Array
    kin: Array
    loose: Array


@dataclass(frozen=True, eq=False)
class Predicates:
    """The graph's predicates as (text, verb, place), and their unit text embeddings, of shape (predicates, D)."""

    entries: Sequence[Sequence[str]]
    vectors: Array

    @cached_property
    def index(self) -> dict[str, int]:
        return {text: index for index, (text, _, _) in enumerate(self.entries)}

    @cached_property
    def _codes(self) -> tuple[dict[str, int], Array]:
        """A number for each text, verb and place, with 0 for none, and the entries in those numbers."""
        numbers = {"": 0}
        codes = [[numbers.setdefault(unsided(part), len(numbers)) for part in entry] for entry in self.entries]
        return numbers, np.array(codes).T

    @property
    def actions(self) -> Array:
        """Which predicates have a verb."""
        return self._codes[1][1] > 0

    def match(self, phrases: Sequence[Phrase], vectors: Array | None = None) -> PredicateMatch:
        """Without the phrases' text embeddings, `vectors`, `loose` is `kin`."""
        numbers, known = self._codes
        asked = np.array([[numbers.get(unsided(part), -1) for part in (p.text, p.verb, p.spatial)] for p in phrases])
        text, verb, spatial = asked.T[:, :, None] == known[:, None, :]
        acts, has_spatial = (asked.T[1:, :, None] != 0).astype(bool)
        kin = np.select(
            [
                text,
                verb & acts & spatial,
                verb & acts,
                spatial & has_spatial & ~acts,
                spatial & has_spatial & ~self.actions,
            ],
            # "riding on" borrows from "riding", "beside" from "sitting next to", but "sitting on" little from "on".
            [1.0, 0.6, 0.3, 0.5, 0.002],
        ).astype(np.float32)
        if vectors is None:
            return PredicateMatch(text.astype(np.float32), kin, kin)
        # Opposite places read alike, so similarity only links actions, and places that have no class.
        comparable = np.where(acts, self.actions, ~has_spatial & ~self.actions)
        similar = np.clip((dots(vectors, self.vectors) - _SIMILAR_FROM) / (1 - _SIMILAR_FROM), 0, 1) * comparable
        return PredicateMatch(text.astype(np.float32), kin, np.maximum(kin, 0.1 * similar))
