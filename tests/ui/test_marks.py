"""On the main page: how entries were read, and marks of right and wrong."""

import zipfile

from playwright.sync_api import expect

from relviz.io.files import ASSETS
from relviz.scene import SceneGraph
from tests.browser import shown_triplets, tab
from tests.ui.actions import answered, ask, download, drop, fill, status

PHOTO = ASSETS / "two_dogs.jpg"


def test_the_page_shows_how_each_entry_was_read_and_looks_for_a_noun_that_the_detector_lacks(app, visit, tmp_path):
    with visit() as page:
        entries = "the dog is chasing or biting a dog, near"
        fill(page, "Relations to look for", entries)
        with answered(page):
            drop(page, PHOTO)
        read = ["dog chasing dog", "dog biting dog", "anything near anything"]
        expect(page.locator(".rv-readings li")).to_have_text(read)
        saved = download(page, "JSON", tmp_path)

        ask(page, "a man in a hat riding a horse")
        expect(status(page)).to_contain_text("Relations to look for: “a man in a hat riding a horse” cannot be read")
        with answered(page):
            ask(page, "dog wearing collar")
        assert len(app.analysed) == 2

        with answered(page):
            drop(page, saved)
        expect(page.get_by_label("Relations to look for")).to_have_value(entries)
        expect(page.locator(".rv-readings li")).to_have_text(read)


def test_marks_change_the_scores_of_their_predicates_and_are_saved(visit, detector, tmp_path):
    def scores():
        relations = SceneGraph.load(download(page, "JSON", tmp_path)).relations
        return {(one.subject, one.predicate, one.object): (one.score, one.verdict) for one in relations}

    def mark(predicate, row, verdict):
        with answered(page):
            rows = tab(page, "Triplets").locator("tbody tr", has_text=predicate)
            rows.nth(row).get_by_role("button", name=verdict).click()

    with visit() as page:
        fill(page, "Relations to look for", "dog chasing dog, dog biting dog, dog near dog")
        with answered(page):
            drop(page, PHOTO)
        page.get_by_label("Threshold").fill("0")
        before = scores()
        mark("chasing", 0, "Wrong")
        mark("chasing", 1, "Wrong")
        expect(page.locator(".rv-lesson")).to_contain_text("0 right, 2 wrong. Mark 1 more")
        mark("biting", 0, "Wrong")
        mark("biting", 0, "Right")
        page.reload()
        expect(page.locator(".rv-lesson")).to_contain_text("1 right, 2 wrong. The rest are ranked anew.")

        after = scores()
        assert sorted(verdict for _, verdict in after.values() if verdict is not None) == [False, False, True]
        for triplet, (score, verdict) in after.items():
            if verdict is not None:
                assert (score > before[triplet][0]) == verdict
            if triplet[1] == "near":
                assert score == before[triplet][0]

        with page.expect_download() as started:
            page.get_by_role("button", name="Download the checkpoint").click()
        zipfile.ZipFile(started.value.path()).extractall(tmp_path)
        probes = detector.with_checkpoint(tmp_path / "taught").scorers["image"].probes[-1]
        assert len(probes.config.vocabulary) == 2

        saved, shown = download(page, "JSON", tmp_path), shown_triplets(page)
    with visit() as page:
        with answered(page):
            drop(page, PHOTO, saved)
        assert shown_triplets(page) == shown
        mark("near", 0, "Right")
        expect(page.locator(".rv-lesson")).to_contain_text("2 right, 2 wrong.")

        with answered(page):
            tab(page, "Objects").get_by_role("button", name="Drop dog").first.click()
        expect(page.locator(".rv-notes")).to_contain_text("are set aside")
        with answered(page):
            page.get_by_role("button", name="Undo my changes").click()
        expect(page.locator(".rv-lesson")).to_contain_text("2 right, 2 wrong.")
