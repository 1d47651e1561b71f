"""The linked views in a browser, through the report, which holds the same explorer as the app."""

import json
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from relviz.boxes import overlap
from relviz.limits import MAX_EXPLORED_RELATIONS
from relviz.scene import Relation
from relviz.views import explorer, style
from relviz.views.exports import export
from relviz.views.overlay import Painter
from relviz.views.placement import LabelLayout
from relviz.views.thumbnails import crop_thumbnails
from tests.browser import PHONE, shown_triplets, tab, visitor
from tests.scenes import MARKUP, grey_media, moving, photo_scene, video_scene

# The explorer and its graph draw on canvases, so the tests read their state.
WATCH = """Object.defineProperty(window, "relviz", { configurable: true, set(value) {
  const [show, Network] = [value.Explorer.prototype.show, vis.Network];
  value.Explorer.prototype.show = function (...given) { window.explorer = this; return show.apply(this, given); };
  vis = { ...vis, Network: function (...given) { return (window.network = new Network(...given)); } };
  Object.defineProperty(window, "relviz", { value });
} })"""


@pytest.fixture
def report(browser, tmp_path):
    @contextmanager
    def opened(scene, start=None, **options):
        export(scene, "html", tmp_path / "report.html", grey_media(scene, tmp_path), start=start)
        with visitor(browser, reduced_motion="reduce", **options) as page:
            page.add_init_script(WATCH)
            page.goto((tmp_path / "report.html").as_uri())
            yield page

    return opened


def edges(page):
    return page.evaluate("network.body.data.edges.map((edge) => [edge.from, edge.label, edge.to])")


def click_node(page, track_id):
    position = page.evaluate("(id) => network.canvasToDOM(network.getPosition(id))", track_id)
    page.locator(".rv-network canvas").click(position=position)


def test_an_outline_is_tinted_and_the_rest_of_its_box_is_not(report):
    scene = photo_scene()
    whole = np.array([[0, 0, scene.media.width, scene.media.height]], float)
    sail = replace(scene.objects[0], boxes=whole, outline=np.array([(0, 0), (1, 0), (1, 1)]))
    opacity = """(canvas, [x, y]) =>
      canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data[3] / 255"""
    with report(replace(scene, objects=(sail,), relations=(), traces=())) as page:
        page.locator(".rv-overlay").click()
        inside, outside = (page.locator(".rv-overlay").evaluate(opacity, at) for at in ([0.8, 0.4], [0.3, 0.7]))
        assert (inside, outside) == (pytest.approx(style.TINT, abs=0.01), 0)


def test_the_filter_agrees_with_python_in_every_view(report):
    scene = video_scene()
    with report(replace(scene, traces=())) as page:
        for min_score, top, objects in [(0, None, None), (0.6, None, None), (0.1, 1, None), (0.1, None, [5])]:
            page.get_by_label("Threshold").fill(str(min_score))
            page.get_by_label("Top").fill(str(top or ""))
            if objects:
                page.locator("summary", has_text="All objects").click()
                page.get_by_role("checkbox", name="person 2").check()
                page.locator("h1").click()
            left = scene.filtered(min_score, top, objects)
            names = [[scene.names[one.subject], one.predicate, scene.names[one.object]] for one in left.relations]
            assert shown_triplets(page) == names
            assert {(one, other) for one, _, other in edges(page)} == {(r.subject, r.object) for r in left.relations}
            assert page.locator(".rv-notes .rv-sentence").count() == len(left.notes)
            assert json.loads(tab(page, "JSON").inner_text())["relations"] == left.to_dict()["relations"]
            expect(tab(page, "Timeline").locator(".rv-bar")).to_have_count(len(names))


