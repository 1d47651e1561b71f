"""A real browser for tests. A request that would leave this machine is stopped, and fails the test.

with chromium() as browser, visitor(browser) as page:
    page.goto(url)
"""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

LAPTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}

expect.set_options(timeout=30_000)


def is_outside(url):
    parts = urlsplit(url)
    return parts.scheme in {"http", "https", "ws", "wss"} and parts.hostname not in {"127.0.0.1", "localhost", "::1"}


@contextmanager
def chromium():
    """The Chromium on PATH, with a test pattern for a webcam. Playwright's own build cannot play H.264."""
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=flags) as browser:
        yield browser


@contextmanager
def visitor(browser, viewport=LAPTOP, **options):
    """A page with its own cookies and storage. Leaving it checks for outside requests and uncaught script errors."""
    outside, errors = [], []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    with browser.new_context(viewport=viewport, **options) as context:
        context.route(is_outside, refuse)
        context.on("weberror", lambda event: errors.append(event.error.stack or event.error.message))
        yield context.new_page()
    assert not outside, f"requests left this machine: {outside}"
    assert not errors, f"scripts failed: {errors}"


def tab(page, name):
    """Open one of the explorer's tabs, and return its panel."""
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def shown_triplets(page):
    """The [subject, predicate, object] of each row in the explorer's table."""
    rows = tab(page, "Triplets").locator("tbody tr")
    return rows.evaluate_all(
        "rows => rows.map(row => [...row.cells].slice(0, 3).map(cell => cell.textContent.replace('✦', '')))"
    )
