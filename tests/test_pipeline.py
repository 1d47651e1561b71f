from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import relviz
from relviz.analysis import Camera
from relviz.errors import RelvizError
from relviz.language.phrases import parse
from relviz.limits import MAX_PREDICATES
from relviz.models import checkpoint
from relviz.models.probes import Probes, ProbesConfig
from relviz.pipeline import _default_backbone
from tests.staged import clip, scores

TYPED = "riding, feeding, kicking, playing with, sitting on"
WALKER, CAR = ("person", [200, 300, 290, 560], 150), ("car", [800, 380, 1200, 560], 0)


@pytest.fixture(scope="module")
def jockey(detector, data):
    return detector.analyze(data / "samples" / "photos" / "jockey.jpg")


def triplets(scene):
    return [(scene.tracks[r.subject].label, r.predicate, scene.tracks[r.object].label) for r in scene.relations]


@pytest.mark.parametrize(
    ("file", "object_", "wanted"),
    [
        ("photos/jockey.jpg", "horse", {"riding"}),
        ("videos/juggle.mp4", "sports ball", {"kicking", "playing with"}),
        ("videos/dog.mp4", "dog", {"playing with"}),
    ],
)
def test_the_best_typed_predicate_for_the_pair(detector, data, file, object_, wanted):
    scene = detector.score(detector.analyze(data / "samples" / file), TYPED, min_score=0)
    subject, predicate, _ = next(t for t in triplets(scene) if {t[0], t[2]} == {"person", object_})
    assert subject == "person"
    assert predicate in wanted


def test_wordings_agree_and_a_passive_swaps_the_roles(detector, jockey):
    wordings = ["ride", "rides", "Riding", "is riding", "ride_on"]
    scene = detector.score(jockey, [*wordings, "ridden by"])
    assert set(triplets(scene)) == {("horse", "ridden by", "person"), *(("person", w, "horse") for w in wordings)}
    assert np.ptp([relation.score for relation in scene.relations]) < 1e-4


def test_a_score_does_not_depend_on_what_else_was_typed(detector, jockey):
    for analysis in (jockey, clip(WALKER, CAR)):
        alone = scores(detector.score(analysis, ["grooming"], min_score=0))
        among = scores(detector.score(analysis, f"{TYPED}, left of, grooming", min_score=0))
        assert alone == pytest.approx({key: among[key] for key in alone}, abs=1e-4)


def test_no_is_an_answer(detector, jockey):
    scene = detector.score(jockey, "feeding")
    assert not scene.relations
    assert "“feeding” was not found; the nearest miss is person feeding horse" in scene.notes[0]


def test_a_triplet_carries_its_reasons(detector, jockey):
    ridden, groomed = (detector.score(jockey, text, min_score=0).relations[0] for text in ("riding", "saddling up"))
    assert {"proposal", "fusion", "knowledge", "crop"} <= ridden.parts.keys()
    assert ridden.facts[0].predicate == "riding"
    assert (ridden.novel, groomed.novel) == (False, True)
    assert not detector.score(jockey, "riding", knowledge=False).relations[0].facts


def test_the_first_screen_leads_with_actions_and_says_no_more_of_their_pairs(detector, data):
    scene = detector.score(detector.analyze(data / "samples" / "photos" / "riders_on_beach.jpg"))
    actions = [parse(relation.predicate).is_action for relation in scene.relations]
    assert triplets(scene)[:2] == [("person", "riding", "horse")] * 2
    assert actions == sorted(actions, reverse=True) and not all(actions)
    pairs = [(frozenset((r.subject, r.object)), action) for r, action in zip(scene.relations, actions, strict=True)]
    assert all(action or pairs.count((pair, False)) == 1 + pairs.count((pair, True)) == 1 for pair, action in pairs)
    assert relviz.SceneGraph.from_json(scene.to_json()).to_dict() == scene.to_dict()


def test_a_mirror_swaps_left_and_right(detector):
    analysis = clip(WALKER, CAR)
    tracks = [replace(t, boxes=t.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1280, 0, 1280, 0]) for t in analysis.tracks]
    plain, mirrored = (
        scores(detector.score(a, "left of, right of", min_score=0))
        for a in (analysis, replace(analysis, tracks=tracks))
    )
    assert plain[0, "left of", 1] > 0.5 > plain[0, "right of", 1]
    assert mirrored[0, "right of", 1] == pytest.approx(plain[0, "left of", 1], abs=1e-3)


