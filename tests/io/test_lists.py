import pytest

from relviz.errors import RelvizError
from relviz.io.lists import read_classes, read_list

CLEAN = ["riding", "next to", "on"]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("txt", "riding, next to\non"),
        ("csv", '\ufeffsep=;\r\n# mine\r\nPredicates;;\r\nriding;;\r\n"next to";;\r\non;;\r\n'),
        ("txt", "My verbs\n\nPredicates:\nriding\nnext to\non"),
        ("txt", "riding\nnextTo\non"),
        ("txt", "__background__\nriding\nnext to\non"),
        ("txt", "1 riding\n2 next to\n3 on"),
        ("txt", "Relations\n0: riding\n1: next to\n5: on"),
        ("txt", "riding 0\nnext to 1\non 2"),
        ("txt", "c000 riding\nc001 next to\nc002 on"),
        ("tsv", "riding\t310\nnext to\t12\non\t12"),
        ("csv", "/m/01g3,riding\n/m/0bt9,next to\n/m/04yx,on"),
        ("csv", "no.,phrase\n1,riding\n2,next to\n3,on"),
        ("csv", "predicate,notes\nriding,keep\nnext to,check later\non"),
        ("csv", "My list,,\nclass_id,kind,Class name\n1,verb,riding\n2,place,next to\n3,place,on"),
        ("csv", "LabelName,DisplayName\n/m/01g3,riding\n/m/0bt9,next to\n/m/04yx,on"),
        ("json", '["riding", "next to", "on"]'),
        ("json", '{"riding": 1, "next to": 2, "on": 3}'),
        ("json", '{"objects": ["dog"], "predicates": {"1": "riding", "2": "next to", "3": "on"}}'),
        ("json", '[{"id": 1, "name": "riding"}, {"id": 2, "name": "nextTo"}, {"id": 3, "name": "on"}]'),
        ("yaml", "nc: 3\nnames:\n  0: riding\n  1: next to\n  2: on"),
        ("pbtxt", 'item {\n name: "riding"\n id: 1\n}\nitem { id: 2 name: \'next to\'}\nitem { name: "on" }'),
    ],
)
def test_lists_as_people_save_them_and_data_sets_ship_them(tmp_path, suffix, text):
    (path := tmp_path / f"verbs.{suffix}").write_bytes(text.encode())
    assert read_list(path) == CLEAN


def test_an_entry_that_sounds_like_a_heading_stays(tmp_path):
    (path := tmp_path / "things.txt").write_text("bottle\nlabel\ncap")
    assert read_list(path) == ["bottle", "label", "cap"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "riding".encode("utf-16"), "UTF-8"),
        ("a.txt", b" \n", "nothing"),
        ("a.txt", b"a" * 101, "limit"),
        ("a.json", b'{"version": "one", "items": [[1]]}', "neither a list"),
        ("a.yaml", b"names: [riding", "not valid YAML"),
    ],
)
def test_a_bad_list_names_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RelvizError, match=cause):
        read_list(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "classes"),
    [
        ("labels.txt", "dog\r\ndog\r\n\r\n", {1: "dog", 2: "dog"}),
        ("labels.txt", "player 1\nplayer 2", {1: "player 1", 2: "player 2"}),
        ("labels.txt", "0 dog\n7 cat", {0: "dog", 7: "cat"}),
        ("data.yaml", "names: ['dog', 'no']", {0: "dog", 1: "no"}),
        ("data.yaml", "names: ['7', '9']", {0: "7", 1: "9"}),
    ],
)
def test_classes_keep_their_numbers(tmp_path, name, text, classes):
    (tmp_path / name).write_text(text)
    assert read_classes(tmp_path / name, 1) == classes
