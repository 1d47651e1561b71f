import json
import random
from contextlib import suppress

import numpy as np
import pytest

from relviz.analysis import Camera
from relviz.errors import RelvizError
from relviz.io.tables import read_table, write_csv
from relviz.scene import SceneGraph, Track
from relviz.views.explorer import view
from relviz.views.exports import export
from relviz.views.overlay import Painter
from tests.mutations import mutated
from tests.scenes import video_scene

VERSION_1 = """{"format": "relviz", "version": 1,
 "media": {"name": "clip.mp4", "kind": "video", "width": 1280, "height": 720, "duration": 9.6},
 "objects": [{"id": 0, "label": "person", "score": 0.99, "times": [0.0, 0.5], "boxes": [[1, 2, 3, 4], [2, 2, 4, 4]]},
             {"id": 1, "label": "horse", "score": 0.9, "times": [0.0], "boxes": [[1, 2, 3, 4]]}],
 "relations": [{"subject": 0, "predicate": "riding", "object": 1, "score": 0.91,
                "start": 0.0, "end": 6.5, "novel": false}]}"""


def test_version_1_opens():
    scene = SceneGraph.from_json(VERSION_1)
    assert scene.describe(scene.relations[0]) == "person riding horse (0.91)"
    assert scene.objects[0].boxes_at(0.25).tolist() == [1.5, 2, 3.5, 4]


def test_a_saved_scene_opens_whole(tmp_path):
    scene = video_scene(label="Hund, „groß“")
    scene.save(tmp_path / "scene.json")
    assert SceneGraph.load(tmp_path / "scene.json").to_dict() == scene.to_dict()


def test_an_outline_is_saved_and_checked():
    saved = json.loads(VERSION_1)
    saved["objects"][0]["outline"] = [[0, 0], [1, 0.25], [0.5, 1]]
    objects = SceneGraph.from_dict(saved).to_dict()["objects"]
    assert objects[0]["outline"] == saved["objects"][0]["outline"] and "outline" not in objects[1]
    saved["objects"][0]["outline"][1] = [120, 30]
    with pytest.raises(RelvizError, match="outline"):
        SceneGraph.from_dict(saved)


def test_relations_that_were_edited_out_of_order_come_best_first():
    saved = video_scene().to_dict()
    saved["relations"].reverse()
    assert [relation.score for relation in SceneGraph.from_dict(saved).filtered(top=2).relations] == [0.9, 0.7]


def test_a_newer_format_is_named():
    with pytest.raises(RelvizError, match="newer relviz"):
        SceneGraph.from_json(VERSION_1.replace('"version": 1', '"version": 2'))


def test_mutated_scenes_can_be_shown_or_give_a_clear_error(tmp_path):
    generator, opened = random.Random(0), 0
    for _ in range(400):
        with suppress(RelvizError):
            scene = SceneGraph.from_json(json.dumps(mutated(video_scene().to_dict(), generator)))
            for kind in ("json", "csv", "graphml"):
                export(scene, kind, tmp_path / "export")
            json.dumps(view(scene, {}), allow_nan=False)
            Painter(scene).draw(np.zeros((36, 64, 3), np.uint8), 2.0)
            opened += 1
    assert 0 < opened < 400


def test_a_predicate_that_holds_nowhere_is_not_found():
    scene = video_scene().filtered(0.3, top=2)
    assert [relation.score for relation in scene.relations] == [0.9, 0.7]
    assert scene.notes == ("“riding” was not found; the nearest miss is person 1 riding dog (0.04).",)


def test_a_track_is_out_of_view_in_a_long_pause():
    track = Track(0, "dog", 1.0, np.array([0, 0.1, 0.2, 5, 5.1]), np.ones((5, 4)))
    assert np.isnan(track.boxes_at([-1, 0.15, 2, 5, 6])[:, 0]).tolist() == [True, False, True, False, True]


def test_a_pan_is_taken_out():
    camera, times = Camera(np.array([0.0, 1]), np.array([[1.0, 0, 0], [1, 100, 0]])), np.array([0.0, 1])
    parked = np.array([[200.0, 0, 250, 50], [100, 0, 150, 50]])
    assert camera.steady(parked, times, np.array([0.5])).tolist() == [[150, 0, 200, 50]] * 2


def test_text_stays_text_in_a_spreadsheet_and_comes_back(tmp_path):
    text = write_csv([["=1+1", "@a", -2]])
    (tmp_path / "t.csv").write_text(text)
    assert text.strip() == "'=1+1,'@a,-2"
    assert read_table(tmp_path / "t.csv") == [["=1+1", "@a", "-2"]]
