from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from relviz.scoring.spans import merge


def windows(starts):
    return np.array([(start / 2, start / 2 + 1) for start in starts])


def test_a_burst_becomes_one_span_and_a_steady_score_keeps_its_value():
    scores = np.full((20, 2), 0.01)
    scores[8:13, 0], scores[:, 1] = 0.9, 0.6
    spans = merge(windows(range(20)), scores)
    assert (spans.firsts.tolist(), spans.lasts.tolist()) == ([8, 0], [12, 19])
    assert spans.scores[0] > 0.6
    assert np.isclose(spans.scores[1], 0.6)


def test_no_span_crosses_a_gap():
    spans = merge(windows([0, 1, 2, 9, 10]), np.ones((5, 1)))
    assert list(zip(spans.firsts, spans.lasts, strict=True)) == [(0, 2), (3, 4)]


@given(arrays(np.float32, st.tuples(st.integers(1, 30), st.just(3)), elements=st.floats(0, 1, width=32)))
def test_spans_are_apart_and_cover_every_column(scores):
    spans = merge(windows(range(len(scores))), scores)
    assert set(spans.columns) == {0, 1, 2}
    assert ((spans.scores >= 0) & (spans.scores <= 1)).all()
    for (column, _, last), (other, first, _) in pairwise(zip(spans.columns, spans.firsts, spans.lasts, strict=True)):
        assert column != other or first > last + 1
