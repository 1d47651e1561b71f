"""One pass through each page in Firefox. The rating is made up, and tests the page only."""

from itertools import product

import pytest
from marionette_driver.keys import Keys

from tests.firefox import firefox
from tests.study.support import make_study, write_inputs

VIDEO = "document.querySelector('video')"


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


def test_the_explorer(app, tab, clip, boxes):
    tab.open(app.url)
    tab.type("#rv-predicates", "riding, next to")
    tab.type(".rv-drop input", f"{clip}\n{boxes}")
    tab.wait_for(f"{VIDEO}?.currentTime > 0.2 && relviz.page.explorer.player.time > 0")
    tab.type("[aria-label=Threshold]", Keys.HOME)
    tab.click(".rv-name", "riding")
    tab.wait_for(f"{VIDEO}.paused && Math.abs({VIDEO}.currentTime - relviz.page.explorer.player.time) < 0.01")
    tab.wait_for_text(".rv-why", "riding")
    assert tab.evaluate("relviz.page.explorer.overlay.labels.length") >= 3
    assert tab.evaluate("document.querySelector('.rv-network canvas').clientHeight") > 200
    tab.click("[aria-label='Zoom in']")
    tab.click(".rv-why button", "alone")
    tab.wait_for_text(".rv-count", "1 relation,")
    tab.click(".rv-toolbar button", "Show all")
    tab.click("[role=tab]", "Heatmaps")
    tab.wait_for_text(".rv-heatmaps .js-plotly-plot", "riding")
    tab.click("[role=tab]", "Objects")
    tab.type("[aria-label='Rename horse']", f"{Keys.END}man{Keys.ENTER}")
    tab.wait_for_text(".rv-menu", "horseman")
    tab.driver.refresh()
    tab.wait_for_text(".rv-menu", "horseman")
    tab.wait_for_text(".rv-why", "Selected")


def test_the_raters_page(app, tab, tmp_path):
    write_inputs(tmp_path)
    study = make_study(tmp_path, "firefox")
    rater, position = next(at for at in product(range(3), range(11)) if study.store.task(*at)["predicate"] == "riding")
    for earlier in range(position):
        study.answer(rater, earlier, {}, "")
    tab.open(f"{app.url}/study/rate/{study.store.raters()[rater]['token']}")
    tab.click("#start")
    tab.wait_for_text("#triplet", "riding")
    tab.wait_for(f"!{VIDEO}.paused && {VIDEO}.currentTime > 1.2")
    tab.wait_for("[...document.querySelectorAll('.mark')].filter((mark) => mark.checkVisibility()).length >= 2")
    tab.driver.actions.sequence("key", "keyboard").send_keys(f"44{Keys.ENTER}").perform()
    tab.wait_for_text("#position", f"{position + 2} of 12")
    tab.wait_for_text("#saving", "✓ Saved")
    assert study.store.answered(rater)[position : position + 2] == [True, False]
