"""The Gradio page. static/ fills it, and sends its questions through Gradio, as ZeroGPU lends its GPU only there."""

from contextlib import suppress

import gradio as gr

from relviz.ui import api, gradio_guards, questions
from relviz.ui.engine import Engine
from relviz.ui.visits import Expired, Visits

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
    def ask(event: gr.EventData) -> None:
        """Only start the job: Gradio reloads a page whose connection breaks while it waits for an answer."""
        with suppress(Expired):  # The page learns of that when it polls the job.
            questions.ask(engine, visits, str(event.token), int(event.job), event.question)

    # Uploads to /detect are looked at every ten minutes, and deleted once they are an hour old.
    with gr.Blocks(title="relviz", analytics_enabled=False, fill_width=True, delete_cache=(600, 3600)) as page:
        app = gr.HTML(
            html_template="<div></div>",
            js_on_load="relviz.page.mount(element.firstElementChild, (asked) => trigger('submit', asked))",
            head=_HEAD,
            apply_default_css=False,
            elem_id="rv-app",
        )
        app.submit(ask, trigger_mode="multiple", show_progress="hidden", api_visibility="private")
        api.add_endpoint(engine)
    for block in page.blocks.values():
        gradio_guards.uploads_only(block)
    return page.queue(default_concurrency_limit=None, api_open=False, max_size=64)
