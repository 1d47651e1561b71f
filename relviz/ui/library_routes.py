"""The library page's addresses. Its searches, opened hits and checkpoints are jobs of a visit, as on the main page."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import FileResponse

from relviz import DEFAULT_MIN_SCORE
from relviz.analysis import Progress
from relviz.errors import RelvizError
from relviz.limits import MAX_MARKS
from relviz.ui import jobs
from relviz.ui.library import HitRecord, Search, ServedLibrary
from relviz.ui.marks import MIN_MARKS
from relviz.ui.routes import STATIC, JsonErrorRoute, page_script
from relviz.ui.visits import Job, Product, Result, Visit, Visits

_SCRIPTS = ("server", "status", "lesson", "hits", "library")


def routes(library: ServedLibrary, visits: Visits) -> APIRouter:
    router = APIRouter(route_class=JsonErrorRoute, include_in_schema=False)
    own = Depends(visits.get)

    @contextmanager
    def without_paths() -> Iterator[None]:
        try:
            yield
        except RelvizError as error:
            raise RelvizError(library.without_paths(str(error))) from error

    def start(visit: Visit, job: Job, asked: Search, work: Callable[[Progress], Product]) -> None:
        if asked.replaces not in (None, job.number):
            forget(asked.replaces or 0, visit)
        jobs.start(visit, job, without_paths()(partial(work, partial(jobs.report, visit, job))))

    @router.get("/library")
    def page() -> Response:
        return FileResponse(STATIC / "library.html")

    @router.get("/relviz/library.css")
    def stylesheet() -> Response:
        return FileResponse(STATIC / "library.css")

    @router.get("/relviz/library.js")
    def script() -> Response:
        return page_script(_SCRIPTS, {"minScore": DEFAULT_MIN_SCORE, "minMarks": MIN_MARKS, "maxMarks": MAX_MARKS})

    @router.get("/relviz/library/picture")
    def picture(hit: Annotated[HitRecord, Query()]) -> Response:
        with without_paths():
            jpeg = library.picture(hit)
        return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})

    @router.delete("/relviz/visits/{token}/jobs/{number}")
    def forget(number: int, visit: Visit = own) -> None:
        if job := visit.jobs.get(number):
            visit.forget(job)

    @router.post("/relviz/visits/{token}/searches/{number}")
    def search(number: int, asked: Search, visit: Visit = own) -> None:
        start(visit, Job(number), asked, partial(library.search, asked))

    @router.post("/relviz/visits/{token}/hits/{number}")
    def open_hit(number: int, asked: Search, visit: Visit = own) -> None:
        job = Job(number, is_question=True)

        def work(progress: Progress) -> Result:
            if (hit := asked.hit) is None:
                raise RelvizError("The request names no hit.")
            return jobs.answer(visits, visit, job, lambda: library.open(asked, hit, visit, job, progress))

        start(visit, job, asked, work)

    @router.post("/relviz/visits/{token}/lessons/{number}")
    def checkpoint(number: int, asked: Search, visit: Visit = own) -> None:
        job = Job(number)
        start(visit, job, asked, lambda progress: library.teach(asked.marks, progress).save(visit.download_folder(job)))

    return router
