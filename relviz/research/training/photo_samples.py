"""Labelled photos as tensors, and batches of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relviz.backbones.text_embedder import TextEmbedder
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import parse
from relviz.language.spatial import INVERSES
from relviz.models.geometry import centre_and_size, mirror
from relviz.models.photo.features import Objects, nearest_neighbours
from relviz.models.photo.fusion import round_rows
from relviz.models.photo.model import PhotoConfig, embed, pair_crops, photo_boxes
from relviz.models.photo.proposal import rating_labels
from relviz.models.photo.reasoning import Subgraph
from relviz.research.training.corpus import Example, active
from relviz.scene import Fact

# The data sets that the graph has counted, and its name for each.
_IN_GRAPH = {"vrd": "vrd", "vg": "visual_genome", "captions": "captions"}
# These label only one or two actions in a photo, so an unlabelled pair says little.
SPARSE, _SPARSE_WEIGHT = {"actions", "captions"}, 0.25
_FOLDS = 10
_BOX_NOISE, _LABEL_NOISE = 0.03, 1.0
# The chance that a label, a neighbour, one crop or all of a pair's crops are hidden in a step.
_HIDDEN_LABELS, _HIDDEN_NEIGHBOURS, _HIDDEN_CROPS, _HIDDEN_PIXELS = 0.1, 0.3, 0.2, 0.3
IMPLIED = 0
"""The source of the triplets that follow from annotated ones: if A is behind B, then B is in front of A."""


class PhotoSample(NamedTuple):
    """N objects with Q related `pairs`, which have T triplets and, in `graph_rows`, their place in the subgraphs.

    `truth` is (T, 3): pair, predicate and source. `rated` (R, 4) is subject, object, the label of eq. 10 and a weight.
    """

    boxes: Tensor
    labels: Tensor
    neighbours: Tensor
    pairs: Tensor
    graph_rows: Tensor
    crops: Tensor | None
    truth: Tensor
    rated: Tensor


class Batch(NamedTuple):
    """Several `PhotoSample`s as one, with its indices."""

    objects: Objects
    pairs: Tensor
    graph: Subgraph
    crops: Tensor | None
    truth: Tensor
    rated: Tensor


def triplets(example: Example) -> list[tuple[int, str, int]]:
    """Its relations in the active voice and in their one wording, with objects by position."""
    places = {track.id: place for place, track in enumerate(example.analysis.tracks)}
    return [(places[one], text, places[other]) for one, text, other in map(active, example.relations) if text]


def vocabulary_of(examples: Sequence[Example]) -> tuple[str, ...]:
    """Their predicates and the mirror images. Of those parsed from captions, only the ones that recur."""
    counts: Counter[str] = Counter()
    for example in examples:
        for _, text, _ in triplets(example):
            counts[text] += 1 if example.source == "captions" else 4
    kept = {text for text, count in counts.items() if count >= 4}
    return tuple(sorted(kept | {parse(text).mirrored().text for text in kept}))


def without_examples(graph: KnowledgeGraph, examples: Sequence[Example]) -> KnowledgeGraph:
    """The graph as it would be had it not counted these photos."""
    counts = Counter(
        (example.analysis.tracks[one].label, text, example.analysis.tracks[other].label, _IN_GRAPH[example.source])
        for example in examples
        if example.source in _IN_GRAPH
        for one, text, other in triplets(example)
    )
    return graph.with_facts(Fact(s, p, o, -count, source) for (s, p, o, source), count in counts.items())


def _inverses(examples: Sequence[Example], vocabulary: Iterable[str]) -> dict[str, str]:
    """For each place, the commonest wording of what holds the other way round. A mutual one keeps its own."""
    counts = Counter(text for example in examples for _, text, _ in triplets(example))
    places = [phrase for phrase in map(parse, vocabulary) if phrase.spatial in INVERSES and not phrase.verb]
    commonest = {phrase.spatial: phrase.text for phrase in sorted(places, key=lambda phrase: counts[phrase.text])}
    return {
        phrase.text: phrase.text if INVERSES[phrase.spatial] == phrase.spatial else commonest[INVERSES[phrase.spatial]]
        for phrase in places
        if INVERSES[phrase.spatial] in commonest
    }


class Samples:
    """A photo's subgraph comes from a graph without its fold, or the model would learn to read its answers there."""

    def __init__(
        self, examples: Sequence[Example], config: PhotoConfig, graph: KnowledgeGraph, embedder: TextEmbedder
    ) -> None:
        self.config = config
        self.columns = {text: column for column, text in enumerate(config.vocabulary)}
        examples = [example for example in examples if any(text in self.columns for _, text, _ in triplets(example))]
        self.sources = ["implied", *sorted({example.source for example in examples})]
        self.inverses = _inverses(examples, self.columns)
        self.labels = {
            name: row for row, name in enumerate(sorted({t.label for e in examples for t in e.analysis.tracks}))
        }
        self.label_vectors = embed(embedder, list(self.labels))
        vocabulary = [parse(text) for text in config.vocabulary]
        self.mirrored = torch.tensor([self.columns[phrase.mirrored().text] for phrase in vocabulary])
        self.photos: list[PhotoSample] = []
        subgraphs: list[list[Tensor]] = []
        for fold in range(min(_FOLDS, len(examples))):
            rows: dict[tuple[str, str], int] = {}
            part, start = examples[fold::_FOLDS], sum(len(done[0]) for done in subgraphs)
            self.photos += [self._photo(example, rows, start) for example in part]
            evidence = (
                without_examples(graph, part).only(config.graph_sources).evidence(list(rows), vocabulary, embedder)
            )
            subgraphs.append([tensor.bfloat16() for tensor in Subgraph.of(evidence)])
        self.subgraphs = [torch.cat(tensors) for tensors in zip(*subgraphs, strict=True)]

    def batch(self, indices: Tensor, varied: bool) -> Batch:
        """If `varied`, photos are mirrored at random, boxes and labels shaken, and some of the input hidden."""
        photos = [self.photos[index] for index in indices.tolist()]
        boxes, labels, neighbours, pairs, rows, truth, rated = (
            torch.cat([getattr(photo, name) for photo in photos]) for name in PhotoSample._fields if name != "crops"
        )
        sizes = torch.tensor([[len(p.boxes), len(p.pairs), len(p.truth), len(p.rated)] for p in photos])
        of_object, of_pair, of_truth, of_rated = (torch.repeat_interleave(column) for column in sizes.T)
        first_object, first_pair = (sizes.cumsum(dim=0) - sizes).T[:2]
        neighbours = torch.where(neighbours < 0, -1, neighbours + first_object[of_object, None])
        pairs += first_object[of_pair, None]
        truth[:, 0] += first_pair[of_truth]
        rated[:, :2] += first_object[of_rated, None]
        vectors, crops = self.label_vectors[labels], None
        if self.config.pixels:
            blank = torch.zeros(1, 3, self.config.embedding_width)
            crops = torch.cat([blank.expand(len(p.pairs), -1, -1) if p.crops is None else p.crops for p in photos])
        if varied:
            flipped = torch.rand(len(photos)) < 0.5
            boxes = boxes + _BOX_NOISE * torch.randn_like(boxes) * centre_and_size(boxes)[1].tile(2)
            boxes = torch.where(flipped[of_object, None], mirror(boxes), boxes)
            truth[:, 1] = torch.where(flipped[of_truth], self.mirrored[truth[:, 1]], truth[:, 1])
            vectors = (vectors + _LABEL_NOISE * torch.randn_like(vectors)) * (
                torch.rand(len(boxes), 1) > _HIDDEN_LABELS
            )
            neighbours = neighbours.masked_fill(torch.rand(neighbours.shape) < _HIDDEN_NEIGHBOURS, -1)
            if crops is not None:
                shown = (torch.rand(len(crops), 3) > _HIDDEN_CROPS) & (torch.rand(len(crops), 1) > _HIDDEN_PIXELS)
                crops = crops * shown[..., None]
        return Batch(
            Objects(*map(round_rows, (boxes, vectors, neighbours))),
            round_rows(pairs),
            Subgraph(*(tensor[round_rows(rows)] for tensor in self.subgraphs)),
            None if crops is None else round_rows(crops),
            truth,
            rated,
        )

    def _photo(self, example: Example, rows: dict[tuple[str, str], int], start: int) -> PhotoSample:
        """`rows` numbers the pairs of labels in the photo's fold, whose subgraphs begin at `start`."""
        analysis, found, source = example.analysis, triplets(example), self.sources.index(example.source)
        names, boxes = [track.label for track in analysis.tracks], photo_boxes(analysis)
        pairs: dict[tuple[int, int], int] = {}
        implied = [(other, self.inverses[text], one) for one, text, other in found if text in self.inverses]
        truth = [
            (pairs.setdefault((one, other), len(pairs)), self.columns[text], origin)
            for origin, items in ((source, found), (IMPLIED, implied))
            for one, text, other in items
            if text in self.columns
        ]
        ends = torch.tensor(list(pairs))
        ratings = rating_labels(boxes.numpy(), np.array([(one, other) for one, _, other in found]))
        certain = ratings.isfinite().nonzero()
        labels = ratings[*certain.T][:, None].float()
        weights = labels.clamp(min=_SPARSE_WEIGHT if example.source in SPARSE else 1)
        return PhotoSample(
            boxes,
            torch.tensor([self.labels[name] for name in names]),
            nearest_neighbours(boxes),
            ends,
            start + torch.tensor([rows.setdefault((names[one], names[other]), len(rows)) for one, other in pairs]),
            pair_crops(analysis, ends, self.config.embedding_width)
            if analysis.object_embeddings or analysis.union_embeddings
            else None,
            torch.tensor(truth),
            torch.cat([certain, labels, weights], dim=1),
        )
