"""What the evaluations of the default models share: the systems that they compare, and their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relviz.analysis import Analysis
from relviz.language.phrases import parse
from relviz.pipeline import BASELINE, Detector
from relviz.scene import Array

Figures = dict[str, dict[str, float | None]]
"""For each system, its figures by name. Shares are in percent."""


@dataclass(frozen=True)
class System:
    """A way to score through `Detector.score`. For a verb in `hidden`, a detector that never met it stands in."""

    detector: Detector
    hidden: Mapping[str, Detector] | None = None
    knowledge: bool = True
    pixels: bool = True

    def scores(
        self, analysis: Analysis, predicates: Sequence[str], true: str | None = None
    ) -> dict[tuple[int, int], Array]:
        """For each ordered pair, the best score of each predicate.

        With `hidden`, each predicate is scored by its own detector or, given the `true` one, all by that one's.
        """
        groups: dict[int, tuple[Detector, list[str]]] = {}
        for predicate in predicates:
            detector = self.for_verb(true or predicate)
            groups.setdefault(id(detector), (detector, []))[1].append(predicate)
        found: dict[tuple[int, int], Array] = {}
        for detector, own in groups.values():
            scene = detector.score(
                analysis if self.pixels else analysis.blanked(), own, min_score=0, knowledge=self.knowledge
            )
            for relation in reversed(scene.relations):
                row = found.setdefault((relation.subject, relation.object), np.zeros(len(predicates)))
                row[predicates.index(relation.predicate)] = relation.score
        return found

    def for_verb(self, predicate: str) -> Detector:
        return (self.hidden or {}).get(parse(predicate).verb, self.detector)


def systems(detector: Detector, hidden: Mapping[str, Detector], ablations: bool = False) -> dict[str, System]:
    """`hidden` has the detector for each verb whose networks, calibration and graph never met it."""
    found = {"relviz": System(detector)}
    if ablations:
        found |= {"knowledge off": System(detector, knowledge=False), "pixels blanked": System(detector, pixels=False)}
    if hidden:
        graph = detector.scorers["image"].graph
        with_graph = {
            id(other): replace(other, scorers={kind: replace(s, graph=graph) for kind, s in other.scorers.items()})
            for other in hidden.values()
        }
        found["hidden verbs"] = System(detector, {verb: with_graph[id(other)] for verb, other in hidden.items()})
        found["hidden from the graph too"] = System(detector, hidden)
    return found | {"plain CLIP": System(detector.with_checkpoint(BASELINE))}


def percent(values: Sequence[float] | Array) -> float | None:
    """Their mean in percent, or None if there are none."""
    return 100 * float(np.mean(values)) if len(values) else None


def table(groups: Mapping[str, Figures]) -> str:
    """Markdown tables, one for each group of cases."""
    lines = []
    for group, figures in groups.items():
        columns = list(next(iter(figures.values()), {}))
        lines += [f"| {group} | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
        for name, row in figures.items():
            cells = ("" if value is None else f"{round(value, 1):g}" for value in map(row.get, columns))
            lines.append(f"| {name} | {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)
