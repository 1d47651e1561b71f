"""Where in a picture a name may be: the peaks of its probability prompt SAM, and each mask is scored."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import expit

from relviz.boxes import area, iou
from relviz.perception.regions import Region
from relviz.perception.view import Prompt, View
from relviz.perception.vocabulary import Vocabulary
from relviz.scene import Array

# A logistic regression of `features` and a constant, from `python -m benchmarks.fit_finder`.
WEIGHTS = np.array([1.73, 1.16, 0.94, -1.7, 0.43, -0.12, 1.47])

_LEAST_PEAK, _PEAKS_A_NAME, _MOST_PROMPTS = 0.08, 6, 64
_RIM, _SURROUNDINGS = np.ones((3, 3), np.uint8), np.ones((11, 11), np.uint8)  # patches
_MOST_CROPS = 12
# The weights of a crop's logit against its name's best, and of its log probability against the usual one.
_RIVALRY, _RECOGNITION, _USUAL_CHANCE = 0.2, 0.3, 0.06


@dataclass(frozen=True, eq=False)
class Candidate:
    """`texture` is the mean of `View.texture` inside, and `handicap` comes off the regression's logit."""

    name: str
    region: Region
    features: Array
    texture: float
    handicap: float = 0.0

    @property
    def probability(self) -> float:
        """The chance that an annotator would have drawn this box. They leave out many true ones."""
        return float(expit(WEIGHTS[:-1] @ self.features + WEIGHTS[-1] - self.handicap))


def candidates(view: View, vocabulary: Vocabulary, names: Sequence[str], typed: int) -> list[Candidate]:
    """Masks for `names`, from a bounded number of prompts, on which the first `typed` names have the first claim."""
    *grid, width = view.patches.shape
    heats = vocabulary.probabilities(view.patches.reshape(-1, width), names).T.reshape(-1, *grid).mean(axis=1)
    heats = np.ascontiguousarray(heats)
    texture = cv2.blur(cv2.resize(view.texture, heats.shape[:0:-1], interpolation=cv2.INTER_AREA), (3, 3))
    ranked = [
        (height / (1 + rank) + (index < typed), index, prompt)
        for index, heat in enumerate(heats)
        for rank, height, prompt in _prompts(heat, texture)
    ]
    ranked.sort(reverse=True)
    prompts = list(dict.fromkeys(prompt for _, _, prompt in ranked))[:_MOST_PROMPTS]
    answers: dict[Prompt, list[Region]] = {}
    for alike in ([prompt for prompt in prompts if len(prompt) == length] for length in (2, 4)):
        answers.update(zip(alike, view.regions(alike), strict=True))
    return [
        Candidate(names[index], region, features(region, heats[index]), float(view.texture[region.mask].mean()))
        for _, index, prompt in ranked
        for region in answers.get(prompt, ())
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
    """Of candidates that come best first, the distinct ones, judged again by their crops.

    The patches around a thing carry its name too, so the shirt behind a kettle may score as well as the kettle. A
    crop is compared with its name's others, and a large one, which is easy to recognise, also with other names.
    """
    rivals: defaultdict[str, list[Candidate]] = defaultdict(list)
    for one in found:
        if all(iou(one.region.box, other.region.box) < 0.7 for other in rivals[one.name]):
            rivals[one.name].append(one)
    asked = [one for one in found if one in rivals[one.name][:4] and (rivals[one.name][1:] or _largeness(one))]
    boxes = np.reshape([one.region.box for one in asked[:_MOST_CROPS]], (-1, 4))
    crops = dict(zip(asked, view.crops(boxes * view.size), strict=False))
    judged = []
    for name, group in rivals.items():
        logits = {one: vocabulary.logits(crops[one][None], [name]).item() for one in group if one in crops}
        best, worst = max(logits.values(), default=0), min(logits.values(), default=0)
        for one in group:
            # One that was not cropped scored less than those that were, and fares like the worst of them.
            handicap = _RIVALRY * (best - logits.get(one, worst))
            if one in crops:
                chance = vocabulary.probabilities(crops[one][None], [name]).item()
                evidence = _RECOGNITION * _largeness(one) * np.log((chance + 1e-3) / _USUAL_CHANCE)
                # A crop speaks for its box. A ragged mask of the background may have much the same one.
                handicap -= min(evidence, evidence * one.region.quality**2)
            judged.append(replace(one, handicap=handicap))
    return judged


def lies_behind(one: Candidate, other: Candidate) -> bool:
    """Whether `one` is a plain surface beside a thing of the same name and a similar size."""
    if one.name != other.name or 2 * one.texture >= other.texture or 2 * other.probability < one.probability:
        return False
    return bool(iou(one.region.box, other.region.box) > 0.1 and area(other.region.box) > 0.2 * area(one.region.box))


def _largeness(candidate: Candidate) -> float:
    """0 up to 0.7% of the picture, and 1 from 3%."""
    return float(np.clip((np.log(candidate.region.mask.mean()) + 5) / 1.5, 0, 1))


def _prompts(heat: Array, texture: Array) -> list[tuple[int, float, Prompt]]:
    """Points and a box for one name, each with its rank among its kind and its probability.

    A large thing's peaks often lie on the plain patches just outside it. So a broad hill of probability also gives its
    box, and its most detailed patches.
    """
    kinds = [_peaks(cv2.GaussianBlur(heat, (3, 3), 0.6))[:_PEAKS_A_NAME]]
    broad = cv2.GaussianBlur(heat, (0, 0), 2)
    _, hills, statistics, _ = cv2.connectedComponentsWithStats((broad >= broad.max() / 2).astype(np.uint8))
    x, y, width, height, cells = statistics[hills.flat[broad.argmax()]]
    if broad.max() > 0.15 and cells > 0.03 * heat.size:
        box = np.array([x, y, x + width, y + height]) / np.tile(heat.shape[::-1], 2)
        kinds += [[(float(broad.max()), tuple(box.tolist()))], _peaks(np.sqrt(broad) * texture**2 * (broad > 0.08))[:3]]
    return [(rank, *prompt) for kind in kinds for rank, prompt in enumerate(kind)]


def _peaks(heat: Array) -> list[tuple[float, Prompt]]:
    """The local maxima, highest first, with the centres of their patches."""
    places = np.argwhere((heat == cv2.dilate(heat, _RIM)) & (heat > _LEAST_PEAK))
    peaks = [(float(heat[y, x]), ((x + 0.5) / heat.shape[1], (y + 0.5) / heat.shape[0])) for y, x in places.tolist()]
    return sorted(peaks, reverse=True)
