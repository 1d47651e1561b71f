import pytest

from relviz.errors import RelvizError
from relviz.language.lists import read_list, split_list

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
    ],
)
def test_lists_as_people_type_them(typed):
    assert split_list(typed) == CLEAN


def test_a_list_saved_by_windows(tmp_path):
    path = tmp_path / "verbs.csv"
    path.write_bytes(b'\xef\xbb\xbfsep=;\r\n# mine\r\nPredicates;;\r\nriding;;\r\n"walking past";;\r\n')
    assert read_list(path) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"), [("riding".encode("utf-16"), "UTF-8"), (b" \n", "nothing"), (b"a" * 101, "limit")]
)
def test_a_bad_list_names_its_cause(tmp_path, content, cause):
    (tmp_path / "verbs.txt").write_bytes(content)
    with pytest.raises(RelvizError, match=cause):
        read_list(tmp_path / "verbs.txt")
