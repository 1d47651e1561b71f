"""The library page in a browser, on the real models and the real results of `relviz detect`."""

import io
import json
import shutil
import zipfile
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import relviz
from relviz.cli import main
from relviz.io.files import ASSETS
from relviz.io.media import media_files, write_video
from relviz.scene import SceneGraph
from relviz.search.library import Library
from relviz.ui.engine import Engine
from relviz.ui.server import serving
from tests.browser import PHONE, shown_triplets, visitor
from tests.ui.actions import download

ODD_NAME = "<img src=x onerror=alert(1)> & café.jpg"
LATE = ((1, "person"), (2, "horse"))


@pytest.fixture(scope="module")
def served(detector, tmp_path_factory):
    """An app whose library has three photos, and a long video in which a person and a horse come late."""
    root = tmp_path_factory.mktemp("library")
    media, results = root / "footage", root / "results"
    media.mkdir()
    for name in ("one.jpg", "gone.jpg", ODD_NAME):
        shutil.copy(ASSETS / "two_dogs.jpg", media / name)
    photo = np.asarray(Image.open(ASSETS / "two_dogs.jpg").resize((320, 240)))
    write_video(video := root / "long.mp4", [(step / 2, photo) for step in range(80)], fps=2)
    rows = (f"{frame},{id},{90 * id},60,100,150,1,{label}\n" for frame in range(65, 70) for id, label in LATE)
    (root / "long.txt").write_text("".join(rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RELVIZ_STUDIES", str(root / "studies"))
        patch.setenv("GRADIO_TEMP_DIR", "")
        patch.setattr(relviz, "load", lambda **options: detector)
        options = ["--out", str(results), "--predicates", "on"]
        assert main(["detect", str(media), *options]) == 0
        assert main(["detect", str(video), "--tracks", str(root / "long.txt"), *options]) == 0
        (media / "gone.jpg").rename(root / "secret.jpg")
        with serving(Engine(lambda: detector), media_files(ASSETS), "127.0.0.1", library=results) as url:
            yield SimpleNamespace(url=url, root=root, library=Library(results, detector))


@pytest.fixture
def searching(served, browser):
    @contextmanager
    def opened(question, **options):
        with visitor(browser, **options) as page:
            page.goto(f"{served.url}/library?min=0")
            search(page, question)
            yield page

    return opened


@contextmanager
def ranked(page):
    page.evaluate("document.querySelector('.rv-total')?.classList.add('old')")
    yield
    expect(page.locator(".rv-total:not(.old)")).to_be_visible(timeout=60_000)


def search(page, question):
    page.get_by_label("Question").fill(question)
    with ranked(page):
        page.keyboard.press("Enter")


def listed(page):
    return page.locator(".rv-caption").all_text_contents()


def test_an_app_has_no_library_unless_it_is_given_one_with_results(web, tmp_path, capsys):
    assert web.get("/relviz/library.js").status_code == 404
    assert '"library": false' in web.get("/relviz/page.js").text
    assert main(["app", "--library", str(tmp_path)]) != 0
    assert "holds no results" in capsys.readouterr().err


def test_a_hit_has_its_picture_and_time_and_opens_the_explorer_at_that_moment(served, searching):
    answer = served.library.search("person riding horse", min_score=0)
    with searching("a person is riding the horse", viewport=PHONE) as page:
        expect(page.locator(".rv-answer .rv-readings li")).to_have_text(["person riding horse"])
        total = (
            f"{answer.count} hit{'s' * (answer.count > 1)} in 1 of 4 files, lasting 0:{answer.seconds:04.1f} in all."
        )
        expect(page.locator(".rv-total")).to_have_text(total)
        hit, card = answer.hits[0], page.locator(".rv-picture").first
        expect(card).to_have_text(f"0:{hit.start:04.1f} – 0:{hit.end:04.1f}")
        page.wait_for_function("document.querySelector('.rv-picture img').naturalWidth === 480")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        card.click()
        expect(page.locator(".rv-why h2")).to_have_text("Selected")
        assert ["person", "riding", "horse"] in shown_triplets(page)
        time = page.get_by_label("Time", exact=True)
        assert hit.start <= float(time.input_value()) <= hit.end
        page.wait_for_function("document.querySelector('video').readyState > 1")
        playing, length = page.locator("video").evaluate("video => [video.currentTime, video.duration]")
        assert float(time.get_attribute("min")) + playing == pytest.approx(float(time.input_value()), abs=0.01)
        assert length == pytest.approx(20, abs=0.6)

        page.get_by_role("button", name="Back to the hits").click()
        page.get_by_label("Question").fill("a man in a hat riding a horse")
        page.keyboard.press("Enter")
        expect(page.locator(".rv-status[data-state=failed]")).to_contain_text("cannot be read as one relation")
        with ranked(page):
            page.go_back()
        expect(page.get_by_label("Question")).to_have_value("a person is riding the horse")


def test_marks_rank_the_rest_anew_for_that_visitor_alone_and_make_a_checkpoint(served, searching, detector, tmp_path):
    question = "dog playing with dog"
    with searching(question) as page, searching(question) as other:
        before = listed(page)
        assert any(ODD_NAME in caption for caption in before)
        with ranked(page):
            for index in range(3):
                page.locator(".rv-hit").nth(index).get_by_role("button", name="Wrong").click()
        expect(page.locator(".rv-lesson")).to_contain_text("0 right, 3 wrong. The rest are ranked anew.")
        after = listed(page)
        assert after != before
        search(other, question)
        assert listed(other) == before

        with ranked(page):
            page.reload()
        assert listed(page) == after
        expect(page.locator(".rv-wrong[aria-pressed=true]")).to_have_count(3)

        with page.expect_download() as started:
            page.get_by_role("button", name="Download the checkpoint").click()
        zipfile.ZipFile(started.value.path()).extractall(tmp_path)
        taught = Library(served.library.folder, detector.with_checkpoint(tmp_path / "taught"))
        scores = [round(100 * hit.score) for hit in taught.search(question, min_score=0).hits]
        shown = page.locator(".rv-caption .rv-figure").all_text_contents()
        assert [int(score.replace("<1", "0").rstrip("%")) for score in shown] == scores

        page.locator(".rv-hit:has(.rv-wrong[aria-pressed=true]) .rv-picture").first.click()
        expect(page.locator(".rv-why .rv-wrong")).to_have_attribute("aria-pressed", "true")
        page.locator(".rv-why .rv-right").click()
        saved = SceneGraph.load(download(page, "JSON", tmp_path))
        assert saved.relations and True in [relation.verdict for relation in saved.relations]
        page.keyboard.press("Escape")
        expect(page.locator(".rv-lesson")).to_contain_text("1 right, 2 wrong.")

        page.once("dialog", lambda dialog: dialog.accept())
        with ranked(page):
            page.get_by_role("button", name="Forget my marks").click()
        assert listed(page) == before


def test_only_the_library_is_served_and_no_path_is_told(served, browser):
    with visitor(browser) as page:
        page.goto(served.url)
        page.get_by_role("link", name="Search the library").click()
        page.get_by_label("Least score").fill("0")
        with page.expect_response(lambda response: "/jobs/" in response.url and "hits" in response.json()) as caught:
            search(page, "dog near dog")
        answer = caught.value.json()
        expect(page.locator(".rv-notes")).to_contain_text("gone.jpg")
        page.get_by_role("button", name="in gone.jpg").first.click()
        expect(page.locator("dialog .rv-notes")).to_contain_text("only its boxes are shown")
    assert str(served.root) not in json.dumps(answer)

    hits = {hit["name"]: hit for hit in answer["hits"]}
    with httpx.Client(base_url=served.url, trust_env=False) as web:

        def picture(name, **changes):
            return web.get("/relviz/library/picture", params=hits[name] | changes)

        assert max(Image.open(io.BytesIO(picture("one.jpg").content)).size) == 480
        assert picture("one.jpg", score=0.5).content != picture("one.jpg", score=0.9).content
        secret = served.root / "secret.jpg"
        changes = [{"file": str(secret)}, {"file": "../secret.jpg"}, {"names": ["kettle"]}, {"subject": 999}]
        for refusal in (picture("gone.jpg"), *(picture("one.jpg", **change) for change in changes)):
            assert refusal.status_code == 400
            assert str(served.root) not in refusal.text
