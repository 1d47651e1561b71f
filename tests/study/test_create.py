import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relviz.errors import RelvizError
from relviz.io.media import open_media
from relviz.study.catalog import Catalog
from relviz.study.create import create_study
from relviz.study.design import Plan
from relviz.study.predictions import Predictions
from relviz.study.systems import DEFAULT_SYSTEMS, named
from tests import staged
from tests.disk import full_after
from tests.study.support import OURS, instance, make_study, scene

CLIP = "telltale one.mp4"


@pytest.fixture
def copy(inputs, tmp_path):
    return shutil.copytree(inputs, tmp_path / "inputs")


def test_two_formats_make_one_study(study):
    items = [item for item in study.store.items() if item["clip"] == CLIP]
    assert sorted(
        (item["predicate"], item["novel"], [ranking["system"] for ranking in item["systems"]]) for item in items
    ) == [
        ("feeding", False, ["oursystem"]),
        ("feeding", False, ["theirsystem"]),
        ("grooming", True, ["oursystem"]),
        ("riding", False, ["oursystem", "theirsystem"]),
        ("walking past", False, ["theirsystem"]),
    ]
    assert [study.store.settings[key] for key in ("clips", "items", "shared_items", "notes")] == [3, 12, 2, []]


def test_files_are_held_to_the_studys_predicates(inputs):
    study = make_study(inputs, predicates=["Feeds"])
    assert {item["predicate"] for item in study.store.items()} == {"feeds", "grooming"}
    assert "no system found a relation in it: telltale.PNG" in study.store.settings["notes"][0]


def test_the_seed_draws_the_sample(inputs):
    def sample(name, seed):
        return frozenset(item["clip"] for item in make_study(inputs, name, clips=1, seed=seed).store.items())

    assert sample("first", 3) == sample("again", 3)
    assert len({sample(f"seed {seed}", seed) for seed in range(6)}) > 1


def test_what_is_left_out_is_named(copy):
    (copy / "clips" / CLIP).write_bytes(b"no video")
    (copy / "ours" / "photo.json").unlink()
    (copy / "ours" / "settings.json").write_text("{}")
    settings = make_study(copy).store.settings
    assert settings["clips"] == 1
    assert "oursystem has no predictions for it: telltale.PNG" in settings["notes"][0]
    assert CLIP in settings["notes"][1]


def test_a_cancelled_study_leaves_nothing(inputs, home):
    def cancel(clip, done):
        if done:
            raise RelvizError("cancelled")

    with pytest.raises(RelvizError, match="cancelled"):
        make_study(inputs, progress=cancel)
    assert not list(home.iterdir())


def test_a_full_disk_is_named_and_leaves_nothing(inputs, home):
    with full_after(30_000), pytest.raises(RelvizError, match="database cannot be used"):
        make_study(inputs)
    assert not list(home.iterdir())


@pytest.mark.parametrize("name", ["PILOT", "../pilot", ".hidden", "a/b", "", "x" * 61])
def test_a_study_is_never_overwritten_or_put_elsewhere(inputs, study, name):
    with pytest.raises(RelvizError, match="name"):
        make_study(inputs, name)


def test_clips_of_one_name_are_told_apart_by_their_subfolders(tmp_path, inputs):
    scene(OURS[:1]).save(tmp_path / "x" / "a.json")
    scene(OURS[1:]).save(tmp_path / "y" / "a.json")
    found = Predictions(tmp_path, ["x/a.mp4", "y/a.mp4"]).scene("y/a.mp4", open_media(inputs / "clips" / CLIP))
    assert found.relations[0].predicate == "grooming"
    with pytest.raises(RelvizError, match="unclear which predictions"):
        Predictions(tmp_path, ["a.mp4"])


def vidvrd(**changes):
    return {"results": {"a": [{**instance("ride", 1, 0, 10), **changes}]}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "neither a relviz scene graph nor"),
        ({"results": {"b": []}}, "none of the clips"),
        (vidvrd(duration=[0, 9]), "one box for each frame"),
        (vidvrd(duration=[40, 50]), "goes up to frame 50"),
        (vidvrd(score="high"), "score"),
        (scene([("riding", 1, 0, 9)]).to_dict(), "past the end"),
        ({**scene(OURS).to_dict(), "media": {"name": "a.mp4", "kind": "video", "width": 90, "height": 160}}, "90x160"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(tmp_path, inputs, content, message):
    (tmp_path / "tool.json").write_text(json.dumps(content))
    with pytest.raises(RelvizError, match=message):
        Predictions(tmp_path / "tool.json", ["a.mp4"]).scene("a.mp4", open_media(inputs / "clips" / CLIP))


@given(st.data())
def test_mutated_predictions_give_a_scene_or_a_clear_error(tmp_path_factory, inputs, draws):
    text, path = json.dumps(vidvrd()), tmp_path_factory.mktemp("mutated") / "tool.json"
    at = draws.draw(st.integers(0, 150))
    path.write_text(text[:at] + draws.draw(st.sampled_from(["", "-", "9e999", "null", "[]", '"'])) + text[at + 1 :])
    try:
        assert len(Predictions(path, ["a.mp4"]).scene("a.mp4", open_media(inputs / "clips" / CLIP)).relations) == 1
    except RelvizError as error:
        assert "tool.json" in str(error)


def test_entries_with_nouns_are_looked_for_and_hold_every_system(detector, inputs, monkeypatch):
    asked = []
    analysis = staged.clip(("person", (0, 0, 90, 300), 0), ("horse", (50, 90, 400, 300), 0))
    monkeypatch.setattr(type(detector), "analyze", lambda *given, objects, **more: asked.append(objects) or analysis)
    plan = Plan(clips=2, predicates=["person riding horse", "person feeding llama"], novel=["person grooming animal"])
    sources = {"model": "relviz", "file": str(inputs / "ours")}
    items = create_study(Catalog(), "nouns", inputs / "clips", sources, plan, lambda: detector).store.items()
    assert asked == [["llama"]] * 2
    found = {(ranking["system"], item["predicate"], item["novel"]) for item in items for ranking in item["systems"]}
    assert found == {(system, *rest) for system in sources for rest in (("riding", False), ("grooming", True))}


def test_our_model_against_the_clip_baseline(detector, data, tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(data / "samples" / "photos" / "jockey.jpg", tmp_path / "photos")
    plan = Plan(top=3, predicates=["riding", "feeding"], novel=["racing on"])
    sources = named(("", source) for source in DEFAULT_SYSTEMS)
    items = create_study(Catalog(), "real", tmp_path / "photos", sources, plan, lambda: detector).store.items()
    rankings = [(ranking["system"], ranking["rank"]) for item in items for ranking in item["systems"]]
    assert sorted(rankings) == [(system, rank) for system in ("clip", "relviz") for rank in (1, 2, 3)]
    assert ("person", "riding", "horse") in [(item["subject"], item["predicate"], item["object"]) for item in items]
    assert all(item["novel"] == (item["predicate"] == "racing on") for item in items)
