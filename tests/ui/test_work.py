"""The page never loses or misstates a visitor's work. Most tests bring boxes, which spares them the detector."""

import json
import re
import shutil
import threading
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from relviz.io.files import ASSETS
from relviz.io.media import open_media
from relviz.pipeline import Detector
from relviz.scene import SceneGraph
from relviz.ui.server import serving
from tests.browser import PHONE, shown_triplets, tab, visitor
from tests.ui.actions import answered, ask, download, drop, fill, names, rename, status

NAMES = ["person 1", "person 2", "person 3", "horse"]
EDITED = ["jockey", "person 3", "horse"]


def begin(page, *files):
    fill(page, "Relations to look for", "riding, next to")
    with answered(page):
        drop(page, *files)
    page.get_by_label("Threshold").fill("0")


def edit(page):
    with answered(page):
        rename(page, "person 1", "jockey")
    with answered(page):
        page.get_by_label("Drop person 2").click()


def select(page, subject, predicate, target):
    tab(page, "Triplets").get_by_role("row", name=re.compile(f"^{subject} {predicate}✦? {target}")).first.click()


def selected(page):
    expect(page.locator(".rv-why h2")).to_have_text("Selected")
    return page.locator(".rv-why .rv-sentence").inner_text().replace("✦", "")


@pytest.fixture
def hold(app, monkeypatch):
    """`hold("score")` makes the app wait there until the event that it returns is set."""
    release = threading.Event()

    def hold(method):
        owner = Detector if method == "score" else app.engine
        work = getattr(owner, method)

        def held(*arguments, **options):
            while not release.wait(0.02):
                if method == "analyze":
                    arguments[1]("Tracking", 0.5)
            return work(*arguments, **options)

        monkeypatch.setattr(owner, method, held)
        return release

    yield hold
    release.set()


def test_edits_and_the_selection_outlive_analyses_that_number_the_objects_anew(app, visit, clip, boxes, monkeypatch):
    analyze = app.engine.analyze

    def renumbering(*arguments, **options):
        analysis = analyze(*arguments, **options).blanked()
        shift = len(app.analysed)
        tracks = tuple(replace(track, id=(track.id + shift) % 4) for track in analysis.tracks)
        return replace(analysis, tracks=tracks, thumbnails={})

    monkeypatch.setattr(app.engine, "analyze", renumbering)
    with visit() as page:
        begin(page, clip, boxes)
        colours = "Object.fromEntries([...relviz.page.explorer.model.tracks.values()].map((t) => [t.name, t.colour]))"
        before = page.evaluate(colours)
        select(page, "person 1", "riding", "horse")
        edit(page)
        assert page.evaluate(colours) == {name: before[name.replace("jockey", "person 1")] for name in EDITED}
        for field, text in [("Start", "0.5"), ("Your own object names", "kettle")]:
            fill(page, field, text)
            with answered(page):
                page.keyboard.press("Enter")
            assert (names(page), selected(page)) == (EDITED, "jockey riding horse")
        assert len(app.analysed) == 3


def test_work_outlives_a_reload_back_and_a_lost_connection(app, visit, clip, boxes, hold):
    with visit() as page:
        begin(page, clip, boxes)
        edit(page)
        select(page, "jockey", "next to", "horse")
        page.get_by_label("Time", exact=True).fill("1.2")
        triplets = shown_triplets(page)
        fill(page, "Relations to look for", "half a wor")

        def to_the_study_and_back():
            page.get_by_role("link", name="Rating study").click()
            page.wait_for_url("**/study/")
            page.go_back()

        for leave in (page.reload, to_the_study_and_back):
            leave()
            assert (selected(page), shown_triplets(page)) == ("jockey next to horse", triplets)
            expect(page.locator(".rv-transport")).to_contain_text("0:01.2 /")
            expect(page.get_by_label("Relations to look for")).to_have_value("half a wor")

        release = hold("score")
        ask(page, "feeding")
        expect(status(page)).to_contain_text("Scoring")
        page.reload()
        expect(status(page)).to_contain_text("Scoring")
        with answered(page):
            page.context.set_offline(True)
            expect(status(page)).to_contain_text("cannot be reached")
            release.set()
            page.context.set_offline(False)
        assert ({one[1] for one in shown_triplets(page)}, names(page), len(app.analysed)) == ({"feeding"}, EDITED, 1)


