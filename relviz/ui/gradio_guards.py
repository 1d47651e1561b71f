"""Keep Gradio to what the app needs of it.

Left alone, it hands an upload to anyone who names its path, passes files to the `ffmpeg` command (which follows
playlists) for its screen recorder, and fetches any address that a caller gives in place of a file. It also keeps
a message queue for each past caller.
"""

import re

import gradio as gr
from gradio.blocks import Block
from gradio_client.utils import is_http_url_like
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

_NEEDED = "info|openapi.json|app_id|startup-events|upload|upload_progress|queue|call|heartbeat|cancel|reset"
_OTHER = re.compile(rf"/gradio_api/(?!({_NEEDED})(/|$))")
_NEW_EVENT = re.compile(r"/gradio_api/(queue/join|call/)")


def needed_routes_only(app: ASGIApp) -> ASGIApp:
    """Middleware that closes the rest of Gradio's API, also the routes that a later version adds."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        closed = scope["type"] == "http" and _OTHER.search(scope["path"])
        await (Response(status_code=403) if closed else app)(scope, receive, send)

    return guarded


def without_idle_sessions(app: ASGIApp, blocks: gr.Blocks) -> ASGIApp:
    """Middleware that, before each new event, drops what Gradio holds for the callers who await no answer.

    Gradio makes it again when such a caller comes back. This runs in the event loop, as Gradio's own changes to it do.
    """

    async def pruning(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and _NEW_EVENT.search(scope["path"]):
            queue = blocks._queue
            messages, undelivered = queue.pending_messages_per_session, queue.pending_event_ids_session
            working = {event.session_hash for event in queue.event_ids_to_events.values()}
            for session in {*messages, *undelivered} - working:
                if session not in messages or not undelivered.get(session):
                    messages.pop(session, None)
                    undelivered.pop(session, None)
        await app(scope, receive, send)

    return pruning


def uploads_only(block: Block) -> None:
    """Have a component refuse an address. Gradio would fetch it before any function of ours runs, at any size."""
    take = block.async_move_resource_to_block_cache

    async def checked(path: str) -> str | None:
        if is_http_url_like(path):
            raise gr.Error("The server fetches no addresses: upload the file itself.", print_exception=False)
        return await take(path)

    block.async_move_resource_to_block_cache = checked  # type: ignore[method-assign, assignment]
