"""Files as people save them give the clean file's result in Python, from the command and on the page alike.

tests/media covers every format's pixels. These are the ones that a browser or a file name could get wrong.
"""

import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import relviz
from relviz.boxes import iou
from relviz.cli import main
from relviz.io.media import open_media
from relviz.scene import SceneGraph
from tests.clips import difference, encode, picture, sliding
from tests.ui.actions import answered, download, drop

SIZE = (320, 240)
BOXES = {"wolf": [100, 70, 60, 90], "fox": [150, 80, 60, 90]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, still, frames = tmp_path_factory.mktemp("saved"), picture(size=SIZE), sliding(8, SIZE)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(still)).save(folder / "IMG 写真.HEIC", exif=exif.tobytes(), quality=95)
    grey = np.asarray(Image.fromarray(still).convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(folder / "deep #1 & 50%.jpg", "TIFF")
    first, *rest = map(Image.fromarray, frames)
    first.save(folder / "собаки.GIF", save_all=True, append_images=rest, duration=100)
    sideways = [np.rot90(frame, -1) for frame in frames]
    cut = encode(folder / "cut short.MKV", sideways, setup=lambda stream: stream.set_display_rotation(90))
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 4 // 5])
    return folder


@pytest.fixture(scope="module")
def clean(detector):
    return detector.analyze(picture(size=SIZE)).tracks


@pytest.mark.parametrize("name", ["IMG 写真.HEIC", "deep #1 & 50%.jpg", "собаки.GIF", "cut short.MKV"])
def test_every_way_in_gives_the_clean_result(detector, visit, folder, clean, name, tmp_path, monkeypatch):
    path = folder / name
    in_python = detector.score(detector.analyze(path), "next to")
    monkeypatch.setattr(relviz, "load", lambda **options: detector)
    assert main(["detect", str(path), "--out", str(tmp_path / "out"), "--predicates", "next to"]) == 0
    with visit() as page:
        page.get_by_label("Relations to look for").fill("next to")
        with answered(page):
            drop(page, path)
        shown = "(document.querySelector('.rv-frame > :is(img, video)'))"
        page.wait_for_function(f"({shown}.naturalWidth ?? {shown}.videoWidth) === {SIZE[0]}")
        on_page, overlay = SceneGraph.load(download(page, "JSON", tmp_path)), download(page, "Overlay", tmp_path)

    for scene in (in_python, SceneGraph.load(tmp_path / "out" / f"{path.stem}.json"), on_page):
        assert (scene.media.name, scene.media.width, scene.media.height) == (name, *SIZE)
        assert [track.label for track in scene.objects] == ["dog", "dog"]
        assert all(max(iou(track.boxes[0], true.boxes[0]) for track in scene.objects) > 0.8 for true in clean)
        assert [one.score for one in scene.relations] == pytest.approx([one.score for one in in_python.relations], 1e-2)
        assert scene.relations and any("is cut short" in note for note in scene.notes) == name.startswith("cut")
    drawn = open_media(overlay)
    pixels = drawn.pixels if drawn.media.kind == "image" else next(drawn.frames()).rgb()
    assert difference(pixels, picture(size=SIZE)) < 20


def test_boxes_may_come_before_after_or_with_their_media_and_be_corrected(visit, folder, tmp_path):
    def coco(**more):
        return {
            "images": [{"id": 1, "file_name": "IMG 写真.jpg"}],
            "categories": [{"id": label, "name": label} for label in BOXES],
            "annotations": [{"image_id": 1, "category_id": label, "bbox": box, **more} for label, box in BOXES.items()],
        }

    rows = [[frame, id, *BOXES[label], 1, label] for frame in range(1, 9) for id, label in enumerate(BOXES)]
    (tmp_path / "mot.TSV").write_text("".join("\t".join(map(str, row)) + "\r\n" for row in rows))
    (tmp_path / "coco.json").write_text(json.dumps(coco()))
    (tmp_path / "tracked.json").write_text(json.dumps(coco(track_id=1)))

    def boxes(page):
        scene = SceneGraph.load(download(page, "JSON", tmp_path))
        return {one.label: [*one.boxes[0, :2], *(one.boxes[0, 2:] - one.boxes[0, :2])] for one in scene.objects}

    with visit() as page:
        drop(page, tmp_path / "coco.json")
        expect(page.locator(".rv-waiting")).to_contain_text("Now drop in the photo or video that coco.json")
        with answered(page):
            drop(page, folder / "IMG 写真.HEIC")
        assert boxes(page) == BOXES

        drop(page, folder / "собаки.GIF", tmp_path / "tracked.json")
        expect(page.locator(".rv-waiting")).to_contain_text("two boxes for object 1")
        with answered(page):
            drop(page, tmp_path / "mot.TSV")
        expect(page.locator(".rv-chosen li")).to_have_text(["собаки.GIF", "mot.TSV"])
        assert boxes(page) == BOXES


def test_a_result_of_the_release_opens_whole_with_its_media(app, visit, data, tmp_path):
    released = data.parent / "released" / "8424af4"
    with visit() as page:
        with answered(page):
            drop(page, released / "results" / "dog.json", released / "media" / "dog.mp4")
        expect(page.locator("video")).to_be_visible()
        again = json.loads(download(page, "JSON", tmp_path).read_bytes())
    assert (again, app.analysed) == (json.loads((released / "results" / "dog.json").read_bytes()), [])
