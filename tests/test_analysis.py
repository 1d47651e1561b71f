import json
import random
from dataclasses import replace

import numpy as np
import pytest

from relviz import Analysis, RelvizError
from relviz.analysis import FAST_BACKBONE, Camera, Features
from tests.scenes import photo_scene, video_scene


def features(rows, seed):
    vectors = np.random.default_rng(seed).normal(size=(rows, 20)).astype(np.float32) / 4
    return Features(np.arange(rows) / 2, vectors[:, :12], vectors[:, 12:])


VIDEO = Analysis(
    video_scene().media,
    (*video_scene("собака").objects[:3], replace(video_scene().objects[3], number=7)),
    "ViT-L/14",
    {0: features(3, 0), 5: features(1, 1)},
    {(0, 1): features(8, 2), (1, 5): features(2, 3)},
    Camera(np.arange(3.0), np.array([[1, 0, 0], [1.1, 5, 2], [1.2, 9, 3]])),
    {1: b"\xff\xd8 one", 5: b"\0"},
    ("A note.",),
    "some/detector",
    (1.0, None),
    ("dog", "kettle"),
)


def rewritten(path, header=None, **arrays):
    with np.load(path) as stored:
        arrays = dict(stored) | arrays
    text = json.dumps(json.loads(arrays["header"].tobytes()) | (header or {}))
    np.savez(path, **arrays | {"header": np.frombuffer(text.encode(), np.uint8)})


@pytest.mark.parametrize(
    "analysis", [VIDEO, Analysis(photo_scene().media, photo_scene().objects), Analysis(photo_scene().media, ())]
)
def test_round_trip(analysis, tmp_path):
    analysis.save(tmp_path / "any name.analysis")
    loaded = Analysis.load(tmp_path / "any name.analysis")
    for name in ("media", "backbone", "thumbnails", "notes", "detector", "trim", "looked_for"):
        assert getattr(loaded, name) == getattr(analysis, name)
    for ours, theirs in zip(loaded.tracks, analysis.tracks, strict=True):
        assert (ours.id, ours.label, ours.score, ours.number) == (theirs.id, theirs.label, theirs.score, theirs.number)
        assert np.array_equal(ours.times, theirs.times) and np.allclose(ours.boxes, theirs.boxes)
    for name in ("object_embeddings", "union_embeddings"):
        assert getattr(loaded, name).keys() == getattr(analysis, name).keys()
        for key, theirs in getattr(analysis, name).items():
            for part in ("times", "vectors", "fast_vectors"):
                assert np.allclose(getattr(getattr(loaded, name)[key], part), getattr(theirs, part), atol=1e-3)
    assert loaded.camera is analysis.camera is None or np.array_equal(loaded.camera.moves, analysis.camera.moves)


def test_the_fast_backbone_reads_its_own_embeddings_and_any_other_reads_none():
    fast = VIDEO.with_backbone(FAST_BACKBONE)
    assert list(fast.crops) == [(0,), (5,), (0, 1), (1, 5)]
    assert np.array_equal(fast.union(1, 0).vectors, VIDEO.union(0, 1).fast_vectors)
    assert not VIDEO.with_backbone("ViT-B/16").crops


def test_played_backwards_each_embedding_keeps_its_moment():
    end = max(track.times[-1] for track in VIDEO.tracks)
    for key, turned in VIDEO.backwards().crops.items():
        original = VIDEO.crops[key]
        rows = turned.nearest(end - original.times)
        assert np.array_equal(turned.vectors[rows], original.vectors)
        assert np.array_equal(turned.fast_vectors[rows], original.fast_vectors)


def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path):
    path, chance = tmp_path / "a.npz", random.Random(0)
    VIDEO.save(path)
    whole, boxes = path.read_bytes(), Analysis.load(path).tracks[1].boxes
    for trial in range(400):
        at = chance.randrange(len(whole))
        path.write_bytes(
            whole[:at] + (bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :]) * (trial % 8 > 0)
        )
        try:
            loaded = Analysis.load(path)
        except RelvizError as error:
            assert "a.npz is damaged" in str(error)
        else:
            assert np.array_equal(loaded.tracks[1].boxes, boxes)


@pytest.mark.parametrize(
    "arrays",
    [
        {"boxes": np.zeros((140, 3))},
        {"boxes": np.full((140, 4), np.nan)},
        {"vectors": np.zeros(14)},
        {"fast_vectors": np.zeros((2, 8))},
        {"camera": np.zeros(3)},
        {"times": np.array([print] * 140)},
    ],
)
def test_arrays_that_do_not_fit_and_pickles_are_refused(arrays, tmp_path):
    VIDEO.save(tmp_path / "a.npz")
    rewritten(tmp_path / "a.npz", **arrays)
    with pytest.raises(RelvizError, match="damaged"):
        Analysis.load(tmp_path / "a.npz")


def test_a_newer_version_a_missing_file_and_a_scene_graph_are_named(tmp_path):
    VIDEO.save(tmp_path / "a.npz")
    rewritten(tmp_path / "a.npz", {"version": 2, "tracks": "of another shape"})
    video_scene().save(tmp_path / "a.json")
    for name, cause in {
        "a.npz": "needs a newer relviz",
        "b.npz": "cannot be read",
        "a.json": "not an analysis",
    }.items():
        with pytest.raises(RelvizError, match=cause):
            Analysis.load(tmp_path / name)
