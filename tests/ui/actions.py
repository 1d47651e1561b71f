"""What a visitor does on the page."""

from contextlib import contextmanager

from playwright.sync_api import expect


def status(page):
    return page.locator(".rv-status")


@contextmanager
def answered(page, timeout=120_000):
    """Wait until what the block does has brought a new result."""
    page.evaluate("document.querySelector('.rv-toolbar')?.classList.add('old')")
    yield
    expect(page.locator(".rv-toolbar:not(.old)")).to_be_visible(timeout=timeout)
    expect(status(page)).to_be_hidden()


def drop(page, *files):
    page.locator(".rv-drop input").set_input_files(list(files))


def ask(page, predicates):
    page.get_by_label("Relations to look for").fill(predicates)
    page.get_by_role("button", name="Find relations").click()


def download(page, label, folder):
    page.locator("summary", has_text="Download").click()
    with page.expect_download() as started:
        page.locator(".rv-menu").get_by_role("button", name=label).click()
    started.value.save_as(folder / started.value.suggested_filename)
    return folder / started.value.suggested_filename
