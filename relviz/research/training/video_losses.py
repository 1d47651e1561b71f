"""DCRAN's objective (eq. 8 to 11), for labels that are incomplete."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from relviz.backbones.text_embedder import TextEmbedder
from relviz.language.phrases import parse
from relviz.language.spatial import MIRRORED
from relviz.models.dcran.clip_head import ClipHead
from relviz.models.dcran.mgsa import alignment_loss, softmax_loss
from relviz.models.dcran.network import Network, Output
from relviz.models.dcran.predicates import Terms, WordHead
from relviz.models.dcran.verb_head import every_verb
from relviz.models.windows import Windows
from relviz.research.training.verdicts import Verdicts
from relviz.research.training.video_samples import Sample, varied

# The weight of a missing label as a negative in photos, where most true relations go unlabelled.
_SPARSE = 0.3
# In dense labels: the chance that a tracklet was passed over, and how surely a pair has some place.
_PASSED_OVER, _HAS_SPATIAL = 0.04, 0.95


class Objective:
    """The loss of a batch of samples. A predicate is judged only on the sources that use it."""

    def __init__(self, model: Network, samples: Sequence[Sample], verdicts: Verdicts, embedder: TextEmbedder) -> None:
        self.model, self.samples, self.verdicts = model, samples, verdicts
        self.device = device = model.object_temperature.device
        self.texts = embedder.embed(model.config.vocabulary).to(device)
        self.mean_weight = sum(s.weight * len(s.truth) for s in samples) / sum(len(s.truth) for s in samples)
        vocabulary = model.config.vocabulary
        phrases = [parse(text) for text in vocabulary]
        self.queries = model.head.queries(phrases, embedder) if isinstance(model.head, ClipHead) else None
        self.used: dict[str, Tensor] = {}
        for sample in samples:
            self.used[sample.source] = self.used.get(sample.source, False) | sample.truth.any(dim=0)
        twins = [phrase.mirrored().text for phrase in phrases]
        self.twins = torch.tensor(
            [vocabulary.index(twin) if twin in vocabulary else -1 for twin in twins], device=device
        )

    def __call__(self, indices: Tensor) -> Tensor:
        batch = [self.samples[index] for index in indices.tolist()]
        windows, mirrored = varied(Windows.joined([sample.windows for sample in batch]))
        counts = torch.tensor([len(sample.truth) for sample in batch])
        weights, dense, used, mirrored = (
            values.repeat_interleave(counts, dim=0).to(self.device)
            for values in (
                torch.tensor([sample.weight / self.mean_weight for sample in batch]),
                torch.tensor([[sample.dense] for sample in batch]),
                torch.stack([self.used[sample.source] for sample in batch]),
                mirrored[:, None],
            )
        )
        labelled = torch.cat([sample.truth for sample in batch]).to(self.device)
        truth, known = (((v[:, self.twins] & (self.twins >= 0)).where(mirrored, v)) for v in (labelled, used))
        windows = windows.to(self.device)
        output, config = self.model(windows), self.model.config

        head = self.model.head
        if isinstance(head, ClipHead):
            table = torch.cat([sample.verdicts for sample in batch]).to(self.device)
            sources = torch.tensor([self.verdicts.sources.index(sample.source) for sample in batch])
            log_p_true, logits = head(output.pairs, self.queries)
            table = table[:, self.verdicts.mirrored].where(mirrored, table)
            losses = self.verdicts.loss(log_p_true, table, sources.repeat_interleave(counts).to(self.device))
            predicate = (weights * losses).mean() + self.verdicts.penalty()
        else:
            if isinstance(head, WordHead):
                terms = head.terms(output.pairs)
                logits = terms.phrases
                extra = _word_loss(head, terms, output.pairs.subjects, labelled, used, mirrored, dense)
            else:
                logits, extra = head.logits(output.pairs, self.texts), torch.zeros_like(weights)
            trust = torch.where(truth, 1.0, known * torch.where(dense, 1.0, _SPARSE))
            multi_label = (weights * (_binary(logits, truth.float(), trust) + extra)).mean()
            predicate = multi_label if config.multi_label else softmax_loss(logits, truth, known, dim=1)
        return (
            config.object_weight * self._object_loss(output, windows)
            + config.relation_weight * self._relation_loss(output, logits, truth, known)
            + config.predicate_weight * predicate
        )

    def _object_loss(self, output: Output, windows: Windows) -> Tensor:
        labels = self.model.labels
        classes = (windows.labels @ labels.keys.T).argmax(dim=-1)
        return alignment_loss(output.tracklets, labels.vectors(), classes, self.model.object_temperature.exp())

    def _relation_loss(self, output: Output, logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
        config, relations = self.model.config, output.pairs.relations
        if output.prompt and not config.prompt_in_score:
            own = torch.arange(len(relations), device=self.device)
            return alignment_loss(relations, output.prompt.shift, own, config.relation_temperature)
        return softmax_loss(logits * config.class_temperature / config.relation_temperature, truth, known, dim=0)


def _word_loss(
    head: WordHead, terms: Terms, subjects: Tensor, labelled: Tensor, used: Tensor, mirrored: Tensor, dense: Tensor
) -> Tensor:
    """(E,): the negative log likelihood of the verbs and places. A tracklet's is shared among its pairs.

    A subject has one verb, and a place with it can be labelled only if the source uses that combination. So an
    unlabelled pair is no negative for the other combinations, but evidence for them: a bicycle under its rider that is
    not "moving beneath" has stopped. Where no label shows the verb, the likelihood sums over all of them.
    """
    twins = [head.spatials.index(MIRRORED.get(spatial, spatial)) for spatial in head.spatials]
    true, sayable = (torch.tensordot(mask.float(), head.cells, 1).clamp(max=1) for mask in (labelled, used))
    spatials, has_spatial = true.amax(dim=1, keepdim=True), true.amax(dim=(1, 2))[:, None]
    logits = terms.spatials[:, twins].where(mirrored, terms.spatials)[:, None]
    absent = functional.logsigmoid(-logits)
    # (E, verbs): the log chance of the pair's labels under each verb, given that it has some place.
    likely = ((absent + spatials * logits) * sayable.maximum(spatials)).sum(dim=2)
    likely += torch.log1p(-_HAS_SPATIAL * (1 - has_spatial) * (absent * head.possible * (1 - sayable)).sum(dim=2).exp())
    likely -= torch.log1p(-_HAS_SPATIAL * (absent * head.possible).sum(dim=2).exp())

    def by_subject(values: Tensor) -> Tensor:
        return values.new_zeros(len(terms.bare), values.shape[1]).index_add(0, subjects, values)

    joint, shown = every_verb(terms.bare, terms.verbs) + by_subject(likely), by_subject(true.sum(dim=2))
    hidden = torch.logaddexp(joint.logsumexp(dim=1), joint.new_tensor(_PASSED_OVER).log())
    whole = ((joint * shown).sum(dim=1) / shown.sum(dim=1).clamp(min=1)).where(shown.any(dim=1), hidden)

    # A photo's bare "on" does not deny that the subject stands, and its missing places are only weak negatives.
    trust = (_SPARSE * sayable.amax(dim=1, keepdim=True)).maximum(spatials)
    sparse = _binary(logits, spatials, trust)[:, 0] - (terms.verbs[subjects] * true.amax(dim=2)[:, 1:]).sum(dim=1)
    return (-whole[subjects] / subjects.bincount()[subjects]).where(dense[:, 0], sparse)


def _binary(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    return (functional.binary_cross_entropy_with_logits(logits, truth, reduction="none") * weights).sum(dim=-1)
