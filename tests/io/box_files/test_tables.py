import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relviz.errors import RelvizError
from relviz.io.box_files import read_tracks
from relviz.io.media import open_media
from relviz.scene import Media, SceneGraph, Track
from tests.clips import DOGS, encode, sliding

BOXES = {3: [[10.5, 20, 40.5, 60], [12, 20, 42, 60]], 7: [[50, 50, 70, 90]]}
MOT = "1,3,10.5,20,30,40,1,-1,-1,-1\n1,7,50,50,20,40,1,-1,-1,-1\n3,3,12,20,30,40,1,-1,-1,-1\n"
COCO = {
    "images": [{"id": 9, "file_name": "frame_000002.png"}, {"id": 8, "file_name": "frame_000000.png"}],
    "categories": [{"id": 1, "name": "dog"}],
    "annotations": [
        {"image_id": 8, "category_id": 1, "bbox": [10.5, 20, 30, 40], "track_id": 3},
        {"image_id": 8, "category_id": 1, "bbox": [50, 50, 20, 40], "attributes": {"track_id": 7}},
        {"image_id": 9, "category_id": 1, "bbox": [12, 20, 30, 40], "instance_id": 3},
    ],
}
HALF_SIZE = SceneGraph(
    Media("small.mp4", "video", 80, 60, 1.2),
    tuple(Track(id, "dog", 1.0, np.array([0, 0.2][: len(boxes)]), np.array(boxes) / 2) for id, boxes in BOXES.items()),
    (),
).to_json()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracks")
    video = open_media(encode(folder / "clip.mp4", sliding()))

    def read(text, media=video):
        (folder / "boxes.txt").write_bytes(text.encode())
        return read_tracks(folder / "boxes.txt", media)

    return read


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (MOT, "object"),
        ("\ufeff" + MOT.replace("\n", "\r\n\r\n"), "object"),
        (MOT.replace(",", ";").replace(".", ","), "object"),
        (MOT.replace(",", " "), "object"),
        (f"```\n{MOT}```", "object"),
        (f"frame,id,x,y,w,h\n{MOT}Total,13,72.5,90,80,120", "object"),
        ("My tracks,,,,,,,,,\nframe,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + MOT, "object"),
        ("0,3,10.5,20,30,40\n0,7,50,50,20,40\n2.0,3.0,12,20,30,40", "object"),
        (MOT.replace("1,-1,-1,-1", "1,1,0.8") + "2,9,1,1,5,5,0,8,1\n", "object"),
        ("0,1,2,3,4,5,6,7,8,9\n" + MOT, "object"),
        (
            "Label\tTrack ID\tFrame\tx1\ty1\tx2\ty2\n"
            "dog\t3\t3\t12\t20\t42\t60\ndog\t3\t1\t10.5\t20\t40.5\t60\ndog\t7\t1\t50\t50\t70\t90",
            "dog",
        ),
        (MOT.replace("-", "\N{MINUS SIGN}"), "object"),
        (json.dumps(COCO), "dog"),
        (
            json.dumps(COCO).replace('_id": 3', '_id": "3"').replace('_id": 7', '_id": 7.0').replace("dog", " dog"),
            "dog",
        ),
        ("\ufeff" + HALF_SIZE, "dog"),
    ],
)
def test_every_form_gives_the_same_tracks(read, text, label):
    tracks = read(text)
    assert [(track.id, track.label, track.score) for track in tracks] == [(3, label, 1.0), (7, label, 1.0)]
    assert tracks[0].times == pytest.approx([0, 0.2])
    assert all(np.allclose(track.boxes, BOXES[track.id], atol=0.11) for track in tracks)


def test_a_photo_takes_its_own_entry_of_a_coco_file(read):
    coco = {**COCO, "images": [{"id": 8, "file_name": "C:\\photos\\two_dogs.JPG"}, {"id": 9, "file_name": "cat.jpg"}]}
    assert [track.boxes.tolist() for track in read(json.dumps(coco), open_media(DOGS))] == [BOXES[3][:1], BOXES[7]]
    with pytest.raises(RelvizError, match=r"no entries for two_dogs\.jpg"):
        read(json.dumps(COCO), open_media(DOGS))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no boxes"),
        ("My notes", "holds no boxes"),
        (MOT + "99,3,1,1,5,5", "ends at frame 12"),
        (MOT + "2,3,one,1,5,5", "not frame, id"),
        (MOT + '2,3,"1,108",1,5,5', "thousands separators"),
        (MOT + "2,3,1,1", "not frame, id"),
        (MOT + "2,3,1,1,nan,5", "not frame, id"),
        (MOT + "2,3,1,1,-5,5", "negative size"),
        ("1,4,1,1,5,5\n1,4,9,9,5,5", "its own id"),
        ("1,1,0.1,0.1,0.5,0.5", "in pixels"),
        (json.dumps(COCO["annotations"]), "bare list"),
        (HALF_SIZE.replace('"width": 80', '"width": 60'), "60x60 video"),
        ("{", "not valid JSON"),
    ],
)
def test_what_cannot_be_right_is_named(read, text, cause):
    with pytest.raises(RelvizError, match=f"^boxes.txt .*{cause}"):
        read(text)


@given(st.sampled_from([MOT, json.dumps(COCO), HALF_SIZE]), st.randoms(use_true_random=False))
def test_mutations_give_tracks_or_a_sentence(read, text, random):
    for _ in range(random.randint(1, 3)):
        place = random.randrange(len(text))
        text = (
            text[:place]
            + random.choice(["", "-", "9" * 30, "e9", '"', ",", "\n", "null", "[]", "0"])
            + text[place + 1 :]
        )
    try:
        tracks = read(text)
    except RelvizError as error:
        assert "boxes.txt" in str(error)
    else:
        assert all(np.isfinite(track.boxes).all() and (np.diff(track.times) >= 0).all() for track in tracks)
