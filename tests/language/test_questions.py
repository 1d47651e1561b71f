import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relviz.errors import RelvizError
from relviz.knowledge.dictionary import dictionary_of
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.questions import read_entry
from relviz.language.vocabulary import DEFAULTS

GRAPH = KnowledgeGraph.load()
DICTIONARY = dictionary_of(GRAPH)


def read(entry):
    return " + ".join("|".join(reading[1:]) for reading in read_entry(entry, DICTIONARY))


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("person holding cup", "person|holding|cup"),
        ("A dog chases the ball.", "dog|chases|ball"),
        ("holding a cup", "|holding|cup"),
        ("dog chasing", "dog|chasing|"),
        ("cup held by person", "cup|held by|person"),
        ("the cup is being held by someone", "cup|held by|person"),
        ("people ride bikes", "person|ride|bikes"),
        ("person is riding a horse", "person|riding|horse"),
        ("riding horse", "|riding|horse"),
        ("cup on table", "cup|on|table"),
        ("book on table", "book|on|table"),
        ("cup on", "cup|on|"),
        ("on the table", "|on|table"),
        ("next to a car", "|next to|car"),
        ("dog next to car", "dog|next to|car"),
        ("cat to the left of the dog", "cat|to the left of|dog"),
        ("cat left of dog", "cat|left of|dog"),
        ("person in front of bus", "person|in front of|bus"),
        ("horse larger than dog", "horse|larger than|dog"),
        ("teddy bear on bed", "teddy bear|on|bed"),
        ("dining table behind potted plant", "dining table|behind|potted plant"),
        ("potted plant on dining table", "potted plant|on|dining table"),
        ("person talking on cell phone", "person|talking on|cell phone"),
        ("person watching tv", "person|watching|tv"),
        ("person drinks from cup", "person|drinks from|cup"),
        ("person waters plant", "person|waters|plant"),
        ("dog stands behind person", "dog|stands behind|person"),
        ("stand behind person", "|stand behind|person"),
        ("person pouring coffee into cup", "person|pouring coffee into|cup"),
        ("person shaking hands with person", "person|shaking hands with|person"),
        ("person taking photos with", "person|taking photos with|"),
        ("person pateando ball", "person|pateando|ball"),
        ("roomba pushing ball", "roomba|pushing|ball"),
        ("holding a theremin", "|holding|theremin"),
        ("person holding something", "person|holding|"),
        ("When does the dog touch the ball?", "dog|touch|ball"),
        ("Who is holding the cup?", "person|holding|cup"),
        ("What is the dog chasing?", "dog|chasing|"),
        ("Is the man riding a horse?", "man|riding|horse"),
        ("show me every moment where a person holds a cup", "person|holds|cup"),
        ("find a dog on a couch", "dog|on|couch"),
        ("dog trying to catch ball", "dog|trying to catch|ball"),
        ("person talking to dog", "person|talking to|dog"),
        ("riding and feeding", "|riding| + |feeding|"),
        ("on or under", "|on| + |under|"),
        ("person riding and feeding a horse", "person|riding|horse + person|feeding|horse"),
        ("person holding cup or bottle", "person|holding|cup + person|holding|bottle"),
        ("cat or dog on couch", "cat|on|couch + dog|on|couch"),
        ("person holding cup and dog chasing ball", "person|holding|cup + dog|chasing|ball"),
    ],
)
def test_triplets(entry, expected):
    assert read(entry) == expected


WHOLE = """pouring coffee into, shaking hands with, taking photos with, shaking hands, Next to, is riding, ridden by
jumping up and down on, slowly passing, picking up, hold_hand_of, shake_hand_with, wave_hand_to, play(instrument)
park next, skate on, sleep next to, on the top of, in the front of, has as a part, at the edge of, in the middle of
facing away from, at the back of, parallel to, part of, walk left, stand front, fly with, larger, watch, to ride
pour coffee into, giving a high five to, has been fed by, is next to, attach to, face to face with, touch, in between
high-fiving, trying to catch, brushing teeth, standing in line behind, making eye contact with"""


def test_predicates_stay_whole():
    entries = [entry.strip() for entry in WHOLE.replace("\n", ",").split(",")]
    entries += [*DEFAULTS["video"], *(text for text, _, _ in GRAPH.predicates.entries if "something" not in text)]
    assert not misread(entries)


def test_the_benchmarks_predicates_stay_whole(data):
    scenes = [json.loads(line) for name in ("vcoco", "vsr") for line in (data / name / "scenes.jsonl").open()]
    rows = [row for scene in scenes for key in ("relations", "triplets", "statements") for row in scene.get(key, ())]
    entries = {row["predicate"] if isinstance(row, dict) else row[1] for row in rows}
    entries |= set(json.loads((data / "vrd" / "predicates.json").read_bytes()))
    entries |= {line.split("\t")[1] for line in (data / "knowledge" / "vidor_triplets.tsv").read_text().splitlines()}
    entries |= {
        name
        for names in json.loads((data / "vidvrd/splits.json").read_bytes())["predicates"].values()
        for name in names
    }
    assert len(entries) > 250 and not misread(entries)


def misread(entries):
    return ", ".join(f"{entry}: {read(entry)}" for entry in entries if read(entry) != f"|{entry}|")


@pytest.mark.parametrize(
    "entry",
    [
        "Why does the dog chase the ball?",
        "a dog",
        "tennis racket",
        "person 1 holding cup 2",
        "cat and dog",
        "a man in a hat riding a horse",
        "dog chasing cat chasing mouse",
        "person holding a cup while walking",
    ],
)
def test_other_sentences_are_refused_with_an_example(entry):
    with pytest.raises(RelvizError, match="a dog chases the ball"):
        read(entry)


@given(
    st.lists(st.sampled_from("a the dog is and on left of chasing who what when cup held by it".split()), min_size=1)
)
def test_any_words_are_read_or_refused(words):
    try:
        assert all(reading.predicate for reading in read_entry(" ".join(words), DICTIONARY))
    except RelvizError as error:
        assert "cannot be read" in str(error)


@pytest.mark.parametrize(
    ("label", "noun", "expected"),
    [
        *((label, noun, True) for label, noun in [("bicycle", "bikes"), ("sports ball", "ball"), ("dog", "animal")]),
        *((label, noun, True) for label, noun in [("cell phone", "phone"), ("tv", "television"), ("pizza", "food")]),
        *((label, noun, True) for label, noun in [("banana", "fruit"), ("couch", "sofa"), ("Zorb", "zorbs")]),
        *((label, noun, False) for label, noun in [("hot dog", "dog"), ("teddy bear", "bear"), ("person", "animal")]),
    ],
)
def test_kinds(label, noun, expected):
    assert DICTIONARY.is_kind(label, noun) == expected
