"""Training of the photo model."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.analysis import FAST_BACKBONE
from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.knowledge.graph import KnowledgeGraph
from relviz.models.photo.features import Objects
from relviz.models.photo.fusion import Spelling, spell
from relviz.models.photo.model import PhotoConfig, PhotoModel, embed
from relviz.models.photo.proposal import Proposals
from relviz.research.corpus import Example, verified_among, vocabulary_of
from relviz.research.training.loop import fit
from relviz.research.training.photo_samples import ONLY_ACTIONS, PhotoSample, Samples
from relviz.research.training.recipe import Recipe
from relviz.research.training.verdicts import TRUE

_STILLS_OF_A_VIDEO = 3
_IMPLIED_WEIGHT = 0.5
_PIXEL_DROPOUT = 0.3
_LEAST_TYPICAL = 0.01
# The chance that a pair with no label goes through the branches when the proposal network is sure to reject it.
_EASY_PAIRS = 0.15
# Beside the verdicts' loss for each of about this many pairs in a photo, the paper's loss has this weight.
_ROWS_OF_A_PHOTO, _PAPER_WEIGHT = 4, 0.4


def train(
    recipe: Recipe,
    examples: Sequence[Example],
    embedder: TextEmbedder,
    state: Path | None = None,
    graph: KnowledgeGraph | None = None,
) -> PhotoModel:
    """Train on the photos among `examples` and on stills of the videos, with `graph` or else the shipped one."""
    if embedder.clip.name != FAST_BACKBONE:
        raise RelvizError(f"The photo model shares the knowledge graph's text embeddings, so it needs {FAST_BACKBONE}.")
    photos = [p for e in examples for p in ([e] if e.analysis.media.kind == "image" else e.stills(_STILLS_OF_A_VIDEO))]
    vocabulary = vocabulary_of(photos, recipe.fewest)
    if not vocabulary:
        raise RelvizError("The training data holds no photo with a labelled pair of objects.")
    with_pixels = {p.source for p in photos if p.analysis.object_embeddings or p.analysis.union_embeddings}
    defaults = {"pixels": bool(with_pixels), "pixels_for_spatial": bool(with_pixels - ONLY_ACTIONS)}
    found = {"vocabulary": vocabulary, "verified": verified_among(vocabulary, photos, recipe.fewest)}
    config = PhotoConfig.model_validate(defaults | recipe.model | found)
    torch.manual_seed(recipe.schedule.seed)
    model = PhotoModel(config)
    objective = Objective(model, Samples(photos, config, graph or KnowledgeGraph.load(), embedder), embedder)
    fit(objective, len(objective.samples.photos), objective.loss, recipe.schedule, state, repr(config))
    if not config.verified:
        objective.measure_typical()
    return model.requires_grad_(False)


class Objective(nn.Module):
    """Eq. 11, 14 and 21 on the annotated pairs and, with false examples, the likelihood of every verdict.

    One data set names only verbs, another mostly spatial relations. Each one's bias is added to the paper's logits in
    training and left out after it, so the model gains little by telling the sets apart.
    """

    @torch.no_grad()
    def __init__(self, model: PhotoModel, samples: Samples, embedder: TextEmbedder) -> None:
        super().__init__()
        self.model, self.samples, self.verdicts = model, samples, samples.verdicts
        self.spelling = spell(model.config.vocabulary, model.lexicon)
        self.queries = model.fusion_head.queries(model.vocabulary, embedder) if model.config.verified else None
        truth = torch.cat([photo.truth for photo in samples.photos])
        counts = torch.zeros(samples.implied + 1, len(model.vocabulary))
        counts.index_put_((truth[:, 2], truth[:, 1]), torch.ones(()), accumulate=True)
        counts = (counts + counts[:, self.verdicts.mirrored[:-1]]) / 2
        steps = _step_counts(counts, self.spelling, len(model.lexicon))
        self.dataset_logit_bias, self.word_logit_bias = _dataset_logit_bias(counts), _dataset_logit_bias(steps)

        model.instances.copy_(_annotated(counts).clamp(min=1))
        outputs = (
            (model.reasoning.predicates, model.config.vocabulary, model.instances),
            (model.fusion.words, model.lexicon, _annotated(steps).sum(dim=0).clamp(min=1)),
        )
        for tied, texts, instances in outputs:
            tied.embeddings.copy_(embed(embedder, texts))
            tied.bias.copy_((instances / instances.mean()).log())
        if cropped := [photo.crops for photo in samples.photos if photo.crops is not None]:
            crops = torch.cat(cropped)
            taken = crops.any(dim=-1, keepdim=True).sum(dim=0).clamp(min=1)
            model.pixel_centres.copy_(crops.sum(dim=0, dtype=torch.float32) / taken)

    def loss(self, indices: Tensor) -> Tensor:
        objects, batch = self.samples.batch(indices, varied=True)
        # About as many pairs are rated as are annotated, drawn by their weights.
        rated = batch.rated[
            torch.rand(len(batch.rated)) < batch.rated[:, 3] * len(batch.truth) / batch.rated[:, 3].sum()
        ]
        proposals = self.model.proposal(objects, torch.cat([batch.pairs, rated[:, :2].long()]))
        ratings = functional.binary_cross_entropy_with_logits(
            proposals.related[len(batch.pairs) :], rated[:, 2], reduction="sum"
        )
        proposals = Proposals(*(part[: len(batch.pairs)] for part in proposals))
        # Most pairs are plainly unrelated. A sample of them, weighted up, teaches the branches as much as all would.
        chances = (_EASY_PAIRS + 3 * proposals.interacts.detach().sigmoid()).clamp(max=1)
        labelled = (batch.verdicts == TRUE).any(dim=1) | (batch.verdicts[:, -1] < 0)
        chances = chances.masked_fill(labelled, 1).index_fill(0, batch.truth[:, 0], 1)
        rows = (torch.rand(len(chances)) < chances).nonzero()[:, 0]
        annotated, log_p_true = self._branches(objects, batch, proposals, rows)

        weights = torch.where(batch.truth[:, 2] == self.samples.implied, _IMPLIED_WEIGHT, 1.0)
        loss = (ratings + (self.model.mix(annotated) * weights).sum()) / max(len(weights), 1)
        if not log_p_true:
            return loss
        interacts = functional.logsigmoid(proposals.interacts)[:, None]
        verdicts = (batch.weights * self.verdicts.loss(interacts, batch.verdicts, batch.sources, slice(-1, None))).sum()
        for log_p in log_p_true.values():
            each = self.verdicts.loss(log_p, batch.verdicts[rows], batch.sources[rows])
            verdicts = verdicts + (each * batch.weights[rows] / chances[rows]).sum() / len(log_p_true)
        return _PAPER_WEIGHT * loss + verdicts / (_ROWS_OF_A_PHOTO * len(indices)) + self.verdicts.penalty()

    @torch.no_grad()
    def measure_typical(self) -> None:
        """Record the mean probability that the trained model gives to what is annotated."""
        model, totals, related = self.model, torch.zeros_like(self.model.typical), []
        for indices in torch.arange(len(self.samples.photos)).split(256):
            objects, batch = self.samples.batch(indices, varied=False)
            batch = batch._replace(truth=batch.truth[batch.truth[:, 2] != self.samples.implied])
            proposals = model.proposal(objects, batch.pairs)
            losses, _ = self._branches(objects, batch, proposals, torch.arange(len(batch.pairs)))
            totals.index_add_(0, batch.truth[:, 1], model.mix({name: (-loss).exp() for name, loss in losses.items()}))
            related.append(proposals.related[batch.truth[:, 0].unique()].sigmoid())
        totals = (totals + totals[self.verdicts.mirrored[:-1]]) / 2
        model.typical.copy_((totals / model.instances).clamp(min=_LEAST_TYPICAL))
        model.typical_proposal.copy_(torch.cat(related).mean())

    def _branches(
        self, objects: Objects, batch: PhotoSample, proposals: Proposals, rows: Tensor
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """For each branch: the loss of each annotated triplet, and the log probabilities of the pairs in `rows`."""
        model, pairs = self.model, batch.pairs[rows]
        proposals = Proposals(*(part.index_select(0, rows) for part in proposals))
        truth = torch.cat([torch.searchsorted(rows, batch.truth[:, :1].contiguous()), batch.truth[:, 1:]], dim=1)
        pixels = None if batch.crops is None else model.centred(batch.crops[rows])
        if pixels is not None and self.training:
            pixels = pixels * (torch.rand(pixels.shape[1:]) > _PIXEL_DROPOUT) / (1 - _PIXEL_DROPOUT)
        regions = model.regions(objects, pairs, pixels, proposals)
        tokens, reasoned, losses = model.fusion.encode(regions, objects, pairs), None, {}
        if model.config.alpha:
            losses["fusion"] = model.fusion.loss(tokens, self.spelling, truth, self.word_logit_bias * self.training)
        if model.config.beta:
            reasoned = model.reasoning(regions, self.samples.subgraph(batch.graph_rows[rows]))
            logits = model.reasoning.logits(*(part.index_select(0, truth[:, 0]) for part in reasoned))
            logits = logits + self.dataset_logit_bias[truth[:, 2]] * self.training
            losses["knowledge"] = functional.cross_entropy(logits, truth[:, 1], reduction="none")
        return losses, model.log_p_true(tokens, reasoned, pixels, proposals, self.queries) if self.queries else {}


def _step_counts(counts: Tensor, spelling: Spelling, words: int) -> Tensor:
    """From (sources, predicates) to (sources, prefixes, words): how often a word follows a prefix."""
    predicates, steps = (spelling.targets >= 0).nonzero().T
    cells = spelling.nodes[predicates, steps] * words + spelling.targets[predicates, steps]
    flat = torch.zeros(len(counts), len(spelling.prefixes) * words).index_add(1, cells, counts[:, predicates])
    return flat.view(len(counts), -1, words)


def _dataset_logit_bias(counts: Tensor) -> Tensor:
    """For counts (sources, ..., choices), the log of how much more often each source makes a choice than all do."""
    smoothed = counts + _shares(counts.sum(dim=0) + 1e-6)
    return (_shares(smoothed) / _shares(_annotated(smoothed))).log()


def _annotated(counts: Tensor) -> Tensor:
    """The sum over the sources that people labelled, which is all but the last."""
    return counts[:-1].sum(dim=0)


def _shares(counts: Tensor) -> Tensor:
    return counts / counts.sum(dim=-1, keepdim=True)
