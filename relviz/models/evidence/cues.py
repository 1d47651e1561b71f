"""All that is known of each pair, window and phrase, laid out for the evidence model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relviz.analysis import Analysis, Features
from relviz.backbones.clip import Clip
from relviz.backbones.text_embedder import TextEmbedder
from relviz.boxes import union
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import Phrase
from relviz.models.evidence.crops import CROP_CUES, RIVALS, crop_cues, sentences
from relviz.models.geometry import BOX_FEATURES, PAIR_FEATURES, mirror, normalise, pair_geometry
from relviz.scene import PairTrace, Track

KNOWLEDGE_CUES = 9
PRIOR_CUES = KNOWLEDGE_CUES + 12
STANCE_CUES = PAIR_FEATURES - 2 * BOX_FEATURES
# Animals' actions make up at least e to the power of (this - 2) of their facts.
_AGENT = -0.8
# In a crop of fewer pixels across, CLIP guesses from the labels, so its cues fade.
_CLEAR = 96
_BACKGROUND = 0.35
# Of `pair_geometry`: the ratio of sizes, the three overlaps, the distance and the gap. A mirror changes none.
_CONTACT = [PAIR_FEATURES - column for column in (7, 6, 5, 4, 2, 1)]


class Cues(NamedTuple):
    """R rows, one for each trace and window; P phrases with a verb; K crops, of which the first is a blank.

    `prior` (R, P, PRIOR_CUES) needs no pixels, and starts with the graph's cues. `stated` (R, P) is the firmness of the
    user's facts, and `able` (R, P) how far the graph allows that the subject can do it at all. `stance`
    (R, STANCE_CUES) is how the boxes lie, taken in the order of each row's sorted `labels`. `crop` (R,) is each row's
    crop, for `crops` (K, D), `seen` (K, P, CROP_CUES) and `cosines` (K, P).
    """

    prior: Tensor
    stated: Tensor
    able: Tensor
    stance: Tensor
    labels: list[tuple[str, str]]
    crop: Tensor
    crops: Tensor
    seen: Tensor
    cosines: Tensor

    @property
    def lifts(self) -> Tensor:
        """(R, P, 2): the log of how much likelier the graph finds each phrase with this subject, and this object."""
        return 2 * self.prior[..., 3:5]


@dataclass(frozen=True)
class CueReader:
    """`clip` is the backbone of the crops, and `centre` its mean crop. The graph always picks a pair's rival verbs."""

    clip: Clip
    embedder: TextEmbedder
    graph: KnowledgeGraph
    centre: Tensor

    def read(
        self, analysis: Analysis, traces: Sequence[PairTrace], phrases: Sequence[Phrase], named: Sequence[np.ndarray]
    ) -> Cues:
        """`named` holds each trace's, the relation model's (W, P) probabilities that each phrase is labelled."""
        tracks = {track.id: track for track in analysis.tracks}
        labels = [(tracks[trace.subject].label, tracks[trace.object].label) for trace in traces]
        pairs = {pair: index for index, pair in enumerate(dict.fromkeys([*labels, *(pair[::-1] for pair in labels)]))}
        counts = [len(trace.windows) for trace in traces]
        row_pairs = torch.tensor(np.repeat([pairs[pair] for pair in labels], counts))
        by_labels, stated, able, rivals = self._label_cues(pairs, phrases)

        subjects, objects = (normalise(side, analysis.media) for side in analysis.pair_boxes(traces))
        contact = pair_geometry(subjects, objects)[:, None, _CONTACT].expand(-1, len(phrases), -1)
        ordered = torch.tensor(np.repeat([one <= other for one, other in labels], counts))[:, None]
        first, second = subjects.where(ordered, objects), objects.where(ordered, subjects)
        stance = (pair_geometry(first, second) + pair_geometry(mirror(first), mirror(second)))[:, -STANCE_CUES:] / 2
        by_ids = {(trace.subject, trace.object): values for trace, values in zip(traces, named, strict=True)}
        both_ways = [np.stack([values, by_ids[pair[::-1]]], axis=-1) for pair, values in by_ids.items()]
        model = (torch.from_numpy(np.concatenate(both_ways)).float() + 1e-5).log() / 3 + 2
        prior = torch.cat([by_labels[row_pairs], contact, model], dim=-1)

        crops, seen = [torch.zeros(1, self.clip.width)], [torch.zeros(1, len(phrases), CROP_CUES)]
        cosines = [torch.full((1, len(phrases)), torch.nan)]
        rows, firsts = torch.zeros(sum(counts), dtype=torch.long), np.cumsum([0, *counts])
        cropped = defaultdict(list)
        for index, (trace, pair) in enumerate(zip(traces, labels, strict=True)):
            if analysis.backbone == self.clip.name and (features := analysis.union(trace.subject, trace.object)):
                # CLIP hardly reads word order, so both directions share the sentence whose subject is likelier to act.
                order = max(pair, pair[::-1], key=lambda way: (float(rivals[pairs[way]].logsumexp(dim=0)), way))
                cropped[order].append((index, features))
        taken = 1
        wanted = [sentences(order, phrases, rivals[pairs[order]]) for order in cropped]
        for members, groups in zip(cropped.values(), self._embedded(wanted), strict=True):
            clarities = []
            for index, features in members:
                clarities.append(_clarity(tracks[traces[index].subject], tracks[traces[index].object], features))
                nearest = features.nearest(traces[index].windows.mean(axis=1))
                rows[firsts[index] : firsts[index + 1]] = torch.from_numpy(taken + nearest)
                taken += len(features.times)
            vectors = torch.from_numpy(np.concatenate([features.vectors for _, features in members])).float()
            cues, plain = crop_cues(vectors, self.centre, groups)
            crops.append(vectors - self.centre)
            seen.append(cues * torch.from_numpy(np.concatenate(clarities)).float()[:, None, None])
            cosines.append(plain)
        return Cues(
            prior,
            stated[row_pairs],
            able[row_pairs],
            stance,
            [(min(pair), max(pair)) for pair, count in zip(labels, counts, strict=True) for _ in range(count)],
            rows,
            torch.cat(crops),
            torch.cat(seen),
            torch.cat(cosines),
        )

    def _embedded(self, each: Sequence[list[list[str]]]) -> list[list[Tensor]]:
        """Each pair's groups of sentences, embedded at one go so that they share the work on their beginnings."""
        flat = list(chain.from_iterable(each))
        vectors = torch.from_numpy(self.clip.embed_texts(list(chain.from_iterable(flat))))
        parts = iter(vectors.split([len(group) for group in flat]))
        return [[next(parts) for _ in groups] for groups in each]

    def _label_cues(self, pairs: dict[tuple[str, str], int], phrases: Sequence[Phrase]) -> tuple[Tensor, ...]:
        """For each pair of labels: cues (Q, P, ...), `stated` and `able` (Q, P), and the rivals' log chances."""
        evidence = self.graph.evidence(list(pairs), [*phrases, *RIVALS], self.embedder)
        chances, rivals = torch.from_numpy(evidence.pooled).float().split([len(phrases), len(RIVALS)], dim=1)
        opposite = [pairs[pair[::-1]] for pair in pairs]
        known = torch.from_numpy(evidence.known).float()[:, None].expand(-1, len(phrases), -1) / 4 - 1
        lift = chances[..., :3] - chances[..., 3:]
        graph = [chances[..., :1] / 3 + 2, chances[..., 3:] / 3 + 2, lift / 2, lift[opposite, :, :1] / 2, known]
        subjects, objects = (self.embedder.embed(side) for side in zip(*pairs, strict=True))
        verbs = self.embedder.embed([phrase.text for phrase in phrases])
        alike = (subjects * objects).sum(dim=-1, keepdim=True)
        acts = (rivals[..., 1].logsumexp(dim=1, keepdim=True) + 2) / 2
        text = torch.stack(torch.broadcast_tensors(5 * subjects @ verbs.T, 5 * objects @ verbs.T, alike, acts), dim=-1)
        stated = torch.from_numpy(evidence.stated).float()[:, : len(phrases)]
        # People and animals can do anything, and other things only what they are known for: no plant drives.
        able = (2 * torch.maximum(2 * acts - _AGENT, lift[..., 1] - 0.5)).exp().maximum(2 * stated).clamp(max=1)
        return torch.cat([*graph, text], dim=-1), stated, able, rivals[..., 0]


def _clarity(one: Track, other: Track, features: Features) -> np.ndarray:
    """For each of a pair's crops, how far it can be read, from 0 to 1.

    Of two of a kind, a far smaller one is in the background, and the crop is not about it.
    """
    boxes = np.stack([track.interpolated(features.times) for track in (one, other)])
    sides, whole = ((box[..., 2:] - box[..., :2]).max(axis=-1) for box in (boxes, union(*boxes)))
    alike = sides.min(axis=0) / sides.max(axis=0).clip(1) / _BACKGROUND if one.label == other.label else 1.0
    return np.minimum(1, np.minimum(whole / _CLEAR, alike)) ** 2
