import pytest

from relviz.errors import RelvizError
from relviz.io.clock import seconds


@pytest.mark.parametrize(
    ("typed", "time"),
    [
        (None, None),
        (" ", None),
        ("0", 0),
        (" 90 ", 90),
        ("1,5 s", 1.5),
        (".5", 0.5),
        ("1:30", 90),
        ("1:02:03.5", 3723.5),
    ],
)
def test_times_as_people_type_them(typed, time):
    assert seconds(typed) == time


@pytest.mark.parametrize("typed", ["-1", "nan", "1:", "soon", "1:2:3:4", "1e9"])
def test_what_is_no_time_is_named(typed):
    with pytest.raises(RelvizError, match="is not a time"):
        seconds(typed)
