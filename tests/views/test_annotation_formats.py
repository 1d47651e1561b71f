from dataclasses import replace

import motmetrics
import numpy as np
import pandas
import pympi
import pytest
import webvtt
from pycocotools.coco import COCO

from relviz.io.box_files import read_tracks
from relviz.io.media import open_media, write_video
from relviz.views.exports import export, suffix
from tests.scenes import MARKUP, TIMES, grey_media, photo_scene, video_scene

WORDS = f"собака --> {MARKUP}"


def exported(scene, kind, folder, source=None):
    export(scene, kind, folder / f"result{suffix(scene, kind)}", source)
    return str(folder / f"result{suffix(scene, kind)}")


def test_the_table_has_plain_labels_the_path_and_the_boxes(tmp_path):
    table = pandas.read_csv(exported(video_scene(), "csv", tmp_path, tmp_path / "park.mp4"))
    assert table[table.subject_label == "person"].subject.tolist() == ["person 1", "person 2", "person 1"]
    assert set(table.path) == {str(tmp_path / "park.mp4")}
    assert table.iloc[0, -8:].tolist() == [40, 80, 130, 320, 270, 220, 370, 310]
    pandas.testing.assert_frame_equal(video_scene().to_pandas().drop(columns="path"), table.drop(columns="path"))
    assert list(replace(video_scene(), relations=()).to_pandas()) == list(table)


def test_coco_of_a_photo(tmp_path):
    coco = COCO(exported(photo_scene(), "coco", tmp_path))
    [horse] = coco.loadAnns(coco.getAnnIds(imgIds=[1], catIds=coco.getCatIds(catNms=["horse"])))
    assert horse["bbox"] == [160, 130, 320, 210] and coco.imgs[1]["file_name"] == "field.png"
    [relation] = coco.dataset["relations"]
    assert (relation["predicate"], relation["object"]) == ("riding", horse["track_id"])


def test_coco_of_a_video(tmp_path):
    coco = COCO(exported(video_scene(WORDS), "coco", tmp_path))
    assert coco.getImgIds(catIds=coco.getCatIds(catNms=["ball"])) == list(range(21, 41))
    assert coco.loadAnns(coco.getAnnIds(imgIds=[11], catIds=coco.getCatIds(catNms=[WORDS])))[0]["bbox"][0] == 260


def test_mot_counts_the_videos_own_frames(tmp_path):
    times = np.r_[TIMES[:10], TIMES[20:]]
    write_video(tmp_path / "park.mp4", [(time, np.zeros((360, 640, 3), np.uint8)) for time in times], fps=10)
    table = motmetrics.io.loadtxt(exported(video_scene(), "mot", tmp_path, tmp_path / "park.mp4"), fmt="mot15-2D")
    assert len(table) == 3 * 30 + 20
    # This reader takes 1 off each corner, for MATLAB's sake.
    assert table.loc[(11, 2), ["X", "Y", "Width", "Height", "Confidence"]].tolist() == [299, 219, 100, 90, 0.9]


@pytest.mark.parametrize("kind", ["coco", "mot"])
def test_relviz_reads_its_boxes_back(kind, tmp_path):
    source = grey_media(video_scene(), tmp_path)
    tracks = read_tracks(tmp_path / exported(video_scene(), kind, tmp_path, source), open_media(source), source)
    for ours, theirs in zip(sorted(tracks, key=lambda track: track.id), video_scene().objects, strict=True):
        assert np.allclose(ours.times, theirs.times) and np.allclose(ours.boxes, theirs.boxes)


def test_webvtt(tmp_path):
    scene = video_scene(WORDS, "playing\n\nwith")
    cues = webvtt.read(exported(scene, "vtt", tmp_path))
    assert [(cue.start[6:], cue.end[6:]) for cue in cues] == [
        ("00.000", "02.500"),
        ("00.000", "01.000"),
        ("01.000", "03.900"),
        ("02.000", "03.900"),
    ]
    assert cues[0].text == f"person 1 playing with {WORDS} (0.90)"


def test_eaf(tmp_path):
    scene = video_scene(WORDS)
    scene = replace(scene, relations=(*scene.relations, replace(scene.relations[0], start=3.0, end=3.0)))
    document = pympi.Elan.Eaf(exported(scene, "eaf", tmp_path, tmp_path / "my park.mp4"))
    tier = f"person 1 playing with {WORDS}"
    assert len(document.get_tier_names()) == 4
    assert document.get_annotation_data_for_tier(tier) == [(0, 2500, f"{tier} (0.90)"), (3000, 3001, f"{tier} (0.90)")]
    assert document.get_linked_files()[0]["MEDIA_URL"] == (tmp_path / "my park.mp4").as_uri()
