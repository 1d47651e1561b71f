"""Visual Genome pairs with CLIP's embedding of each union and no photos: `pairs.tsv` and `embeddings.npz`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from relviz.analysis import FAST_BACKBONE, Analysis, Features
from relviz.errors import RelvizError
from relviz.io.tables import read_table
from relviz.language.phrases import parse
from relviz.research.corpus import Example
from relviz.research.datasets.photo_scenes import Region, photo_scene

SOURCE = "crop_embeddings"


def read_crop_embeddings(folder: Path) -> list[Example]:
    """The pairs whose predicate has a verb: CLIP adds nothing to the boxes for the others."""
    try:
        with np.load(folder / "embeddings.npz") as stored:
            vectors = stored["embeddings"].astype(np.float32)
        photos = defaultdict(list)
        for row, vector in zip(read_table(folder / "pairs.tsv")[1:], vectors, strict=True):
            image, width, height, subject, predicate, target, subject_box, target_box = row
            if parse(predicate).verb:
                triplet = _region(subject, subject_box), predicate, _region(target, target_box)
                photos[image, (int(width), int(height))].append((triplet, vector / np.linalg.norm(vector)))
    except (OSError, ValueError, KeyError) as error:
        raise RelvizError(f"{folder} needs a pairs.tsv and an embeddings.npz with a row for each pair.") from error
    examples = []
    for (image, size), pairs in photos.items():
        scene = photo_scene(image, size, [triplet for triplet, _ in pairs])
        unions = {
            (min(r.subject, r.object), max(r.subject, r.object)): Features(np.zeros(1), vector[None])
            for r, (_, vector) in zip(scene.relations, pairs, strict=True)
        }
        examples.append(
            Example(Analysis(scene.media, scene.objects, FAST_BACKBONE, {}, unions), scene.relations, SOURCE)
        )
    return examples


def recentred(examples: Sequence[Example]) -> list[Example]:
    """This set's crops had red and blue swapped, so its embeddings are moved to the mean of the other sets'."""
    crops: dict[bool, list[np.ndarray]] = {True: [], False: []}
    for example in examples:
        crops[example.source == SOURCE] += [found.vectors for found in example.analysis.union_embeddings.values()]
    if not all(crops.values()):
        return list(examples)
    shift = np.concatenate(crops[False]).mean(axis=0) - np.concatenate(crops[True]).mean(axis=0)

    def moved(analysis: Analysis) -> Analysis:
        unions = {pair: Features(f.times, f.vectors + shift) for pair, f in analysis.union_embeddings.items()}
        return replace(analysis, union_embeddings=unions)

    return [replace(e, analysis=moved(e.analysis)) if e.source == SOURCE else e for e in examples]


def _region(label: str, box: str) -> Region:
    x1, y1, x2, y2 = map(float, box.split(","))
    return label, (x1, y1, x2, y2)
