"""What a person would say: the default vocabulary's relations, thinned to the telling ones."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from relviz.boxes import area
from relviz.language.phrases import parse
from relviz.language.vocabulary import MOVEMENTS, VAGUE
from relviz.scene import PairTrace, Relation, SceneGraph

_PLACES_PER_OBJECT = 2
_SUPPORTS = ("on", "in")
# The widest gap across which a place is told, in sizes of the smaller object.
_NEAR = 0.5
# Objects are background where this many share a label, and are under this share of the largest object's size.
_MANY, _SMALL = 4, 0.4
# Nobody asked for these actions, so the boxes must bear them out at least this far.
_BORNE_OUT = 0.33
# The ratio at which sizes are unlike, and the share of its support that the less natural order of a pair keeps.
_UNLIKE, _SECOND = 1.5, 0.1


def prune_redundant(scene: SceneGraph) -> tuple[Relation, ...]:
    """The relations that are worth saying unasked, in their order.

    At any time a pair keeps one action and one place, whichever way round. Nobody does one thing to two of a kind,
    nothing has one thing done to it by two, and an object has a place beside only a few others.
    """
    worth = dict(_worths(scene))
    taken: dict[Hashable, list[Relation]] = defaultdict(list)
    kept = []
    for index in sorted(worth, key=lambda index: -worth[index]):
        relation = scene.relations[index]
        subject, predicate, object_ = relation.subject, relation.predicate, relation.object
        spatial = _is_spatial(predicate)
        once: list[Hashable] = [(frozenset((subject, object_)), spatial)]
        once += [] if spatial else [(predicate, object_), (subject, predicate, scene.tracks[object_].label)]
        ends = [subject, object_] if spatial else []
        crowded = spatial and all(_clashes(relation, taken[end]) >= _PLACES_PER_OBJECT for end in ends)
        if not crowded and not any(_clashes(relation, taken[key]) for key in once):
            kept.append(index)
            for key in (*once, *ends):
                taken[key].append(relation)
    return tuple(scene.relations[index] for index in sorted(kept))


def _worths(scene: SceneGraph) -> Iterator[tuple[int, float]]:
    """Each relation that may be told, with its score, less if the verb is vague or the boxes speak against it."""
    traces = {(trace.subject, trace.object): trace for trace in scene.traces}
    near = {pair: _near(trace, scene) for pair, trace in traces.items()}
    sizes = {track.id: float(np.sqrt(area(track.boxes)).mean()) for track in scene.objects}
    background = _background(scene, sizes)
    columns = {predicate: column for column, predicate in enumerate(scene.predicates)}
    for index, relation in enumerate(scene.relations):
        pair, spatial = (relation.subject, relation.object), _is_spatial(relation.predicate)
        values, windows = traces[pair].values, traces[pair].windows
        during = (windows[:, 0] <= relation.end) & (windows[:, 1] >= relation.start)
        if "usual" in values and not values["usual"][0, columns[relation.predicate]]:
            continue
        if spatial and len(background.intersection(pair)) > (relation.predicate in _SUPPORTS):
            continue
        support = values.get("p_annotated" if spatial else "p_true", values["score"])[
            during, columns[relation.predicate]
        ].mean()
        if relation.predicate == "next to" and not _leads(*pair, sizes):
            support *= _SECOND
        if spatial and (relation.predicate in MOVEMENTS or near[pair][during].mean() > 0.3):
            yield index, relation.score * (1.0 if relation.predicate in MOVEMENTS else support**0.1)
        elif not spatial and support >= _BORNE_OUT:
            yield index, relation.score * support**0.25 * (0.7 if relation.predicate in VAGUE else 1.0)


def _leads(one: int, other: int, sizes: Mapping[int, float]) -> bool:
    """Whether `one` is named first where either order holds: a cup is next to a person, and person 1 to person 2."""
    ratio = sizes[one] / max(sizes[other], 1e-6)
    return one < other if 1 / _UNLIKE < ratio < _UNLIKE else ratio < 1


def _background(scene: SceneGraph, sizes: Mapping[int, float]) -> set[int]:
    """The ids of a shelf's bowls or a far crowd's people. Nobody says which of them is next to which."""
    small = [track for track in scene.objects if sizes[track.id] < _SMALL * max(sizes.values())]
    counts = Counter(track.label for track in small)
    return {track.id for track in small if counts[track.label] >= _MANY}


def _is_spatial(predicate: str) -> bool:
    return predicate in MOVEMENTS or not parse(predicate).verb


def _near(trace: PairTrace, scene: SceneGraph) -> np.ndarray:
    """For each window. Of two objects that merely share a picture, nobody says where one is."""
    one, other = (scene.tracks[end].interpolated(trace.windows.mean(axis=1)) for end in (trace.subject, trace.object))
    gap = (np.maximum(one[:, :2], other[:, :2]) - np.minimum(one[:, 2:], other[:, 2:])).max(axis=1)
    return gap <= _NEAR * np.sqrt(np.minimum(area(one), area(other)))


def _clashes(relation: Relation, others: Sequence[Relation]) -> int:
    """How many of `others` hold for half of the relation's span or more."""
    half = (relation.end - relation.start) / 2
    return sum(min(relation.end, other.end) - max(relation.start, other.start) >= half for other in others)
