"""The scene graph, which every part of relviz reads or writes.

Boxes are `[x1, y1, x2, y2]` in pixels of the picture as a player shows it. Times are seconds from the first frame;
a photo has the one time 0.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.io.tables import parse_json
from relviz.scene_schema import FORMAT, VERSION, TrackRecord, validate, validate_track
from relviz.scene_table import COLUMNS, relation_rows

if TYPE_CHECKING:
    from pandas import DataFrame

Array = NDArray[Any]

DEFAULT_MIN_SCORE = 0.3

TIME_SLACK = 1e-3
"""Times are saved to the millisecond, so two that differ by less than this many seconds are the same."""


@dataclass(frozen=True)
class Media:
    """A photo or a video. `fps` is the mean frame rate, and 0 for a photo or where it is unknown."""

    name: str
    kind: Literal["video", "image"]
    width: int
    height: int
    duration: float = 0.0
    fps: float = 0.0


@dataclass(frozen=True, eq=False)
class Track:
    """One object: rising `times` of shape (T,) and its `boxes` of shape (T, 4) at those times.

    `number` fixes the number in its name: 2 for "person 2", and 0 for none.

    `outline`, if it has one, is a polygon of shape (K, 2) in fractions of its box, so that it moves with the box:
    (0, 0) is the top left corner and (1, 1) the bottom right.
    """

    id: int
    label: str
    score: float
    times: Array
    boxes: Array
    number: int | None = None
    outline: Array | None = field(default=None, repr=False)

    @cached_property
    def spans(self) -> Array:
        """(S, 2): the start and end of each period in view.

        A gap between samples ends a period if it is longer than both a second and three times the median gap.
        """
        steps = np.diff(self.times)
        pauses = np.flatnonzero(steps > max(1.0, 3 * float(np.median(steps)))) if len(steps) else np.empty(0, int)
        return np.stack([self.times[np.r_[0, pauses + 1]], self.times[np.r_[pauses, -1]]], axis=1)

    def interpolated(self, times: ArrayLike) -> Array:
        """Boxes of shape (*times.shape, 4), on a line between samples and held still beyond the ends."""
        return np.stack([np.interp(np.asarray(times), self.times, side) for side in self.boxes.T], axis=-1)

    def boxes_at(self, times: ArrayLike) -> Array:
        """As `interpolated`, but NaN while the object is out of view."""
        at = np.asarray(times, dtype=float)
        boxes = self.interpolated(at)
        span = np.searchsorted(self.spans[:, 0] - TIME_SLACK, at, side="right") - 1
        boxes[(span < 0) | (at > self.spans[span, 1] + TIME_SLACK)] = np.nan
        return boxes


class Fact(NamedTuple):
    """An edge of the knowledge graph: how often it was seen, and in which source."""

    subject: str
    predicate: str
    object: str
    instances: float
    source: str


class Reading(NamedTuple):
    """How a typed `entry` was read. `subject` and `object` are nouns, and an empty one allows any object."""

    entry: str
    subject: str
    predicate: str
    object: str

    def __str__(self) -> str:
        return " ".join(filter(None, self[1:]))


@dataclass(frozen=True)
class Relation:
    """`subject` and `object` are track ids, and `score` is the triplet's own probability from `start` to `end`.

    `novel` says that the checkpoint was not trained on the predicate. `curve` holds (time, score) points within the
    span, `parts` the probabilities that went into the score, and `facts` the knowledge that supported it.
    `verdict` is a user's word on whether it is right, which `relviz teach` learns from.
    """

    subject: int
    predicate: str
    object: int
    score: float
    start: float = 0.0
    end: float = 0.0
    novel: bool = False
    curve: tuple[tuple[float, float], ...] = ()
    parts: Mapping[str, float] = field(default_factory=dict)
    facts: tuple[Fact, ...] = ()
    verdict: bool | None = None


@dataclass(frozen=True, eq=False)
class PairTrace:
    """What a model computed for an ordered pair in W windows, before they were merged into relations.

    `windows` is (W, 2), each a start and an end. Each of `values` is (W, P), with a column for each predicate:

    - `score`: the probability that is reported.
    - `proposal`: the probability that the pair interacts or, beside a predicate that is no action, is related at all.
    - `fusion`, `knowledge` and `video`: the probability by each branch of the photo model, and by DCRAN.
    - `boxes`: the fusion branch's probability without the pixels.
    - `crop`: what plain CLIP's cosines add to the score, as a probability (0.5 is nothing).
    - `pixels`: cosine of the pair's CLIP crop and the triplet's sentence. It and `crop` are NaN where unused.
    - From DCRAN, three cosines in CLIP's space: `dynamic` (the pair and the prompt that DRP made for it), `static`
      (the pair and the predicate's fixed prompt) and `prompt` (the two prompts).
    """

    subject: int
    object: int
    windows: Array
    values: Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class SceneGraph:
    """Objects and their relations, best first. `notes` are sentences that the user should see with the result.

    `predicates` are those that were scored, and the columns of `traces`; `typed` is false where they are the default
    vocabulary, whose actions come before its spatial relations. Traces are not saved, and of a long, crowded video
    only the best pairs' are kept. `start` and `end` record the trim of a video, in seconds. `readings` say how
    each typed entry was read.
    """

    media: Media
    objects: tuple[Track, ...]
    relations: tuple[Relation, ...]
    predicates: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    typed: bool = True
    traces: tuple[PairTrace, ...] = field(default=(), repr=False)
    start: float | None = None
    end: float | None = None
    readings: tuple[Reading, ...] = ()

    @cached_property
    def tracks(self) -> dict[int, Track]:
        """The objects by id."""
        return {track.id: track for track in self.objects}

    @cached_property
    def numbers(self) -> dict[int, int]:
        """The number in each object's name, by id: its own, or else the next of its label, or 0 if that is unique."""
        totals = Counter(track.label for track in self.objects)
        fixed = {(track.label, track.number): track.id for track in self.objects[::-1] if track.number is not None}
        numbers = {track_id: number for (_, number), track_id in fixed.items()}
        last = dict(sorted(fixed.keys()))  # the highest fixed number of each label
        for track in self.objects:
            if track.id not in numbers:
                last[track.label] = last.get(track.label, 0) + 1
                numbers[track.id] = last[track.label] if totals[track.label] > 1 else 0
        return numbers

    @cached_property
    def names(self) -> dict[int, str]:
        """What to call each object, by id: "dog", or "person 2" where a label repeats."""
        numbers = self.numbers
        return {one.id: f"{one.label} {numbers[one.id]}" if numbers[one.id] else one.label for one in self.objects}

    def filtered(
        self, min_score: float = 0.0, top: int | None = None, objects: Collection[int] | None = None
    ) -> SceneGraph:
        """The best `top` relations that reach `min_score` and touch any of the track ids in `objects`.

        A predicate that thereby loses all its relations to the threshold gets a note with its nearest miss.
        """
        check_filter(min_score, top)
        touching = [r for r in self.relations if objects is None or r.subject in objects or r.object in objects]
        best = {relation.predicate: relation for relation in reversed(touching)}
        misses = [
            f"“{predicate}” was not found; the nearest miss is {self.describe(best[predicate])}."
            for predicate in self.predicates
            if self.typed and predicate in best and best[predicate].score < min_score
        ]
        kept = tuple(relation for relation in touching if relation.score >= min_score)
        return replace(self, relations=kept[:top], notes=(*self.notes, *misses))

    def only(self, relation: Relation) -> SceneGraph:
        """One relation and its two objects, which keep their names."""
        ends = relation.subject, relation.object
        objects = tuple(replace(track, number=self.numbers[track.id]) for track in self.objects if track.id in ends)
        predicates = (relation.predicate,)
        return replace(self, objects=objects, relations=(relation,), predicates=predicates, typed=True, traces=())

    def describe(self, relation: Relation) -> str:
        """Such as "person 2 riding horse (0.91)"."""
        names = self.names
        return f"{names[relation.subject]} {relation.predicate} {names[relation.object]} ({relation.score:.2f})"

    def _repr_html_(self) -> str:
        from relviz.views.report import notebook_html

        return notebook_html(self)

    def to_pandas(self) -> DataFrame:
        """A row for each relation, with the columns of the CSV export."""
        from pandas import DataFrame

        return DataFrame(relation_rows(self), columns=COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """The scene graph in its saved format, as plain lists and dictionaries."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "media": {**vars(self.media), "duration": round(self.media.duration, 3)},
            "objects": [_track_record(track) for track in self.objects],
            "relations": [_relation_record(relation) for relation in self.relations],
            "predicates": list(self.predicates),
            "typed": self.typed,
            "notes": list(self.notes),
            **({"readings": [reading._asdict() for reading in self.readings]} if self.readings else {}),
            **{name: time for name, time in (("start", self.start), ("end", self.end)) if time is not None},
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False, allow_nan=False)

    def save(self, path: str | Path) -> None:
        with replacing(Path(path)) as scratch:
            scratch.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def from_json(cls, text: str | bytes, name: str = "The JSON") -> SceneGraph:
        """Read the saved format; `name` is what an error calls the text."""
        return cls.from_dict(parse_json(text, name), name)

    @classmethod
    def from_dict(cls, data: Any, name: str = "The dictionary") -> SceneGraph:
        """The reverse of `to_dict`. Typed relations that were edited out of order are put best first again."""
        record = validate(data, name)
        relations = sorted(record.relations, key=lambda item: -item.score) if record.typed else record.relations
        return cls(
            media=Media(**vars(record.media)),
            objects=tuple(map(_track, record.objects)),
            relations=tuple(
                Relation(**{**vars(item), "facts": tuple(Fact(**vars(fact)) for fact in item.facts)})
                for item in relations
            ),
            predicates=record.predicates,
            notes=record.notes,
            typed=record.typed,
            start=record.start,
            end=record.end,
            readings=tuple(Reading(**vars(reading)) for reading in record.readings),
        )

    @classmethod
    def load(cls, path: str | Path) -> SceneGraph:
        path = Path(path)
        try:
            return cls.from_json(path.read_bytes(), path.name)
        except OSError as error:
            raise RelvizError(f"{path.name} cannot be read: {error.strerror}.") from error


def check_filter(min_score: float, top: int | None) -> None:
    if not 0 <= min_score <= 1:
        raise RelvizError(f"The lowest score must lie between 0 and 1, not {min_score}.")
    if top is not None and top < 1:
        raise RelvizError(f"The number of triplets to keep must be at least 1, not {top}.")


def checked_track(track: object) -> Track:
    """A track from Python with the checks of a saved one, and with its numbers as NumPy's."""
    if not isinstance(track, Track):
        raise RelvizError(f"Tracks must be relviz.Track objects, not {type(track).__name__}.")
    fields = {name: getattr(track, name) for name in ("id", "label", "score", "times", "boxes", "number", "outline")}
    plain = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in fields.items()}
    return _track(validate_track(plain))


def _track(record: TrackRecord) -> Track:
    times, boxes = np.array(record.times), np.array(record.boxes)
    outline = None if record.outline is None else np.array(record.outline)
    return Track(record.id, record.label, record.score, times, boxes, record.number, outline)


def _track_record(track: Track) -> dict[str, Any]:
    return {
        "id": int(track.id),
        "label": track.label,
        "score": round(float(track.score), 4),
        "times": track.times.astype(float).round(3).tolist(),
        "boxes": track.boxes.astype(float).round(1).tolist(),
        **({} if track.number is None else {"number": track.number}),
        **({} if track.outline is None else {"outline": track.outline.astype(float).round(3).tolist()}),
    }


def _relation_record(relation: Relation) -> dict[str, Any]:
    details = {
        "curve": [[round(time, 3), _significant(score)] for time, score in relation.curve],
        "parts": {name: _significant(value) for name, value in relation.parts.items()},
        "facts": [fact._asdict() for fact in relation.facts],
    }
    return {
        "subject": int(relation.subject),
        "predicate": relation.predicate,
        "object": int(relation.object),
        "score": _significant(relation.score),
        "start": round(relation.start, 3),
        "end": round(relation.end, 3),
        "novel": relation.novel,
        **{name: detail for name, detail in details.items() if detail},
        **({} if relation.verdict is None else {"verdict": relation.verdict}),
    }


def _significant(probability: float) -> float:
    """Five significant digits, which keep the order of very small scores."""
    return float(f"{probability:.5g}")
