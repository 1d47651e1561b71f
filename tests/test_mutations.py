"""Seeded damage to a valid file of each kind: it is read, or refused in a sentence, and nothing else happens.

Scene graphs, tracks, predictions, ratings and videos are damaged in their own tests.
"""

import io
import json
import random
import zipfile
from contextlib import suppress

import pytest
from PIL import Image

from relviz.errors import RelvizError
from relviz.io.lists import read_list
from relviz.io.media import open_media
from relviz.knowledge.facts import read_facts
from relviz.language.lists import predicate_list
from relviz.research.datasets.actions import read_actions
from relviz.research.datasets.captions import read_captions
from relviz.research.datasets.vidvrd import read_detected_tracks, read_splits, read_videos
from relviz.research.datasets.visual_genome import read_visual_genome
from relviz.research.datasets.vrd import read_vrd
from tests.clips import picture
from tests.mutations import mutated, splintered
from tests.photo_support import RIDER, write_vrd
from tests.research.datasets.test_vidvrd import annotation
from tests.research.datasets.test_visual_genome import record

CLASSES = {"base": ["dog"], "novel": ["horse"]}
TRIPLET = {"predicate": 0, "subject": {"category": 0, "bbox": [1, 9, 2, 8]}, "object": {"category": 1, "bbox": [0] * 4}}


def photo(format):
    Image.fromarray(picture(size=(24, 16))).save(file := io.BytesIO(), format)
    return file.getvalue()


def zipped():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("train/v.json"), json.dumps(annotation()), zipfile.ZIP_DEFLATED)
    return file.getvalue()


FILES = {
    "verbs.txt": (b"# mine\nriding, walking past\nnext to\n", lambda path: predicate_list(read_list(path))),
    "facts.csv": (b"subject,predicate,object,count\nvet,examining,horse,2.5\ndog,guarding,sheep,1\n", read_facts),
    "annotations_train.json": ({"a.jpg": [TRIPLET]}, lambda path: read_vrd(path.parent, "train")),
    "relationships_train.json": ([record(1), record(2)], read_visual_genome),
    "splits.json": ({"objects": CLASSES, "predicates": CLASSES}, read_splits),
    "tracks.json": ({"v": [{"category": "dog", "score": 1, "trajectory": {"3": [1, 2, 3, 4]}}]}, read_detected_tracks),
    "train/v.json": (annotation(), lambda path: read_videos(path.parents[1], "train")),
    "annotations.zip": (zipped(), lambda path: read_videos(path.parent, "train")),
    "labels.tsv": (
        b"file\tsplit\tsubject\tpredicate\tobject\tsubject_box\n" + b"a.jpg\tval\tperson\triding\thorse\t1,2,3,4\n" * 2,
        lambda path: read_actions(path.parent, "val"),
    ),
    "captions.tsv": (
        b"file\tsplit\tcaption\na.jpg\ttrain\tA man in blue is riding a horse .\n",
        lambda path: read_captions(path.parent, "train", ["horse"]),
    ),
    **{f"a.{format}": (photo(format), open_media) for format in ("jpeg", "png", "gif", "tiff", "webp", "heif")},
}


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_in_a_sentence(tmp_path, name):
    write_vrd(tmp_path, {"a.jpg": [(RIDER[0], "ride", RIDER[1])]}, {})
    (valid, read), path, generator, refused = FILES[name], tmp_path / name, random.Random(0), 200
    path.parent.mkdir(exist_ok=True)
    content = valid if isinstance(valid, bytes) else json.dumps(valid).encode()
    path.write_bytes(content)
    read(path)
    for turn in range(refused):
        if content is valid or turn % 2:
            path.write_bytes(splintered(content, generator))
        else:
            path.write_text(json.dumps(mutated(json.loads(content), generator)))
        with suppress(RelvizError):
            read(path)
            refused -= 1
    assert refused > 0
