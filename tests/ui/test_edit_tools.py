"""Finding more objects, and adding, moving and merging them on the page, with the shipped examples."""

import numpy as np
from playwright.sync_api import expect

from relviz.boxes import iou
from relviz.io.files import ASSETS
from relviz.scene import SceneGraph
from tests.browser import shown_triplets, tab
from tests.ui.actions import answered, download, drop, fill, names, rename

COFFEE, CLIP = ASSETS / "coffee.jpg", ASSETS / "holding_a_box.mp4"


def scene(page):
    return SceneGraph.from_dict(page.evaluate("relviz.page.view.scene"))


def on_screen(page, x, y):
    """Where a pixel of the media lies in the window, at any zoom."""
    shown, media = page.locator(".rv-frame > :is(img, video)").bounding_box(), scene(page).media
    return shown["x"] + x * shown["width"] / media.width, shown["y"] + y * shown["height"] / media.height


def use(page, tool, start, end=None):
    page.get_by_role("button", name=tool).click()
    with answered(page):
        page.mouse.move(*on_screen(page, *start))
        page.mouse.down()
        page.mouse.move(*on_screen(page, *(start if end is None else end)), steps=3)
        page.mouse.up()


def test_more_objects_are_found_with_outlines_and_an_added_one_stays(app, visit, model_edits):
    with visit() as page:
        with answered(page):
            drop(page, ASSETS / "photographer.jpg")
        plain = names(page)
        use(page, "Add object", (90, 90), (10, 10))
        with answered(page):
            rename(page, names(page)[-1], "corner")
        page.locator(".rv-options summary").click()
        with answered(page):
            page.get_by_label("Find more objects").check()
        *found, corner = scene(page).objects
        assert len(found) > len(plain) and any(track.outline is not None for track in found)
        assert corner.label == "corner" and np.allclose(corner.boxes, (10, 10, 90, 90), atol=2)
        page.reload()
        expect(page.get_by_label("Find more objects")).to_be_checked()
        expect(page.locator(".rv-options summary")).to_contain_text("more objects")
        assert (len(app.analysed), model_edits) == (2, ["add_object"] * 2)


def test_a_click_a_move_and_a_merge_outlive_a_reload_and_a_lost_visit_and_are_saved_and_undone(
    app, visit, web, model_edits, tmp_path
):
    with visit() as page:
        with answered(page):
            drop(page, COFFEE)
        page.get_by_label("Threshold").fill("0")
        original = names(page)
        cup, spoon = (next(one for one in scene(page).objects if one.label == label) for label in ("cup", "spoon"))
        page.get_by_label("Zoom in").click()
        use(page, "Add object", (190, 290))
        page.get_by_label("Zoom out").click()
        assert page.evaluate("relviz.page.explorer.model.selection.track") == scene(page).objects[-1].id
        with answered(page):
            rename(page, names(page)[-1], "saucer")
        saucer = scene(page).objects[-1]
        assert saucer.outline is not None and any("saucer" in triplet for triplet in shown_triplets(page))

        page.get_by_role("button", name="Move box").click()
        page.mouse.click(*on_screen(page, 250, 150))  # The cup, within the box of the selected saucer.
        assert page.evaluate("relviz.page.explorer.model.selection.track") == cup.id
        page.keyboard.press("Escape")
        use(page, "Move box", cup.boxes[0, :2], cup.boxes[0, :2] + (30, 20))
        assert np.allclose(scene(page).tracks[cup.id].boxes, cup.boxes + np.array([30, 20, 0, 0]), atol=2)
        page.get_by_role("button", name="Merge").click()
        with answered(page):
            for name in ("cup", "spoon"):
                tab(page, "Objects").get_by_label(f"Show {name}", exact=True).click()
        edited = scene(page)
        assert spoon.id not in edited.tracks and edited.tracks[cup.id].boxes[0, 3] >= spoon.boxes[0, 3]
        assert model_edits.count("add_object") == model_edits.count("move_box") == 1

        page.reload()
        expect(page.locator(".rv-toolbar")).to_be_visible()
        assert scene(page).names == edited.names
        drop(page, COFFEE)  # The page now holds the file again, and sends it when the server has lost the visit.
        expect(page.locator(".rv-status")).to_be_hidden()
        web.delete(f"relviz/visits/{page.evaluate('relviz.page.visit.token')}")
        saved = SceneGraph.load(file := download(page, "Scene graph", tmp_path))
        assert saved.names == edited.names and len(app.analysed) == 2
        assert all(np.allclose(track.boxes, edited.tracks[track.id].boxes) for track in saved.objects)
        assert np.allclose(saved.tracks[saucer.id].outline, saucer.outline)
        with answered(page):
            tab(page, "Objects").get_by_role("button", name="Undo my changes").click()
        assert names(page) == original

        with answered(page):
            drop(page, file)
        with answered(page):
            rename(page, "saucer", "plate")
        assert np.allclose(scene(page).tracks[saucer.id].outline, saucer.outline)


def test_an_object_is_added_to_a_video_at_the_playhead_and_moved_there(visit):
    with visit() as page:
        fill(page, "End", "1.2")
        with answered(page):
            drop(page, CLIP)
        page.get_by_role("button", name="Add object").click()
        page.keyboard.press("Escape")
        expect(page.locator(".rv-sheet")).to_be_hidden()
        page.get_by_label("Time", exact=True).fill("0.6")
        media = scene(page).media
        box = np.array([0.4, 0.4, 0.6, 0.6]) * np.tile([media.width, media.height], 2)
        use(page, "Add object", tuple(box[:2]), tuple(box[2:]))
        added = scene(page).objects[-1]
        assert added.times[0] < 0.5 < 0.7 < added.times[-1] and iou(added.interpolated(0.6), box) > 0.9
        middle = (box[:2] + box[2:]) / 2
        use(page, "Move box", tuple(middle), tuple(middle + 25))
        assert np.allclose(scene(page).tracks[added.id].interpolated(0.6), added.interpolated(0.6) + 25, atol=3)
