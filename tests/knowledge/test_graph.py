import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relviz.errors import RelvizError
from relviz.knowledge.graph import SHIPPED_GRAPH, SOURCES, KnowledgeGraph
from relviz.language.phrases import parse
from relviz.scene import Fact
from tests.photo_support import embedder, graph, phrases

LABELS = st.sampled_from(["person", "horse", "cell phone", "Dining_Table", "llama", "flumph", "jeans"])
TEXTS = st.sampled_from(["riding", "on", "left of", "pouring coffee into", "zorbing", "opposite", "standing beside"])


def pooled(statistics):
    """(pairs, 4, phrases): the logarithms of the loose probabilities, averaged over the channels."""
    return np.log(statistics.chances[:, 1].mean(axis=1))


def chance(subject, text, target, knowledge=None):
    return pooled((knowledge or graph()).statistics([(subject, target)], phrases(text), embedder()))[0, 0, 0]


@pytest.mark.parametrize("noun", ["cyclist", "skater", "chef", "man"])
def test_every_kind_of_person_is_a_person(noun):
    people = graph().nouns.taxonomy.words_for("person")
    assert noun in people and not {"bicycle", "horse"} & set(people)


def test_a_hidden_verb_leaves_no_fact():
    asked = phrases("riding", "riding in", "feeding")
    assert graph().instances_of(asked).all()
    assert graph().without_verbs({"riding"}).instances_of(asked).astype(bool).tolist() == [False, False, True]


def test_the_shipped_graph_is_small_and_larger_than_the_papers():
    sizes = graph().summary()
    assert sizes["objects"] >= 816 and sizes["predicates"] >= 113 and sizes["instances"] >= 219_506
    assert SHIPPED_GRAPH.stat().st_size < 5e6


@pytest.mark.parametrize(
    ("likely", "unlikely"),
    [
        ("person/riding/horse", "horse/riding/person"),
        ("person/feeding/horse", "person/feeding/bicycle"),
        ("person/throwing/frisbee", "person/rowing/frisbee"),
        ("person/rowing/boat", "person/throwing/boat"),
        ("person/talking on/cell phone", "person/talking on/sports ball"),
        ("cup/on/dining table", "dining table/on/cup"),
        ("person/riding on/llama", "person/reading/llama"),
        ("person/zorbing/cup", "cup/zorbing/person"),
    ],
)
def test_common_sense(likely, unlikely):
    assert chance(*likely.split("/")) > chance(*unlikely.split("/")) + 0.5


@settings(max_examples=15)
@given(st.lists(st.tuples(LABELS, LABELS), min_size=1, max_size=4), st.lists(TEXTS, min_size=1, max_size=4))
def test_statistics_are_probabilities_that_ignore_what_else_is_asked(pairs, texts):
    together = graph().statistics(pairs, phrases(*texts), embedder())
    alone = graph().statistics(pairs[-1:], phrases(texts[-1]), embedder())
    assert ((together.chances > 0) & (together.chances <= 1)).all()
    np.testing.assert_allclose(together.chances[-1, ..., -1], alone.chances[0, ..., 0], rtol=1e-3)


def test_what_a_subject_does_is_the_same_for_any_object():
    statistics = graph().statistics(
        [("dog", "sofa"), ("dog", "person"), ("cup", "person")], phrases("chasing"), embedder()
    )
    subject, target = pooled(statistics)[:, 1:3, 0].T
    assert subject[0] == subject[1] > subject[2]
    assert target[0] != target[1] == target[2]


def test_left_and_right_are_equally_likely():
    assert chance("car", "left of", "bus") == pytest.approx(chance("car", "right of", "bus"))


def test_facts_reach_kinds_of_a_label_and_similar_objects():
    facts = graph().facts("person", parse("ride_on"), "horse")
    assert {(fact.predicate, fact.object) for fact in facts} == {("riding", "horse")}
    assert "man" in {fact.subject for fact in facts}
    assert graph().facts("person", parse("riding"), "llama")[0].predicate == "riding"
    assert graph().facts("person", parse("zorbing"), "horse") == ()


def test_a_users_fact_about_a_class_covers_its_kinds_and_nothing_else():
    taught = graph().with_facts([Fact("Animals", "is saddled by", "person", 1, "user")])
    assert chance("man", "saddling", "horse", taught) > chance("man", "saddling", "horse") + 3
    assert taught.facts("man", parse("saddles"), "horse")[0] == Fact("person", "saddling", "animals", 1, "user")
    for triplet in (("horse", "saddling", "man"), ("man", "saddling", "cup"), ("man", "riding", "horse")):
        assert chance(*triplet, taught) == pytest.approx(chance(*triplet), abs=0.05)


def test_facts_can_be_taken_away_and_sources_left_out():
    vrd = graph().only(["vrd"])
    fact = vrd.facts("person", parse("riding"), "horse")[0]
    assert fact.source == "vrd"
    assert set(vrd.edges[:, 3]) == {SOURCES.index("vrd")} != set(graph().edges[:, 3])
    assert fact not in vrd.with_facts([fact._replace(instances=-fact.instances)]).facts(
        "person", parse("ride"), "horse"
    )


def test_saving_and_loading(tmp_path):
    small = graph().only(["vidor"])
    small.save(tmp_path / "small.graph")
    loaded = KnowledgeGraph.load(tmp_path / "small.graph")
    assert chance("child", "hugging", "toy", loaded) == pytest.approx(chance("child", "hugging", "toy", small))
    (tmp_path / "notes.npz").write_text("subject,predicate,object")
    with pytest.raises(RelvizError, match="not a knowledge graph"):
        KnowledgeGraph.load(tmp_path / "notes.npz")
