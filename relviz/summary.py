"""What a person would say: the default vocabulary's relations, thinned to the telling ones."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from relviz.boxes import area
from relviz.language.phrases import parse
from relviz.language.places import DIRECTIONS
from relviz.language.vocabulary import VAGUE
from relviz.scene import PairTrace, Relation, SceneGraph

_PLACES_PER_OBJECT = 2
# The widest gap across which a place is told, in sizes of the smaller object.
_NEAR = 0.5


def telling(scene: SceneGraph) -> tuple[Relation, ...]:
    """At any time, a pair keeps one action and one place, whichever way round, and an object a few places."""
    traces = {(trace.subject, trace.object): trace for trace in scene.traces}
    worth = {
        id(relation): _worth(relation, traces[relation.subject, relation.object], scene) for relation in scene.relations
    }
    taken: dict[object, list[Relation]] = defaultdict(list)
    kept = set()
    for relation in sorted(scene.relations, key=lambda relation: -worth[id(relation)]):
        pair, place = frozenset((relation.subject, relation.object)), _is_place(relation)
        if place and not _near(relation, scene):
            continue
        ends = pair if place else ()
        if _clashes(relation, taken[pair, place]) or (
            ends and all(_clashes(relation, taken[end]) >= _PLACES_PER_OBJECT for end in ends)
        ):
            continue
        kept.add(id(relation))
        for key in ((pair, place), *ends):
            taken[key].append(relation)
    ordered = sorted(scene.relations, key=lambda relation: -relation.score)
    return tuple(relation for relation in ordered if id(relation) in kept)


def _is_place(relation: Relation) -> bool:
    phrase = parse(relation.predicate)
    return not phrase.verb or phrase.place in DIRECTIONS or phrase.place == "with" or phrase.verb == "following"


def _near(relation: Relation, scene: SceneGraph) -> bool:
    """Of two objects that merely share a picture, nobody says where one is."""
    times = np.linspace(relation.start, relation.end, 5)
    one, other = (scene.tracks[end].interpolated(times) for end in (relation.subject, relation.object))
    gap = np.maximum(np.maximum(one[:, :2], other[:, :2]) - np.minimum(one[:, 2:], other[:, 2:]), 0).max(axis=1)
    return bool((gap <= _NEAR * np.sqrt(np.minimum(area(one), area(other)))).mean() > 0.3)


def _worth(relation: Relation, trace: PairTrace, scene: SceneGraph) -> float:
    """The score, less for a vague verb, and for a place that people would seldom name for this pair."""
    if not _is_place(relation) or "named" not in trace.values:
        return relation.score * (0.7 if relation.predicate in VAGUE else 1.0)
    named = trace.values["named"][:, scene.predicates.index(relation.predicate)]
    return relation.score * float(np.mean(named)) ** 0.1


def _clashes(relation: Relation, others: Sequence[Relation]) -> int:
    """How many of `others` hold for half of the relation's span or more."""
    half = (relation.end - relation.start) / 2
    return sum(min(relation.end, other.end) - max(relation.start, other.start) >= half for other in others)