def test_boxes_are_where_python_has_them(report):
    scene, times = video_scene(), [0.0, 1.234, 1.99, 2.0, 3.9, 3.95]
    with report(replace(scene, traces=())) as page:
        for track in scene.objects:
            boxes = page.evaluate(
                "([id, at]) => at.map((t) => explorer.model.tracks.get(id).boxAt(t))", [track.id, times]
            )
            for box, wanted in zip(boxes, track.boxes_at(times), strict=True):
                assert (box or [float("nan")] * 4) == pytest.approx(wanted, abs=0.1, nan_ok=True)
            assert page.evaluate("(id) => explorer.model.tracks.get(id).colour", track.id) == style.colour(track.id)


def test_a_click_on_the_timeline_seeks_a_trimmed_video_and_selects_the_pair_everywhere(report):
    with report(video_scene(), start=1.0) as page:
        page.locator(".rv-row", has_text="chasing").locator(".rv-bar").click()
        page.wait_for_function("() => document.querySelector('video').readyState >= 2")
        assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(1.95, abs=0.05)
        expect(page.locator(".rv-row.rv-selected")).to_contain_text("chasing")
        expect(page.locator(".rv-why")).to_contain_text("not trained on this predicate")
        expect(page.locator(".rv-overlay")).to_have_attribute("aria-label", "dog chasing✦ ball, person 2 watching dog")
        expect(tab(page, "Heatmaps").locator("h3").first).to_have_text("Predicates by time: dog → ball")


def test_the_graph_shows_crops_follows_the_playhead_and_selects(report):
    with report(replace(video_scene(), traces=())) as page:
        assert page.evaluate("network.body.data.nodes.map((node) => node.shape)") == ["circularImage"] * 4
        assert edges(page) == [[0, "playing with", 1], [1, "chasing ✦", 2], [5, "watching", 1]]
        page.get_by_role("button", name="Playhead").click()
        page.get_by_label("Time", exact=True).fill("3")
        assert edges(page) == [[1, "chasing ✦", 2], [5, "watching", 1]]
        click_node(page, 5)
        expect(page.locator(".rv-row.rv-selected")).to_contain_text("watching")


def test_every_view_goes_to_what_is_clicked_while_the_video_plays(report):
    settled = """async () => {
      const video = document.querySelector("video");
      do await new Promise(requestAnimationFrame); while (video.seeking);
      await new Promise(requestAnimationFrame);
      return [video.currentTime, explorer.player.time];
    }"""
    with report(replace(video_scene(), traces=())) as page:
        for predicate, time in [("chasing", 3.0), ("playing with", 1.0)] * 3:
            page.get_by_label("Play", exact=True).click()
            page.evaluate("new Promise((done) => document.querySelector('video').requestVideoFrameCallback(done))")
            page.locator(".rv-name", has_text=predicate).click()
            assert page.evaluate(settled) == pytest.approx([time, time], abs=0.01)
        click_node(page, 2)  # The ball is out of view until 2 s.
        page.wait_for_function("() => explorer.overlay.boxes.has(2)")
        page.get_by_label("Time", exact=True).fill("4")
        expect(page.locator(".rv-transport")).to_contain_text("0:04.0 / 0:04.0")
        assert page.evaluate("explorer.overlay.boxes.size") == 4


