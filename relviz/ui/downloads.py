"""Export the result that a page shows, as its filter leaves it."""

from functools import partial
from pathlib import Path

from pydantic import BaseModel

from relviz.errors import RelvizError
from relviz.scene import SceneGraph
from relviz.ui import jobs
from relviz.ui.engine import Engine
from relviz.ui.uploads import safe_name
from relviz.ui.visits import Job, Visit
from relviz.views import exports


class Triplet(BaseModel):
    """One relation, told from others of the same triplet by its `start`."""

    subject: int
    predicate: str
    object: int
    start: float


class Download(BaseModel):
    """`shown` is the job whose result is on screen. With `alone`, the rest of the filter does not apply."""

    shown: int
    kind: str
    min_score: float = 0.0
    top: int | None = None
    objects: list[int] = []
    alone: Triplet | None = None


def prepare(engine: Engine, visit: Visit, number: int, download: Download) -> None:
    """Start job `number`, whose outcome is the file, named as the visitor should save it."""
    inputs, result = visit.result(download.shown)
    job = Job(number, inputs=inputs)
    progress = partial(jobs.report, visit, job)

    def work() -> Path:
        progress("Preparing the download", 0.0)
        if download.kind == "checkpoint":
            return result.teaching.save(visit.download_folder(job))
        scene, (start, end) = result.scene, inputs.trim
        stem = Path(scene.media.name).stem
        if download.alone:
            scene = _alone(scene, download.alone)
            [relation] = scene.relations
            stem += f" {scene.names[relation.subject]} {relation.predicate} {scene.names[relation.object]}"
            start, end = exports.around(scene, relation, start, end)
        else:
            scene = scene.filtered(download.min_score, download.top, download.objects or None)
        path = visit.download_folder(job) / safe_name(stem + exports.suffix(scene, download.kind))
        if download.kind in ("overlay", "html"):
            with engine.turn(progress):
                exports.export(scene, download.kind, path, inputs.source, start=start, end=end, progress=progress)
        else:
            # An upload's path on the server stays out of the files.
            exports.export(scene, download.kind, path, inputs.source if download.kind in ("coco", "mot") else None)
        return path

    jobs.start(visit, job, work)


def _alone(scene: SceneGraph, wanted: Triplet) -> SceneGraph:
    ends = (wanted.subject, wanted.object)
    spans = [one for one in scene.relations if (one.subject, one.object) == ends and one.predicate == wanted.predicate]
    if not spans:
        raise RelvizError("The result does not have that relation.")
    relation = min(spans, key=lambda one: abs(one.start - wanted.start))
    return scene.only(relation)
