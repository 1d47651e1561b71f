"""What a scripted rater does on the page. The ratings are made up, and test the pages only."""

from playwright.sync_api import expect

SCRIPT = {"riding": 5, "grooming": 4, "feeding": 3, "walking past": 2, "next to": 1, "=1+1": 1}


def shown(page, position):
    """Wait until an item can be rated, and return its predicate."""
    expect(page.locator("#position")).to_have_text(f"{position + 1} of 12")
    expect(page.get_by_role("radio").first).to_be_enabled()
    return page.evaluate("document.querySelector('#triplet').childNodes[1].data.trim()")


def rate_by_keys(page, position, value=None):
    predicate = shown(page, position)
    assert page.get_by_role("radiogroup").count() == (3 if predicate == "grooming" else 2)
    page.keyboard.type(str(value or SCRIPT[predicate]) * page.get_by_role("radiogroup").count())
    page.keyboard.press("Enter")


def start(page, link):
    page.goto(link)
    expect(page.locator("#start")).to_be_focused()
    page.keyboard.press("Enter")
