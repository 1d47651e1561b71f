import pytest

from relviz.errors import RelvizError
from relviz.research.datasets.vrd import read_vrd
from tests.photo_support import RIDER, write_vrd

PERSON, HORSE = RIDER


def test_a_repeated_box_is_one_track_and_a_repeated_triplet_stays(tmp_path):
    triplets = [(PERSON, "ride", HORSE), (HORSE, "under", PERSON), (PERSON, "ride", HORSE)]
    full, empty = read_vrd(write_vrd(tmp_path, {"a.jpg": triplets, "b.jpg": []}, {}), "train")
    assert [(track.label, track.boxes[0].tolist()) for track in full.objects] == [HORSE, PERSON]
    assert [(r.subject, r.predicate, r.object) for r in full.relations] == [
        (1, "ride", 0),
        (0, "under", 1),
        (1, "ride", 0),
    ]
    assert (full.media.width, full.media.height) == (500, 440)
    assert (empty.media.name, empty.objects) == ("b.jpg", ())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("annotations_train.json", '{"a.jpg": [{"predicate": 0}]}', "not in the data set's format"),
        ("annotations_train.json", "{", "not in the data set's format"),
        ("objects.json", '["horse"]', "does not list"),
    ],
)
def test_a_broken_file_is_named(tmp_path, name, content, message):
    write_vrd(tmp_path, {"a.jpg": [(PERSON, "ride", HORSE)]}, {})
    (tmp_path / name).write_text(content)
    with pytest.raises(RelvizError, match=message):
        read_vrd(tmp_path, "train")


def test_the_real_training_split(data):
    scenes = read_vrd(data / "vrd", "train")
    assert (len(scenes), sum(len(scene.relations) for scene in scenes)) == (4000, 30355)
    assert (scenes[0].media.width, scenes[0].media.height) == (800, 533)
