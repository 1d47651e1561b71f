"""A folder of results as the library page asks about it. A page names a file by an id, and never by a path."""

import hashlib
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image
from pydantic import BaseModel, FiniteFloat

from relviz.analysis import Analysis, Progress
from relviz.errors import RelvizError
from relviz.io.media import Photo, open_media
from relviz.io.media.pictures import resized
from relviz.language.lists import predicate_list
from relviz.limits import MAX_EXPLORED_RELATIONS, MAX_LISTED_HITS
from relviz.scene import DEFAULT_MIN_SCORE, SceneGraph
from relviz.search import results
from relviz.ui import marks
from relviz.ui.engine import Engine, no_progress
from relviz.ui.questions import make_clip
from relviz.ui.visits import HitList, Inputs, Job, Result, Trim, Visit
from relviz.views.overlay import Painter

if TYPE_CHECKING:
    from relviz.search.library import Hit
    from relviz.search.teaching import Mark

_PLAYED_SECONDS = 20.0
_PICTURE_SIDE = 480
_GONE = "The library no longer has this hit: search again."


class HitRecord(marks.Span):
    """Where a hit is: its file's id, the `names` that were looked for there, two track ids and its best `time`."""

    file: str
    names: tuple[str, ...] = ()
    subject: int
    object: int
    time: FiniteFloat = 0.0


class Search(BaseModel):
    """With a `hit`, it is a request to open that one. `replaces` is a job that the page no longer needs."""

    question: str = ""
    min_score: float = DEFAULT_MIN_SCORE
    look: bool = False
    marks: list[HitRecord] = []
    hit: HitRecord | None = None
    replaces: int | None = None


class ServedLibrary:
    """The results in `folder`, shared by all visitors. Nothing here keeps a visitor's question or marks."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder, self._engine = folder.expanduser().resolve(), engine
        self._results: dict[str, results.SavedResult] = {}
        self._read()

    def search(self, asked: Search, progress: Progress) -> HitList:
        from relviz.search.library import Library

        question = predicate_list(asked.question)
        self._read()
        teaching = self.teach(asked.marks, progress)
        library = Library(self._folder, teaching.applied(self._engine.detector(progress)))
        with self._engine.turn(progress) if asked.look else nullcontext():
            answer = library.search(
                question, min_score=asked.min_score, top=MAX_LISTED_HITS, look=asked.look, progress=progress
            )
        return HitList(
            hits=[_listed(hit) for hit in answer.hits],
            readings=[reading._asdict() for reading in answer.readings],
            notes=[self.without_paths(note) for note in answer.notes],
            teaching=teaching.to_dict(),
            searched=answer.searched,
            count=answer.count,
            files=answer.files,
            seconds=answer.seconds,
        )

    def teach(self, marked: Sequence[HitRecord], progress: Progress) -> marks.Teaching:
        marks.check_count(marked)
        judged, detector = [hit for hit in marked if hit.verdict is not None], self._engine.detector(progress)
        found: list[HitRecord] = []

        def each() -> Iterator["Mark"]:
            """One analysis at a time is in memory."""
            for (file, _), group in groupby(sorted(judged, key=_analysis_key), _analysis_key):
                progress("Learning from your marks", len(found) / len(judged))
                own = list(group)
                with suppress(RelvizError, OSError):
                    analysis = self._analysis(own[0])[1]
                    found.extend(own := [hit for hit in own if _is_in(hit, analysis)])
                    yield from marks.for_teaching(analysis, (one.between(one.subject, one.object) for one in own), file)

        teaching = marks.learn(detector, judged, each())
        if len(judged) < marks.MIN_MARKS or detector.baseline or len(found) == len(judged):
            return teaching
        lost = f"Marks on hits that the library no longer has: {len(judged) - len(found)}."
        return replace(teaching, notes=(lost, *(teaching.notes if found else ())))

    def open(self, asked: Search, hit: HitRecord, visit: Visit, job: Job, progress: Progress) -> Result:
        """The question's relations in the seconds around a hit. The caller holds the visit's lock."""
        result, analysis = self._analysis(hit)
        start, end = trim = _played(analysis, hit.time)
        job.inputs = inputs = Inputs(None if result.has_moved else result.source, None, (), trim)
        detector = self.teach(asked.marks, progress).applied(self._engine.detector(progress))
        scene = detector.score(analysis, asked.question, min_score=0.0, progress=progress)
        playing = (one for one in scene.relations if end is None or (one.start < end and one.end > (start or 0.0)))
        scene = replace(scene, relations=tuple(playing)[: 2 * MAX_EXPLORED_RELATIONS])
        own = [one.between(one.subject, one.object) for one in asked.marks if _analysis_key(one) == _analysis_key(hit)]
        notes = [] if trim == analysis.trim else [f"This is the {_PLAYED_SECONDS:g} s around the hit."]
        if result.has_moved:
            notes.append(f"{analysis.media.name} has moved or is gone, so only its boxes are shown.")
        else:
            with self._engine.turn(progress):
                make_clip(visit, inputs, result.source, progress)
        return Result(marks.with_verdicts(scene, own), dict(analysis.thumbnails), [], tuple(notes))

    def picture(self, hit: HitRecord) -> bytes:
        """A JPEG of the hit's best moment, with its relation drawn."""
        result, analysis = self._analysis(hit)
        if not _is_in(hit, analysis):
            raise RelvizError(_GONE)
        scene = SceneGraph(analysis.media, analysis.tracks, ()).only(hit.between(hit.subject, hit.object))
        media, width, height = open_media(result.source), scene.media.width, scene.media.height
        scale, time = _PICTURE_SIDE / max(width, height), 0.0
        size = max(1, round(width * scale)), max(1, round(height * scale))
        if isinstance(media, Photo):
            pixels = resized(media.pixels, size).copy()
        else:
            times = media.times_between(*analysis.trim)
            time = float(times[abs(times - hit.time).argmin()])
            pixels = next(media.frames(time)).rgb(size)
        file = io.BytesIO()
        time = min(max(time, hit.start), hit.end)
        Image.fromarray(Painter(scene).draw(pixels, time)).save(file, "JPEG", quality=85)
        return file.getvalue()

    def without_paths(self, text: str) -> str:
        """A sentence with the server's folders left out."""
        folders = {self._folder, *(result.source.parent for result in self._results.values())}
        named = sorted((str(one) for one in folders if one.name and str(one) in text), key=len, reverse=True)
        for folder in named:
            text = re.sub(rf"{re.escape(folder)}([\\/])?", lambda found: "" if found[1] else "The library", text)
        return _printable(text)

    def _read(self) -> None:
        self._results = {_file_id(result): result for result in results.results_in(self._folder, lambda problem: None)}

    def _analysis(self, hit: HitRecord) -> tuple[results.SavedResult, Analysis]:
        """The hit's result and analysis. One with further `names` must exist already: only a search makes it."""
        if hit.file not in self._results:
            raise RelvizError(_GONE)
        result = replace(self._results[hit.file])  # A copy looks at the files afresh.
        if not result.path.is_file() or (hit.names and not result.has_analysis(hit.names)):
            raise RelvizError(_GONE)
        result.check()
        return result, result.analysis(self._engine.detector(no_progress), hit.names)