def test_the_picture_leads_with_actions_keeps_labels_off_the_objects_and_zooms_to_one_relation(report):
    riders = [(230, 125, 297, 248), (360, 115, 420, 248), (233, 183, 320, 310), (322, 163, 477, 320)]
    scene = replace(
        photo_scene(),
        objects=tuple(
            moving(id, ["person", "horse"][id // 2], box, times=np.zeros(1)) for id, box in enumerate(riders)
        ),
        relations=(
            *(Relation(one, "next to", other, 0.95) for one, other in [(0, 2), (0, 3), (2, 3), (0, 1), (1, 2)]),
            *(Relation(one, "riding", one + 2, 0.6) for one in (0, 1)),
        ),
        traces=(),
    )
    with report(scene) as page:
        expect(page.locator(".rv-why .rv-sentence")).to_have_text("person 1 riding horse 1")
        assert edges(page)[:2] == [[0, "riding", 2], [1, "riding", 3]]
        arrows = [one for relations in Painter(scene).arrows(0, {0, 1, 2, 3}).values() for one in relations]
        told = ", ".join(scene.describe(one).split(" (")[0] for one in arrows)
        expect(page.locator(".rv-overlay")).to_have_attribute("aria-label", told)

        page.wait_for_function("() => explorer.overlay.width > 0")
        state = """({ width, height, labels, boxes }) => [width, height, labels, [...boxes.values()]]"""
        width, height, labels, objects = page.evaluate(f"({state})(explorer.overlay)")
        placed = np.array([label["box"] for label in labels])
        assert len(labels) == 7 and not overlap(placed[:, None], np.array(objects)).any()
        layout = LabelLayout(width, height, labels[0]["size"] / 0.88, np.array(objects), {})
        for label, box in zip(labels[:4], placed, strict=False):  # The names are where the burnt-in overlay has them.
            assert layout.place(label["key"], np.array(label["anchor"]), *(box[2:] - box[:2])) == pytest.approx(box)

        page.get_by_role("button", name="View it alone").click()
        page.get_by_label("Zoom in").click()
        page.locator(".rv-overlay").drag_to(page.locator(".rv-overlay"), source_position={"x": 300, "y": 200})
        *_, labels, [rider, _] = page.evaluate(f"({state})(explorer.overlay)")
        picture, frame = (page.locator(part).bounding_box() for part in (".rv-frame img", ".rv-frame"))
        assert picture["width"] == pytest.approx(1.6 * frame["width"], abs=1)
        assert frame["x"] + rider[0] == pytest.approx(picture["x"] + picture["width"] * 230 / 640, abs=1.5)
        assert [label["lines"] for label in labels] == [["person 1"], ["horse 1"], ["riding 60%"]]
        page.get_by_role("button", name="Show all relations").click()
        assert len(shown_triplets(page)) == 7


def test_a_photo_on_a_phone_explains_its_triplet(report):
    with report(replace(photo_scene(), traces=()), viewport=PHONE, color_scheme="dark") as page:
        expect(page.locator(".rv-part")).to_have_text(["score85%", "proposal95%", "fusion80%", "knowledge60%"])
        expect(page.locator(".rv-facts")).to_contain_text("1,234× in captions")
        expect(page.get_by_role("tab")).to_have_text(["Triplets", "Objects", "JSON"])
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_markup_stays_text_in_every_view(report):
    scene = video_scene(MARKUP, MARKUP, "<img src=x onerror=alert(1)>.mp4")
    with report(replace(scene, notes=(MARKUP,))) as page:
        expect(page.locator("h1")).to_have_text(scene.media.name)
        expect(page.locator(".rv-notes")).to_have_text(MARKUP)
        assert shown_triplets(page)[0] == ["person 1", MARKUP, MARKUP]
        for name, place in [("Timeline", ".rv-name"), ("Objects", ".rv-tag"), ("Heatmaps", ".xtick")]:
            expect(tab(page, name).locator(place).filter(has_text="<img src=x").first).to_be_attached()
            assert page.locator("img[src=x], main a").count() == 0


def test_a_notebook_shows_the_scene_without_its_media(browser):
    with visitor(browser) as page:
        page.set_content(video_scene()._repr_html_())
        frame = page.frame_locator("iframe")
        expect(frame.locator(".rv-bar")).to_have_count(4)
        expect(frame.locator(".rv-transport")).not_to_contain_text("0:00.0 /")


def test_a_huge_scene_is_cut_but_keeps_each_nearest_miss():
    flood = [Relation(0, "near", 1, 0.5)] * (MAX_EXPLORED_RELATIONS + 10)
    view = explorer.view(replace(video_scene(), relations=(*flood, Relation(0, "riding", 1, 0.01))), {})
    assert view["omitted"] == 10
    assert view["scene"]["relations"][-1]["predicate"] == "riding"


def test_every_object_gets_a_thumbnail_from_a_frame_that_it_is_in(tmp_path):
    assert crop_thumbnails(video_scene(), grey_media(video_scene(), tmp_path)).keys() == {0, 1, 2, 5}
