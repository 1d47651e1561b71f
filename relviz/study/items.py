"""From each system's scene graph of a clip to the items that people rate."""

from __future__ import annotations

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from relviz.boxes import iou
from relviz.language.phrases import Phrase, parse
from relviz.scene import Array, Relation, SceneGraph, Track

# Two predictions in the same words are one item if their spans, and both objects' boxes, overlap this much (IoU).
# The boxes' figure is the benchmarks'. The spans' is stricter, since a rater sees only one of the two.
SAME_SPAN = 0.7
SAME_BOXES = 0.5
# Boxes are resampled to this rate, since a system's own rate would give it away.
_BOXES_PER_SECOND = 10
_MAX_BOXES = 3000
_SHORTEST_SPAN = 0.1
# A span may outlast an object's time in view by a frame or a sampling step, as at a clip's end. Its box stays for that
# step, and for at least this long.
_HOLD_SECONDS = 0.25


def _tidy(text: str) -> str:
    """Words as a rater reads them: in lower case and without underscores, which would give a system away."""
    return " ".join(text.replace("_", " ").lower().split())


def predicate_key(predicate: str) -> tuple[str, bool]:
    """What "ride", "Riding" and "ride_on" have in common."""
    phrase = parse(predicate)
    return phrase.text or predicate, phrase.swapped


class Ranking(NamedTuple):
    """A system had the item at `rank` (from 1) of its list for the clip."""

    system: str
    rank: int
    score: float


@dataclass(frozen=True)
class Item:
    """A triplet to rate. `marks` has the subject's and the object's boxes at even steps from `start` to `end`.

    Boxes are fractions of the picture's sides, and None while the object is out of view.
    """

    clip: str
    words: tuple[str, str, str]
    start: float
    end: float
    novel: bool
    marks: list[list[list[float] | None]] = field(repr=False)
    rankings: tuple[Ranking, ...]


@dataclass(frozen=True, eq=False)
class _Prediction:
    scene: SceneGraph
    relation: Relation

    @property
    def words(self) -> tuple[str, str, str]:
        tracks, relation = self.scene.tracks, self.relation
        return _tidy(tracks[relation.subject].label), _tidy(relation.predicate), _tidy(tracks[relation.object].label)

    def boxes(self, times: Array) -> Array:
        """Both objects' boxes (2, T, 4) as fractions of the picture, held at the ends of the span."""
        relation, media = self.relation, self.scene.media
        times = times.clip(relation.start, relation.end)
        boxes = np.stack([_held_boxes(self.scene.tracks[key], times) for key in (relation.subject, relation.object)])
        return (boxes / np.tile([media.width, media.height], 2)).clip(0, 1)

    def similarity(self, other: _Prediction) -> float:
        """How nearly two predictions show the same thing, up to 1. It is 0 where they must be rated apart."""
        one, two = self.relation, other.relation
        if self.words[::2] != other.words[::2] or predicate_key(one.predicate) != predicate_key(two.predicate):
            return 0.0
        start, end = max(one.start, two.start), min(one.end, two.end)
        whole = max(one.end, two.end) - min(one.start, two.start)
        span = (end - start + _SHORTEST_SPAN) / (whole + _SHORTEST_SPAN)
        if span < SAME_SPAN:
            return 0.0
        mine, theirs = self.boxes(_steps(start, end)), other.boxes(_steps(start, end))
        shown = ~(np.isnan(mine[..., 0]) & np.isnan(theirs[..., 0]))
        overlap = float((np.nansum(iou(mine, theirs), axis=1) / np.maximum(shown.sum(axis=1), 1)).min())
        return span * overlap if overlap >= SAME_BOXES else 0.0


def clip_items(
    clip: str, scenes: Mapping[str, SceneGraph], top: int, novel: Collection[str], rng: random.Random
) -> list[Item]:
    """The `top` triplets of each system, with those that systems share joined.

    A shared item shows the span and boxes of one of its systems, drawn by `rng` so that none is favoured.
    """
    groups: list[dict[Ranking, _Prediction]] = []
    for system, scene in scenes.items():
        free = list(groups)
        for rank, prediction in enumerate(_best(scene, top), 1):
            fits = [min(map(prediction.similarity, group.values())) for group in free]
            if any(fits):
                group = free.pop(int(np.argmax(fits)))
            else:
                groups.append(group := {})
            group[Ranking(system, rank, float(f"{prediction.relation.score:.6g}"))] = prediction
    novel_keys = set(map(predicate_key, novel))
    return [_item(clip, rng.choice(list(group.values())), tuple(group), novel_keys) for group in groups]


def unify_wording(items: Sequence[Item], listed: Sequence[str]) -> list[Item]:
    """Reword predicates, so that "ride" from one system and "riding" from another do not tell them apart.

    A predicate takes its spelling among those `listed`. The other verbs all take the -ing form if any has it.
    """
    spellings = {predicate_key(predicate): _tidy(predicate) for predicate in listed}
    phrases = [parse(item.words[1]) for item in items]
    inflect = any(phrase.verb and phrase.typed.startswith(phrase.verb) for phrase in phrases)

    def wording(phrase: Phrase) -> str:
        is_words = phrase.typed.isascii() and phrase.typed.replace(" ", "").isalpha()
        own = phrase.text if inflect and is_words and phrase.text and not phrase.swapped else phrase.typed
        return spellings.get(predicate_key(phrase.typed), own)

    return [
        replace(item, words=(item.words[0], wording(phrase), item.words[2]))
        for item, phrase in zip(items, phrases, strict=True)
    ]


def _best(scene: SceneGraph, top: int) -> list[_Prediction]:
    """A system's best predictions. One that repeats a better one takes no place."""
    kept: list[_Prediction] = []
    for relation in sorted(scene.relations, key=lambda relation: -relation.score):
        prediction = _Prediction(scene, relation)
        if not any(map(prediction.similarity, kept)):
            kept.append(prediction)
        if len(kept) == top:
            break
    return kept


def _item(clip: str, shown: _Prediction, rankings: tuple[Ranking, ...], novel_keys: Collection[object]) -> Item:
    start, end = round(shown.relation.start, 1), round(shown.relation.end, 1)
    boxes = shown.boxes(_steps(start, end)).round(3).tolist()
    marks = [[None if np.isnan(box[0]) else box for box in track] for track in boxes]
    return Item(clip, shown.words, start, end, predicate_key(shown.relation.predicate) in novel_keys, marks, rankings)


def _held_boxes(track: Track, times: Array) -> Array:
    in_view = times.clip(track.spans[:, :1], track.spans[:, 1:])  # (stretches, T)
    nearest = in_view[abs(in_view - times).argmin(axis=0), np.arange(len(times))]
    hold = max(_HOLD_SECONDS, np.median(np.diff(track.times)) if len(track.times) > 1 else 0)
    return track.boxes_at(np.where(abs(nearest - times) <= hold + 1e-6, nearest, times))


def _steps(start: float, end: float) -> Array:
    return np.linspace(start, end, min(round(abs(end - start) * _BOXES_PER_SECOND) + 1, _MAX_BOXES))