def _file_id(result: results.SavedResult) -> str:
    """What a page calls a result. It changes with a new analysis, whose track ids mean other objects."""
    analysis = result.receipt.analysis if result.receipt else ""
    return hashlib.sha256(os.fsencode(f"{result.path.name}/{analysis}")).hexdigest()[:20]


def _analysis_key(hit: HitRecord) -> tuple[str, list[str]]:
    return hit.file, sorted(hit.names)


def _is_in(hit: HitRecord, analysis: Analysis) -> bool:
    return {hit.subject, hit.object} <= {track.id for track in analysis.tracks}


def _listed(hit: "Hit") -> dict[str, Any]:
    """Its `HitRecord`, with the file's name and the two labels to show."""
    relation = hit.relation
    peak = max(relation.curve, key=lambda point: point[1])[0] if relation.curve else (hit.start + hit.end) / 2
    record = HitRecord(
        file=_file_id(hit.result),
        names=hit.names,
        subject=relation.subject,
        predicate=hit.predicate,
        object=relation.object,
        score=hit.score,
        start=hit.start,
        end=hit.end,
        time=min(max(peak, hit.start), hit.end),
    )
    labels = [hit.subject, hit.object]
    return record.model_dump(exclude={"verdict"}) | {"name": _printable(hit.file.name), "labels": labels}


def _played(analysis: Analysis, time: float) -> Trim:
    """The part of the analysed video that the player gets."""
    first, last = analysis.trim[0] or 0.0, min(analysis.trim[1] or analysis.media.duration, analysis.media.duration)
    if last - first <= _PLAYED_SECONDS:
        return analysis.trim
    start = max(first, min(time - _PLAYED_SECONDS / 2, last - _PLAYED_SECONDS))
    return start, start + _PLAYED_SECONDS


def _printable(text: str) -> str:
    """Text that JSON can carry, though it holds a file's name that is not UTF-8."""
    return text.encode(errors="replace").decode()
