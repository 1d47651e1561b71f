"""The raters' and the owner's pages, as routes under /study."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, RedirectResponse

from relviz.study.catalog import Catalog
from relviz.study.rendering import PAGES
from relviz.study.web.access import SecuredRoute, owner_notice
from relviz.study.web.owner import add_owner_routes
from relviz.study.web.rater import add_rater_routes

if TYPE_CHECKING:
    from relviz.pipeline import Detector

__all__ = ["owner_notice", "routes"]

_STATIC = {".css": "text/css", ".js": "text/javascript"}


def routes(get_detector: Callable[[], Detector]) -> APIRouter:
    """Nothing is read or loaded before a request needs it, so a host without storage still serves the rest of the app.

    Every address in the pages is relative, so they work below any path of a proxy.
    """
    router = APIRouter(prefix="/study", route_class=SecuredRoute, include_in_schema=False)
    catalog = cache(Catalog)
    files = {path.name: path for path in PAGES.iterdir() if path.suffix in _STATIC}

    @router.get("")
    def without_slash() -> RedirectResponse:
        return RedirectResponse("study/")

    @router.get("/static/{name}")
    def static(name: str) -> FileResponse:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], media_type=_STATIC[files[name].suffix])

    add_rater_routes(router, catalog)
    add_owner_routes(router, catalog, get_detector)
    return router
