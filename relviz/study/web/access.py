"""Who may see what.

The owner always shows a key, even on their own machine: behind a proxy or a tunnel a stranger's request looks local.
The page sends the key in a header, never as a cookie, so no other site can make a browser send it.
"""

import hmac
import os
import secrets
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_to_bytes

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.study.catalog import studies_folder
from relviz.study.storage import lasting_storage, on_space
from relviz.study.store import StorageError

SECRET = "RELVIZ_STUDY_SECRET"
_SHORTEST_SECRET = 12
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'self' https://huggingface.co",
    # A rater's address is their secret.
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


class SecuredRoute(APIRoute):
    """Adds the security headers, and answers every foreseen failure with `{"detail": a sentence}`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                response = await handle(request)
            except RequestValidationError:
                response = JSONResponse({"detail": "The request is not one that the page sends."}, 422)
            except RelvizError as error:
                response = JSONResponse({"detail": str(error)}, 503 if isinstance(error, StorageError) else 400)
            except OSError as error:
                response = JSONResponse({"detail": f"The server's disk cannot be used ({error.strerror})."}, 503)
            response.headers.update(_HEADERS)
            response.headers.setdefault("Cache-Control", "no-store")
            return response

        return guarded


def owner_key() -> str:
    """The configured secret, or else a random key that is kept beside the studies."""
    if secret := os.environ.get(SECRET, "").strip():
        if len(secret) < _SHORTEST_SECRET:
            raise RelvizError(
                f"The secret {SECRET} is too easy to guess: give it {_SHORTEST_SECRET} characters or more."
            )
        return secret
    if on_space():
        raise RelvizError(f"Studies need an owner: in the Space's settings, add a long secret named {SECRET}.")
    path = studies_folder() / ".owner-key"
    with suppress(FileNotFoundError):
        if key := path.read_text(encoding="utf-8").strip():
            return key
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.touch(mode=0o600)
        scratch.write_text(key := secrets.token_urlsafe(24), encoding="utf-8")
    return key


def require_owner(request: Request) -> None:
    shown = unquote_to_bytes(request.headers.get("X-Study-Key", ""))
    if not hmac.compare_digest(shown, owner_key().encode()):
        where = f"the secret {SECRET}" if os.environ.get(SECRET) else "in the link that relviz printed when it started"
        raise HTTPException(401, f"The owner's key is {where}.")


def owner_notice(address: str) -> str:
    """A line for the terminal that leads the owner to the studies of the app at `address`."""
    page = f"{address.rstrip('/')}/study/"
    try:
        lasting_storage()
        key = owner_key()
    except (RelvizError, OSError) as error:
        return f"Studies are off. {error}"
    return f"Studies: {page} (sign in with {SECRET})" if os.environ.get(SECRET) else f"Studies: {page}#key={key}"
