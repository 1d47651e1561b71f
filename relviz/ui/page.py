"""The page and the `/detect` endpoint. Gradio holds the form, and static/ the media picker and the rest."""

import json
from pathlib import Path
from typing import Any

import gradio as gr

from relviz import DEFAULT_MIN_SCORE
from relviz.io.media import check_media
from relviz.language.lists import name_list, predicate_list
from relviz.ui import fence, jobs
from relviz.ui.engine import DEFAULT_CHECKPOINT, Engine, sentence
from relviz.ui.visits import Visits

THEME = gr.themes.Base(
    primary_hue="indigo",
    neutral_hue="slate",
    font=[gr.themes.LocalFont("IBM Plex Sans", (400, 700)), gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")],
    font_mono=[gr.themes.Font("ui-monospace"), gr.themes.Font("monospace")],
)


_HEAD = (
    '<link rel="stylesheet" href="relviz/page.css">'
    '<script src="relviz/libraries/vis.js"></script><script src="relviz/page.js"></script>'
)


def build(engine: Engine, visits: Visits) -> gr.Blocks:
    def explore(asked: str, predicates: str, objects: str, start: str, end: str, checkpoint: str) -> str:
        form = {"predicates": predicates, "objects": objects, "start": start, "end": end, "checkpoint": checkpoint}
        question = jobs.Question.model_validate_json(asked).model_copy(update=form)
        visit = None
        outcome: dict[str, Any]
        try:
            visit = visits.get(question.token)
            outcome = {"view": jobs.answer(engine, visit, question)}
        except gr.Error as error:  # ZeroGPU's, about the visitor's quota.
            outcome = {"error": error.message}
        except Exception as error:
            outcome = {"error": sentence(error), "waiting": isinstance(error, jobs.MediaWanted)}
        state = {"job": question.job, "expired": visit is None, "blank": visit is None or visit.scene is None}
        return json.dumps({**state, **outcome}, separators=(",", ":"))

    # Uploads to /detect are looked at every ten minutes, and deleted once they are an hour old.
    with gr.Blocks(title="relviz", analytics_enabled=False, fill_width=True, delete_cache=(600, 3600)) as page:
        _part("header")
        with gr.Row(elem_id="rv-page"):
            with gr.Column(elem_id="rv-form", scale=0, min_width=290):
                _part("picker")
                predicates = gr.Textbox(
                    label="Relations to look for",
                    placeholder="riding, playing with, next to",
                    info="In your own words, with commas between. Leave it empty for the usual ones.",
                    max_lines=6,
                )
                find = gr.Button("Find relations", variant="primary", elem_id="rv-find")
                with gr.Accordion("More options", open=False, elem_id="rv-options"):
                    objects = gr.Textbox(
                        label="Your own object names", placeholder="kettle, mug", info="Given to the boxes that fit."
                    )
                    with gr.Row():
                        start = gr.Textbox(label="Start", placeholder="0:00", min_width=80)
                        end = gr.Textbox(label="End", placeholder="the end", min_width=80)
                    checkpoint = gr.Dropdown(engine.checkpoints, label="Checkpoint", filterable=False)
            with gr.Column(elem_id="rv-result", min_width=320):
                _part("result")

        asked, outcome = gr.Textbox(visible=False), gr.Textbox(visible=False)
        answered = gr.on(
            [find.click, predicates.submit, objects.submit, start.submit, end.submit, checkpoint.input],
            explore,
            [asked, predicates, objects, start, end, checkpoint],
            outcome,
            js="(_, ...form) => [relviz.page.ask(), ...form]",
            trigger_mode="always_last",
            show_progress="hidden",
            api_visibility="private",
        )
        answered.success(None, outcome, js="(outcome) => { relviz.page.answer(JSON.parse(outcome)) }")
        answered.failure(None, js="() => { relviz.page.lose() }")
        _add_endpoint(engine)
    for block in page.blocks.values():
        fence.uploads_only(block)
    return page.queue(default_concurrency_limit=None, api_open=False, max_size=64)


def _add_endpoint(engine: Engine) -> None:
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
            check_media(Path(file), start, end)
            with engine.turn():
                analysis = engine.analyze(Path(file), objects=names, start=start, end=end)
            return engine.score(analysis, wanted, checkpoint, min_score=min_score, top=top).to_dict()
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


def _part(name: str) -> None:
    """A part of the page that static/page.js fills."""
    mount = f"relviz.page.mount('{name}', element.firstElementChild)"
    gr.HTML(
        html_template="<div></div>",
        js_on_load=mount,
        head=_HEAD,
        apply_default_css=False,
        elem_classes="rv-part-of-page",
    )
