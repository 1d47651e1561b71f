"""The first screen: of the default vocabulary's relations, those that a person would say. No score changes here."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from relviz.boxes import area, gaps
from relviz.language.phrases import parse
from relviz.language.vocabulary import MOVEMENTS
from relviz.scene import DEFAULT_MIN_SCORE, Relation, Track

# An action that is likelier than not is always shown.
_LIKELY = 0.5
_SPATIAL_RELATIONS_OF_AN_OBJECT = 2
_SUPPORTS = ("on", "in")
# The widest gap across which a spatial relation is shown, in sizes of the smaller object.
_NEAR = 0.5
# Objects are background where this many share a label, and are under this share of the largest object's size.
_MANY, _SMALL = 4, 0.4
# The ratio from which two sizes are unlike.
_UNLIKE = 1.5


def prune_redundant(relations: Sequence[Relation], objects: Sequence[Track]) -> list[Relation]:
    """The actions, best first, and then the spatial relations that add something; the doubtful ones last.

    At any time a pair keeps its likely actions or else its best one. Only without an action does it get one spatial
    relation, if the two are close and not part of a crowd of small things. An object gets only a few of those.
    """
    tracks = {track.id: track for track in objects}
    sizes = {track.id: float(np.sqrt(area(track.boxes)).mean()) for track in objects}
    background = _background(objects, sizes)

    def turn(relation: Relation) -> tuple[bool, bool, bool, float]:
        """Which relation claims its pair first. The proposal network knows which object is named first."""
        action = parse(relation.predicate).is_action
        natural = relation.predicate != "next to" or _named_first(relation.subject, relation.object, sizes)
        usual = 1.0 if action or relation.predicate in MOVEMENTS else relation.parts.get("proposal", 1.0) ** 0.25
        return relation.score >= DEFAULT_MIN_SCORE, action, natural, relation.score * usual

    taken: dict[Hashable, list[Relation]] = defaultdict(list)
    kept = []
    for relation in sorted(relations, key=turn, reverse=True):
        ends = relation.subject, relation.object
        claims = taken[frozenset(ends)]
        if parse(relation.predicate).is_action:
            if relation.score >= _LIKELY or not _overlapping(relation, claims):
                kept.append(relation)
                claims.append(relation)
        elif (
            not _overlapping(relation, claims)
            and min(_overlapping(relation, taken[end]) for end in ends) < _SPATIAL_RELATIONS_OF_AN_OBJECT
            and len(background.intersection(ends)) <= (relation.predicate in _SUPPORTS)
            and (relation.predicate in MOVEMENTS or _near(relation, tracks))
        ):
            kept.append(relation)
            for claimed in (claims, *(taken[end] for end in ends)):
                claimed.append(relation)
    return sorted(kept, key=lambda relation: (*turn(relation)[:2], relation.score), reverse=True)


def _named_first(one: int, other: int, sizes: Mapping[int, float]) -> bool:
    """Whether `one` is the subject where either order holds: a cup is next to a person, and person 1 to person 2."""
    ratio = sizes[one] / max(sizes[other], 1e-6)
    return one < other if 1 / _UNLIKE < ratio < _UNLIKE else ratio < 1


def _background(objects: Sequence[Track], sizes: Mapping[int, float]) -> set[int]:
    """The ids of a shelf's bowls or a far crowd's people. Nobody says which of them is next to which."""
    largest = max(sizes.values(), default=0)
    small = [track for track in objects if sizes[track.id] < _SMALL * largest]
    counts = Counter(track.label for track in small)
    return {track.id for track in small if counts[track.label] >= _MANY}


def _near(relation: Relation, tracks: Mapping[int, Track]) -> bool:
    """Whether the two are close for a third of the span. Of two that merely share a picture, nobody says more."""
    times = np.linspace(relation.start, relation.end, 6)
    one, other = (tracks[end].interpolated(times) for end in (relation.subject, relation.object))
    gap = gaps(one, other).max(axis=1)
    return bool(np.mean(gap <= _NEAR * np.sqrt(np.minimum(area(one), area(other)))) > 0.3)


def _overlapping(relation: Relation, others: Sequence[Relation]) -> int:
    """How many of `others` hold for half of the relation's span or more."""
    half = (relation.end - relation.start) / 2
    return sum(min(relation.end, other.end) - max(relation.start, other.start) >= half for other in others)
