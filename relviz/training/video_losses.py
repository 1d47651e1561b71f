"""DCRAN's objective (eq. 8 to 11), for labels that are incomplete."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from relviz.language.phrases import parse
from relviz.language.places import DIRECTIONS, MIRRORED, RESTING
from relviz.models.dcran.mgsa import alignment_loss, softmax_loss
from relviz.models.dcran.network import Network, Output
from relviz.models.dcran.predicates import NO_VERB, WordHead
from relviz.models.dcran.windows import Windows
from relviz.training.video_samples import Sample, varied

# The weight of a missing label as a negative: for a place that no known predicate joins to the pair's verb (from
# a place that never stands alone to one that always does), and in photos,
# where most true relations go unlabelled.
_UNSAYABLE, _SPARSE = (0.1, 0.7), 0.3


class Objective:
    """The loss of a batch of samples. A predicate is judged only on the sources that use it."""

    def __init__(self, model: Network, samples: Sequence[Sample], texts: Tensor) -> None:
        self.model, self.samples = model, samples
        self.device = device = model.object_temperature.device
        self.texts = texts.to(device)
        self.mean_weight = sum(s.weight * len(s.truth) for s in samples) / sum(len(s.truth) for s in samples)
        vocabulary = model.config.vocabulary
        phrases = [parse(text) for text in vocabulary]
        self.used: dict[str, Tensor] = {}
        for sample in samples:
            self.used[sample.source] = self.used.get(sample.source, False) | sample.truth.any(dim=0)
        twins = [phrase.mirrored().text for phrase in phrases]
        self.twins = torch.tensor(
            [vocabulary.index(twin) if twin in vocabulary else -1 for twin in twins], device=device
        )
        if isinstance(head := model.head, WordHead):
            terms = [("", p.verb or NO_VERB, p.place) if p.place else (p.text, "", "") for p in phrases]
            # For actions, verbs and places: (vocabulary, terms), with 1 where the predicate has the term.
            self.members = [
                torch.tensor([[own[role] == name for name in names] for own in terms], device=device).float()
                for role, names in enumerate(head.names)
            ]
            self.place_twins = [head.places.index(MIRRORED.get(place, place)) for place in head.places]
            self.cells = head.cells
            senseless = [[verb in RESTING and place in DIRECTIONS for place in head.places] for verb in head.verbs]
            head.alone.copy_(self._alone(head))
            self.unknown = (~self.cells & ~torch.tensor(senseless, device=device)) * head.alone
            self.unsayable = _UNSAYABLE[0] + head.alone * (_UNSAYABLE[1] - _UNSAYABLE[0])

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

        if isinstance(head := self.model.head, WordHead):
            terms = head.logits(output.pairs)
            logits = self._whole(*terms)
            extra = self._word_loss(terms[1], terms[2], labelled.float(), used.float(), mirrored, dense)
        else:
            logits, extra = head.logits(output.pairs, self.texts), torch.zeros_like(weights)
        if config.multi_label:
            trust = torch.where(truth, 1.0, known * torch.where(dense, 1.0, _SPARSE))
            predicate = (weights * (_binary(logits, truth.float(), trust) + extra)).mean()
        else:
            predicate = softmax_loss(logits, truth, known, dim=1)
        return (
            config.object_weight * self._object_loss(output, windows)
            + config.relation_weight * self._relation_loss(output, logits, truth, known)
            + config.predicate_weight * predicate
        )

    def _alone(self, head: WordHead) -> Tensor:
        """How often each place is its pair's only one in dense labels: "above" mostly, "next to" hardly ever."""
        truth = torch.cat([sample.truth * sample.dense for sample in self.samples]).to(self.members[2])
        places = (truth @ self.members[2]).clamp(max=1)
        counts = torch.stack([places[places.sum(dim=1) == 1].sum(dim=0), places.sum(dim=0)])
        alone, every = counts + counts[:, head.backwards] + counts[:, self.place_twins]
        return alone / (every + 1)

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

    def _whole(self, actions: Tensor, verbs: Tensor, places: Tensor) -> Tensor:
        """(E, vocabulary) logits of the products of each predicate's terms."""
        terms = zip((actions, verbs, places), self.members, strict=True)
        logs = torch.stack([functional.logsigmoid(logits) @ members.T for logits, members in terms]).sum(dim=0)
        return logs - torch.log1p(-logs.exp().clamp(max=1 - 1e-5))

    def _word_loss(
        self, verbs: Tensor, places: Tensor, labelled: Tensor, used: Tensor, mirrored: Tensor, dense: Tensor
    ) -> Tensor:
        """(E,): each word on its own, and what an empty space in dense labels implies."""
        true_verbs, true_places = ((labelled @ members).clamp(max=1) for members in self.members[1:])
        placed = true_verbs.amax(dim=1, keepdim=True)
        sayable = (true_verbs @ self.cells.float()).clamp(max=1).maximum(self.unsayable) * (
            used @ self.members[2]
        ).clamp(max=1)
        true_places, sayable = (v[:, self.place_twins].where(mirrored, v) for v in (true_places, sayable))
        # A photo's bare "on" does not deny that the subject stands, nor its "next to" that it is on the left.
        loss = _binary(
            verbs, true_verbs, placed * torch.where(dense, (used @ self.members[1]).clamp(max=1), true_verbs)
        )
        loss = loss + _binary(
            places, true_places, placed * torch.where(dense | true_places.bool(), sayable, _SPARSE * sayable)
        )
        # Where every pair is labelled, a pair without a known verb and place most likely has an unknown combination.
        unknown = self.unknown[:, self.place_twins].where(mirrored[:, :, None], self.unknown)
        chances = (verbs.sigmoid()[:, :, None] * places.sigmoid()[:, None] * unknown).clamp(max=0.999)
        none = torch.log1p(-chances).sum(dim=(1, 2)).exp()
        return loss - self.model.config.gap_weight * (dense * (1 - placed))[:, 0] * torch.log1p(-0.9 * none)


def _binary(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    return (functional.binary_cross_entropy_with_logits(logits, truth, reduction="none") * weights).sum(dim=-1)
