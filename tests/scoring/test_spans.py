from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from relviz.scoring.spans import merge


def windows(starts):
    return np.array([(start / 2, start / 2 + 1) for start in starts])


def likely(spans, column=0):
    """(start, end, score) of the spans that reach the default threshold."""
    chosen = (spans.columns == column) & (spans.scores >= 0.3)
    return np.transpose([spans.starts[chosen], spans.ends[chosen], spans.scores[chosen]])


def test_a_burst_becomes_one_span_and_a_steady_score_keeps_its_value():
    scores = np.full((20, 2), 0.01)
    scores[8:13, 0], scores[:, 1] = 0.9, 0.6
    spans = merge(windows(range(20)), scores)
    assert likely(spans) == pytest.approx(np.array([[4.25, 6.75, 0.82]]), abs=0.02)
    assert likely(spans, 1) == pytest.approx(np.array([[0, 10.5, 0.6]]))


@pytest.mark.parametrize("repeats", [2, 90])
def test_an_event_scores_the_same_however_often_it_recurs(repeats):
    period = np.full((40, 1), 0.02)
    period[16:24] = 0.8
    once, often = (likely(merge(windows(range(40 * count)), np.tile(period, (count, 1)))) for count in (1, repeats))
    assert often == pytest.approx(once + np.outer(np.arange(repeats), [20, 20, 0]))


def test_a_weak_event_is_found_after_a_strong_one_and_a_wavering_one_stays_whole():
    scores = np.r_[[0.95] * 6, [0.0] * 10, np.tile([0.38, 0.38, 0.38, 0.24], 5), [0.0] * 4][:, None]
    assert likely(merge(windows(range(40)), scores))[:, :2] == pytest.approx(
        np.array([[0, 3.25], [8.5, 17.75]]), abs=0.3
    )


def test_no_span_crosses_a_gap():
    spans = merge(windows([0, 1, 2, 9, 10]), np.ones((5, 1)))
    assert list(zip(spans.firsts, spans.lasts, strict=True)) == [(0, 2), (3, 4)]


@given(arrays(np.float32, st.tuples(st.integers(1, 30), st.just(3)), elements=st.floats(0, 1, width=32)))
def test_spans_are_apart_and_cover_every_column(scores):
    spans = merge(windows(range(len(scores))), scores)
    assert set(spans.columns) == {0, 1, 2}
    assert ((spans.scores >= 0) & (spans.scores <= 1)).all()
    for (column, _, end), (other, start, _) in pairwise(
        sorted(zip(spans.columns, spans.starts, spans.ends, strict=True))
    ):
        assert column != other or start >= end
