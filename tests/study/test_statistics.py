from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from relviz.study import statistics
from relviz.study.ratings import Rating
from relviz.study.rendering import as_html, as_text
from relviz.study.report import report

CORRECT = "predicate_correctness"
# Krippendorff, "Computing Krippendorff's Alpha-Reliability" (2011): four observers, twelve units, ordinal alpha 0.815.
PUBLISHED = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}


def table(by_rater, system="one"):
    return [
        Rating(f"item-{unit}", system, rater, CORRECT, int(value), f"clip-{unit}")
        for rater, values in by_rater.items()
        for unit, value in enumerate(values)
        if value != "."
    ]


def test_alpha_is_the_published_one():
    results = report(table(PUBLISHED))
    assert results["alpha"][CORRECT] == pytest.approx(0.815, abs=5e-4)
    assert results["agreement"][CORRECT]["items"] == 11


@given(st.lists(st.lists(st.integers(1, 5), min_size=2, max_size=5), min_size=1, max_size=8))
def test_alpha_is_its_definition(units):
    values = [value for unit in units for value in unit]
    assume(len(set(values)) > 1)

    def distance(one, other):
        between = sum(min(one, other) <= value <= max(one, other) for value in values)
        return (between - (values.count(one) + values.count(other)) / 2) ** 2

    def spread(group):
        return sum(distance(*pair) for pair in permutations(group, 2)) / (len(group) - 1)

    tallies = np.array([[unit.count(value) for value in range(1, 6)] for unit in units])
    alpha = statistics.ordinal_alpha(statistics.coincidences(tallies).sum(axis=0))
    assert alpha == pytest.approx(1 - sum(map(spread, units)) / spread(values))


@pytest.mark.parametrize(
    ("by_rater", "reason"),
    [({"A": "444", "B": "44."}, "Every paired rating is a 4"), ({"A": "12.", "B": "..3"}, "No item has ratings from")],
)
def test_an_undefined_alpha_says_why(by_rater, reason):
    results = report(table(by_rater))
    assert results["alpha"][CORRECT] is None
    assert reason in as_text(results)
    assert reason in as_html(results, "pilot")


def test_a_shared_item_counts_for_both_means_and_once_for_agreement():
    shared = [row._replace(system="two") for row in table(PUBLISHED) if row.item in ("item-5", "item-6")]
    results = report(table(PUBLISHED) + shared)
    assert results["alpha"] == report(table(PUBLISHED))["alpha"]
    assert results["means"]["two"][CORRECT]["mean"] == pytest.approx((1 + 2 + 3 + 4 + 4 * 4) / 8)
    assert results["means"]["one"][CORRECT]["ratings"] == results["counts"]["ratings"] == 41
    assert results["disputed"][0]["item"] == "item-5"
    assert results["disputed"][0]["systems"] == ["one", "two"]


def test_more_ratings_of_the_same_clips_do_not_narrow_the_interval():
    few = table({"A": "1524351423"})
    many = [row._replace(item=f"{row.item}-{copy}") for row in few for copy in range(20)]
    assert report(many)["means"]["one"][CORRECT]["interval"] == report(few)["means"]["one"][CORRECT]["interval"]


def test_intervals_cover_the_true_mean_with_few_clips():
    samples = np.random.default_rng(0).normal(3, 0.7, (300, 10))
    intervals = [statistics.mean_interval(sample, np.ones(10)) for sample in samples]
    assert 0.91 <= np.mean([low <= 3 <= high for low, high in intervals]) <= 0.98


@pytest.mark.parametrize(("clips", "tolerance"), [(9, 1e-12), (15, 0.015)])
def test_the_paired_test_is_scipys(clips, tolerance):
    differences = np.random.default_rng(1).integers(-4, 7, clips) / 3
    exact = stats.permutation_test([differences], np.mean, permutation_type="samples", n_resamples=np.inf)
    assert statistics.sign_flip_p(differences) == pytest.approx(exact.pvalue, abs=tolerance)


def test_systems_are_paired_by_clip():
    better = [row._replace(item=f"{row.item}b") for row in table({"A": "2345234"}, "better")]
    (test,) = report(better + table({"A": "123412"}, "worse"))["comparisons"]
    assert (test["systems"], test["clips"], test["difference"], test["p"]) == (["better", "worse"], 6, 1, 2 / 2**6)


def test_holm():
    assert statistics.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_no_ratings():
    assert "no ratings yet" in as_html(report([]), "pilot")
