"""Where in a picture a name may be: the peaks of its probability prompt SAM, and each mask is scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from relviz.perception.regions import Region
from relviz.perception.view import Prompt, View
from relviz.perception.vocabulary import Vocabulary
from relviz.scene import Array

# A logistic regression of `features` and a constant, which `python -m benchmarks.fit_finder` fits.
WEIGHTS = np.array([1.31, 1.08, 0.77, 0.52, -0.16, 1.5])

_LEAST_PEAK = 0.08
_PEAKS_A_NAME, _MOST_PROMPTS = 8, 64
_SURROUNDINGS = np.ones((11, 11), np.uint8)  # patches


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    region: Region
    features: Array

    @property
    def probability(self) -> float:
        """The chance that Visual Genome's annotators would have drawn this box. They leave out most true ones."""
        return float(expit(WEIGHTS[:-1] @ self.features + WEIGHTS[-1]))


def candidates(view: View, vocabulary: Vocabulary, names: Sequence[str], typed: int) -> list[Candidate]:
    """Masks for `names`, from a bounded number of prompts, on which the first `typed` names have the first claim."""
    rows, columns, width = view.patches.shape
    heats = vocabulary.probabilities(view.patches.reshape(-1, width), names).T.reshape(-1, rows, columns)
    peaks = [
        (height / (1 + rank) + (index < typed), index, point)
        for index, heat in enumerate(heats)
        for rank, (height, point) in enumerate(_peaks(heat))
    ]
    peaks.sort(reverse=True)
    prompts = list(dict.fromkeys(point for _, _, point in peaks))[:_MOST_PROMPTS]
    answers = dict(zip(prompts, view.regions(prompts), strict=True))
    return [
        Candidate(names[index], region, features(region, heats[index]))
        for _, index, point in peaks
        for region in answers.get(point, ())
    ]


def features(region: Region, heat: Array) -> Array:
    """What says that a mask is the thing whose probability in each patch is `heat`.

    SAM's quality, then the logarithms of the mean probability inside, of the share of the probability nearby that lies
    inside, and of the mask's area. Last, how far that area is from the usual one.
    """
    shares = region.shares(*heat.shape)
    inside, nearby = (shares * heat).sum(), (cv2.dilate(shares, _SURROUNDINGS) * heat).sum()
    logs = np.log(np.array([inside / shares.sum(), inside / (nearby + 1e-6)]) + 1e-3)
    size = np.log(shares.mean())
    return np.r_[region.quality, logs, size, (size + 4.5) ** 2]


def _peaks(heat: Array) -> list[tuple[float, Prompt]]:
    """The highest local maxima, with the centres of their patches."""
    smooth = cv2.GaussianBlur(np.ascontiguousarray(heat), (3, 3), 0.6)
    places = np.argwhere((smooth == cv2.dilate(smooth, np.ones((3, 3), np.uint8))) & (smooth > _LEAST_PEAK))
    peaks = [(float(smooth[y, x]), ((x + 0.5) / heat.shape[1], (y + 0.5) / heat.shape[0])) for y, x in places.tolist()]
    return sorted(peaks, reverse=True)[:_PEAKS_A_NAME]
