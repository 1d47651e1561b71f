"""The app as a visitor uses it, in a browser and on the real models."""

import csv
import json
import re
from contextlib import ExitStack

from playwright.sync_api import expect

from relviz.io.files import ASSETS
from relviz.io.media import open_media
from relviz.scene import SceneGraph
from tests.browser import PHONE, shown_triplets, tab
from tests.ui.actions import answered, ask, download, drop, status

PHOTO = ASSETS / "two_dogs.jpg"


def test_a_clip_plays_is_scored_again_without_analysis_and_is_exported_and_reopened(app, visit, clip, tmp_path):
    with visit() as page:
        page.get_by_label("Relations to look for").fill("Guarding; riding")
        with answered(page):
            drop(page, clip)
        page.wait_for_function("document.querySelector('video').currentTime > 0.2")
        page.get_by_label("Threshold").fill("0")
        assert {predicate for _, predicate, _ in shown_triplets(page)} == {"Guarding", "riding"}

        source = page.locator("video").get_attribute("src")
        with answered(page):
            ask(page, "Lifting, next to")
        assert {predicate for _, predicate, _ in shown_triplets(page)} == {"Lifting", "next to"}
        assert (app.analysed.count(clip.name), page.locator("video").get_attribute("src")) == (1, source)
        expect(tab(page, "Heatmaps").locator(".xtick", has_text="Lifting")).to_be_attached()

        page.get_by_label("Top", exact=True).fill("2")
        shown = shown_triplets(page)
        with download(page, "CSV", tmp_path).open(encoding="utf-8-sig") as file:
            assert [[row["subject"], row["predicate"], row["object"]] for row in csv.DictReader(file)] == shown
        overlay = download(page, "MP4", tmp_path)
        assert overlay.name == "my café clip.overlay.mp4"
        assert len(open_media(overlay).times) == len(open_media(clip).times)
        report, saved = download(page, "HTML", tmp_path), download(page, "JSON", tmp_path)

        page.goto(report.as_uri())
        assert shown_triplets(page) == shown

    with visit() as page:
        with answered(page):
            drop(page, saved)
        expect(page.locator(".rv-notes")).to_contain_text(f"Drop in {clip.name}")
        with answered(page):
            drop(page, clip)
        page.wait_for_function("document.querySelector('video').currentTime > 0")
        assert shown_triplets(page) == shown
        assert app.analysed == [clip.name]


def test_an_example_takes_one_click_and_its_objects_can_be_corrected(app, visit, tmp_path):
    with visit(viewport=PHONE, color_scheme="dark") as page:
        with answered(page):
            page.get_by_role("button", name=PHOTO.name).first.click()
        analyses = len(app.analysed)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        page.get_by_label("Threshold").fill("0")

        with answered(page):
            tab(page, "Objects").get_by_label("Rename dog 1").fill("<b>wolf")
            page.keyboard.press("Enter")
        assert "<b>wolf" in {name for triplet in shown_triplets(page) for name in triplet}
        with answered(page):
            tab(page, "Objects").get_by_label("Drop <b>wolf").click()
        assert "<b>wolf" not in {track.label for track in SceneGraph.load(download(page, "JSON", tmp_path)).objects}
        with answered(page):
            page.get_by_role("button", name="Undo my changes").click()
        expect(page.get_by_label("Rename dog 1")).to_be_visible()

        def scores():
            return [relation.score for relation in SceneGraph.load(download(page, "JSON", tmp_path)).relations]

        with_knowledge = scores()
        with answered(page):
            page.get_by_label("Use knowledge").uncheck()
        without = scores()
        page.locator(".rv-options summary").click()
        with answered(page):
            page.get_by_label("Checkpoint").select_option("clip")
        expect(page.get_by_label("Use knowledge")).to_be_hidden()
        assert with_knowledge != without != scores()
        assert len(app.analysed) == analyses


