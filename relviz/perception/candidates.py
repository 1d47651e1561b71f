"""Masks that may show a name: the peaks of its SigLIP heatmap prompt SAM, and a logistic regression scores each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import expit

from relviz.boxes import area, iou
from relviz.perception.regions import Region
from relviz.perception.settings import FINDING
from relviz.perception.view import Prompt, View
from relviz.perception.vocabulary import Vocabulary
from relviz.scene import Array

# A logistic regression of `features` and a constant, from `python -m benchmarks.fit_finder`.
WEIGHTS = np.array([1.73, 1.16, 0.94, -1.7, 0.43, -0.12, 1.47])

_USUAL_LOG_AREA = -4.5  # of a mask, as a share of the picture
_RIM, _SURROUNDINGS = np.ones((3, 3), np.uint8), np.ones((11, 11), np.uint8)  # kernels, in patches
_MIN_HILL_HEIGHT, _MIN_HILL_AREA = 0.15, 0.03  # the probability and the share of the picture that give a box prompt
# The weights of a crop's logit against its name's best crop, and of its log probability against the usual.
_RIVAL_WEIGHT, _RECOGNITION_WEIGHT, _USUAL_PROBABILITY = 0.2, 0.3, 0.06


@dataclass(frozen=True, eq=False)
class Candidate:
    """A mask that may show `name`, with its `features`.

    `texture` is the mean of `View.texture` inside, and `penalty` is subtracted from the regression's logit.
    """

    name: str
    region: Region
    features: Array
    texture: float
    penalty: float = 0.0

    @property
    def probability(self) -> float:
        """The chance that an annotator would have drawn this box. They leave out many true ones."""
        return float(expit(WEIGHTS[:-1] @ self.features + WEIGHTS[-1] - self.penalty))


def candidates(view: View, vocabulary: Vocabulary, names: Sequence[str], typed: int) -> list[Candidate]:
    """Masks for `names`. The prompts are limited, and go first to the first `typed` names and to each name's best."""
    *grid, width = view.patches.shape
    heatmaps = vocabulary.probabilities(view.patches.reshape(-1, width), names).T.reshape(-1, *grid).mean(axis=1)
    heatmaps = np.ascontiguousarray(heatmaps)
    texture = cv2.blur(cv2.resize(view.texture, heatmaps.shape[:0:-1], interpolation=cv2.INTER_AREA), (3, 3))
    ranked = [
        (height / (1 + rank) + (index < typed), index, prompt)
        for index, heatmap in enumerate(heatmaps)
        for rank, height, prompt in _prompts(heatmap, texture)
    ]
    ranked.sort(reverse=True)
    prompts = list(dict.fromkeys(prompt for _, _, prompt in ranked))[: FINDING.max_prompts]
    answers: dict[Prompt, list[Region]] = {}
    for length in (2, 4):  # SAM takes points and boxes in separate batches.
        batch = [prompt for prompt in prompts if len(prompt) == length]
        answers.update(zip(batch, view.regions(batch), strict=True))
    return [
        Candidate(names[index], region, features(region, heatmaps[index]), float(view.texture[region.mask].mean()))
        for _, index, prompt in ranked
        for region in answers.get(prompt, ())
    ]


def features(region: Region, heatmap: Array) -> Array:
    """(6,): the regression's inputs, for a mask and a name's probability in each patch.

    1. SAM's predicted IoU.
    2. The log of the mean probability inside the mask.
    3. The log of the share of the nearby probability that lies inside it or on its rim.
    4. The square root of how much of the picture's border it covers, as backgrounds do.
    5. Its log area.
    6. The squared distance of that from the usual log area.
    """
    coverage, mask = region.coverage(*heatmap.shape), region.mask
    rim, nearby = ((cv2.dilate(coverage, kernel) * heatmap).sum() for kernel in (_RIM, _SURROUNDINGS))
    logs = np.log(np.array([np.average(heatmap, weights=coverage), rim / (nearby + 1e-6)]) + 1e-3)
    border, size = np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]].mean(), np.log(mask.mean())
    return np.r_[region.predicted_iou, logs, np.sqrt(border), size, (size - _USUAL_LOG_AREA) ** 2]


