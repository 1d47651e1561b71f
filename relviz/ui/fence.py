"""Keep Gradio to what the app needs of it.

Left alone, it hands an upload to anyone who names its path, passes files to the `ffmpeg` command (which follows
playlists) for its screen recorder, and fetches any address that a caller gives in place of a file.
"""

import re

import gradio as gr
from gradio.blocks import Block
from gradio_client.utils import is_http_url_like
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

_NEEDED = "info|openapi.json|app_id|startup-events|upload|upload_progress|queue|call|heartbeat|cancel|reset"
_OTHER = re.compile(rf"/gradio_api/(?!({_NEEDED})(/|$))")


def needed_routes_only(app: ASGIApp) -> ASGIApp:
    """Middleware that closes the rest of Gradio's API, also the routes that a later version adds."""

    async def fenced(scope: Scope, receive: Receive, send: Send) -> None:
        closed = scope["type"] == "http" and _OTHER.search(scope["path"])
        await (Response(status_code=403) if closed else app)(scope, receive, send)

    return fenced


def uploads_only(block: Block) -> None:
    """Have a component refuse an address. Gradio would fetch it before any function of ours runs, at any size."""
    take = block.async_move_resource_to_block_cache

    async def checked(path: str) -> str | None:
        if is_http_url_like(path):
            raise gr.Error("The server fetches no addresses: upload the file itself.", print_exception=False)
        return await take(path)

    block.async_move_resource_to_block_cache = checked  # type: ignore[method-assign, assignment]
