import pytest

import relviz
from relviz.errors import RelvizError
from relviz.knowledge.facts import read_facts
from relviz.limits import MAX_FACTS
from relviz.scene import Fact
from tests.photo_support import RIDER, photo


@pytest.mark.parametrize(
    "text",
    [
        "vet,examining,horse,2.5\ndog,guarding,sheep\n",
        "subject\tpredicate\tobject\tcount\nvet\texamining\thorse\t2.5\ndog\tguarding\tsheep\t\n",
        "\ufeffsep=;\r\nSubject;Predicate;Object;Count\r\nvet;examining;horse;2,5\r\n;;;\r\ndog ; guarding;sheep;1\r\n",
        "head,tail,relation,weight\nvet,horse,examining,2.500\ndog,sheep,guarding,1.0\n",
        "# mine\nsource,target,label,n\nvet,horse,examining,2.5\ndog,sheep,guarding,1\n",
        "Object name,subject_label,Predicates,source,Count\nhorse,vet,examining,me,2.5\nsheep,dog,guarding,me\n",
        'Farm,,,,\n\nNote,Object,Count,Relation,Subject\n"new, ok",horse,2.5,examining,vet\n,sheep,,guarding,dog',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "facts.csv").write_bytes(text.encode())
    assert read_facts(tmp_path / "facts.csv") == [
        Fact("vet", "examining", "horse", 2.5, "user"),
        Fact("dog", "guarding", "sheep", 1, "user"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,predicate,object\n", "holds no facts"),
        ("dog,guarding,sheep\ndog,barking\n", "row “dog, barking”: a fact needs"),
        ("predicate,object,count\nguarding,sheep,2", "no column named subject"),
        ("who,relation,whom\ndog,guarding,sheep", "no column named subject"),
        ("dog,guarding,sheep,1.875", "thousands separator"),
        ("dog,guarding,sheep,often", "must be a number"),
        ("dog,guarding,sheep,0", "must be a number above 0"),
        ('dog,guarding,sheep,"1,000"', "thousands separator"),
        ("horse,never rides,person", "negation"),
        ("dog,guarding,sheep\n" * (MAX_FACTS + 1), "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_table_gets_its_cause(tmp_path, text, message):
    (tmp_path / "facts.csv").write_text(text)
    with pytest.raises(RelvizError, match=message):
        read_facts(tmp_path / "facts.csv")


def test_a_weight_below_one_camel_case_and_things_that_sound_like_headings(tmp_path):
    (tmp_path / "facts.csv").write_text("dog,nextTo,target,0.875\nhead,above,tail,1.875\n")
    assert read_facts(tmp_path / "facts.csv") == [
        Fact("dog", "next to", "target", 0.875, "user"),
        Fact("head", "above", "tail", 1.875, "user"),
    ]


def test_a_loaded_fact_supports_its_triplet_and_no_other(tmp_path, detector):
    (tmp_path / "facts.csv").write_bytes(b"\xef\xbb\xbfSubject;Relation;Object;Count\r\nPerson;shoeing;horse;20\r\n")
    informed = relviz.load(device="cpu", facts=tmp_path / "facts.csv")
    before, after = (
        {
            (one.subject, one.predicate): one
            for one in model.score(photo(*RIDER), "shoeing, riding", min_score=0).relations
        }
        for model in (detector, informed)
    )
    assert after[10, "shoeing"].score > 1.5 * before[10, "shoeing"].score
    assert "user" in {fact.source for fact in after[10, "shoeing"].facts}
    assert after[10, "riding"].score == pytest.approx(before[10, "riding"].score, abs=0.02)
