"""Answers that must be right on real photos, through the shipped models."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from relviz import DEFAULT_MIN_SCORE, Track
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.vocabulary import ACTIONS
from relviz.scene import Fact
from tests.staged import clip, scores


@pytest.fixture(scope="module")
def sample(detector, data):
    return cache(lambda name: detector.analyze(data / "samples" / "photos" / f"{name}.jpg"))


def found(scene):
    return [(scene.tracks[r.subject].label, r.predicate, scene.tracks[r.object].label) for r in scene.relations]


@pytest.mark.parametrize(("name", "riders"), [("jockey", 1), ("riders_on_beach", 2)])
@pytest.mark.parametrize("predicate", ["sitting on", "above"])
def test_riders_sit_on_their_horses_and_are_above_them(detector, sample, name, riders, predicate):
    assert found(detector.score(sample(name), predicate)) == [("person", predicate, "horse")] * riders


@pytest.mark.parametrize("name", ["jockey", "riders_on_beach"])
def test_the_horse_is_the_larger(detector, sample, name):
    triplets = found(detector.score(sample(name), "larger than, smaller than", min_score=0.5))
    assert {("horse", "larger than", "person"), ("person", "smaller than", "horse")} <= set(triplets)
    assert ("person", "larger than", "horse") not in triplets


def test_a_jockey_with_the_users_own_boxes_wears_a_helmet_and_rides(detector, data, sample):
    (horse,), (person,) = ([t for t in sample("jockey").tracks if t.label == label] for label in ("horse", "person"))
    left, top, right, bottom = person.boxes[0]
    helmet = Track(9, "helmet", 1.0, np.zeros(1), np.array([[left, top, (left + right) / 2, 0.7 * top + 0.3 * bottom]]))
    analysis = detector.analyze(
        data / "samples/photos/jockey.jpg", tracks=[replace(person, label="jockey"), horse, helmet]
    )
    assert found(detector.score(analysis, "wearing")) == [("jockey", "wearing", "helmet")]
    assert ("jockey", "riding", "horse") in found(detector.score(analysis))


@pytest.mark.parametrize(
    ("name", "false"),
    [
        pytest.param("cat_and_bird_eating", ("cat", "eating", "bird"), marks=pytest.mark.xfail(reason="scores 0.11")),
        ("cat_and_bird_eating", ("bird", "eating", "cat")),
        ("skateboarder", ("person", "skiing on", "person")),
        ("cook_in_kitchen", ("person", "eating with", "oven")),
    ],
)
def test_what_the_object_cannot_do_is_not_found(detector, sample, name, false):
    assert false not in found(detector.score(sample(name), false[1], min_score=0.1))


def test_the_cat_eats_and_the_bird_takes_no_part(detector, sample):
    assert found(detector.score(sample("cat_and_bird_eating"), "eating")) == [("cat", "eating", "bowl")]


def test_the_rider_scores_far_above_the_onlooker(detector, sample):
    rider, onlooker, *_ = detector.score(sample("skateboarder"), "riding", min_score=0).relations
    assert rider.score > 0.8 and onlooker.score < 0.5


@pytest.mark.xfail(reason="the onlooker scores 0.35")
def test_the_onlooker_does_not_ride(detector, sample):
    scene = detector.score(sample("skateboarder"), "riding")
    (relation,) = scene.relations
    people = [track for track in scene.objects if track.label == "person"]
    assert relation.subject == min(people, key=lambda track: track.boxes[0, 1]).id


@pytest.mark.parametrize("label", ["cyclist", "woman", "young riders"])
def test_a_renamed_rider_scores_about_the_same(detector, sample, label):
    analysis = sample("cyclists_in_street")
    before = detector.score(analysis, "riding").relations[0]
    after = detector.score(analysis.renamed(before.subject, label), "riding").relations[0]
    assert (after.subject, after.object) == (before.subject, before.object)
    assert after.score == pytest.approx(before.score, abs=0.1)


@pytest.mark.parametrize("name", ["man_beside_car", "jockey", "cyclists_in_street"])
def test_the_first_screen_prunes_no_likely_action(detector, sample, name):
    typed, first_screen = detector.score(sample(name), ACTIONS, min_score=0.5), detector.score(sample(name))
    assert scores(typed) and scores(typed).keys() <= scores(first_screen).keys()


def test_without_knowledge_the_graph_is_never_read(detector, sample, monkeypatch):
    analyses = sample("jockey"), clip(("person", [260, 60, 380, 300], 50), ("horse", [160, 160, 500, 440], 50))
    informed = [detector.score(analysis, "riding") for analysis in analyses]
    for name in ("statistics", "instances_of", "facts_for", "only"):
        monkeypatch.delattr(KnowledgeGraph, name)
    for analysis, scene in zip(analyses, informed, strict=True):
        (with_facts,), (without,) = scene.relations, detector.score(analysis, "riding", knowledge=False).relations
        assert with_facts.facts and not without.facts and "knowledge" not in without.parts
        assert with_facts.score != without.score > DEFAULT_MIN_SCORE


@pytest.mark.parametrize("verb", ["vaulting", "feeding"])
def test_one_fact_of_the_users_raises_its_triplet_and_no_other(detector, sample, verb):
    scorer = detector.scorers["image"]
    graph = scorer.graph.with_facts([Fact("person", verb, "horse", 1, "user")])
    taught = replace(detector, scorers={"image": replace(scorer, graph=graph)})
    before, after = (system.score(sample("jockey"), [verb, "under"], min_score=0) for system in (detector, taught))
    old, new = (next(r for r in scene.relations if r.predicate == verb) for scene in (before, after))
    assert new.score / (1 - new.score) > 2 * old.score / (1 - old.score)
    assert new.facts[0].source == "user"
    assert after.relations[0].score == pytest.approx(before.relations[0].score, abs=0.02)
