"""From an object's label to the graph's nouns, through WordNet and text similarity."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relviz.backbones.runtime import dots
from relviz.language.phrases import plain
from relviz.scene import Array

_PLURALS = (("ies", "y"), ("ves", "f"), ("ves", "fe"), ("s", ""), ("es", ""), ("men", "man"), ("children", "child"))
# The weight in `same` of a fact about a synonym or a hyponym of a label. Each step up to a hypernym halves it.
KIND = 0.6
_MAX_STEPS_UP = 2
_HYPERNYM_WEIGHT = 0.2  # of any hypernym, in `similar`
_STEP_DECAY = 0.7  # WordNet similarity is this to the power of the steps between two nouns.
_NEIGHBOURS = 24  # the most similar nouns that count


@dataclass(frozen=True, eq=False)
class Taxonomy:
    """WordNet's nouns with one sense each. `parents[sense]` is the sense that it is a kind of, or -1."""

    senses: Mapping[str, int]
    parents: Sequence[int]

    def sense(self, noun: str) -> int:
        """The sense of the noun as it stands, written as one word, or in the singular; -1 if there is none."""
        singulars = (noun.removesuffix(plural) + ending for plural, ending in _PLURALS if noun.endswith(plural))
        forms = ("person" if noun == "people" else noun, noun.replace(" ", ""), *singulars)
        return next((self.senses[form] for form in forms if form in self.senses), -1)

    def lineage(self, noun: str) -> Iterator[tuple[int, int]]:
        """(sense, steps up) from the noun to the root. An unlisted compound is a kind of its last word."""
        sense, steps = self.sense(noun), 0
        if sense < 0:
            sense, steps = self.sense(noun.rpartition(" ")[2]), 1
        while sense >= 0:
            yield sense, steps
            sense, steps = self.parents[sense], steps + 1

    def words_for(self, noun: str) -> list[str]:
        """The single words that name the noun or a kind of it."""
        wanted, words = self.sense(noun), (word for word in sorted(self.senses) if " " not in word)
        return [word for word in words if any(sense == wanted for sense, _ in self.lineage(word))]


class NounMatch(NamedTuple):
    """Weights from 0 to 1 of shape (labels, nouns).

    `same` marks the label, its synonyms, its hyponyms ("man" for "person") and its nearest hypernyms. `covering` adds
    all its hypernyms ("animal" for "horse"), and `similar` adds those and its neighbours in WordNet and CLIP's space.
    """

    same: Array
    similar: Array
    covering: Array


@dataclass(frozen=True, eq=False)
class Nouns:
    """The graph's nouns and their unit text embeddings, of shape (nouns, D)."""

    names: Sequence[str]
    vectors: Array
    taxonomy: Taxonomy

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _hyponyms(self) -> dict[int, Array]:
        """For each sense, the nouns at or below it and how many steps below, as the two rows of an array."""
        below = defaultdict(list)
        for index, name in enumerate(self.names):
            for sense, steps in self.taxonomy.lineage(name):
                below[sense].append((index, steps))
        return {sense: np.array(rows).T for sense, rows in below.items()}

    def match(self, labels: Sequence[str], vectors: Array | None = None) -> NounMatch:
        """Without the labels' text embeddings, `vectors`, only WordNet is used."""
        found = NounMatch(*np.zeros((3, len(labels), len(self.names)), np.float32))
        closeness = np.zeros_like(found.similar) if vectors is None else np.clip(dots(vectors, self.vectors), 0, 1) ** 2
        for label, in_clip, same, similar, covering in zip(labels, closeness, *found, strict=True):
            key, in_wordnet = plain(label), np.zeros_like(in_clip)
            for sense, up in self.taxonomy.lineage(key):
                if sense not in self._hyponyms:
                    continue
                nouns, down = self._hyponyms[sense]
                in_wordnet[nouns] = np.maximum(in_wordnet[nouns], _STEP_DECAY ** (up + down))
                covering[nouns[down == 0]] = 1
                if up <= _MAX_STEPS_UP:
                    same[nouns if up == 0 else nouns[down == 0]] = KIND * 0.5**up
            if key in self.index:
                same[self.index[key]] = 1
            nearness = (in_clip + in_wordnet) / 2
            nearest = np.argpartition(-nearness, min(_NEIGHBOURS, len(nearness) - 1))[:_NEIGHBOURS]
            similar[nearest] = nearness[nearest]
            np.maximum(similar, np.maximum(same, _HYPERNYM_WEIGHT * covering), out=similar)
            np.maximum(covering, same, out=covering)
        return found
