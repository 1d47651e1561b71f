"""Scripted raters in a real browser. Their ratings are made up, and test the pages only."""

import json
from itertools import product
from urllib.parse import quote

from playwright.sync_api import expect

from relviz.study.ratings import read_csv
from relviz.study.report import report
from tests.browser import PHONE, visitor
from tests.study.rating import SCRIPT, rate_by_keys, shown, start
from tests.study.support import MARKUP, SECRET, listener, make_study, server


def create_on_the_page(owner, url, inputs):
    owner.goto(f"{url}/study")
    owner.get_by_label("Owner's key").fill(SECRET)
    owner.keyboard.press("Enter")
    owner.get_by_role("link", name="New study").click()
    owner.get_by_label("Clips: Choose a folder").set_input_files(inputs / "clips")
    for label, text in {"Name of the study": "pilot", "Novel predicates": "grooming", "Top K": "3"}.items():
        owner.get_by_label(label).fill(text)
    for number, (choice, path) in enumerate([("a folder", inputs / "ours"), ("files", inputs / "theirs.json")]):
        system = owner.locator(".system").nth(number)
        system.get_by_label("Kind of system").select_option("files")
        system.get_by_label(f"Predictions: Choose {choice}").set_input_files(path)
    owner.get_by_role("button", name="Create the study").click()
    expect(owner.locator(".rater")).to_have_count(3)
    return [field.input_value() for field in owner.locator(".rater input").all()]


