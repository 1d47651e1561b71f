"""Training of the photo model."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from relviz.backbones.clip import FAST_BACKBONE
from relviz.backbones.runtime import compute_dtype
from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.knowledge.graph import KnowledgeGraph
from relviz.models.photo.fusion import Spelling, round_rows, spell
from relviz.models.photo.model import PhotoConfig, PhotoModel, embed
from relviz.research.training.corpus import Example
from relviz.research.training.loop import fit
from relviz.research.training.photo_samples import IMPLIED, SPARSE, Batch, Samples, vocabulary_of
from relviz.research.training.recipe import Recipe

# How many pairs the proposal network rates in a step, for each related pair.
_RATED = 2
_IMPLIED_WEIGHT = 0.5
_PIXEL_DROPOUT = 0.3
_LEAST_TYPICAL = 0.01


def train(
    recipe: Recipe,
    examples: Sequence[Example],
    embedder: TextEmbedder,
    state: Path | None = None,
    graph: KnowledgeGraph | None = None,
) -> PhotoModel:
    """Train on the photos among `examples`, with `graph` or else the shipped one."""
    examples = [example for example in examples if example.analysis.media.kind == "image"]
    vocabulary = vocabulary_of(examples)
    if not vocabulary:
        raise RelvizError("The training data holds no photo with a labelled pair of objects.")
    if embedder.clip.name != FAST_BACKBONE:
        raise RelvizError(f"The photo model shares the knowledge graph's text embeddings, so it needs {FAST_BACKBONE}.")
    seen = {
        example.source
        for example in examples
        if example.analysis.object_embeddings or example.analysis.union_embeddings
    }
    defaults = {"pixels": bool(seen), "pixels_for_places": bool(seen - SPARSE)}
    config = PhotoConfig.model_validate({**defaults, **recipe.model, "vocabulary": vocabulary})
    torch.manual_seed(recipe.schedule.seed)
    model = PhotoModel(config)
    objective = Objective(model, Samples(examples, config, graph or KnowledgeGraph.load(), embedder), embedder)
    fit(model, len(objective.samples.photos), objective.loss, recipe.schedule, state)
    objective.measure_typical()
    return model.requires_grad_(False)


class Objective:
    """Eq. 11, 14 and 21.

    Each data set has its habits: one names only verbs, another mostly places. They are added to the logits in training
    and left out after it, so the model gains little by telling the sets apart.
    """

    @torch.no_grad()
    def __init__(self, model: PhotoModel, samples: Samples, embedder: TextEmbedder) -> None:
        self.model, self.samples = model, samples
        self.spelling = spell(model.config.vocabulary, model.lexicon)
        truth = torch.cat([photo.truth for photo in samples.photos])
        counts = torch.zeros(len(samples.sources), len(model.vocabulary))
        counts.index_put_((truth[:, 2], truth[:, 1]), torch.ones(()), accumulate=True)
        counts = (counts + counts[:, samples.mirrored]) / 2
        steps = _step_counts(counts, self.spelling, len(model.lexicon))
        self.dataset_logit_bias, self.word_logit_bias = _dataset_logit_bias(counts), _dataset_logit_bias(steps)

        model.instances.copy_(_annotated(counts))
        outputs = (
            (model.reasoning.predicates, model.config.vocabulary, model.instances),
            (model.fusion.words, model.lexicon, _annotated(steps).sum(dim=0)),
        )
        for tied, texts, seen in outputs:
            tied.embeddings.copy_(embed(embedder, texts))
            tied.bias.copy_((seen / seen.mean()).log())
        if model.config.pixels and any(photo.crops is not None for photo in samples.photos):
            crops = torch.cat([photo.crops for photo in samples.photos if photo.crops is not None])
            model.pixel_centres.copy_(crops.sum(dim=0) / crops.any(dim=-1, keepdim=True).sum(dim=0).clamp(min=1))

    def loss(self, indices: Tensor) -> Tensor:
        batch = self.samples.batch(indices, varied=True)
        rated = batch.rated[torch.randperm(len(batch.rated))[: _RATED * len(batch.pairs)]]
        branches, ratings = self._losses(batch, rated)
        proposal = (ratings * rated[:, 3]).sum() / max(len(rated), 1)
        weights = torch.where(batch.truth[:, 2] == IMPLIED, _IMPLIED_WEIGHT, 1.0)
        return proposal + (self.model.mix(branches) * weights).sum() / weights.sum()

    @torch.no_grad()
    def measure_typical(self) -> None:
        """Record the mean probability that the trained model gives to what is true."""
        model, totals, proposals = self.model, torch.zeros_like(self.model.typical), []
        for indices in torch.arange(len(self.samples.photos)).split(256):
            batch = self.samples.batch(indices, varied=False)
            batch = batch._replace(truth=batch.truth[batch.truth[:, 2] != IMPLIED])
            branches, ratings = self._losses(batch, batch.rated[batch.rated[:, 2] > 0])
            totals.index_add_(0, batch.truth[:, 1], model.mix({name: (-loss).exp() for name, loss in branches.items()}))
            proposals.append((-ratings).exp())
        model.typical.copy_(((totals + totals[self.samples.mirrored]) / 2 / model.instances).clamp(min=_LEAST_TYPICAL))
        model.typical_proposal.copy_(torch.cat(proposals).mean().nan_to_num(1))

    def _losses(self, batch: Batch, rated: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Negative log-likelihoods: of each triplet in each branch, and of each of the `rated` pairs."""
        model, (pairs, predicates, sources) = self.model, batch.truth.T
        dataset_logit_bias, word_logit_bias = (
            table * model.training for table in (self.dataset_logit_bias, self.word_logit_bias)
        )
        losses, pixels = {}, None
        if batch.crops is not None:
            pixels = functional.dropout(model.centred(batch.crops), _PIXEL_DROPOUT, model.training)
        with torch.autocast("cpu", enabled=compute_dtype(torch.device("cpu")) == torch.bfloat16):
            regions = model.embedding(batch.objects, batch.pairs, pixels)
            if model.config.alpha:
                losses["fusion"] = model.fusion.loss(
                    regions, batch.objects.labels, batch.pairs, self.spelling, batch.truth, word_logit_bias
                )
            if model.config.beta:
                logits = model.reasoning(regions, batch.graph)[pairs] + dataset_logit_bias[sources]
                losses["knowledge"] = functional.cross_entropy(logits, predicates, reduction="none")
            ratings = model.proposal(batch.objects, round_rows(rated[:, :2].long()))[: len(rated)]
        return losses, functional.binary_cross_entropy_with_logits(ratings, rated[:, 2], reduction="none")


def _step_counts(counts: Tensor, spelling: Spelling, embedder: int) -> Tensor:
    """From (sources, predicates) to (sources, prefixes, words): how often a word follows a prefix."""
    predicates, steps = (spelling.targets >= 0).nonzero().T
    places = spelling.nodes[predicates, steps] * embedder + spelling.targets[predicates, steps]
    flat = torch.zeros(len(counts), len(spelling.prefixes) * embedder).index_add(1, places, counts[:, predicates])
    return flat.view(len(counts), -1, embedder)


def _dataset_logit_bias(counts: Tensor) -> Tensor:
    """For counts (sources, ..., choices), the log of how much more often each source makes a choice than all do."""
    smoothed = counts + _shares(counts.sum(dim=0) + 1e-6)
    return (_shares(smoothed) / _shares(_annotated(smoothed))).log()


def _annotated(counts: Tensor) -> Tensor:
    """The sum over the sources that people labelled."""
    return counts[IMPLIED + 1 :].sum(dim=0)


def _shares(counts: Tensor) -> Tensor:
    return counts / counts.sum(dim=-1, keepdim=True)
