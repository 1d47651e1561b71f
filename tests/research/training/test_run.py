import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch

from relviz.cli import main
from relviz.io.files import ASSETS
from relviz.io.media import open_media
from relviz.language.phrases import parse
from relviz.models import checkpoint
from relviz.research.training import loop
from relviz.research.training.recipe import DataSource
from relviz.research.training.sources import Reader
from relviz.scene import Relation, SceneGraph, Track
from tests.photo_support import embedder, photo
from tests.staged import clip, scores


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RELVIZ_CACHE", str(tmp_path / "cache"))


def train(folder, source, model="", schedule="epochs = 4", kind="video", data=None, out="out", more=()):
    config = folder / "config.toml"
    config.write_text(f'kind = "{kind}"\n[[sources]]\n{source}\n[model]\n{model}\n[schedule]\n{schedule}\n')
    return main(
        ["train", str(config), "--data", str(data or folder), "--out", str(folder / out), "--device", "cpu", *more]
    )


@pytest.fixture
def own_scenes(tmp_path):
    """A user's own labels, with a predicate that no shipped model knows."""
    for number in range(6):
        analysis = clip(("dog", [100 + 30 * number, 300, 300, 500], 100), ("sheep", [600, 300, 800, 500], 100))
        scene = SceneGraph(analysis.media, analysis.tracks, (Relation(0, "herding", 1, 1.0, 0, 2),))
        scene.save(tmp_path / "scenes" / f"{number}.json")
    return 'format = "relviz"\npath = "scenes"'


CAR = ("car", [500, 300, 750, 450], 0)
PAPER = "geometry = false\nmulti_label = false\nprompt_in_score = false\nby_words = false"


@pytest.mark.parametrize("model", ["members = 2", "stgm = false\ndrp = false\nby_words = false"])
def test_a_users_own_scenes_teach_a_new_predicate(tmp_path, own_scenes, model):
    assert train(tmp_path, own_scenes, model, "epochs = 30\nbatch_size = 18") == 0
    analysis = clip(("dog", [150, 300, 350, 500], 100), ("sheep", [620, 300, 820, 500], 100))
    forward, backward = checkpoint.load(tmp_path / "out").traces(analysis, [parse("herds")], embedder())
    assert forward.values["p_annotated"].min() > 0.5 > backward.values["p_annotated"].max()


def test_training_on_a_few_files_points_to_teach(tmp_path, own_scenes, caplog):
    assert train(tmp_path, own_scenes, schedule="epochs = 1") == 0
    assert "6 files are too few" in caplog.text and "relviz teach" in caplog.text


def test_a_verb_and_a_place_that_never_met_are_joined(tmp_path):
    """Walking is labelled on both sides, but flying only on the left. The bird's unlabelled pairs are no negatives."""
    for number in range(12):
        label, verb, right = *(("dog", "walking"), ("bird", "flying"))[number % 2], number % 4 > 1
        analysis = clip((label, np.add([100, 300, 250, 450], [900 * right + number, 0] * 2), 20), CAR)
        said = [(1, "left of" if right else "right of", 0)]
        said += [] if right and label == "bird" else [(0, f"{verb} {'right' if right else 'left'} of", 1)]
        relations = tuple(Relation(*triplet, 1.0, 0, 2) for triplet in said)
        SceneGraph(analysis.media, analysis.tracks, relations).save(tmp_path / "scenes" / f"{number}.json")
    assert train(tmp_path, 'format = "relviz"\npath = "scenes"', schedule="epochs = 40\nbatch_size = 18") == 0
    phrases = [parse(text) for text in ("flying right of", "flying left of", "walking right of")]
    analysis = clip(("bird", [1000, 300, 1150, 450], 20), CAR)
    named = checkpoint.load(tmp_path / "out").traces(analysis, phrases, embedder())[0].values["p_annotated"]
    assert named[:, 0].min() > 0.5 > 2 * named[:, 1:].max()


