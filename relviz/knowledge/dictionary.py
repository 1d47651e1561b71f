"""What the knowledge graph knows of typed words: which are nouns or verbs, and which labels a noun stands for."""

import math
from collections import Counter
from functools import lru_cache

import numpy as np

from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import plain
from relviz.language.verbs import gerund

# Everyday senses that WordNet, with its one sense for each noun here, keeps apart from these.
_OTHER_SENSES = {
    "television": "tv",
    "monitor": "tv",
    "dish": "tableware",
    "dishes": "tableware",
    "mug": "cup",
    "puppy": "dog",
    "kitten": "cat",
    "fruit": "edible fruit",
    "food": "solid food",
    "pet": "animal",
}


class GraphDictionary:
    """The words of a graph, for parsing what users type."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        self._taxonomy, ends = graph.nouns.taxonomy, graph.edges[:, [0, 2]].ravel()
        self._nouns: Counter[str] = Counter()
        for name, instances in zip(graph.nouns.names, np.bincount(ends, graph.instances.repeat(2)), strict=False):
            self._nouns[name] += math.ceil(instances)
        self._verbs: Counter[str] = Counter()
        totals = np.bincount(graph.edges[:, 1], graph.instances)
        for (_, verb, _), instances in zip(graph.predicates.entries, totals, strict=False):
            self._verbs[verb] += math.ceil(instances)
        self.is_kind = lru_cache(maxsize=65536)(self._is_kind)

    def is_noun(self, text: str) -> bool:
        return self._taxonomy.sense(text) >= 0 or text in self._nouns

    def uses(self, text: str) -> tuple[float, float]:
        """How often the text was counted as a noun, in the singular or the plural, and as a verb in any form."""
        return max(self._nouns[form] for form in (text, text.removesuffix("s"))), self._verbs[gerund(text)]

    def _is_kind(self, name: str, kind: str) -> bool:
        """Whether `name` is `kind`, another word for it or a kind of it, as "sports ball" is of "ball"."""
        name, kind = plain(name), plain(kind)
        if name.removesuffix("s") == kind.removesuffix("s"):
            return True
        senses = {sense for word in self._words(name) for sense, _ in self._taxonomy.lineage(word)}
        return any(self._taxonomy.sense(word) in senses for word in self._words(kind))

    @staticmethod
    def _words(noun: str) -> set[str]:
        return {noun, _OTHER_SENSES.get(noun) or _OTHER_SENSES.get(noun.removesuffix("s"), noun)}


dictionary_of = lru_cache(maxsize=2)(GraphDictionary)
"""The dictionary of a graph, made once."""
