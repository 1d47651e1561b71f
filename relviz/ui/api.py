"""The `/detect` endpoint, for programs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from relviz import DEFAULT_MIN_SCORE
from relviz.analysis import Progress
from relviz.errors import RelvizError
from relviz.language.lists import name_list, predicate_list
from relviz.ui.engine import DEFAULT_CHECKPOINT, Engine, sentence
from relviz.ui.uploads import check_before_queue


def add_endpoint(engine: Engine) -> None:
    """Add it to the Blocks that are being built."""

    def detect(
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
        try:
            wanted, names = predicate_list(predicates), name_list(objects)
            check_before_queue(Path(file), start, end)
            progress = _while_caller_waits()
            with engine.turn(progress):
                analysis = engine.analyze(Path(file), progress, objects=names, start=start, end=end)
            progress("Scoring the relations", 0.0)
            scene = engine.score(analysis, wanted, checkpoint, min_score=min_score, top=top)
            return (replace(scene, start=start, end=end) if scene.media.kind == "video" else scene).to_dict()
        except gr.Error:
            raise
        except Exception as error:
            raise gr.Error(sentence(error), print_exception=False) from error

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


def _while_caller_waits() -> Progress:
    """A `Progress` that stops the work of this request when its caller cancels it or hangs up.

    Gradio lets the function run on in both cases, and shows them only in its queue's list of running events.
    """
    blocks, event_id = LocalContext.blocks.get(None), LocalContext.event_id.get(None)

    def progress(stage: str, fraction: float) -> None:
        if blocks and event_id:
            running = [event for batch in list(blocks._queue.active_jobs) for event in batch or ()]
            if not any(event._id == event_id and event.alive for event in running):
                raise RelvizError("The caller has left.")

    return progress
