"""What a page can ask of the server for its visit. Each job redoes only what its question changes."""

import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from relviz.analysis import Analysis, Progress
from relviz.errors import RelvizError
from relviz.io.box_files import read_boxes
from relviz.io.clock import seconds
from relviz.io.media import check_media, make_preview, open_media
from relviz.language.lists import name_list, predicate_list, split_list
from relviz.scene import Media, SceneGraph
from relviz.ui.engine import DEFAULT_CHECKPOINT, Engine
from relviz.ui.visits import Expired, Visit
from relviz.views import explorer, exports
from relviz.views.thumbnails import crop_thumbnails


class MediaWanted(RelvizError):
    """A good file of boxes came before its media."""


class Question(BaseModel):
    """`edits` gives objects new labels by id, or drops them for None. `reopen` asks for the attached scene as saved."""

    token: str = ""
    job: int = 0
    reopen: bool = False
    edits: dict[int, str | None] = {}
    knowledge: bool = True
    predicates: str | None = None
    objects: str | None = None
    start: str | None = None
    end: str | None = None
    checkpoint: str = DEFAULT_CHECKPOINT


class Download(BaseModel):
    job: int
    kind: str
    min_score: float
    top: int | None
    objects: list[int]


def answer(engine: Engine, visit: Visit, question: Question) -> dict[str, Any]:
    """The explorer's view of the visit's media, scored as `question` asks."""
    progress = visit.progress(question.job)
    with visit.lock:
        progress("Opening", 0.0)
        if visit.attachment and (visit.source is None or question.reopen):
            given = read_boxes(visit.attachment)
            if isinstance(given, SceneGraph) and (visit.source is None or given.relations):
                return _reopen(engine, visit, given, question, progress)
            if visit.source is None:
                raise MediaWanted(f"Now drop in the photo or video that {visit.attachment.name} has the boxes of.")

        predicates = predicate_list(question.predicates)
        analysis = _analysis(engine, visit, question, progress)
        edits = question.edits if visit.scene or visit.attachment else {}  # The detector numbers objects afresh.
        for track_id, label in edits.items():
            names = split_list(label)
            analysis = analysis.renamed(track_id, " ".join(names)) if names else analysis.without(track_id)
        progress("Scoring the relations", 0.0)
        visit.scene = engine.score(
            analysis, predicates, question.checkpoint, min_score=0.0, knowledge=question.knowledge
        )
        view = explorer.view(visit.scene, analysis.thumbnails)
        return {**view, "clip": _clip(visit), "edits": edits, "knowledge": question.knowledge}


def prepare(engine: Engine, visit: Visit, download: Download) -> Path:
    """Export what the page's filter leaves, and return the file, which is named as the visitor should save it."""
    progress = visit.progress(download.job)
    with visit.lock:
        if visit.scene is None:
            raise Expired
        progress("Preparing the download", 0.0)
        scene = visit.scene.filtered(download.min_score, download.top, download.objects or None)
        name = safe_name(Path(scene.media.name).stem + exports.suffix(scene, download.kind))
        path = visit.folder / "downloads" / name
        start, end = visit.trim
        if download.kind in ("overlay", "html"):
            with engine.turn(progress):
                exports.export(scene, download.kind, path, visit.source, start=start, end=end, progress=progress)
        else:
            exports.export(scene, download.kind, path)
        return path


def safe_name(name: str) -> str:
    """`name` as one step of a path, short enough for any file system."""
    name = "".join("_" if letter in "/\\:" or letter < " " else letter for letter in name)
    return name.encode(errors="replace")[-200:].decode(errors="ignore").strip(". ") or "upload"


def _reopen(engine: Engine, visit: Visit, saved: SceneGraph, question: Question, progress: Progress) -> dict[str, Any]:
    if visit.source and not _same(saved.media, open_media(visit.source).media):
        visit.source = None  # Most likely what the page held before, so the scene graph is shown on its own.
    if visit.source is None:
        need = f"Drop in {saved.media.name}, which this scene graph was made from, to see it and to score it again."
        if not question.reopen:
            raise RelvizError(need)
        visit.scene = saved
        return {**explorer.view(replace(saved, notes=(*saved.notes, need)), {}), "clip": None, "saved": True}
    with engine.turn(progress):
        _make_clip(visit, visit.source, (None, None), progress)
        thumbnails = crop_thumbnails(saved, visit.source)
    visit.scene = saved
    return {**explorer.view(saved, thumbnails), "clip": _clip(visit), "saved": True}


def _same(saved: Media, given: Media) -> bool:
    """Files get renamed, so the name does not count."""
    alike = (saved.kind, saved.width, saved.height) == (given.kind, given.width, given.height)
    return alike and (not saved.duration or abs(saved.duration - given.duration) < 0.5)


def _analysis(engine: Engine, visit: Visit, question: Question, progress: Progress) -> Analysis:
    """The visit's analysis. It is made again only for other object names or another trim, which voids the scene."""
    source = visit.source
    if source is None:
        raise Expired
    objects = name_list(question.objects) or visit.example_names
    trim = (seconds(question.start), seconds(question.end))
    if visit.analysis and visit.analysed_with == (objects, trim):
        return visit.analysis
    span = trim if check_media(source, *trim).kind == "video" else (None, None)
    with engine.turn(progress):
        analysis = engine.analyze(
            source, progress, objects=objects, tracks=visit.attachment, start=span[0], end=span[1]
        )
        _make_clip(visit, source, span, progress)
    if objects and objects is visit.example_names:
        note = f"This example brings its own object names ({', '.join(objects)}). Type yours under “More options”."
        analysis = replace(analysis, notes=(*analysis.notes, note))
    visit.analysis, visit.analysed_with, visit.scene = analysis, (objects, trim), None
    return analysis


def _make_clip(visit: Visit, source: Path, trim: tuple[float | None, float | None], progress: Progress) -> None:
    if visit.clip and visit.trim == trim:
        return
    progress("Preparing the player", 0.0)
    clip = make_preview(source, visit.folder / uuid.uuid4().hex, *trim, progress)
    if visit.clip:
        visit.clip.path.unlink()
    visit.clip, visit.trim = clip, trim


def _clip(visit: Visit) -> dict[str, Any] | None:
    return visit.clip.at(f"relviz/visits/{visit.token}/clip?{visit.clip.path.stem}") if visit.clip else None
