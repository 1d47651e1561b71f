"""Learn from triplets that a user marked right or wrong: a linear probe for each predicate, added to the log odds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from relviz.analysis import FAST_BACKBONE, Analysis
from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.language.phrases import Phrase, parse
from relviz.models import checkpoint
from relviz.models.probes import GEOMETRY_FEATURES, Probes, ProbesConfig, probe_inputs
from relviz.models.windows import SAMPLES, cut, moments, ordered_pairs
from relviz.pipeline import Detector
from relviz.scene import DEFAULT_MIN_SCORE, Array, Relation

# The standard deviations of the Gaussian prior on a probe's weights for the crop, the geometry and the bias.
_PRIOR = (1.0, 0.1, 1.0)
_FOLDS = 10
_WINDOWS_OF_A_MARK = 8


class Mark(NamedTuple):
    """A relation with a `verdict`, between two of the analysis's tracks. `file` tells its media from all others."""

    analysis: Analysis
    relation: Relation
    file: str


class Accuracy(NamedTuple):
    """For one predicate: its marks, and the share of them that the default threshold gets right.

    `after` judges each file's marks by a probe that has not seen that file, and is None where there is only one.
    """

    predicate: str
    right: int
    wrong: int
    before: float
    after: float | None


@dataclass(frozen=True)
class Lesson:
    """What was taught. `Detector.with_model(lesson.probes)` puts it to use."""

    probes: Probes
    accuracies: tuple[Accuracy, ...]
    notes: tuple[str, ...]

    def save(self, folder: str | Path) -> None:
        """Write a checkpoint. It replaces an earlier lesson, and nothing else."""
        folder = Path(folder).expanduser()
        check_vacant(folder)
        checkpoint.save(self.probes, folder)
        if not (folder / "README.md").exists():
            with replacing(folder / "README.md") as scratch:
                scratch.write_text(_CARD, encoding="utf-8")


_CARD = """---
library_name: relviz
tags: [visual-relation-detection]
---

# Predicates taught to relviz

`relviz teach` fitted these linear probes to triplets that were marked right or wrong. `config.json` lists the
predicates and the labels that they act on. Add them to the shipped models with `--checkpoint`.
"""


class _Example(NamedTuple):
    """A mark in W windows: the probe's `inputs` (W, F), and the present models' log odds (W,)."""

    labels: tuple[str, str]
    file: str
    verdict: bool
    inputs: Array
    offsets: Array


def check_vacant(folder: Path) -> None:
    """Refuse to write over a checkpoint that was not taught, or over another program's model."""
    if any((folder / name).exists() for name in checkpoint.FILES):
        with suppress(RelvizError):
            if isinstance(model := checkpoint.load(folder), Probes) and model.config.directed:
                return
        raise RelvizError(f"{folder} holds a model that `relviz teach` did not make: choose another folder.")


def teach(detector: Detector, marks: Iterable[Mark]) -> Lesson:
    """Fit probes that correct `detector`'s scores towards the marks, for just their predicates and labels."""
    examples: defaultdict[str, list[_Example]] = defaultdict(list)
    unusable = 0
    for mark in marks:
        phrase = parse(mark.relation.predicate)
        if example := _example(detector, mark, phrase):
            examples[phrase.text].append(example)
        unusable += example is None
    notes = [f"Marks that teach nothing, as relviz took no crop of their two objects: {unusable}."] * bool(unusable)
    if not examples:
        raise RelvizError(notes[0] if notes else 'No relation is marked: give some a "verdict" of true or false.')

    entries, rows, accuracies = [], [], []
    for text, own in examples.items():
        pairs = sorted({example.labels for example in own})
        entries += [(text, *pair) for pair in pairs]
        rows += [_fit(own)] * len(pairs)
        accuracies.append(accuracy := _accuracy(text, own))
        if not (accuracy.right and accuracy.wrong):
            notes.append(
                f"All marks of “{text}” agree, so they move all its scores one way: add some of the other kind."
            )
    centre = detector.scorers["image"].calibration.centre
    config = ProbesConfig(probes=tuple(entries), vocabulary=tuple(examples), directed=True, embedding_width=len(centre))
    crop, geometry, bias = torch.from_numpy(np.array(rows)).split([len(centre), GEOMETRY_FEATURES, 1], dim=1)
    probes = Probes(config).eval().requires_grad_(False)
    probes.load_state_dict({"crop_weights": crop, "geometry_weights": geometry, "biases": bias[:, 0], "centre": centre})
    return Lesson(probes, tuple(accuracies), tuple(notes))


