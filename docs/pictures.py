"""Make the manual's pictures from the running app: `python -m docs.pictures`, with Chromium and the dev extra."""

import io
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, expect

import relviz
from relviz.io.files import ASSETS
from relviz.io.media import media_files
from relviz.ui.engine import Engine
from relviz.ui.server import serving
from tests.browser import LAPTOP, chromium, visitor

DOCS = Path(__file__).parent
# Each example of the animation, and what is typed for it. The first is also the screenshot.
SCENES = {
    "photographer.jpg": "person looking through camera",
    "two_dogs.jpg": "standing next to",
    "coffee.jpg": "cup on table, spoon next to cup",
}
WINDOW = {"width": 1280, "height": 800}
SHOWN_HEIGHT = 612  # Pixels of the window that the animation keeps: the form, the overlay and the graph.
TYPING_MILLISECONDS, RESULT_MILLISECONDS, VIDEO_STEP_MILLISECONDS = 140, 3000, 160

Frame = tuple[Image.Image, int]
"""A picture, and the milliseconds for which it stays."""


def capture(page: Page) -> Image.Image:
    return Image.open(io.BytesIO(page.screenshot(caret="initial"))).convert("RGB")


def ask(page: Page, example: str, words: str) -> Iterator[Frame]:
    """Type the words, pick the example and wait for its result. The wait is left out."""
    field = page.get_by_label("Relations to look for")
    for length in range(0, len(words) + 2, 2):
        field.fill(words[:length])
        yield capture(page), TYPING_MILLISECONDS
    page.evaluate("document.querySelector('.rv-toolbar')?.classList.add('old')")
    page.locator(f".rv-examples [title='{example}']").click()
    expect(page.locator(".rv-toolbar:not(.old)")).to_be_visible(timeout=600_000)
    expect(page.locator(".rv-status")).to_be_hidden()
    page.mouse.move(0, 0)
    page.wait_for_timeout(1500)  # The graph settles.


def watch(page: Page) -> Iterator[Frame]:
    """A photo's result, or a video's from its start to its end."""
    bar = page.get_by_role("slider", name="Time")
    if not bar.count():
        yield capture(page), RESULT_MILLISECONDS
        return
    page.evaluate("document.querySelector('.rv-frame video').pause()")
    for time in np.arange(0, float(bar.get_attribute("max") or 0), VIDEO_STEP_MILLISECONDS / 1000):
        bar.evaluate("(bar, time) => { bar.value = time; bar.dispatchEvent(new Event('input')); }", time)
        page.wait_for_function("!document.querySelector('.rv-frame video').seeking")
        yield capture(page), VIDEO_STEP_MILLISECONDS


def main() -> None:
    frames: list[Frame] = []
    first, *others = SCENES.items()
    with (
        serving(Engine(relviz.load), media_files(ASSETS), "127.0.0.1") as url,
        chromium() as browser,
        visitor(browser, LAPTOP) as page,
    ):
        page.goto(url)
        list(ask(page, *first))
        capture(page).save(DOCS / "screenshot.png", optimize=True)
        page.set_viewport_size(WINDOW)
        page.wait_for_timeout(1500)
        for example, words in [*others, first]:
            frames += [*ask(page, example, words), *watch(page)]
    # The loop opens on the first result, which is all that a viewer without animation shows.
    frames.insert(0, frames.pop())
    pictures = [picture.crop((0, 0, WINDOW["width"], SHOWN_HEIGHT)) for picture, _ in frames]
    durations = [milliseconds for _, milliseconds in frames]
    pictures[0].save(DOCS / "demo.webp", save_all=True, append_images=pictures[1:], duration=durations, quality=80)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as studies:
        os.environ.update(RELVIZ_STUDIES=studies, GRADIO_ANALYTICS_ENABLED="False")
        main()
