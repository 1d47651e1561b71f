"""Where in a picture a name may be: the peaks of its probability prompt SAM, and each mask is scored."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import expit

from relviz.boxes import iou
from relviz.perception.regions import Region
from relviz.perception.view import Prompt, View
from relviz.perception.vocabulary import Vocabulary
from relviz.scene import Array

# A logistic regression of `features` and a constant, from `python -m benchmarks.fit_finder`.
WEIGHTS = np.array([2.12, 1.09, 0.78, -3.69, 0.51, -0.11, 1.35])

_LEAST_PEAK, _PEAKS_A_NAME, _MOST_PROMPTS = 0.08, 6, 64
_RIM, _SURROUNDINGS = np.ones((3, 3), np.uint8), np.ones((11, 11), np.uint8)  # patches
_MOST_CUTOUTS, _CUTOUT_WEIGHT = 12, 0.25


@dataclass(frozen=True, eq=False)
class Candidate:
    """`handicap` comes off the regression's logit."""

    name: str
    region: Region
    features: Array
    handicap: float = 0.0

    @property
    def probability(self) -> float:
        """The chance that an annotator would have drawn this box. They leave out many true ones."""
        return float(expit(WEIGHTS[:-1] @ self.features + WEIGHTS[-1] - self.handicap))


def candidates(view: View, vocabulary: Vocabulary, names: Sequence[str], typed: int) -> list[Candidate]:
    """Masks for `names`, from a bounded number of prompts, on which the first `typed` names have the first claim."""
    *grid, width = view.patches.shape
    heats = vocabulary.probabilities(view.patches.reshape(-1, width), names).T.reshape(-1, *grid).mean(axis=1)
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

    They are SAM's quality; the logarithms of the mean probability inside, and of the share of the probability nearby
    that lies inside or on its rim; how much of the picture's border it covers, as backgrounds do; and its log area,
    with that area's squared distance from the usual one.
    """
    shares, mask = region.shares(*heat.shape), region.mask
    rim, nearby = ((cv2.dilate(shares, kernel) * heat).sum() for kernel in (_RIM, _SURROUNDINGS))
    logs = np.log(np.array([np.average(heat, weights=shares), rim / (nearby + 1e-6)]) + 1e-3)
    border, size = np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]].mean(), np.log(mask.mean())
    return np.r_[region.quality, logs, np.sqrt(border), size, (size + 4.5) ** 2]


def compared(view: View, vocabulary: Vocabulary, found: Sequence[Candidate]) -> list[Candidate]:
    """Of candidates that come best first, the distinct ones, with a handicap for losing to a rival when cut out.

    The patches around a thing carry its name too, so the shirt behind a kettle may score as well as the kettle.
    """
    rivals: defaultdict[str, list[Candidate]] = defaultdict(list)
    for one in found:
        if all(iou(one.region.box, other.region.box) < 0.7 for other in rivals[one.name]):
            rivals[one.name].append(one)
    asked = [one for one in found if one in rivals[one.name][:4] and len(rivals[one.name]) > 1][:_MOST_CUTOUTS]
    cutouts = view.cutouts([one.region for one in asked])
    logits = {
        one: vocabulary.logits(cutout[None], [one.name]).item() for one, cutout in zip(asked, cutouts, strict=True)
    }
    judged = []
    for group in rivals.values():
        seen = [logits[one] for one in group if one in logits] or [0.0]
        # One that was not looked at scored less than those that were, and fares like the worst of them.
        judged += [replace(one, handicap=_CUTOUT_WEIGHT * (max(seen) - logits.get(one, min(seen)))) for one in group]
    return judged


def _peaks(heat: Array) -> list[tuple[float, Prompt]]:
    """The highest local maxima, with the centres of their patches."""
    smooth = cv2.GaussianBlur(np.ascontiguousarray(heat), (3, 3), 0.6)
    places = np.argwhere((smooth == cv2.dilate(smooth, _RIM)) & (smooth > _LEAST_PEAK))
    peaks = [(float(smooth[y, x]), ((x + 0.5) / heat.shape[1], (y + 0.5) / heat.shape[0])) for y, x in places.tolist()]
    return sorted(peaks, reverse=True)[:_PEAKS_A_NAME]
