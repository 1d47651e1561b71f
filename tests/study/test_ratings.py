import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relviz.errors import RelvizError
from relviz.study.ratings import Rating, read_csv, to_csv
from relviz.study.report import report

ROWS = [
    Rating(f"item-{item}", system, rater, "contextual_relevance", value, f"clip {item % 3}.mp4", comment=comment)
    for item, system in enumerate(["=ours", "thérs"] * 3)
    for rater, value, comment in [("@ann", 1 + item % 5, ""), ("Bo, B", 3, '-a; "b",\nc'), ("Cy", None, "")]
]
HEADER = "item,system,annotator,criterion,rating\n"


def saved(tmp_path, text):
    (tmp_path / "ratings.csv").write_bytes(text.encode())
    return tmp_path / "ratings.csv"


def rewritten(change=lambda rows: rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(change(list(csv.reader(io.StringIO(to_csv(ROWS))))))
    return out.getvalue()


def test_no_cell_is_a_formula():
    assert not [cell for row in csv.reader(io.StringIO(to_csv(ROWS))) for cell in row if cell.startswith(tuple("=+-@"))]


@pytest.mark.parametrize(
    "text",
    [
        to_csv(ROWS),
        "\ufeff" + rewritten(delimiter=";"),
        rewritten(delimiter="\t", quoting=csv.QUOTE_ALL),
        rewritten(lambda rows: [["My study"], [], *rows, [""] * 14]),
        rewritten(lambda rows: [[cell.title() for cell in rows[0]], *rows[:0:-1]]),
        rewritten(lambda rows: [["", *row[::-1], ""] for row in rows]),
        rewritten(lambda rows: [[cell.removeprefix("'") for cell in row] for row in rows]),
        rewritten(lambda rows: [[f"{cell},00" if cell.isdigit() else cell for cell in row] for row in rows]),
        rewritten(lambda rows: rows + rows),
        to_csv(ROWS).replace("é", "e\N{COMBINING ACUTE ACCENT}", 1),
    ],
    ids=[
        "clean",
        "semicolons",
        "tabs",
        "title",
        "sorted",
        "columns",
        "unguarded",
        "decimals",
        "pasted twice",
        "accent",
    ],
)
def test_a_table_saved_again_gives_the_same_report(tmp_path, text):
    assert report(read_csv(saved(tmp_path, text))) == report(ROWS)


def test_the_five_columns_are_enough(tmp_path):
    results = report(read_csv(saved(tmp_path, rewritten(lambda rows: [row[:5] for row in rows]))))
    assert results["alpha"] == report(ROWS)["alpha"]
    assert "no clip column" in results["notes"][0]
    assert results["comparisons"][0]["p"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,system,criterion,rating\n", "no column named annotator"),
        ("", "no column named item"),
        (HEADER + "1,a,ann,predicate_correctness,6", "rating “6”"),
        (HEADER + "1,a,ann,predicate_correctness,3.5", "rating “3.5”"),
        (HEADER + "1,a,ann,predicate_correctness,3,5", "more cells than columns"),
        (HEADER + "1,a,ann,beauty,3", "criterion that is none of"),
        (HEADER + "1,,ann,predicate_correctness,3", "has no system"),
        (HEADER + "1,a,ann,predicate_correctness,3\n1,b,ann,predicate_correctness,4", "two different ratings"),
        (HEADER + "1,a,ann,predicate_correctness,3\n2,A,ann,predicate_correctness,4", "spells one system in two ways"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    with pytest.raises(RelvizError, match=message):
        read_csv(saved(tmp_path, text))


@given(st.data())
def test_a_mutated_table_gives_a_report_or_a_clear_error(tmp_path_factory, draws):
    text = to_csv(ROWS)
    at = draws.draw(st.integers(0, len(text)))
    text = text[:at] + draws.draw(st.text(',;"\n\r\0 05x', max_size=4)) + text[at + draws.draw(st.integers(0, 9)) :]
    try:
        assert report(read_csv(saved(tmp_path_factory.mktemp("mutated"), text)))["counts"]["ratings"] <= 18
    except RelvizError as error:
        assert "ratings.csv" in str(error)