def test_the_papers_configuration_trains_and_scores(tmp_path, own_scenes, detector):
    assert train(tmp_path, own_scenes, PAPER) == 0
    analysis = clip(("dog", [150, 300, 350, 500], 100), ("sheep", [620, 300, 820, 500], 100))
    scene = detector.with_checkpoint(tmp_path / "out").score(analysis, "herding, vaulting", min_score=0)
    assert len(scores(scene)) == 4
    assert {relation.predicate for relation in scene.relations if relation.novel} == {"vaulting"}


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, own_scenes, monkeypatch):
    assert train(tmp_path, own_scenes, out="whole") == 0
    store = loop._store

    def store_and_stop(*arguments):
        store(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_store", store_and_stop)
        assert [train(tmp_path, own_scenes) for _ in range(4)] == [130] * 4
        assert train(tmp_path, own_scenes) == 0
    whole, resumed = (checkpoint.load(tmp_path / name).state_dict() for name in ("whole", "out"))
    assert all(torch.allclose(whole[name], resumed[name], atol=1e-6) for name in whole)


def test_a_wrong_setting_is_named(tmp_path, own_scenes, capsys):
    assert train(tmp_path, own_scenes, "widht = 3") == 1
    assert "widht" in capsys.readouterr().err


def test_a_wrong_setting_of_the_photo_model_is_named(tmp_path, capsys):
    analysis = photo(("person", [20, 100, 140, 400]), ("horse", [260, 160, 600, 440]))
    near = Relation(analysis.tracks[0].id, "near", analysis.tracks[1].id, 1.0)
    SceneGraph(analysis.media, analysis.tracks, (near,)).save(tmp_path / "scenes" / "one.json")
    assert train(tmp_path, 'format = "relviz"\npath = "scenes"', "depth = 2", kind="photo") == 1
    assert "[model] section is wrong (depth" in capsys.readouterr().err


def test_training_reads_the_pixels_of_the_videos_at_hand(tmp_path, data):
    videos = shutil.copytree(data / "vidvrd" / "videos", tmp_path / "four" / "videos")
    with zipfile.ZipFile(data / "vidvrd" / "annotations.zip") as archive:
        for name in archive.namelist():
            if any(name.endswith(f"{video.stem}.json") for video in videos.iterdir()):
                archive.extract(name, tmp_path / "four")
    assert train(tmp_path, 'format = "vidvrd"\npath = "four"', "pixels = true", "epochs = 20") == 0
    examples = Reader(tmp_path, embedder().clip).examples(DataSource(format="vidvrd", path="four"))
    assert len(examples) == len(list((tmp_path / "cache" / "features").iterdir())) == 2

    model, analysis = checkpoint.load(tmp_path / "out"), examples[0].analysis
    phrases = [parse(text) for text in model.config.vocabulary]
    seen, blind, other = (
        torch.tensor(model.traces(a, phrases, embedder())[0].values["p_annotated"])
        for a in (analysis, analysis.blanked(), replace(analysis, backbone="ViT-L/14"))
    )
    assert not torch.allclose(seen, blind, atol=1e-4)
    assert torch.equal(blind, other)


def test_a_ray_cluster_extracts_the_same_features(tmp_path, own_scenes, monkeypatch):
    pytest.importorskip("ray")
    for name in ("coffee.jpg", "two_dogs.jpg"):
        media = open_media(shutil.copy(ASSETS / name, tmp_path / "scenes")).media
        tracks = tuple(Track(id, "dog", 1.0, np.zeros(1), np.array([[10.0, 10, 90, 90]]) + 50 * id) for id in (0, 1))
        SceneGraph(media, tracks, (Relation(0, "herding", 1, 1.0),)).save(tmp_path / "scenes" / f"{name}.json")
    source = DataSource(format="relviz", path="scenes")
    alone = Reader(tmp_path, embedder().clip).examples(source)

    monkeypatch.setenv("RELVIZ_CACHE", str(tmp_path / "shared"))
    reader = Reader(tmp_path, embedder().clip, "local")
    monkeypatch.setattr(reader.perceiver, "analyze", None)  # Only the workers may read pixels.
    vectors = [
        [example.analysis.union(0, 1).vectors for example in examples if example.analysis.union_embeddings]
        for examples in (alone, reader.examples(source))
    ]
    assert len(vectors[0]) == 2
    assert np.allclose(*vectors, atol=5e-3)
