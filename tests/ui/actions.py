"""What a visitor does on the page."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.browser import tab


def status(page):
    return page.locator(".rv-status")


@contextmanager
def answered(page):
    """Wait until what the block does has brought a new result."""
    page.evaluate("document.querySelector('.rv-toolbar')?.classList.add('old')")
    yield
    expect(page.locator(".rv-toolbar:not(.old)")).to_be_visible(timeout=120_000)
    expect(status(page)).to_be_hidden()


def drop(page, *files):
    page.locator(".rv-drop input").set_input_files(list(files))


def fill(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.wait_for(state="attached")
    if not field.is_visible():
        page.locator(".rv-options summary").click()
    field.fill(text)


def rename(page, name, label):
    tab(page, "Objects").get_by_label(f"Rename {name}", exact=True).fill(label)
    page.keyboard.press("Enter")


def names(page):
    """The objects' names, from the object filter's menu."""
    return page.locator(".rv-toolbar .rv-check").all_text_contents()


def ask(page, predicates):
    page.get_by_label("Relations to look for").fill(predicates)
    page.get_by_role("button", name="Find relations").click()


def download(page, label, folder):
    page.locator("summary", has_text="Download").click()
    with page.expect_download() as started:
        page.locator(".rv-menu").get_by_role("button", name=label).click()
    started.value.save_as(folder / started.value.suggested_filename)
    return folder / started.value.suggested_filename
