from dataclasses import replace

import numpy as np
import pytest

from relviz.io.files import ASSETS
from relviz.views import heatmap
from tests.scenes import photo_scene, real_clip, traces, video_scene

KEYS = {
    "Score": "score",
    "DRP prompts": "dynamic",
    "Static CLIP prompts": "static",
    "Pixels": "pixels",
    "Proposal": "proposal",
    "Fusion": "fusion",
    "Knowledge": "knowledge",
}


def by_title(figures):
    return {figure.layout.meta["title"]: figure for figure in figures}


def computed(scene, pair, predicate, key):
    """The model's value for a triplet, in the window where that triplet scored best."""
    [trace] = [trace for trace in scene.traces if [trace.subject, trace.object] == list(pair)]
    column = scene.predicates.index(predicate)
    return trace.values[key][trace.values["score"][:, column].argmax(), column]


def check_overview(scene):
    figures = by_title(heatmap.overview(scene))
    for title, figure in figures.items():
        meta = figure.layout.meta
        for pair, row in zip(meta["pairs"], figure.data[0].z, strict=True):
            for predicate, cell in zip(meta["predicates"], row, strict=True):
                if title in KEYS:
                    value = computed(scene, pair, predicate, KEYS[title])
                else:
                    value = computed(scene, pair, predicate, "dynamic") - computed(scene, pair, predicate, "static")
                assert cell is None if np.isnan(value) else cell == pytest.approx(value, abs=1e-5)
    return figures


@pytest.mark.parametrize(
    ("name", "titles"),
    [
        ("clip.mp4", {"Score", "DRP prompts", "Static CLIP prompts", "DRP − static"}),
        ("coffee.jpg", {"Score", "Proposal", "Fusion", "Knowledge"}),
    ],
)
def test_cells_are_what_the_real_model_computed(detector, name, titles, tmp_path):
    source = real_clip(tmp_path / name) if name.endswith(".mp4") else ASSETS / name
    scene = detector.score(detector.analyze(source), ["holding", "next to", "on"], min_score=0)
    figures = check_overview(scene)
    assert titles <= figures.keys()
    meta, best = figures["Score"].layout.meta, scene.relations[0]
    row = figures["Score"].data[0].z[meta["pairs"].index([best.subject, best.object])]
    assert row[meta["predicates"].index(best.predicate)] >= best.score - 1e-4


def test_scales_are_honest_and_labelled():
    cells = {title: figure.data[0] for title, figure in check_overview(video_scene()).items()}
    ranges = {title: (cell.zmin, cell.zmax) for title, cell in cells.items()}
    assert ranges["Score"] == (0, 1)
    assert ranges["DRP prompts"] == ranges["Static CLIP prompts"]
    assert ranges["DRP − static"][0] == -ranges["DRP − static"][1]
    for cell in cells.values():
        assert cell.zmin - 1e-5 <= np.min(cell.z) <= np.max(cell.z) <= cell.zmax + 1e-5
        assert cell.colorbar.title.text


def test_a_pair_has_its_scores_by_time_and_the_three_similarities():
    scene = video_scene()
    figures = by_title(heatmap.pair_figures(scene, 1, 2))
    [cells] = figures["Predicates by time"].data
    columns = [scene.predicates.index(predicate) for predicate in cells.y]
    np.testing.assert_allclose(cells.z, scene.traces[1].values["score"][:, columns].T, atol=1e-5)
    assert cells.x == (0, 0.75, 1.25, 1.75, 2.25, 2.75, 3.25, 4)
    for bars, key in zip(figures["Three similarities"].data, ["dynamic", "static", "prompt"], strict=True):
        assert bars.x == pytest.approx([computed(scene, (1, 2), predicate, key) for predicate in bars.y], abs=1e-5)


def test_a_pause_between_windows_stays_empty():
    scene = video_scene()
    scene = replace(scene, traces=traces([(0, 1)], [(0.0, 1.0), (3.0, 4.0)], scene.predicates, ["score"]))
    [figure] = heatmap.pair_figures(scene, 0, 1)
    assert figure.data[0].x == (0, 1, 3, 4)
    assert [cell is None for cell in figure.data[0].z[0]] == [False, True, False]


def test_a_photo_has_parts_and_no_time():
    assert list(by_title(heatmap.pair_figures(photo_scene(), 0, 1))) == ["Three parts"]


def test_a_long_vocabulary_is_cut_and_says_so():
    predicates = tuple(f"word {index}" for index in range(40))
    scene = replace(photo_scene(), predicates=predicates, traces=traces([(0, 1)], [(0, 0)], predicates, ["score"]))
    meta = check_overview(scene)["Score"].layout.meta
    assert meta["predicates"][0] == predicates[scene.traces[0].values["score"].argmax()]
    assert f"best {heatmap.MAX_COLUMNS} of 40" in meta["caption"]


def test_a_scene_without_traces_has_no_figures():
    scene = replace(video_scene(), traces=())
    assert heatmap.overview(scene) == heatmap.pair_figures(scene, 0, 1) == []
