"""A rater's page and its data. An item is known only by its position in that rater's own order."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from relviz.errors import RelvizError, first_problem
from relviz.limits import MAX_COMMENT_CHARACTERS
from relviz.study.criteria import CRITERIA, SCALE, asked
from relviz.study.library import Library, Study
from relviz.study.rendering import PAGES

Position = Annotated[int, Path(ge=0, lt=2**31)]
_MAX_BODY_BYTES = 16 * MAX_COMMENT_CHARACTERS


class _Answer(BaseModel):
    """Either a rating for every criterion that is asked, or none for "can't tell"."""

    model_config = ConfigDict(strict=True, extra="forbid")

    ratings: dict[str, Annotated[int, Field(ge=SCALE[0], le=SCALE[-1])]]
    comment: Annotated[str, Field(max_length=MAX_COMMENT_CHARACTERS)] = ""


def add_rater_routes(router: APIRouter, library: Callable[[], Library]) -> None:
    def invited(token: str) -> tuple[Study, int]:
        found = library().rater(token)
        if not found:
            raise HTTPException(404, "This link is not valid. Check that all of it was copied, or ask for a new one.")
        return found

    @router.get("/rate/{token}")
    def page() -> FileResponse:
        return FileResponse(PAGES / "rate.html")

    @router.get("/rate/{token}/session")
    def session(token: str) -> dict[str, Any]:
        study, rater = invited(token)
        study.catch_up()
        return {
            "name": study.store.settings["raters"][rater],
            "answered": study.store.answered(rater),
            "criteria": [criterion._asdict() for criterion in CRITERIA],
            "comment_limit": MAX_COMMENT_CHARACTERS,
        }

    @router.get("/rate/{token}/items/{position}")
    def item(token: str, position: Position) -> dict[str, Any]:
        return _task(*invited(token), position)

    @router.put("/rate/{token}/items/{position}")
    async def answer(token: str, position: Position, request: Request) -> dict[str, bool]:
        study, rater = await run_in_threadpool(invited, token)
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MAX_BODY_BYTES:
                raise HTTPException(413, f"A comment has at most {MAX_COMMENT_CHARACTERS} characters.")
        await run_in_threadpool(_save, study, rater, position, body)
        return {"saved": True}

    @router.get("/rate/{token}/media/{file}")
    def media(token: str, file: str) -> FileResponse:
        study, _ = invited(token)
        if file not in study.store.files() or not study.media(file).is_file():
            raise HTTPException(404)
        return FileResponse(study.media(file), headers={"Cache-Control": "private, max-age=604800, immutable"})


def _task(study: Study, rater: int, position: int) -> dict[str, Any]:
    task = study.store.task(rater, position)
    if task is None:
        raise HTTPException(404, "There is no such item.")
    return {"criteria": asked(task.pop("novel")), **task}


def _save(study: Study, rater: int, position: int, body: bytes) -> None:
    try:
        answer = _Answer.model_validate_json(body)
    except ValidationError as error:
        raise RelvizError(f"The answer is not valid ({first_problem(error)}).") from error
    criteria = _task(study, rater, position)["criteria"]
    if answer.ratings and set(answer.ratings) != set(criteria):
        raise RelvizError(f"This item is rated on {', '.join(criteria)}.")
    study.answer(rater, position, answer.ratings, answer.comment.replace("\0", "").strip())
