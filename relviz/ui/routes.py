"""The page's own addresses: its scripts, the examples, and each visit's files. A visit's token is the key to it."""

import io
import json
from collections.abc import Callable, Coroutine, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import anyio
from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.routing import APIRoute
from PIL import Image, ImageOps
from starlette.requests import ClientDisconnect

from relviz import DEFAULT_MIN_SCORE
from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.io.lists import read_list
from relviz.io.media import SUFFIXES, Photo, open_media
from relviz.limits import MAX_FILE_BYTES, MAX_TEXT_BYTES
from relviz.ui import jobs
from relviz.ui.engine import Engine, sentence
from relviz.ui.visits import Expired, Visit, Visits
from relviz.views import explorer, heatmap

STATIC = Path(__file__).parent / "static"
LOGO = STATIC / "logo.svg"
_LIBRARIES = {"vis.js": explorer.VIS, "plotly.js": explorer.PLOTLY}
_LARGEST = {"source": MAX_FILE_BYTES, "attachment": MAX_TEXT_BYTES}
_PRIVATE = {"Cache-Control": "private, no-store", "X-Content-Type-Options": "nosniff"}


class _Route(APIRoute):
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
                return JSONResponse({"error": sentence(error)}, status)

        return guarded


def routes(engine: Engine, visits: Visits, examples: Sequence[Path]) -> APIRouter:
    router = APIRouter(prefix="/relviz", route_class=_Route, include_in_schema=False)
    own = Depends(visits.get)

    def example(number: int) -> Path:
        if not 0 <= number < len(examples):
            raise HTTPException(404)
        return examples[number]

    @router.get("/page.js")
    def script() -> Response:
        settings = {
            "examples": [path.name for path in examples],
            "minScore": DEFAULT_MIN_SCORE,
            "largest": _LARGEST,
            "suffixes": sorted(SUFFIXES),
        }
        parts = "\n".join(_read(STATIC / name) for name in ("server.js", "picker.js", "page.js"))
        page = f'((settings) => {{\n"use strict";\n{parts}\n}})({json.dumps(settings)});'
        return Response(explorer.script() + page, media_type="text/javascript")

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
        return Response(_poster(example(number)), media_type="image/jpeg")

    @router.post("/visits")
    def open_visit(number: Annotated[int | None, Body(embed=True, alias="example")] = None) -> dict[str, str]:
        source = None if number is None else example(number)
        visit = visits.open()
        visit.source = source
        if source and (names := source.with_suffix(".objects.txt")).is_file():
            visit.example_names = read_list(names)
        return {"token": visit.token}

    @router.put("/visits/{token}/files/{role}")
    async def upload(role: Literal["source", "attachment"], name: str, request: Request, visit: Visit = own) -> None:
        if getattr(visit, role) or visit.scene:
            raise RelvizError("This visit has its files already.")
        largest = _LARGEST[role]
        too_large = RelvizError(f"{name} is over the limit of {largest / 1e9:.2g} GB.")
        if int(request.headers.get("content-length", 0)) > largest:
            raise too_large
        path, size = visit.folder / role / jobs.safe_name(name), 0
        with replacing(path) as scratch:
            async with await anyio.open_file(scratch, "wb") as file:
                async for chunk in request.stream():
                    visits.get(visit.token)  # Keeps a slow upload's visit open, and ends that of a closed one.
                    if (size := size + len(chunk)) > largest:
                        raise too_large
                    await file.write(chunk)
        setattr(visit, role, path)

    @router.get("/visits/{token}/progress")
    def progress(visit: Visit = own) -> tuple[str, float]:
        return visit.stage

    @router.post("/visits/{token}/cancel")
    def cancel(job: Annotated[int, Body(embed=True)], visit: Visit = own) -> None:
        visit.cancelled = max(visit.cancelled, job)

    @router.post("/visits/{token}/close")
    def close(token: str) -> None:
        visits.close(token)

    @router.get("/visits/{token}/clip")
    def clip(visit: Visit = own) -> Response:
        if visit.clip is None:
            raise HTTPException(404)
        return FileResponse(visit.clip.path, media_type=visit.clip.media_type, headers=_PRIVATE)

    @router.get("/visits/{token}/figures")
    def figures(subject: int | None = None, target: int | None = None, visit: Visit = own) -> Response:
        if visit.scene is None:
            raise HTTPException(404)
        if subject is None or target is None:
            return JSONResponse(explorer.plain(heatmap.overview(visit.scene)), headers=_PRIVATE)
        return JSONResponse(explorer.plain(heatmap.pair_figures(visit.scene, subject, target)), headers=_PRIVATE)

    @router.post("/visits/{token}/downloads")
    def prepare(download: jobs.Download, visit: Visit = own) -> dict[str, str]:
        return {"url": f"relviz/visits/{visit.token}/downloads/{quote(jobs.prepare(engine, visit, download).name)}"}

    @router.get("/visits/{token}/downloads/{name}")
    def fetch(name: str, visit: Visit = own) -> Response:
        ready = {path.name: path for path in visit.folder.glob("downloads/*")}
        if name not in ready:
            raise HTTPException(404)
        return FileResponse(ready[name], filename=name, headers=_PRIVATE)

    return router


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@lru_cache(maxsize=512)
def _poster(path: Path) -> bytes:
    media = open_media(path)
    pixels = media.pixels if isinstance(media, Photo) else next(media.frames(media.times[len(media.times) // 2])).rgb()
    file = io.BytesIO()
    ImageOps.fit(Image.fromarray(pixels), (400, 280)).save(file, "JPEG", quality=85)
    return file.getvalue()
