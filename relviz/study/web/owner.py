"""The owner's page and its data: the list of studies, and each one's creation, raters, results and deletion."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from relviz.errors import RelvizError
from relviz.study import rendering
from relviz.study.catalog import Catalog
from relviz.study.design import describe_raters, rater_names
from relviz.study.exports import KINDS, export_file
from relviz.study.ratings import ratings_of
from relviz.study.report import report
from relviz.study.study import Study
from relviz.study.web.access import require_owner
from relviz.study.web.creation import Creation

if TYPE_CHECKING:
    from relviz.pipeline import Detector

_MAX_UPLOADS = 20_000


def add_owner_routes(router: APIRouter, catalog: Callable[[], Catalog], get_detector: Callable[[], "Detector"]) -> None:
    owner = [Depends(require_owner)]
    creation: Creation | None = None
    starting = asyncio.Lock()

    def opened(name: str) -> Study:
        study = catalog().open(name)
        study.catch_up()
        return study

    @router.get("/")
    def page() -> FileResponse:
        return FileResponse(rendering.PAGES / "owner.html")

    @router.get("/api/studies", dependencies=owner)
    def studies() -> list[dict[str, Any]]:
        def entry(name: str) -> dict[str, Any]:
            try:
                return _progress(catalog().open(name))
            except RelvizError as error:
                return {"name": name, "problem": str(error)}

        return [entry(name) for name in catalog().names()]

    @router.get("/api/studies/{name}", dependencies=owner)
    def results(name: str) -> dict[str, Any]:
        study = opened(name)
        figures = report(ratings_of(study.store.items()))
        return {**_progress(study), "results": rendering.as_fragment(figures, study.store.settings)}

    @router.get("/api/studies/{name}/{kind}", dependencies=owner)
    def download(name: str, kind: str) -> Response:
        if kind not in KINDS:
            raise HTTPException(404)
        headers = {"Content-Disposition": f"attachment; filename=study.{kind}"}
        return Response(export_file(opened(name), kind), media_type=KINDS[kind], headers=headers)

    @router.delete("/api/studies/{name}", dependencies=owner)
    def delete(name: str) -> dict[str, str]:
        catalog().delete(name)
        return {"deleted": name}

    @router.post("/api/studies/{name}/raters", dependencies=owner)
    def add_rater(name: str, rater: Annotated[str, Body(embed=True)]) -> dict[str, str]:
        return {"token": opened(name).add_rater(rater)}

    @router.post("/api/studies/{name}/links", dependencies=owner)
    def replace_link(name: str, rater: Annotated[str, Body(embed=True)]) -> dict[str, str]:
        return {"token": opened(name).replace_link(rater)}

    @router.post("/api/rater-names", dependencies=owner)
    def preview_raters(typed: Annotated[str, Body(embed=True)]) -> dict[str, str]:
        return {"description": describe_raters(rater_names(typed))}

    @router.post("/api/creation", dependencies=owner)
    async def create(request: Request) -> dict[str, Any]:
        """The form is read here, after the key has been checked, so that a stranger cannot fill the disk."""
        nonlocal creation
        async with starting:
            if creation and creation.state == "running":
                raise RelvizError(f"The study {creation.name} is still being created: wait for it, or cancel it.")
            studies = catalog()
            async with request.form(max_files=_MAX_UPLOADS) as form:
                creation = await run_in_threadpool(Creation, studies, form, get_detector)
            return creation.status()

    @router.get("/api/creation", dependencies=owner)
    def status() -> dict[str, Any]:
        return creation.status() if creation else {"state": "none"}

    @router.delete("/api/creation", dependencies=owner)
    def cancel() -> dict[str, Any]:
        if creation:
            creation.cancel()
        return status()


def _progress(study: Study) -> dict[str, Any]:
    return {"name": study.name, "settings": study.store.settings, "raters": study.store.raters()}
