"""The static CLIP baseline, which has no weights of ours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from relviz.analysis import Analysis
from relviz.backbones.clip import Clip
from relviz.language.phrases import Phrase
from relviz.models.dcran.windows import moments
from relviz.models.evidence.crops import sentence
from relviz.scene import PairTrace


@dataclass(frozen=True)
class ClipBaseline:
    """A triplet scores CLIP's probability of its sentence against "a SUBJECT and a OBJECT", on the pair's crop."""

    clip: Clip
    trained: ClassVar[frozenset[str]] = frozenset()

    def traces(self, analysis: Analysis, phrases: Sequence[Phrase], knowledge: bool = True) -> list[PairTrace]:
        labels = {track.id: track.label for track in analysis.tracks}
        windows: dict[tuple[int, int], list[tuple[float, float]]] = {}
        for moment in moments(analysis):
            for pair in moment.pairs():
                windows.setdefault(pair, []).append((moment.start, moment.end))
        traces = []
        for (subject, object_), spans in windows.items():
            if features := analysis.union(subject, object_):
                predicates = ["and", *(phrase.text for phrase in phrases)]
                texts = self.clip.embed_texts([sentence(labels[subject], text, labels[object_]) for text in predicates])
                cosines = features.vectors[features.nearest(np.mean(spans, axis=1))] @ texts.T
                values = {"score": expit(100 * (cosines[:, 1:] - cosines[:, :1])), "pixels": cosines[:, 1:]}
                traces.append(PairTrace(subject, object_, np.array(spans), values))
        return traces