def test_reversing_a_clip_swaps_toward_and_away(detector):
    analysis = clip(WALKER, CAR)
    backwards = replace(analysis, tracks=[replace(track, boxes=track.boxes[::-1]) for track in analysis.tracks])
    ahead, back = (
        scores(detector.score(a, "walking toward, walking away from", min_score=0)) for a in (analysis, backwards)
    )
    assert ahead[0, "walking toward", 1] > 2 * ahead[0, "walking away from", 1]
    assert back[0, "walking away from", 1] > 2 * back[0, "walking toward", 1]


def test_a_pan_does_not_make_a_parked_car_move(detector):
    still = clip((*WALKER[:2], 0), CAR)
    camera = Camera(np.array([0.0, 2]), np.array([[1.0, 0, 0], [1, 160, 0]]))
    panned = replace(clip((*WALKER[:2], -80), (*CAR[:2], -80)), camera=camera)
    before, after = (scores(detector.score(a, "moving toward, moving past", min_score=0)) for a in (still, panned))
    assert after == pytest.approx(before, abs=0.1)
    assert max(after.values()) < relviz.DEFAULT_MIN_SCORE


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("not riding", "negation"), ("xqzvkj", "English"), ([f"riding {n}" for n in range(MAX_PREDICATES + 1)], "limit")],
)
def test_bad_predicates_get_a_message(detector, typed, cause):
    with pytest.raises(RelvizError, match=cause):
        detector.score(clip(WALKER, CAR), typed)


def test_an_empty_scene_says_why():
    scene = relviz.detect(Image.new("RGB", (320, 240), "white"))
    assert not scene.relations
    assert "a relation needs two" in scene.notes[0]


def test_the_papers_backbone_works_with_shipped_weights(data):
    large = relviz.load(device="cpu", backbone="ViT-L/14")
    analysis = large.analyze(data / "samples" / "photos" / "jockey.jpg")
    scene, without = (large.score(seen, "riding, feeding") for seen in (analysis, analysis.with_backbone("ViT-B/32")))
    assert triplets(scene) == triplets(without) == [("person", "riding", "horse")]
    assert scene.relations[0].score != without.relations[0].score


def test_a_ball_that_flies_about_is_not_held(detector):
    held = clip(WALKER, ("sports ball", [260, 380, 300, 420], 150))
    person, ball = held.tracks
    bounced = replace(ball, boxes=ball.boxes + 110 * np.sin(9 * ball.times)[:, None] * [0, 1, 0, 1])
    still, flying = (
        scores(detector.score(analysis, "holding", min_score=0))[0, "holding", 1]
        for analysis in (held, replace(held, tracks=(person, bounced)))
    )
    assert min(still, relviz.DEFAULT_MIN_SCORE) > 2 * flying


@pytest.mark.xfail(reason="from its boxes alone it scores 0.27")
def test_a_ball_that_goes_along_at_the_hand_is_held(detector):
    held = clip(WALKER, ("sports ball", [260, 380, 300, 420], 150))
    assert ("person", "holding", "sports ball") in triplets(detector.score(held, "holding"))


@pytest.mark.parametrize(
    ("device", "given", "backbone"),
    [
        ("cpu", None, "ViT-B/32"),
        ("cuda", None, "ViT-L/14"),
        ("cuda", "ViT-B/32", "ViT-L/14"),
        ("cpu", "ViT-B/16", "ViT-B/16"),
    ],
)
def test_the_default_backbone_suits_the_device_and_the_checkpoint(device, given, backbone):
    model = Probes(ProbesConfig(backbone=given)) if given else checkpoint.load("video")
    assert _default_backbone([model], torch.device(device)) == backbone


def test_the_first_screen_leaves_out_a_shelf_of_small_things(detector):
    bowls = [("bowl", [800 + 45 * place, 100, 840 + 45 * place, 130], 0) for place in range(4)]
    people = ("person", [200, 300, 290, 560], 0), ("person", [300, 300, 390, 560], 0)
    assert {subject for subject, _, _ in triplets(detector.score(clip(*people, *bowls)))} == {"person"}
    assert ("bowl", "next to", "bowl") in triplets(detector.score(clip(*people, *bowls[:2])))


@pytest.mark.parametrize("heights", [(250, 270), (270, 250)])
def test_the_first_screen_names_neighbours_in_a_steady_order(detector, heights):
    people = [("person", [200 + 100 * n, 560 - tall, 290 + 100 * n, 560], 0) for n, tall in enumerate(heights)]
    assert [(r.subject, r.object) for r in detector.score(clip(*people)).relations if r.predicate == "next to"] == [
        (0, 1)
    ]
    assert ("potted plant", "next to", "person") in triplets(
        detector.score(clip(people[0], ("potted plant", [295, 480, 350, 560], 0)))
    )
