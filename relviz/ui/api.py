"""The `/detect` endpoint, for programs."""

import threading
from pathlib import Path
from typing import Any

import gradio as gr
from anyio import to_thread
from gradio.context import LocalContext

from relviz import DEFAULT_MIN_SCORE
from relviz.errors import RelvizError
from relviz.language.lists import name_list, predicate_list
from relviz.ui.engine import DEFAULT_CHECKPOINT, Engine, user_message
from relviz.ui.uploads import check_before_queue


def add_endpoint(engine: Engine) -> None:
    """Add it to the Blocks that are being built."""

    async def detect(
        file: str | None,
        predicates: str | None = "",
        objects: str | None = "",
        min_score: float = DEFAULT_MIN_SCORE,
        top: int | None = None,
        start: float | None = None,
        end: float | None = None,
        checkpoint: str = DEFAULT_CHECKPOINT,
    ) -> dict[str, Any]:
        """The scene graph of a photo or a video. Predicates and object names are separated by commas."""
        if not file:
            raise gr.Error("Give a photo or a video.", print_exception=False)
        path, cancelled = Path(file), threading.Event()

        def progress(stage: str, fraction: float) -> None:
            if cancelled.is_set() or _hung_up():
                raise RelvizError("The caller has left.")

        def work() -> dict[str, Any]:
            wanted, names = predicate_list(predicates), name_list(objects)
            check_before_queue(path, start, end)
            names = engine.detector(progress).objects_for(wanted, names)
            detector = engine.variant(checkpoint)
            with engine.turn(progress):
                analysis = engine.analyze(path, progress, objects=names, start=start, end=end)
            return detector.score(analysis, wanted, min_score=min_score, top=top, progress=progress).to_dict()

        try:
            return await to_thread.run_sync(work, abandon_on_cancel=True)
        except gr.Error:
            raise
        except Exception as error:
            raise gr.Error(user_message(error), print_exception=False) from error
        finally:
            cancelled.set()  # A caller's cancel reaches this coroutine, and not the thread.

    with gr.Group(visible=False):
        file = gr.File(label="A photo or a video")
        # The API's page would show the address of a PDF.
        file.example_payload = lambda: gr.FileData(path="clip.mp4", url="clip.mp4").model_dump()  # type: ignore[method-assign]
        inputs = [
            file,
            gr.Textbox("", label="Relations to look for"),
            gr.Textbox("", label="Your own object names"),
            gr.Number(DEFAULT_MIN_SCORE, label="Threshold"),
            gr.Number(precision=0, label="Top"),
            gr.Number(label="Start, in seconds"),
            gr.Number(label="End, in seconds"),
            gr.Dropdown(engine.checkpoints, label="Checkpoint"),
        ]
        gr.Button().click(detect, inputs, gr.JSON(), api_name="detect")


def _hung_up() -> bool:
    """Whether this request's caller has closed its connection. Gradio shows that only on its queue's own events."""
    blocks, event_id = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
    event = blocks._queue.event_ids_to_events.get(event_id) if blocks and event_id else None
    return event is not None and not event.alive
