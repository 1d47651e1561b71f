"""The static CLIP baseline, which has no weights of ours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.language.phrases import Phrase
from relviz.models.photo.model import label_pairs
from relviz.models.windows import Moment, cut, ordered_pairs
from relviz.scene import Array, Relation, SceneGraph
from relviz.scoring.crop_features import sentence_products

_LOGIT_SCALE = 100.0


@dataclass(frozen=True)
class ClipBaseline:
    """A triplet scores CLIP's probability of its sentence against "a SUBJECT and a OBJECT", on the pair's crop.

    A pair with no crop scores 0.
    """

    embedder: TextEmbedder
    trained: ClassVar[frozenset[str]] = frozenset()
    notes: ClassVar[tuple[str, ...]] = ()

    def values(self, analysis: Analysis, moments: Sequence[Moment], phrases: Sequence[Phrase]) -> dict[str, Array]:
        windows = cut(analysis.with_backbone(self.embedder.clip.name), moments, self.embedder)
        labels = [track.label for moment in moments for track in moment.tracks]
        pairs, rows = label_pairs(labels, torch.stack(ordered_pairs(windows.sizes)[:2], dim=1))
        cosines = sentence_products(windows.union_embeddings, pairs, rows, phrases, self.embedder.clip)
        cropped = windows.union_embeddings.any(dim=1, keepdim=True)
        scores = torch.sigmoid(_LOGIT_SCALE * (cosines[:, 1:] - cosines[:, :1])) * cropped
        return {"score": scores.numpy(), "pixels": cosines[:, 1:].where(cropped, torch.nan).numpy()}

    def with_facts(self, scene: SceneGraph, analysis: Analysis) -> tuple[Relation, ...]:
        """It reads no graph, so the relations stay as they are."""
        return scene.relations
