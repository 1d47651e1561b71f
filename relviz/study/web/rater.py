"""A rater's page and its data. An item is known only by its position in that rater's own order."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from relviz.errors import RelvizError, first_problem
from relviz.limits import MAX_COMMENT_CHARACTERS
from relviz.study.catalog import Catalog
from relviz.study.criteria import CRITERIA, SCALE, asked
from relviz.study.rendering import PAGES
from relviz.study.study import Study

Position = Annotated[int, Path(ge=0, lt=2**31)]
_MAX_BODY_BYTES = 32 * MAX_COMMENT_CHARACTERS


class _Answer(BaseModel):
    """An entry for every criterion that is asked, which is None until it is rated; or no entry for "can't tell"."""

    model_config = ConfigDict(strict=True, extra="forbid")

    ratings: dict[str, Annotated[int, Field(ge=SCALE[0], le=SCALE[-1])] | None]
    comment: Annotated[str, Field(max_length=MAX_COMMENT_CHARACTERS)] = ""


class _Change(_Answer):
    """If `replaces` is given, the answer is saved only over that one, or over none where it is None."""

    replaces: _Answer | None = None


def add_rater_routes(router: APIRouter, catalog: Callable[[], Catalog]) -> None:
    def invited(token: str) -> tuple[Study, int]:
        found = catalog().rater(token)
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

    @router.get("/rate/{token}/answers")
    def answers(token: str, after: Annotated[int, Query(ge=0, lt=2**63)] = 0) -> dict[str, Any]:
        """What was saved since the reply whose `latest` is `after`. That is text, as it is too long for JavaScript."""
        study, rater = invited(token)
        saved = study.store.answers(rater, after)
        return {
            "answers": {answer.position: {"ratings": answer.ratings, "comment": answer.comment} for answer in saved},
            "latest": str(saved[-1].saved_at if saved else after),
        }

    @router.get("/rate/{token}/items/{position}")
    def item(token: str, position: Position) -> dict[str, Any]:
        return _task(*invited(token), position)

    @router.put("/rate/{token}/items/{position}")
    async def answer(token: str, position: Position, request: Request) -> dict[str, Any]:
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MAX_BODY_BYTES:
                raise HTTPException(413, f"A comment has at most {MAX_COMMENT_CHARACTERS} characters.")
        # The link is checked last, since it may have been withdrawn while the body was on its way.
        return await run_in_threadpool(lambda: _save(*invited(token), position, body))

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


def _save(study: Study, rater: int, position: int, body: bytes) -> dict[str, Any]:
    """Say whether the answer was saved, and which one stands now."""
    try:
        change = _Change.model_validate_json(body)
    except ValidationError as error:
        raise RelvizError(f"The answer is not valid ({first_problem(error)}).") from error
    answer: dict[str, Any] = {"ratings": change.ratings, "comment": change.comment.replace("\0", "").strip()}
    with study.rater_lock(rater):
        task = _task(study, rater, position)
        if change.ratings and set(change.ratings) != set(task["criteria"]):
            raise RelvizError(f"This item is rated on {', '.join(task['criteria'])}.")
        stored = None if task["ratings"] is None else {key: task[key] for key in answer}
        expected = change.model_dump(exclude_unset=True).get("replaces", stored)
        if stored not in (expected, answer):
            return {"saved": False, "answer": stored}
        study.answer(rater, position, **answer)
    return {"saved": True, "answer": answer}
