"""The rater's page never loses or misstates an answer, and always shows what is to be judged."""

import json
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser import LAPTOP, PHONE, visitor
from tests.study.rating import rate_by_keys, shown, start
from tests.study.support import listener, server


@pytest.fixture
def link(study):
    with listener() as (port, url), server(port):
        yield f"{url}/study/rate/{study.store.raters()[0]['token']}"


def chosen(page):
    return page.get_by_role("radio", checked=True)


def jump(page, position):
    page.locator("#position").click()
    page.locator("#statements button").nth(position).click()


def stored(study, position):
    task = study.store.task(0, position)
    return list(task["ratings"].values())[:2], task["comment"]


def expect_status(page, status):
    expect(page.locator("#saving")).to_have_text(status)


def position_of(study, predicate):
    return next(position for position in range(12) if study.store.task(0, position)["predicate"] == predicate)


def set_marks(study, position, marks):
    with closing(sqlite3.connect(study.store.folder / "study.sqlite")) as database, database:
        database.execute(
            "UPDATE marks SET json = ? WHERE item = ?", (json.dumps(marks), study.store.order(0)[position])
        )


def test_every_change_survives_a_reload_and_cant_tell_can_be_undone(browser, study, link):
    with visitor(browser) as page:
        start(page, link)
        rate_by_keys(page, 0, 2)
        shown(page, 1)
        page.keyboard.press("s")
        shown(page, 2)
        page.keyboard.press("s")
        jump(page, 0)
        shown(page, 0)
        page.keyboard.press("5")
        expect_status(page, "✓ Saved")
        assert stored(study, 0) == ([5, 2], "")

        page.keyboard.type("ss")  # The second is for the next item, whose "can't tell" it takes back.
        page.keyboard.press("ArrowLeft")
        page.get_by_role("button", name="Undo can't tell").click()
        expect(chosen(page).first).to_have_text("5")
        jump(page, 2)
        shown(page, 2)
        page.keyboard.type("4cblurred ")
        expect_status(page, "Unfinished")
        expect(page.locator("#comment")).to_have_value("blurred ")

        page.reload()
        expect(page.locator("#standing")).to_have_text("1 of 12 answered")
        page.locator("#start").click()
        shown(page, 1)
        page.keyboard.press("g")
        for name in ("1, rated", "2, unanswered"):
            expect(page.get_by_role("button", name=name, exact=True)).to_be_visible()
        page.get_by_role("button", name="3, unfinished").click()
        expect(chosen(page)).to_have_text(["4"])
        expect(page.locator("#comment")).to_have_value("blurred")
    assert study.store.answered(0) == [True] + [False] * 11


def test_an_open_tab_shows_the_phones_answers_and_never_overwrites_them_unasked(browser, study, link):
    with visitor(browser) as tab, visitor(browser, viewport=PHONE) as phone:
        for page in (tab, phone):
            start(page, link)
        shown(tab, 0)
        rate_by_keys(phone, 0, 4)
        expect(chosen(tab).nth(1)).to_have_text("4")
        tab.get_by_role("button", name="Go to the first unanswered").click()

        tab.route("**/answers?*", lambda route: route.abort())  # The tab now hears nothing of the phone.
        for position, choice, kept in [(1, "Keep that answer", 5), (2, "Replace it with this one", 1)]:
            rate_by_keys(phone, position, 5)
            expect_status(phone, "✓ Saved")
            shown(tab, position)
            tab.keyboard.type("111")
            expect(tab.get_by_role("dialog")).to_contain_text("There: 5, 5")
            assert stored(study, position) == ([5, 5], "")
            tab.get_by_role("button", name=choice).click()
            expect_status(tab, "✓ Saved")
            expect(chosen(tab).first).to_have_text(str(kept))
            assert stored(study, position)[0][0] == kept
            tab.locator("#next").click()


def test_a_lost_reply_is_no_conflict(browser, study, link):
    def lose_reply(route):
        if route.request.method != "PUT":
            return route.continue_()
        route.fetch()
        route.abort()

    with visitor(browser) as page:
        start(page, link)
        shown(page, 0)
        page.route("**/items/0", lose_reply)
        page.keyboard.type("333")
        expect_status(page, "Not saved")
        page.locator("#comment").fill("later")
        page.unroute("**/items/0")
        expect_status(page, "✓ Saved")
    assert stored(study, 0) == ([3, 3], "later")


def test_an_item_that_did_not_load_cannot_be_rated(browser, study, link):
    with visitor(browser) as page:
        page.route("**/media/*", lambda route: route.abort())
        start(page, link)
        for predicate in ("next to", "riding"):  # A photo and a clip.
            jump(page, position := position_of(study, predicate))
            expect(page.locator("#stage .error")).to_contain_text("cannot be rated")
            page.keyboard.type("55")
            expect(page.get_by_role("radio").first).to_be_disabled()
            expect(chosen(page)).to_have_count(0)
        page.unroute("**/media/*")
        page.get_by_role("button", name="Try again").click()
        rate_by_keys(page, position)
        expect_status(page, "✓ Saved")
    assert len(study.store.answers(0)) == 1


def test_small_objects_at_the_edges_are_plain_and_can_be_enlarged(browser, study, link):
    position = position_of(study, "next to")
    set_marks(study, position, [[[0.99, 0.0, 1.0, 0.04]], [[0.0, 0.95, 0.01, 1.0]]])
    for viewport in (LAPTOP, PHONE):
        with visitor(browser, viewport=viewport) as page:
            start(page, link)
            jump(page, position)
            expect(page.locator(".slide > :visible")).to_have_count(7)
            stage, picture, *marks = page.locator("#stage, .slide > *").evaluate_all(
                "all => all.map(element => element.getBoundingClientRect().toJSON())"
            )
            for number, mark in enumerate(marks):
                assert min(mark["width"], mark["height"]) >= 15.9
                assert stage["left"] - 1 <= mark["left"] and mark["right"] <= stage["right"] + 1
                assert stage["top"] - 1 <= mark["top"] and mark["bottom"] <= stage["bottom"] + 1
                for other in marks[:number]:
                    sides = [("left", "right"), ("top", "bottom")]
                    assert any(min(mark[b], other[b]) - max(mark[a], other[a]) < 1 for a, b in sides)
            for role, button in [("subject", "Zoom more"), ("object", "Zoom out")]:
                page.locator("#zoom").click()
                expect(page.locator("#zoom")).to_contain_text(button)
                expect(page.locator(f".mark.{role}")).to_be_in_viewport(ratio=1)
                assert page.locator(".slide img").bounding_box()["width"] > 5 * picture["width"]


def test_a_span_stays_marked_to_the_clips_end(browser, study, link):
    """The first release stored no boxes for the moments of a span that lay outside a track."""
    position = position_of(study, "grooming")
    set_marks(
        study, position, [[None, *track[1:-3], None, None, None] for track in study.store.task(0, position)["marks"]]
    )
    with visitor(browser) as page:
        start(page, link)
        jump(page, position)
        expect(page.locator(".mark:visible")).to_have_count(2)
        counts = page.evaluate(
            """async () => {
              const [video, counts] = [document.querySelector("video"), new Set()];
              for (let last = (video.currentTime = 2.3); video.currentTime > last - 1; ) {
                await new Promise(requestAnimationFrame);
                counts.add(document.querySelectorAll(".mark:not([hidden])").length);
              }
              return [...counts];
            }"""
        )
    assert counts == [2]
