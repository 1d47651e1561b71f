"""The baseline that looks at nothing but the two labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from relviz.research.evaluation.triplets import Ranking, Triplet
from relviz.scene import Array, Track


class FrequencyBaseline:
    """P(predicate | subject, object) as counted in the training split, smoothed by what each label does alone."""

    def __init__(self, triplets: Iterable[Triplet], predicates: Sequence[str]) -> None:
        self.predicates = predicates
        columns = {predicate: column for column, predicate in enumerate(predicates)}
        self.counts: dict[tuple[str, str], Array] = defaultdict(lambda: np.zeros(len(predicates)))
        for subject, predicate, target in triplets:
            for key in ((subject, target), (subject, ""), ("", target), ("", "")):
                self.counts[key][columns[predicate]] += 1

    def rank(self, tracks: Sequence[Track], pairs: Sequence[tuple[int, int]]) -> Ranking:
        scores = np.zeros((len(pairs), len(self.predicates)))
        prior = self._smoothed("", "", 1 / len(self.predicates))
        for row, pair in zip(scores, pairs, strict=True):
            subject, target = (tracks[end] for end in pair)
            alone = (self._smoothed(subject.label, "", prior) + self._smoothed("", target.label, prior)) / 2
            row[:] = self._smoothed(subject.label, target.label, alone) * subject.score * target.score
        return Ranking(tracks, pairs, self.predicates, scores)

    def _smoothed(self, subject: str, target: str, wider: Array | float) -> Array:
        counts = self.counts[subject, target] + wider
        return counts / counts.sum()