def _example(detector: Detector, mark: Mark, phrase: Phrase) -> _Example | None:
    """None for a mark with no verdict, or whose two objects are never in view together or have no union crop."""
    analysis, relation = mark.analysis, mark.relation
    pair, fast = phrase.ends(relation.subject, relation.object), analysis.with_backbone(FAST_BACKBONE)
    together = [moment for moment in moments(analysis) if pair in moment.pairs()]
    if relation.verdict is None or not together or not fast.union(*pair):
        return None
    within = [moment for moment in together if relation.start <= moment.middle <= relation.end]
    within = within or [min(together, key=lambda moment: abs(2 * moment.middle - relation.start - relation.end))]
    chosen = within[:: -(-len(within) // _WINDOWS_OF_A_MARK)]
    rows = [row for row, other in enumerate(one for moment in chosen for one in moment.pairs()) if other == pair]
    scorer = detector.scorers[analysis.media.kind]
    scores = scorer.values(analysis, chosen, [phrase])["score"][rows, 0].astype(float)
    windows = cut(fast, chosen, scorer.embedder)
    boxes = windows.boxes[torch.stack(ordered_pairs(windows.sizes)[:2], dim=1)[rows], SAMPLES // 2]
    inputs = probe_inputs(windows.union_embeddings[rows] - scorer.calibration.centre, boxes)
    labels = {track.id: track.label for track in analysis.tracks}
    offsets = logit(scores.clip(1e-12, 1 - 1e-7))
    return _Example((labels[pair[0]], labels[pair[1]]), mark.file, relation.verdict, inputs.double().numpy(), offsets)


def _fit(examples: Sequence[_Example]) -> Array:
    """The weights (F,) of a logistic regression on top of the offsets. Each mark counts once, however long it is."""
    lengths = np.array([len(example.offsets) for example in examples])
    inputs = np.concatenate([example.inputs for example in examples])
    offsets = np.concatenate([example.offsets for example in examples])
    signs = np.repeat([1 if example.verdict else -1 for example in examples], lengths)
    sample_weights = np.repeat(1 / lengths, lengths)
    prior_std = np.repeat(_PRIOR, [inputs.shape[1] - GEOMETRY_FEATURES - 1, GEOMETRY_FEATURES, 1])
    inputs = inputs * prior_std  # In these units the prior is a plain L2 penalty.

    def loss(weights: Array) -> tuple[float, Array]:
        margins = signs * (inputs @ weights + offsets)
        value = weights @ weights / 2 - sample_weights @ log_expit(margins)
        gradient = weights - (sample_weights * signs * expit(-margins)) @ inputs
        return value, gradient

    return prior_std * minimize(loss, np.zeros(len(prior_std)), jac=True, method="L-BFGS-B").x


def _accuracy(predicate: str, examples: Sequence[_Example]) -> Accuracy:
    def agrees(example: _Example, added: Array | float) -> bool:
        return bool(expit(example.offsets + added).mean() >= DEFAULT_MIN_SCORE) == example.verdict

    folds = {file: index % _FOLDS for index, file in enumerate(dict.fromkeys(example.file for example in examples))}
    after = []
    for fold in set(folds.values()) if len(folds) > 1 else ():
        weights = _fit([example for example in examples if folds[example.file] != fold])
        after += [agrees(example, example.inputs @ weights) for example in examples if folds[example.file] == fold]
    right, before = sum(example.verdict for example in examples), np.mean([agrees(one, 0.0) for one in examples])
    return Accuracy(predicate, right, len(examples) - right, float(before), float(np.mean(after)) if after else None)
