"""The knowledge graph: counted facts such as (person, riding, horse), and what they say of a pair of labels."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.io.files import WEIGHTS, replacing
from relviz.knowledge.nouns import NounMatch, Nouns, Taxonomy
from relviz.knowledge.predicates import Predicates
from relviz.language.phrases import Phrase, parse, plain
from relviz.scene import Array, Fact

SHIPPED_GRAPH = WEIGHTS / "graph" / "graph.npz"
VERSION = 1
USER = "user"
# Sources that word things alike are counted together, in one channel.
CHANNEL = {"vrd": 0, "visual_genome": 1, "vidor": 1, "captions": 2, "conceptnet": 2, USER: 3}
SOURCES = tuple(CHANNEL)
CHANNELS = CHANNEL[USER]  # how many there are besides the user's, which is the last
# The weight of the wider estimate at each step of the back-off: so many instances, and this share of those counted.
_PSEUDOCOUNT, _PSEUDOCOUNT_SHARE = 4.0, 0.1
_BASE_RATE = 0.01  # where the back-off ends
# A verb borrows this share of every action's count, so that even an unknown one prefers subjects that act.
_ANY_ACTION = 5e-4
_FACTS_SHOWN = 3
_MIN_SHOWN_WEIGHT = 0.3  # in `PredicateMatch.related`, for a fact to be shown
_USER_FIRST = 1e4  # a factor that ranks the user's facts above all others


@dataclass(frozen=True, eq=False)
class GraphStatistics:
    """What the graph says of Q label pairs and P phrases.

    `chances` is (Q, 2, CHANNELS, 4, P): for the exact wording and then for a loose one, the smoothed probabilities
    P(phrase | subject, object), P(phrase | subject), P(phrase | object) and P(phrase). `counts` is (Q, CHANNELS, 3):
    the instances behind the first three. `stated` is (Q, P): how firmly the user's facts say so, from 0 to 1.
    """

    chances: Array
    counts: Array
    stated: Array


class _Counts(NamedTuple):
    """The instances of each predicate, as (rows, channels, predicates), that bear on Q pairs of labels.

    `same` and `similar` weigh the graph's nouns as in `NounMatch`.
    """

    roles: Array  # (2, Q): the row of each pair's subject, and of its object, in `same` and `similar`
    everything: Array  # one row, for the whole graph
    same: list[Array]  # a row for each label as the subject, and then likewise as the object
    similar: list[Array]
    same_pairs: Array  # a row for each pair
    similar_pairs: Array
    stated: Array  # (Q, predicates): the user's facts that cover each pair


class _Edges(NamedTuple):
    """Some `rows` of a graph's edges, with their nouns, their strength for a phrase, and which are the user's."""

    rows: Array
    subjects: Array
    objects: Array
    strength: Array
    from_user: Array


@dataclass(frozen=True, eq=False)
class KnowledgeGraph:
    """`edges` is (E, 4): indices of subject, predicate, object and source. `instances` is (E,). It never changes."""

    nouns: Nouns
    predicates: Predicates
    edges: Array
    instances: Array

    @classmethod
    def empty(cls, taxonomy: Taxonomy, width: int) -> KnowledgeGraph:
        none = np.zeros((0, width), np.float32)
        return cls(Nouns([], none, taxonomy), Predicates([], none), np.zeros((0, 4), np.int32), np.zeros(0, np.float32))

    def with_facts(self, facts: Iterable[Fact], embedder: TextEmbedder | None = None) -> KnowledgeGraph:
        """This graph and `facts`. Negative instances take facts away. New names get embeddings from `embedder`."""
        nouns, predicates, entries = dict(self.nouns.index), dict(self.predicates.index), list(self.predicates.entries)
        edges, instances = self.edges.tolist(), self.instances.tolist()
        for fact in facts:
            phrase = parse(fact.predicate)
            if predicates.setdefault(phrase.text, len(predicates)) == len(entries):
                entries.append((phrase.text, phrase.verb, phrase.spatial))
            names = phrase.ends(fact.subject, fact.object)
            subject, target = (nouns.setdefault(plain(name), len(nouns)) for name in names)
            edges.append([subject, predicates[phrase.text], target, SOURCES.index(fact.source)])
            instances.append(fact.instances)
        distinct, where = np.unique(np.array(edges, np.int32), axis=0, return_inverse=True)
        totals = np.bincount(where, instances).astype(np.float32)
        return KnowledgeGraph(
            Nouns(list(nouns), _extended(self.nouns.vectors, list(nouns), embedder), self.nouns.taxonomy),
            Predicates(entries, _extended(self.predicates.vectors, list(predicates), embedder)),
            distinct[totals > 0],
            totals[totals > 0],
        )

    def only(self, sources: Collection[str]) -> KnowledgeGraph:
        """The facts of these sources alone."""
        if set(sources) >= set(SOURCES):
            return self
        kept = np.isin(self.edges[:, 3], [SOURCES.index(source) for source in sources])
        return replace(self, edges=self.edges[kept], instances=self.instances[kept])

    def without_verbs(self, verbs: Collection[str]) -> KnowledgeGraph:
        """The graph as if no source had used these verbs, which are in their -ing form."""
        kept = ~np.array([verb in verbs for _, verb, _ in self.predicates.entries])[self.edges[:, 1]]
        return replace(self, edges=self.edges[kept], instances=self.instances[kept])

    def instances_of(self, phrases: Sequence[Phrase]) -> Array:
        """(P,): how often each phrase was counted, in its own wording."""
        return self._totals[[self.predicates.index.get(phrase.text, -1) for phrase in phrases]]

    def statistics(
        self, pairs: Sequence[tuple[str, str]], phrases: Sequence[Phrase], embedder: TextEmbedder
    ) -> GraphStatistics:
        """For each (subject label, object label) and phrase. No value depends on the other pairs or phrases.

        Each probability is smoothed towards a wider estimate: (matching instances + w * wider) / (all instances + w).
        A label backs off to similar labels, and those to the whole graph. A pair backs off to similar pairs, and those
        to the geometric mean of its two labels' estimates.
        """
        distinct = {pair: index for index, pair in enumerate(dict.fromkeys(pairs))}
        counted = self._counted(tuple(distinct), embedder)
        matches, related = self._matched(tuple(phrases), embedder)
        borrowed = np.tile([_ANY_ACTION * bool(phrase.verb) for phrase in phrases], 2).astype(np.float32)

        def smooth(found: Array, wider: Array | float) -> tuple[Array, Array]:
            total = found[:, :CHANNELS].sum(axis=-1)
            matched, actions = np.split((matches @ found[:, :CHANNELS].reshape(total.size, -1).T).T, [-1], axis=1)
            matched = (matched * (1 - borrowed) + actions * borrowed).reshape(*total.shape, 2, -1).swapaxes(1, 2)
            weight = _PSEUDOCOUNT + _PSEUDOCOUNT_SHARE * total[:, None, :, None]
            return (matched + weight * wider) / (total[:, None, :, None] + weight), total

        prior, _ = smooth(counted.everything, _BASE_RATE)
        alone = [
            smooth(same, smooth(similar, prior)[0]) for same, similar in zip(counted.same, counted.similar, strict=True)
        ]
        subject, subject_count = (part[counted.roles[0]] for part in alone[0])
        target, target_count = (part[counted.roles[1]] for part in alone[1])
        pair, pair_count = smooth(counted.same_pairs, smooth(counted.similar_pairs, np.sqrt(subject * target))[0])
        support = (related @ counted.stated.T).T
        stated = support / (support + 1)
        # What the user states of a pair, they state of its subject and of its object too.
        pair, subject, target = (part + stated[:, None, None] * (1 - part) for part in (pair, subject, target))
        order = [distinct[pair] for pair in pairs]
        return GraphStatistics(
            np.stack(np.broadcast_arrays(pair, subject, target, prior), axis=3)[order],
            np.stack([pair_count, subject_count, target_count], axis=-1)[order],
            stated[order],
        )

    def facts(self, subject: str, phrase: Phrase, object: str) -> tuple[Fact, ...]:
        """The few facts that most support the triplet: the user's first, then by closeness and count.

        Where none is about this kind of object, those about similar objects stand in.
        """
        return self.facts_for([(subject, phrase, object)])[0]

    def facts_for(self, triplets: Sequence[tuple[str, Phrase, str]]) -> list[tuple[Fact, ...]]:
        """`facts` for many triplets at once, which is much faster."""
        if not triplets:
            return []
        labels = list({label for subject, _, target in triplets for label in (subject, target)})
        phrases = list({phrase.text: phrase for _, phrase, _ in triplets}.values())
        nouns = dict(zip(labels, np.stack(self.nouns.match(labels), axis=1), strict=True))
        related = {}
        for phrase, weights in zip(phrases, self.predicates.match(phrases).related, strict=True):
            rows = np.flatnonzero(weights[self.edges[:, 1]] >= _MIN_SHOWN_WEIGHT)
            subjects, predicates, objects, sources = self.edges[rows].T.copy()
            strength = weights[predicates] ** 2 * np.log1p(self.instances[rows])
            related[phrase.text] = _Edges(rows, subjects, objects, strength, sources == SOURCES.index(USER))
        found = {}
        for subject, text, target in {(subject, phrase.text, target) for subject, phrase, target in triplets}:
            edges = related[text]
            one, other = NounMatch(*nouns[subject][:, edges.subjects]), NounMatch(*nouns[target][:, edges.objects])
            weights = edges.strength * one.same * other.same
            if not weights.any():
                weights = edges.strength * one.same * other.similar**3
            weights[edges.from_user] = (_USER_FIRST * edges.strength * one.covering * other.covering)[edges.from_user]
            hits = np.flatnonzero(weights)
            best = hits[np.argsort(-weights[hits], kind="stable")[:_FACTS_SHOWN]]
            found[subject, text, target] = tuple(self._fact(row) for row in edges.rows[best])
        return [found[subject, phrase.text, target] for subject, phrase, target in triplets]

    def summary(self) -> dict[str, int]:
        """How many objects, predicates, distinct facts and instances there are."""
        return {
            "objects": len(np.unique(self.edges[:, [0, 2]])),
            "predicates": len(np.unique(self.edges[:, 1])),
            "facts": len(np.unique(self.edges[:, :3], axis=0)),
            "instances": round(self.instances.sum(dtype=float)),
        }

    def save(self, path: Path) -> None:
        """Write a NumPy archive of plain arrays, with the embeddings in 8 bits."""
        names = {
            "version": VERSION,
            "nouns": self.nouns.names,
            "predicates": self.predicates.entries,
            **vars(self.nouns.taxonomy),
        }
        vectors = np.concatenate([self.nouns.vectors, self.predicates.vectors])
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(
                file,
                names=np.frombuffer(json.dumps(names).encode(), np.uint8),
                vectors=np.round(127 * vectors).astype(np.int8),
                edges=self.edges.T.copy(),
                instances=self.instances,
            )

    @classmethod
    def load(cls, path: Path = SHIPPED_GRAPH) -> KnowledgeGraph:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                names = json.loads(arrays["names"].tobytes())
                if names["version"] != VERSION:
                    raise RelvizError(f"{path.name} was built by another version of relviz: build it again.")
                nouns, predicates = np.split(arrays["vectors"] / np.float32(127), [len(names["nouns"])])
                return cls(
                    Nouns(names["nouns"], nouns, Taxonomy(names["senses"], names["parents"])),
                    Predicates(names["predicates"], predicates),
                    arrays["edges"].T,
                    arrays["instances"],
                )
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise RelvizError(f"{path} is not a knowledge graph made by `relviz graph build`.") from error

    @cached_property
    def _matched(self) -> Callable[[tuple[Phrase, ...], TextEmbedder], tuple[sparse.csr_array, sparse.csr_array]]:
        """Matches do not depend on the labels, so the same words about another scene find them ready."""
        return lru_cache(maxsize=8)(self._match)

    def _match(self, phrases: tuple[Phrase, ...], embedder: TextEmbedder) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Two matrices of weights on the graph's predicates, from `PredicateMatch`.

        The first has each phrase's `exact` row, then each one's `loose` row, then one for any action. The second is
        `related`.
        """
        wording = self.predicates.match(phrases, self._embedded([phrase.text for phrase in phrases], embedder))
        rows = np.concatenate([wording.exact, wording.loose, self.predicates.actions[None]])
        return sparse.csr_array(rows), sparse.csr_array(wording.related)

    @cached_property
    def _totals(self) -> Array:
        """The instances of each predicate, and a last 0."""
        return np.bincount(self.edges[:, 1], self.instances, len(self.predicates.entries) + 1)

    def _embedded(self, texts: list[str], embedder: TextEmbedder) -> Array:
        """The predicates' text embeddings, which the graph has at hand for most of its own."""
        rows = [self.predicates.index.get(text, -1) for text in texts]
        vectors = self.predicates.vectors[rows] * (np.array(rows) >= 0)[:, None]
        missing = np.flatnonzero(~vectors.any(axis=1))
        vectors[missing] = embedder.embed([texts[row] for row in missing]).numpy()
        return vectors

    @cached_property
    def _counted(self) -> Callable[[tuple[tuple[str, str], ...], TextEmbedder], _Counts]:
        """Counts do not depend on the phrases, so new words about the same scene find them ready."""
        return lru_cache(maxsize=4)(self._count)

    def _count(self, pairs: tuple[tuple[str, str], ...], embedder: TextEmbedder) -> _Counts:
        labels, roles = np.unique(np.array(pairs), return_inverse=True)
        subjects, objects = roles = roles.reshape(-1, 2).T
        nouns = self.nouns.match(labels.tolist(), embedder.embed(labels.tolist()).numpy())
        ends, table = self._table

        def counts(rows: sparse.csr_array) -> Array:
            return (rows @ table).toarray().reshape(rows.shape[0], CHANNELS + 1, -1)

        same, similar, covering = ([sparse.csr_array(weights)[:, end] for end in ends] for weights in nouns)
        same_pairs, similar_pairs, stated = (
            counts(one[subjects] * other[objects]) for one, other in (same, similar, covering)
        )
        everything = counts(sparse.csr_array(np.ones((1, ends.shape[1]), np.float32)))
        alone = [*map(counts, same)], [*map(counts, similar)]
        return _Counts(roles, everything, *alone, same_pairs, similar_pairs, stated[:, CHANNELS])

    @cached_property
    def _table(self) -> tuple[Array, sparse.csr_array]:
        """The distinct pairs of nouns, (2, pairs), and their instances, (pairs, channels x predicates)."""
        ends, rows = np.unique(self.edges[:, [0, 2]], axis=0, return_inverse=True)
        width = len(self.predicates.entries)
        columns = np.array(list(CHANNEL.values()))[self.edges[:, 3]] * width + self.edges[:, 1]
        return ends.T, sparse.csr_array((self.instances, (rows, columns)), shape=(len(ends), (CHANNELS + 1) * width))

    def _fact(self, row: int) -> Fact:
        subject, predicate, target, source = self.edges[row]
        names, text = self.nouns.names, self.predicates.entries[predicate][0]
        return Fact(names[subject], text, names[target], float(self.instances[row]), SOURCES[source])


def _extended(vectors: Array, names: list[str], embedder: TextEmbedder | None) -> Array:
    new = names[len(vectors) :]
    more = embedder.embed(new).numpy() if embedder and new else np.zeros((len(new), vectors.shape[1]), np.float32)
    return np.concatenate([vectors, more])
