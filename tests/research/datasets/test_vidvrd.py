import json
import random
from contextlib import suppress

import pytest

from relviz.errors import RelvizError
from relviz.research.datasets.caption_grammar import triplets
from relviz.research.datasets.vidvrd import read_splits, read_videos
from relviz.research.datasets.vidvrd_validation import validation_split, with_whole_spans
from relviz.scene import Relation, SceneGraph
from tests.mutations import mutated
from tests.staged import clip


def annotation():
    box = {"xmin": 1, "ymin": 2, "xmax": 30, "ymax": 40}
    return {
        "video_id": "v",
        "width": 64,
        "height": 48,
        "subject/objects": [{"tid": 0, "category": "dog"}, {"tid": 1, "category": "horse"}],
        "trajectories": [[], *([{"tid": tid, "bbox": dict(box)} for tid in (0, 1)] for _ in range(2))],
        "relation_instances": [{"subject_tid": 0, "object_tid": 1, "predicate": "watch", "begin_fid": 1, "end_fid": 3}],
    }


def read(folder, content):
    (folder / "train").mkdir(exist_ok=True)
    (folder / "train" / "v.json").write_text(json.dumps(content))
    return read_videos(folder, "train")


def test_frames_become_times(tmp_path):
    (scene,) = read(tmp_path, annotation())
    assert (scene.objects[1].times * 30).tolist() == [1, 2]
    assert (scene.relations[0].start * 30, scene.relations[0].end * 30) == (1, 3)


def test_the_training_split_never_stands_for_the_test_split(tmp_path):
    read(tmp_path, annotation())
    with pytest.raises(RelvizError, match="no annotations of the test split"):
        read_videos(tmp_path, "test")


def test_mutated_annotations_open_or_give_a_clear_error(tmp_path):
    generator, opened = random.Random(0), 0
    for _ in range(300):
        with suppress(RelvizError):
            opened += len(read(tmp_path, mutated(annotation(), generator)))
    assert 0 < opened < 300


def test_the_protocol_withholds_novel_objects_and_predicates(data):
    splits, scenes = read_splits(data / "vidvrd" / "splits.json"), read_videos(data / "vidvrd", "train")
    assert (len(scenes), sum(len(scene.relations) for scene in scenes)) == (800, 25_917)
    kept = [splits.base_only(scene) for scene in scenes]
    assert {relation.predicate for scene in kept for relation in scene.relations} == set(splits.predicates.base)
    assert {track.label for scene in kept for track in scene.objects} == set(splits.objects.base)


def test_vidor_is_read(data):
    assert [bool(scene.relations) for scene in read_videos(data / "vidor", "test")] == [True] * 3


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A man in blue shorts is riding a red bike down the hill .", [("man", "riding", "bike")]),
        ("Two dogs play with a ball .", [("dog", "playing with", "ball")]),
        ("A dog jumps to catch a frisbee", [("dog", "catching", "frisbee")]),
        ("A girl wearing a hat feeds the ducks .", [("girl", "wearing", "hat"), ("girl", "feeding", "duck")]),
        ("The sun sets over a lake .", []),
    ],
)
def test_captions_give_triplets(caption, expected):
    assert list(triplets(caption)) == expected


def test_chunks_that_touch_become_one_span_and_a_gap_parts_them():
    chunks = [
        (0, "chase", 0, 1),
        (0, "chase", 0.5, 1.5),
        (0, "chase", 1.5, 2.5),
        (0, "chase", 4, 5),
        (1, "chase", 1, 2),
    ]
    analysis = clip(("dog", [0, 0, 9, 9], 0), ("cat", [20, 0, 29, 9], 0), seconds=5)
    relations = tuple(Relation(subject, name, 1 - subject, 1.0, *span) for subject, name, *span in reversed(chunks))
    joined = with_whole_spans(SceneGraph(analysis.media, analysis.tracks, relations)).relations
    assert sorted((r.subject, r.start, r.end) for r in joined) == [(0, 0, 2.5), (0, 4, 5), (1, 1, 2)]


def test_validation_shares_no_video_and_no_held_out_word_with_training(data):
    splits = read_splits(data / "vidvrd" / "splits.json")
    split = validation_split(read_videos(data / "vidvrd", "train"), splits)
    assert not {scene.media.name for scene in split.training} & {scene.media.name for scene in split.videos}
    trained, measured = ({r.predicate for s in part for r in s.relations} for part in (split.training, split.videos))
    assert trained <= set(split.trained) and not any("beneath" in name or "lie" in name for name in trained)
    assert measured & set(split.held_out) and measured <= set(splits.predicates.base)
    assert "sitting past" in split.unused and "sitting behind" not in split.unused
