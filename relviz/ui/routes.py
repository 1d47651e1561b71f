"""The page's own addresses: its scripts, the examples, and each visit's files and jobs. Its token is a visit's key."""

import json
import time
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio
from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from relviz import DEFAULT_MIN_SCORE
from relviz.errors import RelvizError
from relviz.io.files import replacing, shipped_checkpoints
from relviz.io.media import SUFFIXES
from relviz.limits import MAX_PHRASE_CHARACTERS, MAX_RELATED_OBJECTS
from relviz.ui import downloads, examples, jobs, uploads
from relviz.ui.engine import Engine, user_message
from relviz.ui.marks import MIN_MARKS
from relviz.ui.visits import Expired, Visit, Visits
from relviz.views import explorer, heatmap

STATIC = Path(__file__).parent / "static"
LOGO = STATIC / "logo.svg"
_SCRIPTS = ("server", "status", "picker", "form", "lesson", "page")
_LIBRARIES = {"vis.js": explorer.VIS, "plotly.js": explorer.PLOTLY}
_PRIVATE = {"Cache-Control": "private, no-store", "X-Content-Type-Options": "nosniff"}
_MAX_FILES = 8  # A page needs those in use, one that waits, and those that are to replace them.

FileId = Annotated[str, InPath(pattern="^[a-z0-9]{1,20}$")]
OptionalId = Annotated[str | None, Body()]


