"""Do typed verbs read the pixels? Measured on photos of one action each, with all of the set's verbs typed."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from relviz.pipeline import Detector
from relviz.research.datasets.grounding import DescribedPhoto
from relviz.research.evaluation.report import Figures, System, percent
from relviz.research.training.sources import unknown_objects
from relviz.scene import DEFAULT_MIN_SCORE, Array

# It is the label of the umbrella photos, and true of most others too: whoever reads a book holds it.
_ALSO_TRUE = "holding"


class _Trial(NamedTuple):
    """A photo's true pair: every verb's score, the true verb's column, and its score for the pair in reverse.

    `rivals` are the columns of the set's other verbs for the same object.
    """

    scores: Array
    true: int
    reverse: float
    rivals: list[int]


def evaluate(detector: Detector, systems: Mapping[str, System], photos: Sequence[DescribedPhoto]) -> dict[str, Figures]:
    """Apart for the objects that the detector knows and for those whose names are typed."""
    verbs = sorted({photo.triplets[0][1] for photo in photos})
    on_object: dict[str, Counter[int]] = defaultdict(Counter)
    for _, verb, noun in (photo.triplets[0] for photo in photos):
        on_object[noun][verbs.index(verb)] += 1
    trials: dict[str, dict[str, list[_Trial]]] = defaultdict(lambda: defaultdict(list))
    totals: Counter[str] = Counter()
    for photo in tqdm(photos, "Scoring", disable=None):
        (_, verb, noun), names = photo.triplets[0], unknown_objects(photo, detector.perceiver.detector.classes)
        group, true = "typed objects" if names else "known objects", verbs.index(verb)
        totals[group] += 1
        analysis, rivals = detector.analyze(photo.path, objects=names), sorted(on_object[noun].keys() - {true})
        for pair in [(relation.subject, relation.object) for relation in photo.ground(analysis.tracks)[:1]]:
            for name, system in systems.items():
                scores = system.scores(analysis, verbs, verb)
                trials[group][name].append(_Trial(scores[pair], true, scores[pair[::-1]][true], rivals))
            usual = np.eye(len(verbs))[on_object[noun].most_common(1)[0][0]]
            trials[group]["the object's usual verb"].append(_Trial(usual, true, usual[true], rivals))
    specific = np.array([verb != _ALSO_TRUE for verb in verbs])
    return {
        group: {name: _figures(own, total, specific) for name, own in trials[group].items()}
        for group, total in totals.items()
    }


def _figures(trials: Sequence[_Trial], photos: int, specific: Array) -> dict[str, float | None]:
    """All but the first two are shares of the photos whose pair was found. `specific` marks all verbs but one."""
    scores = np.stack([trial.scores for trial in trials])
    truth = np.arange(scores.shape[1]) == np.array([trial.true for trial in trials])[:, None]
    true, others = scores[truth], np.where(truth, -1, scores)
    return {
        "photos": photos,
        "pair found": 100 * len(trials) / photos,
        "top-1": percent(true > others[:, specific].max(axis=1, initial=-1)),
        f"top-1, “{_ALSO_TRUE}” counted as wrong": percent(true > others.max(axis=1)),
        "two verbs, same objects": percent([t.scores[t.true] > t.scores[t.rivals].max() for t in trials if t.rivals]),
        "direction": percent(true > [trial.reverse for trial in trials]),
        "true reported": percent(true >= DEFAULT_MIN_SCORE),
        "false reported": percent(scores[~truth & specific] >= DEFAULT_MIN_SCORE),
    }
