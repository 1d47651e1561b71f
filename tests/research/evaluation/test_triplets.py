import numpy as np
import pytest

from relviz.research.datasets.photo_scenes import photo_scene
from relviz.research.evaluation.frequency import FrequencyBaseline
from relviz.research.evaluation.photos import Benchmark
from relviz.research.evaluation.triplets import Ranking, annotated_pairs, hit_ranks, recalls
from tests.photo_support import photo

CUP, TABLE = ("cup", (100, 100, 139, 139)), ("table", (0, 120, 399, 399))
TRUTH = photo_scene("a.jpg", None, [(CUP, "on", TABLE), (CUP, "near", TABLE), (CUP, "on", TABLE)])


def ranking(*objects, pairs=((0, 1),)):
    return Ranking(photo(*objects).tracks, pairs, ["on", "near", "under"], np.tile([0.6, 0.3, 0.1], (len(pairs), 1)))


@pytest.mark.parametrize(
    ("task", "cup", "per_pair", "expected"),
    [
        ("predicate", CUP, 1, [0, np.inf, 0]),
        ("predicate", CUP, 3, [0, 1, 0]),
        ("relationship", CUP, 3, [0, 1, np.inf]),
        ("relationship", ("cup", (100, 100, 119, 139)), 1, [0, np.inf, np.inf]),
        ("relationship", ("cup", (100, 100, 118, 139)), 1, [np.inf] * 3),
        ("phrase", ("cup", (300, 100, 339, 139)), 1, [0, np.inf, np.inf]),
        ("phrase", ("bowl", CUP[1]), 3, [np.inf] * 3),
    ],
)
def test_hits(task, cup, per_pair, expected):
    assert hit_ranks(TRUTH, ranking(cup, TABLE), task, per_pair).tolist() == expected


def test_recall_pools_triplets_and_mean_recall_predicates():
    figures = recalls([TRUTH], [ranking(CUP, TABLE)], "predicate", seen={("cup", "on", "table")})
    assert figures["k=1 R@50"] == pytest.approx(200 / 3)
    assert (figures["mean k=1 R@50"], figures["zero-shot k=1 R@50"], figures["zero-shot k=all R@50"]) == (50, 0, 100)


def test_predictions_hold_the_best_hundred_and_every_pairs_best():
    scores = np.outer(0.5 ** np.arange(60), [1, 0.9, 0.8])
    records = Ranking(photo(CUP, TABLE).tracks, [(0, 1)] * 60, ["on", "near", "under"], scores).records()
    assert len(records) == 100 + (60 - 34)
    assert records[0] == {
        "subject": {"label": "cup", "box": list(CUP[1])},
        "predicate": "on",
        "object": {"label": "table", "box": list(TABLE[1])},
        "score": 1.0,
    }


def test_the_frequency_baseline_has_its_known_figures(data):
    vrd = Benchmark.vrd(data / "vrd")
    baseline = FrequencyBaseline(vrd.training, vrd.predicates)
    rankings = [baseline.rank(scene.objects, annotated_pairs(scene)) for scene in vrd.test]
    figures = recalls(vrd.test, rankings, "predicate", set(vrd.training))
    found = [figures[name] for name in ("k=1 R@50", "k=all R@100", "zero-shot k=1 R@50")]
    assert found == pytest.approx([52.58, 95.57, 7.19], abs=0.01)