def rescored(view: View, vocabulary: Vocabulary, found: Sequence[Candidate]) -> list[Candidate]:
    """Of candidates that come best first, the distinct ones, judged again by their crops.

    The patches around a thing carry its name too, so the shirt behind a kettle may score as well as the kettle. A
    crop is compared with its name's others, and a large one, which is easy to recognise, also with other names.
    """
    rivals: defaultdict[str, list[Candidate]] = defaultdict(list)
    for one in found:
        if all(iou(one.region.box, other.region.box) < FINDING.same_mask_iou for other in rivals[one.name]):
            rivals[one.name].append(one)
    asked = [
        one
        for one in found
        if one in rivals[one.name][: FINDING.rescored_per_name] and (len(rivals[one.name]) > 1 or _largeness(one))
    ]
    boxes = np.reshape([one.region.box for one in asked[: FINDING.max_rescored]], (-1, 4))
    crops = dict(zip(asked, view.crops(boxes * view.size), strict=False))
    judged = []
    for name, group in rivals.items():
        logits = {one: vocabulary.logits(crops[one][None], [name]).item() for one in group if one in crops}
        best, worst = max(logits.values(), default=0), min(logits.values(), default=0)
        for one in group:
            # One that was not cropped scored less than those that were, and fares like the worst of them.
            penalty = _RIVAL_WEIGHT * (best - logits.get(one, worst))
            if one in crops:
                probability = vocabulary.probabilities(crops[one][None], [name]).item()
                evidence = _RECOGNITION_WEIGHT * _largeness(one) * np.log((probability + 1e-3) / _USUAL_PROBABILITY)
                # A ragged mask of the background may have the same crop as the object, so a poor mask gains less.
                penalty -= min(evidence, evidence * one.region.predicted_iou**2)
            judged.append(replace(one, penalty=penalty))
    return judged


def is_backdrop_of(one: Candidate, other: Candidate) -> bool:
    """Whether `one` is a plain surface beside a thing of the same name and a similar size."""
    if one.name != other.name or 2 * one.texture >= other.texture or 2 * other.probability < one.probability:
        return False
    return bool(iou(one.region.box, other.region.box) > 0.1 and area(other.region.box) > 0.2 * area(one.region.box))


def _largeness(candidate: Candidate) -> float:
    """0 for a mask of up to 0.7% of the picture, rising to 1 at 3%."""
    return float(np.clip((np.log(candidate.region.mask.mean()) + 5) / 1.5, 0, 1))


def _prompts(heatmap: Array, texture: Array) -> list[tuple[int, float, Prompt]]:
    """Points and a box for one name, each with its rank among its kind and its probability.

    A large thing's peaks often lie on the plain patches just outside it. So a broad hill of probability also gives its
    box, and its most detailed patches.
    """
    kinds = [_peaks(cv2.GaussianBlur(heatmap, (3, 3), 0.6))[: FINDING.peaks_per_name]]
    broad = cv2.GaussianBlur(heatmap, (0, 0), 2)
    _, hills, statistics, _ = cv2.connectedComponentsWithStats((broad >= broad.max() / 2).astype(np.uint8))
    x, y, width, height, cells = statistics[int(hills.flat[broad.argmax()])]
    if broad.max() > _MIN_HILL_HEIGHT and cells > _MIN_HILL_AREA * heatmap.size:
        box = np.array([x, y, x + width, y + height]) / np.tile(heatmap.shape[::-1], 2)
        detailed = np.sqrt(broad) * texture**2 * (broad > FINDING.min_peak)
        kinds += [[(float(broad.max()), tuple(box.tolist()))], _peaks(detailed)[:3]]
    return [(rank, *prompt) for kind in kinds for rank, prompt in enumerate(kind)]


def _peaks(heatmap: Array) -> list[tuple[float, Prompt]]:
    """The local maxima, highest first, with the centres of their patches."""
    places = np.argwhere((heatmap == cv2.dilate(heatmap, _RIM)) & (heatmap > FINDING.min_peak))
    peaks = [
        (float(heatmap[y, x]), ((x + 0.5) / heatmap.shape[1], (y + 0.5) / heatmap.shape[0])) for y, x in places.tolist()
    ]
    return sorted(peaks, reverse=True)