def test_three_raters_go_through_a_whole_study(browser, inputs, tmp_path):
    with listener() as (port, url), server(port), visitor(browser) as owner:
        links = create_on_the_page(owner, url, inputs)

        with visitor(browser) as page:  # By the keyboard alone, with a slip that is put right.
            start(page, links[0])
            rate_by_keys(page, 0, 2 if SCRIPT[shown(page, 0)] != 2 else 3)
            shown(page, 1)
            page.keyboard.press("ArrowLeft")
            expect(page.get_by_role("radio", checked=True).first).to_be_visible()
            page.keyboard.type(f"c{MARKUP}")
            page.keyboard.press("Escape")
            for position in range(12):
                rate_by_keys(page, position)
            expect(page.locator("#finished")).to_be_visible()

        for positions in (range(5), range(5, 12)):  # On two days.
            with visitor(browser) as page:
                start(page, links[1])
                for position in positions:
                    rate_by_keys(page, position)
                expect(page.locator("#saving")).to_have_text("✓ Saved")

        with visitor(browser, viewport=PHONE) as page:  # With double clicks, and one "can't tell".
            start(page, links[2])
            shown(page, 0)
            page.locator("#skip").dblclick()
            for position in range(1, 12):
                value = SCRIPT[shown(page, position)]
                for group in page.get_by_role("radiogroup").all():
                    group.get_by_role("radio", name=str(value)).click()
                assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
                page.locator("#next").dblclick()
            expect(page.locator("#finished")).to_be_visible()

        owner.get_by_role("button", name="Refresh").click()
        expect(owner.locator(".rater small")).to_have_text(["12 of 12", "12 of 12", "12 of 12, 1 can't tell"])
        expect(owner.locator(".chart .bar")).to_have_count(5)
        expect(owner.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
        for kind in ("CSV", "JSON"):
            with owner.expect_download() as download:
                owner.get_by_role("button", name=kind).click()
            download.value.save_as(tmp_path / kind)

    assert (tmp_path / "CSV").read_bytes().startswith(b"\xef\xbb\xbfitem,")
    ratings = read_csv(tmp_path / "CSV")
    assert all(row.rating in (SCRIPT[row.predicate], None) for row in ratings)
    results = json.loads((tmp_path / "JSON").read_bytes())["report"]
    assert results["alpha"] == report(ratings)["alpha"]
    assert results["alpha"]["predicate_correctness"] == 1
    assert (results["counts"]["skipped"], results["systems"]) == (1, ["ours", "theirs"])


def test_the_owner_checks_names_changes_raters_and_deletes(browser, inputs, home):
    study = make_study(inputs, novel=[])
    with listener() as (port, url), server(port), visitor(browser, viewport=PHONE) as owner:
        owner.goto(f"{url}/study/#key={quote(SECRET)}&new")
        for typed, read in [("Ann Bo Cy", "1 rater: “Ann Bo Cy”"), ("Ann, Bo, ann", "“Ann” and “ann”")]:
            owner.locator("[name=raters]").fill(typed)
            expect(owner.locator("#rater-names")).to_contain_text(read)

        owner.goto(f"{url}/study/#study=pilot")
        warning, links = owner.get_by_text("The study lists no novel predicates"), owner.locator(".rater input")
        assert warning.bounding_box()["y"] < links.first.bounding_box()["y"]
        owner.get_by_label("Name of a new rater").fill(MARKUP)
        owner.get_by_role("button", name="Add a rater").click()
        expect(owner.locator(".rater strong").nth(3)).to_have_text(MARKUP)
        assert owner.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        with visitor(browser) as page:
            start(page, old := links.first.input_value())
            owner.get_by_role("button", name="Replace link").first.click()
            owner.get_by_role("button", name="Replace the link").click()
            expect(links.first).not_to_have_value(old)
            page.evaluate("dispatchEvent(new Event('focus'))")
            expect(page.get_by_role("alert")).to_contain_text("This link is not valid")

        study.answer(0, 0, {}, "")
        for choice in ("Cancel", "Delete for good"):
            owner.get_by_role("button", name="Delete this study").click()
            expect(owner.get_by_role("dialog")).to_contain_text("Its 1 answer and")
            owner.get_by_role("button", name=choice).click()
        expect(owner.get_by_text("There are no studies yet.")).to_be_visible()
    assert not list(home.iterdir())


def test_the_span_loops_with_its_two_objects_marked(browser, study):
    rater, position = next(at for at in product(range(3), range(12)) if study.store.task(*at)["predicate"] == "riding")
    for earlier in range(position):
        study.answer(rater, earlier, {}, "")
    with listener() as (port, url), server(port), visitor(browser) as page:
        start(page, f"{url}/study/rate/{study.store.raters()[rater]['token']}")
        expect(page.locator(".mark:visible")).to_have_count(2)
        samples = page.evaluate(
            """async () => {
              const [video, mark] = ["video", ".mark.subject"].map((name) => document.querySelector(name));
              const samples = [];
              for (let loops = 0; loops < 2; await new Promise(requestAnimationFrame)) {
                if (video.seeking) continue;
                loops += video.currentTime < (samples.at(-1)?.[0] ?? 0) - 0.2;
                const left = mark.offsetLeft + mark.clientLeft - video.offsetLeft;
                samples.push([video.currentTime, 160 * left / video.offsetWidth]);
              }
              return samples;
            }"""
        )
    assert all(0.95 <= time <= 2.05 for time, _ in samples)
    assert sum(abs(left - (11 + 20 * time)) < 3 for time, left in samples) > 0.8 * len(samples)


def test_a_failed_save_is_shown_and_sent_again(browser, study):
    with listener() as (port, url), server(port), visitor(browser) as page:
        start(page, f"{url}/study/rate/{study.store.raters()[0]['token']}")
        shown(page, 0)
        database = study.store.folder / "study.sqlite"
        aside = database.rename(database.with_name("aside"))
        rate_by_keys(page, 0)
        expect(page.get_by_role("alert")).to_contain_text("1 answer not saved")
        expect(page.locator("#skip")).to_be_disabled()
        aside.rename(database)
        expect(page.locator("#saving")).to_have_text("✓ Saved")
        expect(page.locator("#failure")).to_be_hidden()
    assert study.store.answered(0)[:2] == [True, False]
