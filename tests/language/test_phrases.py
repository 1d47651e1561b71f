import pytest
from hypothesis import given
from hypothesis import strategies as st

from relviz.errors import RelvizError
from relviz.language.phrases import check, parse
from relviz.language.verbs import gerund


@pytest.mark.parametrize(
    ("text", "wordings"),
    [
        ("riding", ["ride", "rides", "Riding", "is riding", "ride_on", "rode", " RIDING  a ", "to ride"]),
        ("left of", ["left", "left of", "to the left of", "on the left side of", "is on the left of"]),
        ("standing in front of", ["stand_front", "stands in the front of", "stood in front of"]),
        ("running away from", ["run_away", "quickly running away from", "ran away from"]),
        ("pouring coffee into", ["pours coffee into", "is pouring the coffee into"]),
        ("moving toward", ["approaching", "move_toward", "moves towards"]),
        ("taller than", ["taller", "is taller than"]),
        ("sauteing", ["sautéing"]),
    ],
)
def test_wordings_agree(text, wordings):
    assert {(parse(wording).text, parse(wording).swapped) for wording in wordings} == {(text, False)}


@pytest.mark.parametrize(
    ("typed", "text", "swapped"),
    [
        ("ridden by", "riding", True),
        ("is being fed by", "feeding", True),
        ("looked at by", "looking at", True),
        ("hit by", "hitting", True),
        ("parked by", "parking by", False),
        ("walking by", "walking by", False),
    ],
)
def test_passives_swap_the_roles(typed, text, swapped):
    assert (parse(typed).text, parse(typed).swapped) == (text, swapped)


@pytest.mark.parametrize(
    ("typed", "verb", "spatial"),
    [
        ("beside", "", "next to"),
        ("sitting on", "sitting", "on"),
        ("talking on", "talking", ""),
        ("playing with", "playing", ""),
        ("swim_with", "swimming", "with"),
        ("walking by", "walking", "past"),
        ("eating under", "eating", "beneath"),
    ],
)
def test_verb_and_place(typed, verb, spatial):
    assert (parse(typed).verb, parse(typed).spatial) == (verb, spatial)


@pytest.mark.parametrize(
    "forms",
    ["sit sits sat sitting", "carry carries carried carrying", "tie ties tied tying", "push pushes pushed pushing",
     "feed feeds fed feeding", "swing swings swung swinging", "use uses used using", "pet pets petted petting"],
)  # fmt: skip
def test_every_form_of_a_verb_has_one_gerund(forms):
    assert {gerund(form) for form in forms.split()} == {forms.split()[-1]}


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("not riding", "negation"),
        ("isn’t holding", "negation"),
        ("骑", "English"),
        ("🐎", "English"),
        ("123", "English"),
    ],
)
def test_what_clip_cannot_read_is_refused(typed, cause):
    with pytest.raises(RelvizError, match=cause):
        check(parse(typed))


@given(st.text(max_size=40))
def test_any_text_parses_and_is_echoed(text):
    assert parse(text).typed == text


def test_mirroring_swaps_only_left_and_right():
    assert [parse(text).mirrored().text for text in ("walk_left", "right of", "behind")] == [
        "walking right of",
        "left of",
        "behind",
    ]
