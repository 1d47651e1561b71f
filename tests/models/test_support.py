import numpy as np
import pytest

from relviz.language.phrases import parse
from relviz.models.support import borne

TABLE = [100, 200, 500, 400]


@pytest.mark.parametrize(
    ("text", "subject", "allowed"),
    [
        ("in", [200, 250, 260, 300], True),
        ("in", [0, 0, 200, 260], False),
        ("sitting in", [0, 0, 200, 260], False),
        ("on", [200, 180, 260, 260], True),
        ("on top of", [200, 50, 300, 400], True),
        ("on", [200, 210, 300, 400], False),
        ("next to", [200, 210, 300, 400], True),
    ],
)
def test_the_boxes_bound_on_and_in(text, subject, allowed):
    share = borne([parse(text)], np.array([subject], float), np.array([TABLE], float))[0, 0]
    assert share > 0.9 if allowed else share < 0.1