def test_work_outlives_restarts_of_the_server(app, browser, clip, boxes, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")  # The server sets it, and this puts it back.
    with visitor(browser) as page:
        with serving(app.engine, [], "127.0.0.1") as url:
            page.goto(url)
            begin(page, clip, boxes)
            edit(page)
        expect(page.locator(".rv-device")).to_have_text("The server cannot be reached")
        with serving(app.engine, [], "127.0.0.1", urlsplit(url).port):
            assert list(SceneGraph.load(download(page, "JSON", tmp_path)).names.values()) == EDITED
        with serving(app.engine, [], "127.0.0.1", urlsplit(url).port):
            page.reload()  # Now neither side has the files.
            expect(status(page)).to_contain_text(f"no longer has {clip.name}. Drop it in again")
            with answered(page):
                drop(page, shutil.copy(clip, tmp_path), boxes)
            assert (names(page), {one[1] for one in shown_triplets(page)}) == (EDITED, {"riding", "next to"})


def test_enter_keeps_an_analysis_going_and_cancel_stops_it(app, visit, clip, boxes, hold):
    release = hold("analyze")

    def drop_and_press_enter(words):
        drop(page, clip, boxes)
        expect(status(page)).to_contain_text("Tracking: 50%")
        with page.expect_response("**/queue/join*"):
            ask(page, words)
        expect(status(page)).to_contain_text("Tracking: 50%")

    with visit() as page:
        drop_and_press_enter("riding")
        page.get_by_role("button", name="Cancel").click()
        for thread in threading.enumerate():
            if thread.name == "relviz-job":
                thread.join()
        expect(status(page)).to_contain_text("Cancelled")
        assert not app.analysed

        drop_and_press_enter("feeding")
        with answered(page):
            release.set()
        assert (json.loads(tab(page, "JSON").inner_text())["predicates"], len(app.analysed)) == (["feeding"], 1)


def test_downloads_hold_what_is_on_screen_and_do_not_wait_for_each_other(app, visit, clip, boxes, hold, tmp_path):
    with visit() as page:
        begin(page, clip, boxes)
        release = hold("score")
        ask(page, "feeding")
        expect(status(page)).to_contain_text("Scoring")
        with page.expect_response("**/cancel"):
            page.get_by_role("button", name="Cancel").click()
        release.set()
        overlay_arrives = page.expect_download(lambda one: one.suggested_filename.endswith(".mp4"))
        with overlay_arrives, app.engine.turn(), app.engine.turn():
            page.locator("summary", has_text="Download").click()
            page.get_by_role("button", name="Overlay (MP4)").click()
            expect(status(page)).to_contain_text("in the queue")
            assert SceneGraph.load(download(page, "JSON", tmp_path)).predicates == ("riding", "next to")

        select(page, "person 3", "next to", "horse")
        page.get_by_role("button", name="View or export it alone").click()
        alone = SceneGraph.load(download(page, "JSON", tmp_path))
        [relation] = alone.relations
        assert (list(alone.names.values()), relation.predicate) == (["person 3", "horse"], "next to")
        overlay = download(page, "MP4", tmp_path)
        assert overlay.name == "my café clip person 3 next to horse.overlay.mp4"
        assert open_media(overlay).media.duration == pytest.approx(1.1, abs=0.15)  # Its 0.6 s, and what led to it.


def test_a_saved_scene_brings_back_its_words_names_and_trim_and_other_media_does_not_keep_them(
    visit, clip, boxes, tmp_path
):
    with visit() as page:
        fill(page, "Start", "0.5")
        begin(page, clip, boxes)
        edit(page)
        saved = download(page, "JSON", tmp_path)
    with visit() as page:
        with answered(page):
            drop(page, saved, clip)
        expect(page.locator(".rv-options summary")).to_contain_text("0.5 to the end")
        with answered(page):
            rename(page, "horse", "pony")
        assert names(page) == ["jockey", "person 3", "pony"]
        assert {one[1] for one in shown_triplets(page)} == {"riding", "next to"}
        expect(page.get_by_label("Time", exact=True)).to_have_attribute("min", "0.5")

        other = shutil.copy(clip, tmp_path / "other.mp4")
        with answered(page):
            drop(page, other, boxes)
        expect(page.get_by_label("Time", exact=True)).to_have_attribute("min", "0")
        assert names(page) == NAMES

        drop(page, saved)
        expect(page.locator(".rv-waiting")).to_contain_text(f"was made from {clip.name}, not from other.mp4")
        assert names(page) == NAMES
        with answered(page):
            page.get_by_role("button", name="Use it with other.mp4").click()
        assert names(page) == EDITED


def test_renaming_keeps_what_is_being_typed_and_refuses_only_a_bad_name(visit, clip, boxes, hold):
    with visit() as page:
        begin(page, clip, boxes)
        for bad, told in [("x" * 101, "at most 100 characters"), (",", "is not a name")]:
            rename(page, "horse", bad)
            expect(status(page)).to_contain_text(told)
            expect(page.get_by_label("Rename horse")).to_have_value("horse")
        release = hold("score")
        page.get_by_label("Rename person 1").fill("jockey")
        page.get_by_label("Rename horse").fill("po")
        with answered(page):
            release.set()
        assert names(page) == ["jockey", "person 2", "person 3", "horse"]
        with answered(page):
            page.keyboard.type("ny\n")
        assert names(page) == ["jockey", "person 2", "person 3", "pony"]

        release.clear()
        rename(page, "person 2", "groom")
        ask(page, "not on")
        expect(status(page)).to_contain_text("is a negation")
        release.set()
        expect(page.get_by_label("Rename groom")).to_be_visible()


def test_wrong_files_and_fields_leave_a_good_result_alone_on_a_phone(app, visit, clip, boxes, tmp_path):
    photo, coco = ASSETS / "two_dogs.jpg", tmp_path / "coco.json"
    images = [{"id": 1, "file_name": photo.name}, {"id": 2, "file_name": "cat.jpg"}]
    found = [{"image_id": 1, "category_id": id, "bbox": [200 * id, 200, 250, 300]} for id in (1, 2)]
    categories = [{"id": 1, "name": "wolf"}, {"id": 2, "name": "fox"}]
    coco.write_text(json.dumps({"images": images, "annotations": found, "categories": categories}))
    with visit(viewport=PHONE) as page:
        begin(page, clip, boxes)
        fill(page, "End", "soon")
        page.locator(".rv-options summary").click()
        page.get_by_role("button", name="Find relations").click()
        expect(status(page)).to_contain_text("End: “soon” is not a time")
        for part in (status(page), page.get_by_label("End", exact=True)):
            expect(part).to_be_in_viewport()
        expect(page.get_by_label("Checkpoint").locator("option")).to_have_text(["default", "clip", "video-vidvrd"])

        drop(page, {"name": "notes.mp4", "mimeType": "video/mp4", "buffer": b"words"})
        expect(status(page)).to_contain_text("notes.mp4 is not a photo or a video")
        drop(page, coco)
        expect(page.locator(".rv-waiting")).to_be_in_viewport()
        expect(page.locator(".rv-chosen li")).to_have_text([clip.name, boxes.name])
        assert (names(page), len(app.analysed)) == (NAMES, 1)

        with answered(page):
            drop(page, photo)
        assert names(page) == ["wolf", "fox"]
        expect(page.locator(".rv-frame")).to_be_in_viewport(ratio=1)
        expect(page.get_by_label("End", exact=True)).to_be_hidden()
        expect(page.get_by_label("Checkpoint").locator("option")).to_have_text(["default", "clip", "photo-vrd"])
        for predicate in ("riding", "next to"):
            select(page, "wolf", predicate, "fox")
            with answered(page):
                page.get_by_label("Use knowledge").click()
            assert selected(page) == f"wolf {predicate} fox"

        page.get_by_label(f"Remove {photo.name}").click()
        expect(page.locator(".rv-welcome")).to_be_visible()
