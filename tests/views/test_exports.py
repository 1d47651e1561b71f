import csv
import io
from dataclasses import replace

import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relviz.errors import RelvizError
from relviz.scene import SceneGraph
from relviz.views.exports import KINDS, export, suffix, to_csv, to_graphml
from tests.scenes import MARKUP, grey_media, photo_scene, video_scene


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scene", [video_scene(), photo_scene(), replace(photo_scene(), objects=(), relations=())])
def test_an_export_writes_its_one_file(scene, kind, tmp_path):
    path = tmp_path / "out" / f"result{suffix(scene, kind)}"
    export(scene, kind, path, grey_media(scene, tmp_path))
    assert list(path.parent.iterdir()) == [path]
    assert path.stat().st_size > 50 or (kind in ("mot", "vtt") and not scene.objects)


def test_json_reads_back(tmp_path):
    export(video_scene(), "json", tmp_path / "scene.json")
    assert SceneGraph.load(tmp_path / "scene.json").to_dict() == video_scene().to_dict()


def test_csv_has_a_row_for_each_relation():
    rows = list(csv.DictReader(io.StringIO(to_csv(video_scene()))))
    assert len(rows) == 4
    assert list(rows[1].values())[:10] == [
        "park.mp4",
        "dog",
        "chasing",
        "ball",
        "0.7",
        "2.000",
        "3.900",
        "true",
        "1",
        "2",
    ]


@pytest.mark.parametrize("words", ["=1+1", "+SUM(A1)", "@cmd", "-2+3"])
def test_no_csv_cell_is_a_formula(words):
    cells = [cell for row in csv.reader(io.StringIO(to_csv(video_scene(words, words, words)))) for cell in row]
    assert any(words in cell for cell in cells)
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_csv_beyond_ascii_is_marked_for_spreadsheets(tmp_path):
    export(video_scene("собака"), "csv", tmp_path / "scene.csv")
    assert (tmp_path / "scene.csv").read_text("utf-8").startswith("\ufeffmedia,")


def test_graphml_opens_in_networkx_with_markup_as_text():
    graph = networkx.parse_graphml(to_graphml(video_scene(MARKUP, MARKUP)))
    assert graph.is_directed()
    assert dict(graph.nodes(data="label")) == {"n0": "person 1", "n1": MARKUP, "n2": "ball", "n5": "person 2"}
    assert [edge["predicate"] for edge in graph["n0"]["n1"].values()] == [MARKUP, "riding"]
    assert graph["n1"]["n2"]["e1"] == {"predicate": "chasing", "score": 0.7, "start": 2.0, "end": 3.9, "novel": True}


@given(st.text(min_size=1))
def test_graphml_is_well_formed_for_any_words(words):
    assert networkx.parse_graphml(to_graphml(video_scene(words, words))).number_of_edges() == 4


@pytest.mark.parametrize(("kind", "message"), [("pdf", "choose from json"), ("overlay", "needs park.mp4")])
def test_what_cannot_be_exported_is_named(kind, message, tmp_path):
    with pytest.raises(RelvizError, match=message):
        export(video_scene(), kind, tmp_path / "out")
