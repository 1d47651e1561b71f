"""Firefox for tests, driven through Marionette, Mozilla's own protocol. Playwright needs a patched build of Firefox.

with firefox(tmp_path) as tab:
    tab.open(url)
    tab.click("#start")
"""

import gc
import re
import shutil
from contextlib import contextmanager

import pytest
from marionette_driver import By, Wait, errors
from marionette_driver.marionette import Marionette

_NOT_YET = (
    errors.NoSuchElementException,
    errors.StaleElementException,
    errors.ElementClickInterceptedException,
    errors.ElementNotInteractableException,
)


class Tab:
    """Elements are named by CSS selectors, and each step waits until it can be done."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.navigate(url)

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def wait_for(self, expression):
        return self._retry(lambda: self.evaluate(expression), expression)

    def wait_for_text(self, selector, text):
        self._retry(lambda: text in self._find(selector).get_property("textContent"), f"{text!r} in {selector}")

    def click(self, selector, text=""):
        self._retry(lambda: self._find(selector, text).click() or True, f"a click on {selector} {text}")

    def type(self, selector, keys):
        self._retry(lambda: self._find(selector).send_keys(keys) or True, f"typing in {selector}")

    def script_errors(self):
        """The uncaught errors of pages on this machine, from the browser's console."""
        with self.driver.using_context("chrome"):
            lines = self.driver.execute_script("return Services.console.getMessageArray().map((one) => one.message)")
        return [line for line in lines if re.match(r'\[JavaScript Error: .*\{file: "http://127\.0\.0\.1', line, re.S)]

    def _find(self, selector, text=""):
        for element in self.driver.find_elements(By.CSS_SELECTOR, selector):
            if text in element.get_property("textContent"):
                return element
        raise errors.NoSuchElementException(selector)

    def _retry(self, step, what):
        return Wait(self.driver, timeout=120, ignored_exceptions=_NOT_YET).until(lambda _: step(), message=what)


@contextmanager
def firefox(folder):
    """The Firefox on PATH, with a new profile in `folder`. Leaving it checks for uncaught script errors."""
    path = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("needs Firefox on the PATH")
    flags = ["--remote-allow-system-access"]  # For the console.
    log = str(folder / "firefox.log")
    driver = Marionette(bin=path, port=0, headless=True, workspace=str(folder), gecko_log=log, app_args=flags)
    try:
        driver.start_session()
        driver.set_window_rect(width=1440, height=1000)
        tab = Tab(driver)
        yield tab
        assert not tab.script_errors()
    finally:
        driver.cleanup()
        driver.instance = None
        gc.collect()  # The profile's finalizer fails if it is left until Python exits.
