from dataclasses import replace

import pytest

from relviz import Analysis, RelvizError, SceneGraph
from relviz.scene import Reading
from tests.scenes import video_scene

PARK = video_scene()
ANALYSIS = Analysis(
    PARK.media, tuple(replace(t, label="sports ball") if t.label == "ball" else t for t in PARK.objects)
)


def triplets(scene):
    return {(r.subject, r.predicate, r.object, r.start): pytest.approx(r.score, abs=1e-5) for r in scene.relations}


@pytest.mark.parametrize(
    ("entry", "predicate", "pairs"),
    [
        ("dog chasing ball", "chasing", {(1, 2)}),
        ("the ball is chased by an animal", "chased by", {(2, 1)}),
        ("person watching", "watching", {(0, 1), (0, 2), (0, 5), (5, 0), (5, 1), (5, 2)}),
        ("feeding a dog", "feeding", {(0, 1), (2, 1), (5, 1)}),
        ("dog chasing ball, person chasing dog", "chasing", {(1, 2), (0, 1), (5, 1)}),
    ],
)
def test_nouns_choose_pairs_and_change_no_score(detector, entry, predicate, pairs):
    scene, everything = (detector.score(ANALYSIS, typed, min_score=0) for typed in (entry, predicate))
    assert scene.predicates == (predicate,)
    expected = {key: score.expected for key, score in triplets(everything).items() if (key[0], key[2]) in pairs}
    assert expected and triplets(scene) == expected
    assert detector.score(ANALYSIS, entry, min_score=0, top=1).relations == scene.relations[:1]
    assert scene.describe(scene.relations[0]) in detector.score(ANALYSIS, entry, min_score=1).notes[-1]


def test_readings_are_kept_and_saved(detector):
    scene = detector.score(ANALYSIS, "Riding and feeding; a dog chases the ball")
    assert scene.predicates == ("Riding", "feeding", "chases")
    assert scene.readings[2] == Reading("a dog chases the ball", "dog", "chases", "ball")
    assert SceneGraph.from_json(scene.to_json()).readings == scene.readings


@pytest.mark.parametrize(
    ("entry", "note"),
    [
        ("pateando", "does not know “pateando”"),
        ("person riding horse", "No object was found for “horse”"),
        ("woman feeding dog", "“woman” stands for any person"),
        ("dog chasing dog", "No two objects of these kinds"),
        ("umbrella", "“umbrella” was read as a verb"),
    ],
)
def test_notes(detector, entry, note):
    assert note in " ".join(detector.score(ANALYSIS, entry).notes)


def test_rare_english_gets_no_note(detector):
    assert detector.read("tickling, dodging, sniffed by, luring, alongside, juggle, watch, ride").notes == ()


def test_nouns_that_the_detector_lacks_are_names_to_look_for(detector):
    entries = "man playing guitar, animal on bike, person holding kettle"
    assert detector.objects_for(entries, "kettle") == ["kettle", "guitar"]
    assert not detector.score(replace(ANALYSIS, looked_for=("Woman",)), "woman feeding dog", min_score=0).relations


def test_a_scene_graph_is_no_analysis(detector):
    with pytest.raises(RelvizError, match="not a SceneGraph"):
        detector.score(PARK)