class JsonErrorRoute(APIRoute):
    """Answers a failure with `{"error": sentence}`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                return await handle(request)
            except (HTTPException, RequestValidationError):
                raise
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                status = 404 if isinstance(error, Expired) else 400 if isinstance(error, RelvizError) else 500
                return JSONResponse({"error": user_message(error)}, status)

        return guarded


def routes(engine: Engine, visits: Visits, offered: Sequence[Path], has_library: bool = False) -> APIRouter:
    """`offered` are the examples."""
    router = APIRouter(prefix="/relviz", route_class=JsonErrorRoute, include_in_schema=False)
    own = Depends(visits.get)
    settings = {
        "examples": [examples.describe(path) for path in offered],
        "checkpoints": _checkpoints(engine.checkpoints),
        "minScore": DEFAULT_MIN_SCORE,
        "largest": uploads.MAX_BYTES,
        "longestName": MAX_PHRASE_CHARACTERS,
        "maxObjects": MAX_RELATED_OBJECTS,
        "suffixes": sorted(SUFFIXES),
        "attachments": uploads.ATTACHMENT_SUFFIXES,
        "minMarks": MIN_MARKS,
        "library": has_library,
    }

    def example(number: int) -> Path:
        if not 0 <= number < len(offered):
            raise HTTPException(404)
        return offered[number]

    def with_room(file_id: FileId, visit: Visit = own) -> Visit:
        if len(visit.files.keys() - {file_id}) >= _MAX_FILES:
            raise Expired  # The page then opens a new visit, with just the files that it needs.
        return visit

    roomy = Depends(with_room)

    @router.get("/page.js")
    def script() -> Response:
        return page_script(_SCRIPTS, settings)

    @router.get("/page.css")
    def stylesheet() -> Response:
        return Response(_read(explorer.STYLESHEET) + _read(STATIC / "page.css"), media_type="text/css")

    @router.get("/logo.svg")
    def logo() -> Response:
        return FileResponse(LOGO)

    @router.get("/libraries/{name}")
    def library(name: Literal["vis.js", "plotly.js"]) -> Response:
        return FileResponse(_LIBRARIES[name], headers={"Cache-Control": "max-age=86400"})

    @router.get("/status")
    def status() -> dict[str, str]:
        return engine.status()

    @router.get("/examples/{number}")
    def example_picture(number: int) -> Response:
        return Response(examples.poster(example(number)), media_type="image/jpeg")

    @router.post("/visits")
    def open_visit() -> dict[str, str]:
        return {"token": visits.open().token}

    @router.post("/visits/{token}/leave")
    def leave(visit: Visit = own) -> None:
        visit.left = time.monotonic()

    @router.delete("/visits/{token}")
    def close(token: str) -> None:
        visits.close(token)

    @router.put("/visits/{token}/files/{file_id}")
    async def upload(file_id: FileId, name: str, request: Request, visit: Visit = roomy) -> None:
        largest = uploads.MAX_BYTES["attachment" if name.lower().endswith(uploads.ATTACHMENT_SUFFIXES) else "source"]
        too_large = RelvizError(f"{name} is over the limit of {largest / 1e9:.2g} GB.")
        if int(request.headers.get("content-length", 0)) > largest:
            raise too_large
        visit.remove(file_id)  # A page sends a file again if it missed the reply.
        path, size = visit.folder / file_id / uploads.safe_name(name), 0
        with replacing(path) as scratch:
            async with await anyio.open_file(scratch, "wb") as file:
                async for chunk in request.stream():
                    visits.get(visit.token)  # Keeps a slow upload's visit open, and ends that of a closed one.
                    if (size := size + len(chunk)) > largest:
                        raise too_large
                    await file.write(chunk)
        visit.files[file_id] = path

    @router.post("/visits/{token}/files/{file_id}")
    def take_example(file_id: FileId, number: Annotated[int, Body(embed=True)], visit: Visit = roomy) -> None:
        visit.files[file_id] = example(number)

    @router.delete("/visits/{token}/files/{file_id}")
    def remove(file_id: FileId, visit: Visit = own) -> None:
        visit.remove(file_id)

    @router.post("/visits/{token}/describe")
    def describe(source: OptionalId = None, attachment: OptionalId = None, visit: Visit = own) -> dict[str, Any]:
        return uploads.describe(visit.file(source), visit.file(attachment))

    @router.get("/visits/{token}/jobs/{number}")
    def job(number: int, visit: Visit = own) -> Response:
        return JSONResponse(jobs.state(visit, number), headers=_PRIVATE)

    @router.post("/visits/{token}/jobs/{number}/cancel")
    def cancel(number: int, visit: Visit = own) -> None:
        jobs.cancel(visit, number)

    @router.get("/visits/{token}/jobs/{number}/figures")
    def figures(number: int, subject: int | None = None, target: int | None = None, visit: Visit = own) -> Response:
        scene = visit.result(number)[1].scene
        if subject is None or target is None:
            return JSONResponse(explorer.as_dicts(heatmap.overview(scene)), headers=_PRIVATE)
        return JSONResponse(explorer.as_dicts(heatmap.pair_figures(scene, subject, target)), headers=_PRIVATE)

    @router.get("/visits/{token}/clips/{name}")
    def clip(name: str, visit: Visit = own) -> Response:
        for preview in list(visit.clips.values()):
            if preview.path.name == name:
                return FileResponse(preview.path, media_type=preview.media_type, headers=_PRIVATE)
        raise HTTPException(404)

    @router.post("/visits/{token}/downloads/{number}")
    def prepare(number: int, download: downloads.Download, visit: Visit = own) -> None:
        downloads.prepare(engine, visit, number, download)

    @router.get("/visits/{token}/downloads/{number}")
    def fetch(number: int, visit: Visit = own) -> Response:
        path = getattr(visit.jobs.get(number), "outcome", None)
        if not isinstance(path, Path):
            raise HTTPException(404)
        return FileResponse(path, filename=path.name, headers=_PRIVATE)

    return router


def page_script(names: Sequence[str], settings: dict[str, Any]) -> Response:
    """The explorer, and then the named scripts in one scope, where they see `settings`."""
    parts = "\n".join(_read(STATIC / f"{name}.js") for name in names)
    page = f'((settings) => {{\n"use strict";\n{parts}\n}})({json.dumps(settings)});'
    return Response(explorer.script() + page, media_type="text/javascript")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _checkpoints(names: Sequence[str]) -> dict[str, list[str]]:
    """For each kind of media, the checkpoints that can change its result.

    A shipped one is named after its kind, and those called just "video" and "photo" are the default.
    """
    shipped = shipped_checkpoints()
    prefixes = {"video": "video-", "image": "photo-"}
    return {
        kind: [name for name in names if name not in shipped or name.startswith(prefix)]
        for kind, prefix in prefixes.items()
    }
