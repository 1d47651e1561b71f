"""The cheap half of relviz: windows of an analysis and phrases in, calibrated probabilities out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import Phrase, parse
from relviz.models.calibration import Calibration
from relviz.models.dcran.model import Dcran
from relviz.models.photo.model import PhotoModel
from relviz.models.probes import Probes
from relviz.models.windows import SAMPLES, Moment, cut, ordered_pairs
from relviz.scene import Array, Relation, SceneGraph
from relviz.scoring.features import CROP_INPUTS, GRAPH_INPUTS, FeatureReader

# With less weight than this on the graph's inputs in all, a predicate's score does not rest on facts.
_LEAST_GRAPH_WEIGHT = 0.1


@dataclass(frozen=True)
class Scorer:
    """For photos, `video` is None. With no `graph`, knowledge is off. `embedder` is the fast backbone's."""

    photo: PhotoModel
    video: Dcran | None
    calibration: Calibration
    embedder: TextEmbedder
    graph: KnowledgeGraph | None
    probes: tuple[Probes, ...] = ()

    @property
    def trained(self) -> set[str]:
        """The `Phrase.text` of every predicate that had training data."""
        models = (self.photo, self.video, *self.probes)
        return {text for model in models if model for text in model.config.vocabulary}

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for probes in self.probes for note in probes.config.notes))

    @torch.inference_mode()
    def values(self, analysis: Analysis, moments: Sequence[Moment], phrases: Sequence[Phrase]) -> dict[str, Array]:
        """The values of a `PairTrace` in the active voice, (E, P) each, for every ordered pair of each moment."""
        features = self._reader.read(analysis, moments, phrases, self.graph)
        weights = self.calibration.weights(features.conditions)
        terms = {name: weights[name] * value for name, value in features.inputs.items() if name in weights}
        logits = sum(terms.values(), torch.zeros(()))
        for probes in self.probes:
            logits = logits + self._taught(probes, analysis, moments, phrases)
        crop = sum((terms[name] for name in CROP_INPUTS if name in terms), torch.zeros(())).sigmoid()
        values = {**features.shown, "score": logits.sigmoid(), "crop": crop + 0 * features.shown["pixels"]}
        return {name: value.expand_as(logits).numpy() for name, value in values.items()}

    def with_facts(self, scene: SceneGraph, analysis: Analysis) -> tuple[Relation, ...]:
        """The scene's relations, each with the graph's facts for it if they entered its score."""
        if self.graph is None or not scene.relations:
            return scene.relations
        phrases = [parse(predicate) for predicate in scene.predicates]
        weights = self.calibration.weights(self._reader.conditions(analysis, phrases, self.graph))
        shares = torch.stack([weights[name] for name in GRAPH_INPUTS]).sum(dim=0).tolist()
        informed = {phrase.typed: phrase for phrase, w in zip(phrases, shares, strict=True) if w >= _LEAST_GRAPH_WEIGHT}
        triplets = {}
        for index, relation in enumerate(scene.relations):
            if phrase := informed.get(relation.predicate):
                subject, object_ = phrase.ends(relation.subject, relation.object)
                triplets[index] = scene.tracks[subject].label, phrase, scene.tracks[object_].label
        facts = dict(zip(triplets, self.graph.facts_for(list(triplets.values())), strict=True))
        return tuple(replace(relation, facts=facts.get(index, ())) for index, relation in enumerate(scene.relations))

    @property
    def _reader(self) -> FeatureReader:
        return FeatureReader(self.photo, self.video, self.calibration, self.embedder)

    def _taught(
        self, probes: Probes, analysis: Analysis, moments: Sequence[Moment], phrases: Sequence[Phrase]
    ) -> Tensor:
        if not {phrase.text for phrase in phrases}.intersection(probe[0] for probe in probes.config.probes):
            return torch.zeros(())
        backbone = probes.config.backbone
        windows = cut(analysis.with_backbone(backbone), moments, self.embedder.sibling(backbone))
        pairs = torch.stack(ordered_pairs(windows.sizes)[:2], dim=1)
        labels = [track.label for moment in moments for track in moment.tracks]
        names = [(labels[subject], labels[object_]) for subject, object_ in pairs.tolist()]
        return probes(windows.union_embeddings, windows.boxes[pairs, SAMPLES // 2], names, phrases)
