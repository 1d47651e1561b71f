"""Fitting the calibration, on what each fold's networks say of the examples and the verbs that they never met."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from relviz.analysis import FAST_BACKBONE
from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import parse
from relviz.models.calibration import Calibration, CalibrationConfig
from relviz.models.windows import Moment, moments
from relviz.pipeline import Detector
from relviz.research.corpus import EXHAUSTIVE, Example, vocabulary_of
from relviz.research.training.folds import FOLDS, CrossValidation, Fold
from relviz.research.training.recipe import Recipe
from relviz.research.training.sources import Reader
from relviz.research.training.verdicts import TRUE, UNKNOWN, Verdicts
from relviz.scene import Relation
from relviz.scoring.features import CONDITIONS, INPUTS, SIGNED, FeatureReader

# Each example is read in one way. These are the shares of them that are read with no graph, with a graph that lacks
# the hidden verbs, and, of the photos with pixels, as a still video.
_WITHOUT_GRAPH, _WITHOUT_VERBS, _AS_VIDEO = 0.2, 0.28, 0.25
# A video without false examples gives at most so many windows, of at most so many objects.
_WINDOWS, _CROWD = 3, 7
# The chance that a false case is kept when no network suspects it.
_EASY_CASES = 0.02
# A predicate's cases count by the root of its number of true ones, from about this number on.
_FEW = 20
_DECAY, _PROPENSITY_DECAY, _STEPS = 3e-4, 2e-4, 200


class Cases(NamedTuple):
    """N cases, each a pair and a predicate, with the calibration's `inputs` and `conditions`.

    `predicates` numbers each case's predicate, apart for where it was hidden. `sparse` marks the cases whose source has
    no false examples. `involved` (N, FOLDS) says whether a fold's hidden verbs are the predicate, or true of the pair.
    """

    inputs: Tensor
    conditions: Tensor
    true: Tensor
    weights: Tensor
    predicates: Tensor
    sparse: Tensor
    involved: Tensor


def train(recipe: Recipe, reader: Reader, embedder: TextEmbedder) -> Calibration:
    untrained, cases, _ = _cross_validate(recipe, reader, embedder)
    return fit(untrained, cases)


def without_each_verb(detector: Detector, recipe: Recipe, data: Path) -> dict[str, Detector]:
    """For each verb, a detector whose networks, calibration and graph were all made without any label of it."""
    if recipe.kind != "calibration":
        raise RelvizError(
            f"Hidden verbs are measured with a calibration's config, and this one is for a {recipe.kind} model."
        )
    embedder = detector.scorers["image"].embedder
    untrained, cases, folds = _cross_validate(recipe, Reader(data, embedder.clip), embedder)
    detectors: dict[str, Detector] = {}
    for index, fold in enumerate(folds):
        calibration = fit(untrained, Cases(*(field[~cases.involved[:, index]] for field in cases)))
        image = replace(detector.scorers["image"], photo=fold.photo, calibration=calibration, graph=fold.graph)
        scorers = {"image": image, "video": replace(image, video=fold.video)}
        detectors |= dict.fromkeys(fold.hidden, replace(detector, scorers=scorers))
    return detectors


def fit(untrained: Calibration, cases: Cases) -> Calibration:
    """Maximum likelihood. Where true triplets often go unlabelled, each predicate's propensity is fitted too."""
    model = Calibration(untrained.config)
    model.load_state_dict(untrained.state_dict())
    conditions, rows = cases.conditions.unique(dim=0, return_inverse=True)
    counts = torch.bincount(cases.predicates, cases.weights * cases.true)
    weights = cases.weights * (counts + _FEW).rsqrt()[cases.predicates]
    weights, propensities = weights / (weights @ cases.true.float()), torch.zeros(len(counts), requires_grad=True)
    optimiser = torch.optim.LBFGS([*model.parameters(), propensities], max_iter=_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        log_p = functional.logsigmoid((cases.inputs * model(conditions).index_select(0, rows)).sum(dim=1))
        log_p = log_p + cases.sparse * functional.logsigmoid(propensities).index_select(0, cases.predicates)
        log_p = log_p.clamp(max=-1e-6)
        value = -weights @ log_p.where(cases.true, (-log_p.expm1()).log())
        value = value + _DECAY * model.by_condition.square().sum() + _PROPENSITY_DECAY * propensities.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return model.eval().requires_grad_(False)


def _cross_validate(recipe: Recipe, reader: Reader, embedder: TextEmbedder) -> tuple[Calibration, Cases, list[Fold]]:
    validation = CrossValidation(recipe, reader, embedder)
    folds, untrained = [validation.fold(index) for index in range(FOLDS)], _untrained(validation.examples, embedder)
    verdicts = Verdicts(validation.examples, vocabulary_of(validation.examples, 1))
    torch.manual_seed(recipe.schedule.seed)
    parts = [part for fold in folds for part in _cases(fold, folds, verdicts, untrained, embedder)]
    return untrained, Cases(*(torch.cat(field) for field in zip(*parts, strict=True))), folds


def _untrained(examples: Sequence[Example], embedder: TextEmbedder) -> Calibration:
    """A calibration that knows the mean crop of each backbone and the labels, and nothing more."""

    def centre(backbone: str) -> Tensor:
        photos = (e.analysis.with_backbone(backbone) for e in examples if e.analysis.media.kind == "image")
        crops = [found.vectors for photo in photos for found in photo.union_embeddings.values()]
        if not crops:
            raise RelvizError("A calibration needs some photos with their pixels.")
        return torch.from_numpy(np.concatenate(crops).mean(axis=0))

    large = max({example.analysis.backbone for example in examples} - {FAST_BACKBONE, ""}, default="")
    large_centre = centre(large) if large else torch.zeros(0)
    labels = sorted({t.label for e in examples if e.analysis.media.kind == "image" for t in e.analysis.tracks})
    config = CalibrationConfig(
        inputs=INPUTS,
        signed=SIGNED,
        conditions=CONDITIONS,
        labels=tuple(labels),
        large_backbone=large,
        large_width=len(large_centre),
    )
    model = Calibration(config)
    model.centre, model.large_centre, model.labels = centre(FAST_BACKBONE), large_centre, embedder.embed(labels)
    return model


def _cases(
    fold: Fold, folds: Sequence[Fold], verdicts: Verdicts, untrained: Calibration, embedder: TextEmbedder
) -> Iterator[Cases]:
    reader, graph = FeatureReader(fold.photo, fold.video, untrained, embedder), KnowledgeGraph.load()
    phrases = [parse(text) for text in verdicts.columns]
    hidden = torch.tensor([[phrase.verb in other.hidden for other in folds] for phrase in phrases])
    numbers = 2 * torch.arange(len(phrases)) + torch.tensor([phrase.verb in fold.hidden for phrase in phrases])
    for example in tqdm(fold.held_out, "Predicting held-out examples", disable=None):
        analysis, (way, kind) = example.analysis, torch.rand(2).tolist()
        labelled = _labelled_moments(example)
        if analysis.union_embeddings and analysis.media.kind == "image" and kind < _AS_VIDEO:
            analysis = replace(analysis, media=replace(analysis.media, kind="video"))
        table = torch.cat(
            [torch.zeros(0, len(phrases) + 1), *(verdicts.table(example, m.pairs(), r) for m, r in labelled)]
        )
        columns = (table[:, :-1] != UNKNOWN).any(dim=0).nonzero()[:, 0]
        if not len(columns):
            continue
        knowledge = None if way < _WITHOUT_GRAPH else fold.graph if way < _WITHOUT_GRAPH + _WITHOUT_VERBS else graph
        features = reader.read(analysis, [m for m, _ in labelled], [phrases[c] for c in columns.tolist()], knowledge)
        true, sparse = table[:, columns] == TRUE, example.source not in EXHAUSTIVE
        suspected = torch.stack([features.shown[name] for name in ("fusion", "video") if name in features.shown]).amax(
            0
        )
        chances = _EASY_CASES + 5 * suspected.maximum(
            features.inputs["interacts"].exp() * features.conditions["action"] / 4
        )
        chances = chances.clamp(max=1).masked_fill(true if sparse else true.any(dim=1, keepdim=True), 1)
        rows, kept = ((torch.rand(chances.shape) < chances) & (table[:, columns] != UNKNOWN)).nonzero().T
        zero = torch.zeros(())
        yield Cases(
            torch.stack([features.inputs.get(name, zero).expand(true.shape)[rows, kept] for name in INPUTS], dim=1),
            torch.stack([features.conditions.get(name, zero).expand(len(columns))[kept] for name in CONDITIONS], dim=1),
            true[rows, kept],
            example.weight / chances[rows, kept],
            numbers[columns[kept]],
            torch.full((len(rows),), sparse),
            hidden[columns[kept]] | (true[:, :, None] & hidden[columns]).any(dim=1)[rows],
        )


def _labelled_moments(example: Example) -> list[tuple[Moment, tuple[Relation, ...]]]:
    if example.analysis.media.kind == "image":
        return [(moment, example.relations) for moment in moments(example.analysis)]
    labelled = list(example.labelled_moments())
    if example.source in EXHAUSTIVE:
        return labelled
    return [(moment, relations) for moment, relations in labelled[::2][:_WINDOWS] if len(moment.tracks) <= _CROWD]
