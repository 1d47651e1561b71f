import json
import random
import tracemalloc
from copy import copy

import numpy as np
import pytest

from relviz.errors import RelvizError
from relviz.io.box_files import Unlinked, read_tracks, reading, serves_many
from relviz.io.media import Photo, open_media
from relviz.scene import Media
from tests.box_samples import BOXES, CLASSES, HASH, PHOTO, VIDEO, coco, lines, result, voc, written
from tests.clips import encode, sliding
from tests.mutations import mutated, splintered


def photo(name="my photo.jpg", size=(320, 180)):
    return Photo(Media(name, "image", *size), np.zeros((*size[::-1], 3), np.uint8))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return open_media(encode(tmp_path_factory.mktemp("media") / "clip.mp4", sliding(size=(320, 180))))


def assert_the_boxes(tracks, times, named=True):
    assert [track.label for track in tracks] == (list(BOXES) if named else ["object"] * 3)
    for track, box in zip(tracks, BOXES.values(), strict=True):
        assert track.times == pytest.approx(times) and np.allclose(track.boxes, box, atol=0.02)


@pytest.mark.parametrize("case", PHOTO)
def test_each_tools_photo_gives_the_same_boxes(tmp_path, case):
    assert_the_boxes(read_tracks(written(tmp_path, PHOTO[case]), photo()), [0], "unnamed" not in case)


@pytest.mark.parametrize("case", VIDEO)
def test_each_tools_video_gives_the_same_tracks(tmp_path, video, case):
    assert_the_boxes(read_tracks(written(tmp_path, VIDEO[case]), video), [0.1, 0.2, 0.3], "unnamed" not in case)


@pytest.mark.parametrize(("kind", "case"), [("photo", case) for case in PHOTO] + [("video", case) for case in VIDEO])
def test_a_damaged_file_gives_sound_tracks_or_a_sentence(tmp_path, video, kind, case):
    files, opened = (PHOTO[case], photo()) if kind == "photo" else (VIDEO[case], video)
    (name, content), generator = next(iter(files.items())), random.Random(0)
    for turn in range(25):
        given = written(tmp_path / str(turn), files)
        path = tmp_path / str(turn) / name
        if isinstance(content, str) or turn % 3 == 0:
            path.write_bytes(splintered(path.read_bytes(), generator))
        else:
            path.write_text(json.dumps(mutated(json.loads(path.read_text()), generator)))
        try:
            tracks = read_tracks(given, opened)
        except RelvizError as error:
            assert str(error).endswith(".")
        else:
            assert all((track.boxes[:, 2:] >= track.boxes[:, :2]).all() and track.times[0] >= 0 for track in tracks)


def test_empty_boxes_are_no_objects_and_a_photo_may_have_none(tmp_path):
    data = coco([{"file_name": "my photo.jpg"}])
    data["annotations"] += [{"image_id": 0, "category_id": 1, "bbox": bbox} for bbox in ([], [0, 0, 0, 0])]
    data["images"].append({"id": 1, "file_name": "sky.jpg"})
    path = written(tmp_path, {"a.json": data})
    assert_the_boxes(read_tracks(path, photo()), [0])
    assert read_tracks(path, photo("sky.jpg")) == []


def test_label_studio_turns_a_box_about_its_corner_and_holds_the_last_keyframe(tmp_path, video):
    def task(name, value):
        result = {"original_width": 320, "original_height": 180, "value": value}
        return {"data": {"media": name}, "annotations": [{"result": [result]}]}

    box = {"x": 50, "y": 50, "width": 10, "height": 10}
    keys = [{**box, "frame": 1, "time": 0.1}, {**box, "x": 70, "frame": 3, "time": 0.3}]
    path = written(
        tmp_path, {"a.json": [task("my photo.jpg", {**box, "rotation": 90}), task("clip.mp4", {"sequence": keys})]}
    )
    assert read_tracks(path, photo())[0].boxes.tolist() == [[142, 90, 160, 122]]
    assert read_tracks(path, video)[0].boxes[:, 0] == pytest.approx([160, 192] + [224] * 10)


