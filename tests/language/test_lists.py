import pytest

from relviz.errors import RelvizError
from relviz.language.lists import name_list, split_list

CLEAN = ["riding", "walking past"]


@pytest.mark.parametrize(
    "typed",
    [
        "riding, walking past",
        " riding ;walking   past;",
        "riding\r\n\r\nwalking past\nRiding",
        '["riding", "walking past"]',
        "- riding\n2. walking\u00a0past",
        ["riding", "walking past, RIDING"],
        "1 riding\n2 walking past",
        "riding, walkingPast",
    ],
)
def test_lists_as_people_type_them(typed):
    assert split_list(typed) == CLEAN


@pytest.mark.parametrize("entries", [["iPhone", "T-Shirt"], ["3d printer", "4k screen"], ["2 wheeler", "car"]])
def test_names_keep_their_own_capitals_and_numbers(entries):
    assert split_list(entries) == entries


def test_a_name_may_hold_a_negation_but_needs_letters():
    assert name_list("no parking sign, non-stick pan") == ["no parking sign", "non-stick pan"]
    with pytest.raises(RelvizError, match="cannot be read"):
        name_list("cup, ???")
