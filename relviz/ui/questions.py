"""Answer a page's question. A question is complete in itself, and only what it changes is computed again."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ValidationError

from relviz.analysis import Analysis, Progress
from relviz.errors import RelvizError, first_problem
from relviz.io.clock import seconds
from relviz.io.media import make_preview
from relviz.language.lists import name_list, predicate_list
from relviz.limits import MAX_EXPLORED_RELATIONS
from relviz.scene_schema import TrackRecord
from relviz.ui import edits, jobs, marks
from relviz.ui.edits import Edit
from relviz.ui.engine import DEFAULT_CHECKPOINT, Engine, QueuedEditor
from relviz.ui.marks import TripletMark
from relviz.ui.matching import matching_ids
from relviz.ui.uploads import check_before_queue, saved_scene
from relviz.ui.visits import Expired, Inputs, Job, Result, Visit, Visits
from relviz.views.thumbnails import crop_thumbnails


class Question(BaseModel):
    """`source` and `attachment` are ids of the visit's files. `as_saved` asks for the attached scene graph unchanged.

    `shown` is the job whose result is on screen, and `followed` are the objects that are selected there.
    """

    source: str | None = None
    attachment: str | None = None
    as_saved: bool = False
    predicates: str = ""
    objects: str = ""
    more_objects: bool = False
    start: str = ""
    end: str = ""
    checkpoint: str = DEFAULT_CHECKPOINT
    knowledge: bool = True
    edits: list[Edit] = []
    marks: list[TripletMark] = []
    shown: int | None = None
    followed: list[TrackRecord] = []


def ask(engine: Engine, visits: Visits, token: str, number: int, asked: object) -> None:
    """Start job `number` on the question `asked`. It takes the place of any earlier one that is still running."""
    visit, job = visits.get(token), Job(number, is_question=True)

    def work() -> Result:
        try:
            question = Question.model_validate(asked)
        except ValidationError as error:
            raise RelvizError(f"The page's question cannot be read ({first_problem(error)}).") from error
        with _field("predicates"):
            predicates = [] if question.as_saved else predicate_list(question.predicates)
        inputs = _inputs(visit, question)
        if predicates and inputs.source:
            detector = engine.detector(partial(jobs.report, visit, job))
            with _field("predicates"):
                names = detector.objects_for(predicates, inputs.objects)
            inputs = inputs if inputs.attachment else inputs._replace(objects=tuple(names))
        job.inputs = inputs
        return jobs.answer(visits, visit, job, lambda: _answer(engine, visit, job, inputs, question, predicates))

    jobs.start(visit, job, work)


@contextmanager
def _field(name: str) -> Iterator[None]:
    try:
        yield
    except RelvizError as error:
        raise jobs.FieldError(str(error), name) from error


def _inputs(visit: Visit, question: Question) -> Inputs:
    source, attachment = visit.file(question.source), visit.file(question.attachment)
    with _field("objects"):
        objects = name_list(question.objects)
    with _field("start"):
        start = seconds(question.start)
    with _field("end"):
        end = seconds(question.end)
    if source and (source, (start, end)) not in visit.clips:
        with _field("trim"):
            check_before_queue(source, start, end)
    return Inputs(source, attachment, tuple(objects), (start, end), question.more_objects)


def _answer(
    engine: Engine, visit: Visit, job: Job, inputs: Inputs, question: Question, predicates: list[str]
) -> Result:
    def newest() -> Job:
        questions = [one for one in list(visit.jobs.values()) if one.is_question and one.inputs]
        return max([job, *questions], key=lambda one: one.number)

    def progress(stage: str, fraction: float) -> None:
        """Analysis and edits go on for a later question with the same inputs, and report to its job."""
        latest = newest()
        if latest.inputs != inputs or latest.outcome is not None:
            raise RelvizError(jobs.CANCELLED)
        jobs.report(visit, latest, stage, fraction)

    def own_progress(stage: str, fraction: float) -> None:
        """Scoring is of no use to a later question, and stops when one arrives."""
        job.cancelled |= newest() is not job
        jobs.report(visit, job, stage, fraction)

    own_progress("Opening", 0.0)
    for earlier in list(visit.jobs.values()):
        if earlier.is_question and earlier.number < job.number and earlier.number != question.shown:
            visit.forget(earlier)
    if question.as_saved or inputs.source is None:
        return _reopen(engine, visit, inputs, question, progress)

    analysis = _analysis(engine, visit, inputs, inputs.source, progress)
    edited = edits.apply(question.edits, analysis, QueuedEditor(engine, inputs.source, progress), visit.edit_cache)
    analysis = edited.analysis
    own_progress("Scoring the relations", 0.0)
    judged, notes = marks.judged_in(edited, question.marks)
    detector = engine.variant(question.checkpoint)
    teaching = marks.learn(detector, judged, marks.for_teaching(analysis, judged))
    scene = teaching.applied(detector).score(
        analysis,
        predicates,
        min_score=0.0,
        top=2 * MAX_EXPLORED_RELATIONS,
        knowledge=question.knowledge,
        progress=own_progress,
    )
    own_progress("Scoring the relations", 1.0)
    followed = [(known.id, new) for known in question.followed for new in matching_ids(known, scene.objects)[:1]]
    return Result(marks.with_verdicts(scene, judged), dict(analysis.thumbnails), followed, notes, teaching)


def _reopen(engine: Engine, visit: Visit, inputs: Inputs, question: Question, progress: Progress) -> Result:
    """The attached scene graph as it was saved, with its media if that is there."""
    saved = saved_scene(inputs.attachment)
    if saved is None:
        raise Expired
    if inputs.source is None:
        need = f"Drop in {saved.media.name}, which this scene graph was made from, to see it and to score it again."
        if not question.as_saved:
            raise RelvizError(need)
        return Result(saved, {}, [], (need,))
    with engine.turn(progress):
        make_clip(visit, inputs, inputs.source, progress)
        return Result(saved, crop_thumbnails(saved, inputs.source), [])


def _analysis(engine: Engine, visit: Visit, inputs: Inputs, source: Path, progress: Progress) -> Analysis:
    if visit.analysed and visit.analysed[0] == inputs:
        return visit.analysed[1]
    start, end = inputs.trim
    with engine.turn(progress):
        names = {"objects": list(inputs.objects), "more_objects": inputs.more_objects}
        analysis = engine.analyze(source, progress, tracks=inputs.attachment, start=start, end=end, **names)
        make_clip(visit, inputs, source, progress)
    if saved := saved_scene(inputs.attachment):  # Its objects keep their names, though a trim may leave some out.
        tracks = tuple(replace(track, number=saved.numbers.get(track.id)) for track in analysis.tracks)
        analysis = replace(analysis, tracks=tracks)
    visit.analysed = inputs, analysis
    return analysis


def make_clip(visit: Visit, inputs: Inputs, source: Path, progress: Progress) -> None:
    if (source, inputs.trim) not in visit.clips:
        progress("Preparing the player", 0.0)
        visit.clips[source, inputs.trim] = make_preview(source, visit.folder / uuid.uuid4().hex, *inputs.trim, progress)