def test_detections_without_ids_are_left_to_be_linked(tmp_path, video):
    text = lines("{f1},-1,{x1},{y1},{w},{h},0.9,-1,-1,-1", frames=(2, 1)) + "1,5,1,1,9,9,1,-1,-1,-1"
    track, loose = read_tracks(written(tmp_path, {"det.txt": text}), video)
    assert track.id == 5 and isinstance(loose, Unlinked) and loose.times == pytest.approx([0.1] * 3 + [0.2] * 3)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.json": coco([{"file_name": "other.jpg"}])}, "its boxes are for other.jpg"),
        ({"a.xml": voc("other.jpg")}, "its boxes are for other.jpg"),
        ({"a.json": coco([{"file_name": "20240101-my photo.jpg"}])}, "no entries"),
        ({"a.json": coco([{"file_name": f"my-photo_jpg.rf.{HASH[n:]}.jpg"} for n in (0, 1)])}, "2 entries"),
        ({"a.json": coco([{"file_name": "my photo.jpg", "height": 320}])}, "for a 320x320 image"),
        ({"a.txt": lines("{n} {yolo}"), "classes.txt": CLASSES[:4]}, "class 1, which the classes.txt"),
        ({"a.csv": lines("{label},{x1},{y1},{x2},{y2}")}, "needs headings"),
        ({"a.csv": lines("1,{n},{x1},{y1},{x2},{y2}", "t,who,a,b,c,d")}, "needs headings"),
        ({"a.csv": lines("{label},{x1}0,{y1}0,{x2}0,{y2}0", "label,x1,y1,x2,y2")}, "few or no boxes"),
        ({"set/other.txt": lines("{n} {yolo}")}, "no entries for my photo.jpg"),
        ({"set/my photo.txt": lines("{n} {yolo}"), "set/my photo.xml": voc("")}, "2 entries"),
        ({"out/my photo.json": result("my photo.jpg"), "out/b_my photo.json": result("my photo.jpg")}, "2 entries"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY e "x">]><annotation/>'}, "entities"),
        ({"a.zip": ""}, "unpack"),
    ],
)
def test_nothing_is_guessed_for_a_photo(tmp_path, files, cause):
    with pytest.raises(RelvizError, match=cause):
        read_tracks(written(tmp_path, files), photo())


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": lines("{n} {yolo}")}, "no frame numbers"),
        ({"set/gt/gt.txt": "1,1,1,1,5,5"}, "a folder called clip"),
        ({"a.csv": lines("IMG_{f1}_a.jpg,{x1},{y1},{x2},{y2},{label}", frames=(0, 1))}, "no entries"),
        ({"a.txt": "".join(f"1,{id},1,1,5,5\n" for id in range(100_001))}, "limit of 100,000"),
    ],
)
def test_nothing_is_guessed_for_a_video(tmp_path, video, files, cause):
    with pytest.raises(RelvizError, match=cause):
        read_tracks(written(tmp_path, files), video)


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.json": {
                **coco([{"file_name": "camB/x.jpg"}, {"file_name": "camA/x.jpg"}]),
                "annotations": coco([{}])["annotations"],
            }
        },
        {"out/camA/x.json": result("x.jpg", 5), "out/camB/x.json": result("x.jpg")},
        {"out/camA_x.json": result("x.jpg", 5), "out/camB_x.json": result("x.jpg")},
    ],
)
def test_folders_tell_apart_photos_of_one_name(tmp_path, files):
    assert_the_boxes(read_tracks(written(tmp_path, files), photo("x.jpg"), tmp_path / "camB" / "x.jpg"), [0])


def test_a_result_with_a_plain_name_may_be_from_any_folder(tmp_path):
    path = written(tmp_path, {"out/x.json": result("x.jpg"), "out/photos_x.json": result("x.jpg", 5)})
    with pytest.raises(RelvizError, match="2 entries"):
        read_tracks(path, photo("x.jpg"), tmp_path / "monday" / "photos" / "x.jpg")


def test_only_files_that_name_their_media_serve_many(tmp_path):
    cases = {"coco": True, "voc": True, "results": True, "plain": False, "yolo, unnamed": False}
    assert {case: serves_many(written(tmp_path / case, PHOTO[case])) for case in cases} == cases


@pytest.mark.parametrize("name", ["a.json", "set/a.json"])
def test_a_shared_file_is_parsed_once_and_again_when_it_changes(tmp_path, monkeypatch, name):
    parsed, parse = [], reading.parse_json
    monkeypatch.setattr(reading, "parse_json", lambda *given: parsed.append(1) or parse(*given))
    images = [{"file_name": f"{number}.jpg"} for number in range(5)]
    path = written(tmp_path, {name: coco(images)})
    for image in images:
        assert_the_boxes(read_tracks(path, photo(image["file_name"])), [0])
    assert len(parsed) == 1
    written(tmp_path, {name: {**coco(images), "annotations": []}})
    assert read_tracks(path, photo("0.jpg")) == []


def test_a_large_table_takes_a_few_times_its_size(tmp_path, video):
    """200 MB is the limit of a file, and 1 GB that of its memory."""
    video = copy(video)
    video.times, video.media = np.arange(1000) / 10, Media("clip.mp4", "video", 320, 180, 100.0)
    rows = (f"{frame},{id},100.25,50.25,30.5,40.5,0.93,-1,-1,-1\n" for frame in range(1000) for id in range(30))
    path = written(tmp_path, {"a.txt": "".join(rows)})
    tracemalloc.start()
    tracks = read_tracks(path, video)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(tracks) == 30 and peak < 4 * path.stat().st_size
