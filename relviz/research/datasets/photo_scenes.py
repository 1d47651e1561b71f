"""What the readers of labelled photos share."""

from collections.abc import Iterable

import numpy as np

from relviz.scene import Media, Relation, SceneGraph, Track

Region = tuple[str, tuple[float, float, float, float]]
"""A label and its `[x1, y1, x2, y2]` box."""


def photo_scene(name: str, size: tuple[int, int] | None, triplets: Iterable[tuple[Region, str, Region]]) -> SceneGraph:
    """A scene with one track for each distinct region. With no `size`, the photo ends where its boxes do.

    Tracks are sorted by label and box, so their order says nothing about the annotations.
    """
    triplets = list(triplets)
    regions = sorted({region for subject, _, target in triplets for region in (subject, target)})
    ids = {region: index for index, region in enumerate(regions)}
    width, height = size or (int(max([1, *(box[side] for _, box in regions)])) for side in (2, 3))
    return SceneGraph(
        Media(name, "image", width, height),
        tuple(Track(index, label, 1.0, np.zeros(1), np.array([box], float)) for (label, box), index in ids.items()),
        tuple(Relation(ids[subject], predicate, ids[target], 1.0) for subject, predicate, target in triplets),
    )