def test_an_example_brings_its_words_and_names_and_takes_them_away_again(visit):
    with visit() as page:
        with answered(page):
            page.get_by_role("button", name="photographer.jpg").first.click()
        expect(page.locator(".rv-options summary")).to_contain_text("camera, tripod")
        assert json.loads(tab(page, "JSON").inner_text())["predicates"] == ["looking through", "using"]
        expect(tab(page, "Objects").get_by_label("Rename camera")).to_be_visible()
        page.get_by_label("Relations to look for").fill("guarding")
        drop(page, PHOTO)
        expect(page.get_by_label("Your own object names")).to_have_value("")
        expect(page.get_by_label("Relations to look for")).to_have_value("guarding")


def test_bad_input_gets_a_sentence_and_the_page_goes_on(visit):
    with visit() as page:
        page.get_by_role("button", name="Find relations").click()
        expect(status(page)).to_contain_text("First choose a video or a photo")
        for name, content, message in [
            ("empty.mp4", b"", "empty.mp4 is empty."),
            ("<i>words.jpg", b"not a picture", "<i>words.jpg is not a photo or a video"),
            ("scene.json", b"{", "scene.json is not valid JSON"),
        ]:
            drop(page, {"name": name, "mimeType": "application/octet-stream", "buffer": content})
            expect(status(page)).to_contain_text(message)
        page.get_by_label("Relations to look for").fill("x" * 200)
        drop(page, PHOTO)
        expect(status(page)).to_contain_text("longer than the limit")
        with answered(page):
            ask(page, "next to")


def test_a_waiting_job_can_be_cancelled_and_then_trimmed(app, visit, clip):
    with visit() as page:
        with ExitStack() as others:
            for _ in range(2):
                others.enter_context(app.engine.turn())
            analyses = len(app.analysed)
            drop(page, clip)
            expect(status(page)).to_contain_text("Number 1 in the queue")
            with page.expect_response("**/cancel"):
                page.get_by_role("button", name="Cancel").click()
            expect(status(page)).to_contain_text("Cancelled")
        page.locator(".rv-options summary").click()
        page.get_by_label("Start", exact=True).fill("1")
        page.get_by_label("End", exact=True).fill("0:01,5")
        with answered(page):
            ask(page, "holding")
        assert len(app.analysed) == analyses + 1
        page.wait_for_function("Math.abs(document.querySelector('video').duration - 0.5) < 0.1")
        expect(page.locator(".rv-transport")).to_contain_text(re.compile(r"0:01\.\d / 0:01\.5"))


def test_the_webcam_takes_a_photo_and_a_clip(visit):
    with visit() as page:
        for buttons, picture in [(["Take a photo"], "img"), (["Record a clip", "Stop and analyse"], "video")]:
            page.get_by_role("button", name="Use the webcam").click()
            with answered(page):
                for name in buttons:
                    page.wait_for_function(
                        "(since) => document.querySelector('dialog video').currentTime > since + 0.5",
                        arg=page.locator("dialog video").evaluate("(video) => video.currentTime"),
                    )
                    page.get_by_role("button", name=name).click()
            expect(page.locator(f".rv-frame {picture}")).to_be_visible()


def test_visitors_see_only_their_own_and_can_delete_it(app, visit):
    with visit() as one, visit() as other:
        one.get_by_label("Relations to look for").fill("guarding")
        with answered(one):
            drop(one, {"name": "private.jpg", "mimeType": "image/jpeg", "buffer": PHOTO.read_bytes()})
        other.reload()
        with answered(other):
            other.get_by_role("button", name="coffee.jpg").last.click()
        assert not re.search("private\\.jpg|guarding", other.content() + tab(other, "JSON").inner_text())

        address = one.locator(".rv-frame img").evaluate("(picture) => picture.src")
        assert one.request.delete(address.split("/clips/")[0]).ok
        with answered(one):  # The page brings its file again.
            ask(one, "watching")
        [upload] = app.visits.glob("*/*/private.jpg")
        one.get_by_label("Remove private.jpg").click()
        while upload.parents[1].exists():
            one.wait_for_timeout(50)
        assert one.request.get(address).status == 404
