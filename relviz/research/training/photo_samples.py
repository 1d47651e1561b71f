"""Labelled photos as tensors, and batches of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relviz.backbones.text_embedder import TextEmbedder
from relviz.knowledge.graph import KnowledgeGraph
from relviz.knowledge.nouns import KIND
from relviz.language.phrases import parse
from relviz.language.spatial import INVERSES
from relviz.models.geometry import centre_and_size, mirror, normalise
from relviz.models.photo.features import Objects
from relviz.models.photo.model import TEXT_SCALE, PhotoConfig, embed, pair_crops
from relviz.models.photo.proposal import rating_labels
from relviz.models.photo.reasoning import Subgraph
from relviz.research.corpus import EXHAUSTIVE, Example, active
from relviz.research.training.verdicts import Verdicts
from relviz.scene import Fact

# The data sets that the graph has counted, and its name for each.
_IN_GRAPH = {"vrd": "vrd", "vg": "visual_genome", "crop_embeddings": "visual_genome", "captions": "captions"}
ONLY_ACTIONS = frozenset({*EXHAUSTIVE, "captions", "crop_embeddings"}) - {"vsr"}
"""The sources that label no spatial relations."""

# The weight of an unlabelled pair as unrelated, in a source that labels only a few of a photo's relations.
_FEW_LABELS_WEIGHT = 0.1
_GRAPH_FOLDS = 5
# How many more of a photo's pairs are trained on, beside those that its labels point to.
_OTHER_PAIRS = 4
_BOX_NOISE, _LABEL_NOISE = 0.03, 0.7
# The chance in each step that a label is swapped for one of its kinds ("cyclist" for "person"), and that a label, a
# neighbour, one crop or all of a pair's crops are hidden.
_RENAMED, _HIDDEN_LABELS, _HIDDEN_NEIGHBOURS, _HIDDEN_CROPS, _HIDDEN_PIXELS = 0.12, 0.06, 0.3, 0.2, 0.15


class PhotoSample(NamedTuple):
    """N objects with Q `pairs` to train on, whose subgraphs are at `graph_rows` and whose `verdicts` are a table.

    `truth` is (T, 3): a pair, an annotated predicate, and the source or else `Samples.implied`. `rated` (R, 4) is
    subject, object, the label of eq. 10 and a weight. `sources` and `weights` (Q,) are the example's.
    """

    boxes: Tensor
    classes: Tensor
    pairs: Tensor
    graph_rows: Tensor
    verdicts: Tensor
    sources: Tensor
    weights: Tensor
    truth: Tensor
    rated: Tensor
    crops: Tensor | None


def without_examples(graph: KnowledgeGraph, examples: Sequence[Example]) -> KnowledgeGraph:
    """The graph as it would be had it not counted these photos."""
    counts: Counter[tuple[str, str, str, str]] = Counter()
    for example in (example for example in examples if example.source in _IN_GRAPH):
        labels = {track.id: track.label for track in example.analysis.tracks}
        counts.update(
            (labels[s], text, labels[o], _IN_GRAPH[example.source]) for s, text, o in map(active, example.relations)
        )
    facts = [Fact(s, text, o, -count, source) for (s, text, o, source), count in counts.items() if text]
    return graph.with_facts(facts) if facts else graph


class Samples:
    """A photo's subgraph comes from a graph without its fold, or the model would learn to read its answers there.

    `implied` is the source of the triplets that follow from annotated ones: if A is behind B, B is in front of A.
    """

    def __init__(
        self, examples: Sequence[Example], config: PhotoConfig, graph: KnowledgeGraph, embedder: TextEmbedder
    ) -> None:
        self.config, self._random = config, np.random.default_rng(0)
        self.verdicts = Verdicts(examples, config.vocabulary)
        self.implied = len(self.verdicts.sources)
        self._inverses = _inverses(examples, config.vocabulary)
        names = sorted({track.label for example in examples for track in example.analysis.tracks})
        self._classes = {name: row for row, name in enumerate(names)}
        self._labels = torch.cat([embed(embedder, names), TEXT_SCALE * torch.from_numpy(graph.nouns.vectors)])
        self._kinds = _kinds(names, graph)

        counted = [example for example in examples if example.source in _IN_GRAPH]
        folds = [counted[fold::_GRAPH_FOLDS] for fold in range(_GRAPH_FOLDS)]
        folds.append([example for example in examples if example.source not in _IN_GRAPH])
        self.photos: list[PhotoSample] = []
        vocabulary = [parse(text) for text in config.vocabulary]
        subgraphs: list[list[Tensor]] = []
        for fold in filter(None, folds):
            rows: dict[tuple[str, str], int] = {}
            first_row = sum(len(done[0]) for done in subgraphs)
            self.photos += filter(None, (self._sample(example, rows, first_row) for example in fold))
            others, label_pairs = without_examples(graph, fold).only(config.graph_sources), list(rows)
            for start in range(0, len(rows), 2000):
                statistics = others.statistics(label_pairs[start : start + 2000], vocabulary, embedder)
                subgraphs.append([part.half() for part in Subgraph.of(statistics, statistics, torch.zeros(0))[:3]])
        self._subgraphs = [torch.cat(parts) for parts in zip(*subgraphs, strict=True)]

    def subgraph(self, graph_rows: Tensor) -> Subgraph:
        distinct, rows = graph_rows.unique(return_inverse=True)
        edges, known, lifts = (part[distinct].float() for part in self._subgraphs)
        return Subgraph(edges, known, lifts, rows)

    def batch(self, indices: Tensor, varied: bool) -> tuple[Objects, PhotoSample]:
        """Several photos as one. If `varied`, some are mirrored, boxes and labels shaken, and inputs hidden."""
        photos = [self.photos[index] for index in indices.tolist()]
        boxes, classes, pairs, graph_rows, verdicts, sources, weights, truth, rated = (
            torch.cat(parts) for parts in zip(*(photo[:-1] for photo in photos), strict=True)
        )
        sizes = torch.tensor([[len(p.boxes), len(p.pairs), len(p.truth), len(p.rated)] for p in photos])
        of_object, of_pair, of_truth, of_rated = (torch.repeat_interleave(column) for column in sizes.T)
        first_object, first_pair = (sizes.cumsum(dim=0) - sizes).T[:2]
        pairs += first_object[of_pair, None]
        truth[:, 0] += first_pair[of_truth]
        rated[:, :2] += first_object[of_rated, None]
        crops = torch.zeros(len(pairs), 3, self.config.embedding_width * self.config.pixels)
        for photo, first in zip(photos, first_pair.tolist(), strict=True):
            if photo.crops is not None:
                crops[first : first + len(photo.crops)] = photo.crops
        if varied:
            flipped, mirrored = torch.rand(len(photos)) < 0.5, self.verdicts.mirrored
            boxes = boxes + _BOX_NOISE * torch.randn_like(boxes) * centre_and_size(boxes)[1].tile(2)
            boxes = mirror(boxes).where(flipped[of_object, None], boxes)
            truth[:, 1] = mirrored[truth[:, 1]].where(flipped[of_truth], truth[:, 1])
            verdicts = verdicts[:, mirrored].where(flipped[of_pair, None], verdicts)
            kinds = self._kinds[classes, torch.randint(self._kinds.shape[1], classes.shape)]
            classes = kinds.where(torch.rand(len(classes)) < _RENAMED, classes)
            crops *= ((torch.rand(len(crops), 3) > _HIDDEN_CROPS) & (torch.rand(len(crops), 1) > _HIDDEN_PIXELS))[
                ..., None
            ]
        distinct, classes = classes.unique(return_inverse=True)
        labels = self._labels[distinct]
        if varied:
            labels = (labels + _LABEL_NOISE * torch.randn_like(labels)) * (torch.rand(len(labels), 1) > _HIDDEN_LABELS)
        objects = Objects.of(boxes, classes, labels, sizes[:, 0])
        if varied:
            objects.neighbours[torch.rand(objects.neighbours.shape) < _HIDDEN_NEIGHBOURS] = -1
        return objects, PhotoSample(boxes, classes, pairs, graph_rows, verdicts, sources, weights, truth, rated, crops)

    def _sample(self, example: Example, rows: dict[tuple[str, str], int], first_row: int) -> PhotoSample | None:
        """`rows` numbers the pairs of labels in the photo's fold, whose subgraphs begin at `first_row`."""
        analysis, columns = example.analysis, self.verdicts.columns
        source, positions = (
            self.verdicts.sources.index(example.source),
            {t.id: n for n, t in enumerate(analysis.tracks)},
        )
        true = [triplet for triplet in map(active, example.relations) if triplet[1] in columns]
        implied = [(o, self._inverses[text], s) for s, text, o in true if text in self._inverses]
        # VSR's statements were chosen to be hard, and say nothing of what a person would name.
        annotated = (
            [] if example.source == "vsr" else [(t, source) for t in true] + [(t, self.implied) for t in implied]
        )
        ids = list(dict.fromkeys([(s, o) for (s, _, o), _ in annotated] + self._judged_pairs(example)))
        if not ids:
            return None
        pairs = torch.tensor([(positions[s], positions[o]) for s, o in ids])
        truth = [(ids.index((s, o)), columns[text], origin) for (s, text, o), origin in annotated]
        names = [track.label for track in analysis.tracks]
        boxes = normalise(np.stack([track.boxes[0] for track in analysis.tracks]), analysis.media)
        rated = torch.zeros(0, 4)
        if annotated:
            ratings = rating_labels(boxes.numpy(), np.array([(positions[s], positions[o]) for s, _, o in true]))
            certain = ratings.isfinite().nonzero()
            labels = ratings[*certain.T][:, None].float()
            weights = labels.clamp(min=_FEW_LABELS_WEIGHT if example.source in ONLY_ACTIONS else 1)
            rated = torch.cat([certain, labels, weights], dim=1)
        pixels = self.config.pixels and (analysis.object_embeddings or analysis.union_embeddings)
        return PhotoSample(
            boxes,
            torch.tensor([self._classes[name] for name in names]),
            pairs,
            first_row + torch.tensor([rows.setdefault((names[s], names[o]), len(rows)) for s, o in pairs.tolist()]),
            self.verdicts.table(example, ids, example.relations),
            torch.full((len(ids),), source),
            torch.full((len(ids),), example.weight),
            torch.tensor(truth, dtype=torch.long).view(-1, 3),
            rated,
            pair_crops(analysis, pairs, self.config.embedding_width).half() if pixels else None,
        )

    def _judged_pairs(self, example: Example) -> list[tuple[int, int]]:
        """The pairs whose verdicts are trained on: the labelled ones both ways round, their rivals and a few others."""
        if not self.config.verified:
            return []
        labels = {track.id: track.label for track in example.analysis.tracks}
        subjects = [id for id in labels if example.labelled is None or id in example.labelled]
        stated = [(r.subject, r.object) for r in (*example.relations, *example.false)]
        every = [(subject, other) for subject in subjects for other in labels if other != subject]
        actors = {labels[subject] for subject, _ in stated} if example.source in EXHAUSTIVE else set()
        others = [every[index] for index in self._random.permutation(len(every))[:_OTHER_PAIRS]]
        return (
            stated
            + [(o, s) for s, o in stated if o in subjects]
            + [p for p in every if labels[p[0]] in actors]
            + others
        )


def _inverses(examples: Sequence[Example], vocabulary: Iterable[str]) -> dict[str, str]:
    """For each spatial relation, the commonest wording of its inverse. A mutual one keeps its own."""
    counts = Counter(active(relation)[1] for example in examples for relation in example.relations)
    phrases = [phrase for phrase in map(parse, vocabulary) if phrase.spatial in INVERSES and not phrase.verb]
    commonest = {phrase.spatial: phrase.text for phrase in sorted(phrases, key=lambda phrase: counts[phrase.text])}
    return {
        phrase.text: phrase.text if INVERSES[phrase.spatial] == phrase.spatial else commonest[INVERSES[phrase.spatial]]
        for phrase in phrases
        if INVERSES[phrase.spatial] in commonest
    }


def _kinds(names: Sequence[str], graph: KnowledgeGraph, choices: int = 512) -> Tensor:
    """(names, choices): for each name, the graph's nouns that are kinds of it, numbered after the names, or itself."""
    rows = []
    for row, weights in enumerate(graph.nouns.match(names).same):
        kinds = len(names) + np.flatnonzero(weights >= KIND)
        rows.append(np.resize(kinds if len(kinds) else row, choices))
    return torch.from_numpy(np.stack(rows))
