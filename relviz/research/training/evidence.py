"""Training the evidence stage on real photos, through the shipped relation models."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, product
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from relviz.backbones.clip import Clip
from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.knowledge.facts import load_graph
from relviz.knowledge.graph import SOURCES
from relviz.language.phrases import Phrase, parse
from relviz.language.vocabulary import VAGUE
from relviz.models import checkpoint
from relviz.models.dcran.model import Dcran
from relviz.models.evidence.cues import CueReader
from relviz.models.evidence.model import KINDS, Evidence, EvidenceConfig
from relviz.models.photo.model import PhotoModel
from relviz.research.training.corpus import Example, active
from relviz.research.training.loop import fit
from relviz.research.training.recipe import Recipe, Schedule
from relviz.scoring.scorer import is_spatial

_FEWEST, _FEWEST_FOR_A_PROBE = 4, 15
_PROBE_STEPS, _PROBE_DECAY = 60, 3.0
# Scores are calibrated for a list of this many typed verbs, of which one holds of the right pair.
_TYPED = 8
_SETTINGS = tuple(product(KINDS, (False, True)))


@dataclass(frozen=True)
class Table:
    """R ordered pairs by P phrases. `prior` is (R, kinds, P, cues); `trust` (R, P) weighs each cell of `truth`.

    `complete` (R,) marks the pairs from sets of one action a photo, where a missing label is false.
    """

    phrases: list[Phrase]
    centre: Tensor
    labels: list[tuple[str, str]]
    prior: Tensor
    stance: Tensor
    crops: Tensor
    seen: Tensor
    truth: Tensor
    trust: Tensor
    complete: Tensor

    def without(self, verbs: Collection[str]) -> "Table":
        """As if no photo showed these verbs: their phrases go, and so do the pairs of which they hold."""
        columns = torch.tensor([phrase.verb not in verbs for phrase in self.phrases])
        rows = ~self.truth[:, ~columns].any(dim=1)
        return Table(
            [phrase for phrase in self.phrases if phrase.verb not in verbs],
            self.centre,
            list(compress(self.labels, rows.tolist())),
            self.prior[rows][:, :, columns],
            self.stance[rows],
            self.crops[rows],
            self.seen[rows][:, columns],
            self.truth[rows][:, columns],
            self.trust[rows][:, columns],
            self.complete[rows],
        )


def train(recipe: Recipe, examples: list[Example], embedder: TextEmbedder, state: Path | None = None) -> Evidence:
    return fit_table(tabulate(examples, embedder.clip), embedder.clip.name, recipe.schedule, recipe.model, state)


def tabulate(examples: Sequence[Example], clip: Clip) -> Table:
    """The cues of every cropped pair, both ways round, and of one pair without a crop in each photo."""
    counts = Counter(active(relation)[1] for example in examples for relation in example.relations)
    phrases = [parse(text) for text in sorted(counts) if counts[text] >= _FEWEST]
    phrases = [phrase for phrase in phrases if not is_spatial(phrase, "image")]
    crops = [found.vectors for example in examples for found in example.analysis.union_embeddings.values()]
    if not crops or not phrases:
        raise RelvizError(f"The evidence stage needs photos with their pixels, and {_FEWEST} or more of some action.")
    centre = torch.from_numpy(np.concatenate(crops).mean(axis=0))
    embedder = TextEmbedder(clip.fast)
    models = cast(list[PhotoModel | Dcran], [checkpoint.load("photo"), checkpoint.load("video")])
    reader = CueReader(clip, embedder, load_graph(), centre)
    # The graph has counted the captions, and must not be seen to know their answers.
    blind = replace(reader, graph=reader.graph.only(set(SOURCES) - {"captions"}))
    # In a set of one action a photo, the actions exclude each other, but for the vague ones.
    exclusive = {active(r)[1] for example in examples if example.source == "actions" for r in example.relations} - VAGUE
    rows = [
        _rows(example, phrases, models, blind if example.source == "captions" else reader, exclusive)
        for example in tqdm(examples, "Reading the cues", disable=None)
    ]
    labels, *columns = zip(*rows, strict=True)
    return Table(phrases, centre, list(chain(*labels)), *map(torch.cat, columns))


def fit_table(
    table: Table, backbone: str, schedule: Schedule, settings: dict[str, object], state: Path | None = None
) -> Evidence:
    shown_with = Counter(
        (table.phrases[column].text, *table.labels[row])
        for row, column in (table.truth & table.complete[:, None]).nonzero().tolist()
    )
    torch.manual_seed(schedule.seed)
    config = {
        **settings,
        "backbone": backbone,
        "embedding_width": len(table.centre),
        "vocabulary": [phrase.text for phrase in table.phrases],
        "probes": sorted(probe for probe, count in shown_with.items() if count >= _FEWEST_FOR_A_PROBE),
    }
    model = Evidence(EvidenceConfig.model_validate(config))
    model.centre.copy_(table.centre)
    _fit_shared(model, table, schedule, state)
    _fit_probes(model, table)
    return model.requires_grad_(False)


def _fit_shared(model: Evidence, table: Table, schedule: Schedule, state: Path | None) -> None:
    """The weights that serve every phrase. They are fitted without probes, as an untrained verb meets them."""
    positives = table.truth.sum(dim=0)
    # Common verbs would otherwise set what is learned for all.
    balance = (positives.clamp(min=_FEWEST_FOR_A_PROBE) / positives.float().mean()) ** -0.5
    weights = torch.where(table.truth.any(dim=1), (table.truth * balance).amax(dim=1), 1.0)

    # How common a verb is in these photos is added in training only, so that the model takes none to be rarer.
    common = (positives.clamp(min=_FEWEST) / positives.sum() * _TYPED).log()

    def loss(rows: Tensor) -> Tensor:
        truth, trust = table.truth[rows].float(), table.trust[rows]
        shown = table.seen[rows] @ model.crop_weights + common
        priors = (model.prior(table.prior[rows, KINDS.index(kind)], kind, known) for kind, known in _SETTINGS)
        each = torch.stack([_loss(prior + shown, truth, trust) for prior in priors]).mean(dim=0)
        return (weights[rows] * (each + _loss(shown, truth, 0 * trust))).mean()

    model.requires_grad_(False)
    for weight in (model.prior_weights, model.prior_bias, model.crop_weights):
        weight.requires_grad_()
    fit(model, len(table.truth), loss, schedule, state)


def _fit_probes(model: Evidence, table: Table) -> None:
    """The probes correct the scores as reported. Captions omit so much that from them a probe learns only to deny."""
    fitting, testing = model.fitting(table.labels), model.testing(table.phrases)
    trusted = table.complete | (table.truth.float() @ testing.T).any(dim=1)
    probed = (fitting.any(dim=1) & table.crops.any(dim=1) & trusted).nonzero()[:, 0]
    if not len(probed):
        return
    prior = model.requires_grad_(False).prior(table.prior[:, 0], KINDS[0], True)
    for weight in (model.probes, *model.stances.parameters()):
        weight.requires_grad_()

    def loss(batch: Tensor) -> Tensor:
        rows = probed[batch]
        shown = model.shown(batch, table.crops[probed], table.seen[probed], table.stance[rows], fitting[rows], testing)
        errors = _loss(prior[rows] + shown, table.truth[rows].float(), table.trust[rows] * (fitting[rows] @ testing))
        decay = model.probes.square().sum() + 2 * model.stances.weight.square().sum()
        return (errors.sum() + _PROBE_DECAY * decay) / len(rows)

    schedule = Schedule(epochs=_PROBE_STEPS, batch_size=len(probed), learning_rate=0.04, weight_decay=0, average=0)
    fit(model, len(probed), loss, schedule)


def _loss(logits: Tensor, truth: Tensor, trust: Tensor) -> Tensor:
    """(R,): each score is to be right, and the labelled verb first, also ahead of vaguer ones that are true as well."""
    first = -(logits.log_softmax(dim=1) * truth).sum(dim=1) / truth.sum(dim=1).clamp(min=1)
    return first + functional.binary_cross_entropy_with_logits(logits, truth, trust, reduction="none").sum(dim=1)


@torch.no_grad()
def _rows(
    example: Example,
    phrases: list[Phrase],
    models: Sequence[PhotoModel | Dcran],
    reader: CueReader,
    exclusive: Collection[str],
) -> tuple[list[tuple[str, str]], *tuple[Tensor, ...]]:
    """A photo's part of each field of `Table`, from `labels` on."""
    analysis = example.analysis
    photo = models[0].traces(analysis, phrases, reader.embedder, reader.graph)
    spare = [(t.subject, t.object) for t in photo if t.subject < t.object and not analysis.union(t.subject, t.object)]
    pairs = [way for pair in (*analysis.union_embeddings, *spare[:1]) for way in (pair, pair[::-1])]
    cues = []
    video = models[1].traces(analysis, phrases, reader.embedder)
    for traces, seen in ((photo, analysis), (video, analysis.blanked())):
        by_pair = {(trace.subject, trace.object): trace for trace in traces}
        chosen = [by_pair[pair] for pair in pairs]
        cues.append(reader.read(seen, chosen, phrases, [trace.values["p_annotated"] for trace in chosen]))

    labels = {track.id: track.label for track in analysis.tracks}
    true = {active(relation) for relation in example.relations}
    truth = torch.tensor([[(one, phrase.text, other) in true for phrase in phrases] for one, other in pairs])
    # A verb that is usual for the labels may be true though nobody said so: "holding" a cup that is drunk from.
    usual = reader.graph.evidence([(labels[one], labels[other]) for one, other in pairs], phrases, reader.embedder)
    trust = (1 - 5 * torch.from_numpy(usual.pooled[..., 0]).float().exp()).clamp(min=0.05)
    complete = torch.full((len(pairs),), example.source == "actions")
    rivals = complete[:, None] & torch.tensor([phrase.text in exclusive for phrase in phrases]) & ~truth.any(dim=0)
    # Of a pair that is not the labelled one, the labelled verb is mostly false.
    elsewhere = truth.any(dim=0) & ~truth.any(dim=1, keepdim=True)
    trust = torch.where(truth | rivals, 1.0, trust)
    trust = torch.where(elsewhere, trust.clamp(min=0.5), trust)
    own, prior = cues[0], torch.stack([cue.prior for cue in cues], dim=1)
    return own.labels, prior, own.stance, own.crops[own.crop], own.seen[own.crop], truth, trust, complete
