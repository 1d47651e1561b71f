from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import gradio.utils
import httpx
import pytest
from playwright.sync_api import expect

from relviz.io.files import ASSETS
from relviz.io.media import media_files
from relviz.ui.engine import Engine
from relviz.ui.server import serving
from tests.browser import visitor
from tests.scenes import real_clip


@pytest.fixture(scope="package")
def app(detector, tmp_path_factory):
    """The app on the real models. `analysed` lists each analysis's file, and `visits` is the folder of the visits."""
    analysed = []

    class Counting(Engine):
        def analyze(self, source, *arguments, **options):
            analysis = super().analyze(source, *arguments, **options)
            analysed.append(Path(source).name)
            return analysis

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RELVIZ_STUDIES", str(tmp_path_factory.mktemp("studies")))
        patch.setenv("GRADIO_TEMP_DIR", "")  # The server sets it, and this puts it back.
        engine = Counting(lambda: detector, ["clip", "photo", "photo-vrd", "video", "video-vidvrd"])
        with serving(engine, media_files(ASSETS), "127.0.0.1") as url:
            visits = Path(gradio.utils.get_upload_folder()).parent / "visits"
            yield SimpleNamespace(url=url, engine=engine, analysed=analysed, visits=visits)


@pytest.fixture(scope="package")
def clip(tmp_path_factory):
    return real_clip(tmp_path_factory.mktemp("clip") / "my café clip.mp4")


@pytest.fixture(scope="package")
def boxes(clip):
    """A MOT table for the clip: three people and a horse. The third person comes for the last 0.6 s."""
    objects = [("person", 200, 100, 1), ("person", 20, 200, 1), ("person", 400, 200, 15), ("horse", 190, 220, 1)]
    rows = [
        f"{frame},{id},{left + frame},{top},150,200,1,{label}\n"
        for id, (label, left, top, first) in enumerate(objects)
        for frame in range(first, 21)
    ]
    clip.with_name("boxes.txt").write_text("".join(rows))
    return clip.with_name("boxes.txt")


@pytest.fixture
def model_edits(detector, monkeypatch):
    """The calls of `Detector.add_object` and `move_box` during the test, by name."""
    calls = []

    def recorded(method):
        return lambda *given, **options: calls.append(method.__name__) or method(*given, **options)

    for method in (type(detector).add_object, type(detector).move_box):
        monkeypatch.setattr(type(detector), method.__name__, recorded(method))
    return calls


@pytest.fixture
def web(app):
    with httpx.Client(base_url=app.url, trust_env=False, timeout=120) as web:
        yield web


@pytest.fixture
def visit(app, browser):
    app.analysed.clear()

    @contextmanager
    def opened(**options):
        with visitor(browser, **options) as page:
            page.goto(app.url)
            expect(page.locator(".rv-device")).to_have_text("Running on CPU")
            yield page

    return opened
