"""A visitor's marks of right and wrong. The page sends them with each question, so the server keeps no lesson."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat

from relviz.analysis import Analysis
from relviz.errors import RelvizError
from relviz.limits import MAX_MARKS, MAX_PHRASE_CHARACTERS
from relviz.scene import Relation, SceneGraph
from relviz.scene_schema import TrackRecord
from relviz.ui.edits import Edited

if TYPE_CHECKING:
    from relviz.pipeline import Detector
    from relviz.search.teaching import Lesson, Mark

MIN_MARKS = 3
_SET_ASIDE = "Marks on objects that were dropped, merged with each other or not found this time are set aside."


class Span(BaseModel):
    """A predicate from `start` to `end`. A `verdict` of None takes back an earlier one."""

    predicate: Annotated[str, Field(min_length=1, max_length=MAX_PHRASE_CHARACTERS)]
    start: FiniteFloat
    end: FiniteFloat
    score: Annotated[float, Field(ge=0, le=1)] = 1.0
    verdict: bool | None = None

    def between(self, subject: int, object_: int) -> Relation:
        return Relation(subject, self.predicate, object_, self.score, self.start, self.end, verdict=self.verdict)


class TripletMark(Span):
    """As in an edit, each object is named by its boxes."""

    subject: TrackRecord
    object: TrackRecord


@dataclass(frozen=True)
class Teaching:
    """What came of some marks: a `lesson` if they were enough, and sentences that say how well it does."""

    right: int = 0
    wrong: int = 0
    lesson: "Lesson | None" = None
    notes: tuple[str, ...] = ()

    def applied(self, detector: "Detector") -> "Detector":
        """The detector with the lesson, as a copy that no other visitor sees."""
        return detector.with_model(self.lesson.probes) if self.lesson else detector

    def to_dict(self) -> dict[str, Any]:
        return {"right": self.right, "wrong": self.wrong, "taught": bool(self.lesson), "notes": self.notes}

    def save(self, folder: Path) -> Path:
        """Write the checkpoint's folder as a ZIP file in `folder`."""
        if not self.lesson:
            raise RelvizError(self.notes[0] if self.notes else f"First mark at least {MIN_MARKS} triplets.")
        self.lesson.save(folder / "taught")
        return Path(shutil.make_archive(str(folder / "taught"), "zip", folder, "taught"))


def check_count(marks: Sequence[Span]) -> None:
    if len(marks) > MAX_MARKS:
        raise RelvizError(f"A page holds at most {MAX_MARKS:,} marks: download the checkpoint, and then forget them.")


def learn(detector: "Detector", judged: Sequence[Span | Relation], marks: Iterable["Mark"]) -> Teaching:
    """Teach from `marks`, one for each of `judged` whose objects are still there, if there are enough."""
    from relviz.search.teaching import teach

    right = sum(bool(one.verdict) for one in judged)
    teaching = Teaching(right, len(judged) - right)
    if len(judged) < MIN_MARKS:
        return teaching
    if detector.baseline:
        return replace(teaching, notes=("The plain CLIP baseline cannot be taught.",))
    try:
        lesson = teach(detector, marks)
    except RelvizError as error:
        return replace(teaching, notes=(str(error),))
    accuracies = [
        f"“{predicate}” agrees with {before:.0%} of your marks before teaching, and {after:.0%} after, cross-validated."
        for predicate, _, _, before, after in lesson.accuracies
        if after is not None
    ]
    return replace(teaching, lesson=lesson, notes=(*accuracies, *lesson.notes))


def for_teaching(analysis: Analysis, judged: Iterable[Relation], file: str = "") -> Iterator["Mark"]:
    from relviz.search.teaching import Mark

    return (Mark(analysis, relation, file) for relation in judged)


def judged_in(edited: Edited, marks: Sequence[TripletMark]) -> tuple[list[Relation], tuple[str, ...]]:
    """The marks as relations between the edited tracks, and a note if some have lost an object.

    A later mark on a triplet replaces an earlier one.
    """
    check_count(marks)
    judged: list[Relation] = []
    notes: tuple[str, ...] = ()
    for mark in marks:
        subjects, objects = edited.tracks_of(mark.subject), edited.tracks_of(mark.object)
        if subjects and objects and subjects[0] is not objects[0]:
            relation = mark.between(subjects[0].id, objects[0].id)
            judged = [*(one for one in judged if not is_same(one, relation)), relation]
        else:
            notes = (_SET_ASIDE,)
    return [relation for relation in judged if relation.verdict is not None], notes


def with_verdicts(scene: SceneGraph, judged: Sequence[Relation]) -> SceneGraph:
    pairs = {(one.subject, one.object) for one in judged}

    def marked(relation: Relation) -> Relation:
        same = [one for one in judged if is_same(one, relation)] if (relation.subject, relation.object) in pairs else []
        return replace(relation, verdict=same[-1].verdict) if same else relation

    return replace(scene, relations=tuple(map(marked, scene.relations)))


def is_same(one: Relation, other: Relation) -> bool:
    """Whether the triplet is the same, and half of the shorter span is shared. A new scoring moves a span's ends."""
    if (one.subject, one.predicate, one.object) != (other.subject, other.predicate, other.object):
        return False
    shared = min(one.end, other.end) - max(one.start, other.start)
    return 2 * shared >= min(one.end - one.start, other.end - other.start)
