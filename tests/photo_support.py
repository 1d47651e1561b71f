"""Small photos, and the shared text embeddings and graph, for the tests of the photo model."""

import json
from functools import cache

import numpy as np

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import parse
from relviz.models.windows import cut, labels_in, moments
from relviz.scene import Media, Track

RIDER = (("person", [260, 60, 380, 300]), ("horse", [160, 160, 500, 440]))


@cache
def embedder():
    return TextEmbedder.load(device="cpu")


@cache
def graph():
    return KnowledgeGraph.load()


def phrases(*texts):
    return [parse(text) for text in texts]


def photo(*objects):
    """A 640 x 480 analysis of (label, box) pairs. Its ids are 10, 20, ..., so that they differ from positions."""
    tracks = (
        Track(10 * number, label, 1.0, np.zeros(1), np.array([box], float))
        for number, (label, box) in enumerate(objects, 1)
    )
    return Analysis(Media("photo.jpg", "image", 640, 480), tuple(tracks))


def values(model, analysis, texts, knowledge=None):
    """The mean of the model's branches as {(subject id, object id): a probability for each text}."""
    (moment,) = moments(analysis)
    windows = cut(analysis.with_backbone(model.config.backbone), [moment], embedder())
    output = model.predict(windows, labels_in([moment]), phrases(*texts), embedder(), knowledge or graph())
    means = model.mix({name: log_p.exp() for name, log_p in output.branches.items() if name != "boxes"})
    return dict(zip(moment.pairs(), means.numpy(), strict=True))


def write_vrd(folder, train, test):
    """A data set in VRD's format from {photo: [((label, xyxy box), predicate, (label, xyxy box)), ...]}."""
    triplets = [triplet for split in (train, test) for items in split.values() for triplet in items]
    labels = sorted({end[0] for subject, _, target in triplets for end in (subject, target)})
    predicates = sorted({predicate for _, predicate, _ in triplets})

    def region(label, box):
        return {"category": labels.index(label), "bbox": [box[1], box[3], box[0], box[2]]}

    files = {"objects": labels, "predicates": predicates}
    for name, split in (("train", train), ("test", test)):
        files[f"annotations_{name}"] = {
            image: [
                {"subject": region(*s), "predicate": predicates.index(p), "object": region(*o)} for s, p, o in items
            ]
            for image, items in split.items()
        }
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder
