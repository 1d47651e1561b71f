"""A photo's objects and their CLIP features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from relviz.analysis import Analysis, Features, Progress
from relviz.backbones.clip import Clip
from relviz.backbones.detector import ObjectDetector
from relviz.boxes import iou, union
from relviz.io.media import Photo
from relviz.io.media.pictures import resized, thumbnail, working_size
from relviz.limits import MAX_RELATED_OBJECTS
from relviz.perception.crops import Key, embed_crops
from relviz.perception.naming import Namer
from relviz.perception.pairs import most_prominent, ranked_pairs
from relviz.scene import Array, Track

Propose = Callable[[Analysis], list[tuple[int, int]]]
"""Given tracks without features, the pairs of ids that deserve a crop, best first."""

# Enlarging a small photo beyond the first finds no more, and neither does more than the second of a large one.
_DETECTOR_PIXELS = (384 * 512, 576 * 768)
# How many crops a photo of a few objects may take, and the IoU from which two regions share one.
_LEAST_CROPS, _SAME_CROP = 7, 0.75


def analyze_photo(
    photo: Photo,
    detector: ObjectDetector,
    clip: Clip,
    namer: Namer,
    tracks: Sequence[Track] | None,
    propose: Propose | None,
    embed_objects: bool,
    progress: Progress,
) -> Analysis:
    media, now = photo.media, np.zeros(1)
    size = working_size(media.width, media.height)
    picture = resized(photo.pixels, size)
    scale = np.tile(np.divide(size, (media.width, media.height)), 2)
    progress("Finding objects", 0.0)
    if tracks is None:
        pixels = int(np.clip(size[0] * size[1], *_DETECTOR_PIXELS))
        found = namer.choose(picture, detector.detect([picture], pixels=pixels, names=namer.names)[0])
        tracks = [
            Track(id, t.label, t.score, now, t.box[None] / scale, outline=t.outline) for id, t in enumerate(found)
        ]
    notes = photo.notes
    if len(tracks) > MAX_RELATED_OBJECTS:
        notes += (f"Only the {MAX_RELATED_OBJECTS} most prominent of {len(tracks)} objects are related.",)
        tracks = most_prominent(tracks)
    boxes = {track.id: track.boxes[0] * scale for track in tracks}
    thumbnails = {id: thumbnail(picture, box) for id, box in boxes.items()}
    analysis = Analysis(media, tuple(tracks), clip.name, thumbnails=thumbnails, notes=notes)

    progress("Looking at pairs", 0.0)
    proposed = (propose or _nearby)(analysis) if len(tracks) > 1 else []
    pairs = list(dict.fromkeys((min(pair), max(pair)) for pair in proposed))
    regions = _regions(pairs, boxes, embed_objects)
    taken, crop_of = _shared_crops(np.reshape(list(regions.values()), (-1, 4)), _LEAST_CROPS + len(tracks) // 4)
    embeddings = embed_crops(clip, [clip.crop(picture, box) for box in taken])
    features = {
        key: Features(now, *(vectors[crop, None] for vectors in embeddings))
        for key, crop in zip(regions, crop_of, strict=True)
        if crop >= 0
    }
    progress("Looking at pairs", 1.0)
    return replace(
        analysis,
        object_embeddings={key[0]: found for key, found in features.items() if len(key) == 1},
        union_embeddings={(key[0], key[1]): found for key, found in features.items() if len(key) == 2},
    )


def _regions(pairs: Sequence[tuple[int, int]], boxes: Mapping[int, Array], embed_objects: bool) -> dict[Key, Array]:
    """The boxes to crop, the most wanted first. Two unions come for each pair whose own objects are cropped."""
    regions: dict[Key, Array] = {}
    for rank in range(2 * len(pairs)):
        regions |= {pair: union(*(boxes[id] for id in pair)) for pair in pairs[rank : rank + 1]}
        regions |= {(id,): boxes[id] for id in pairs[rank // 2] if embed_objects and rank % 2}
    return regions


def _shared_crops(regions: Array, budget: int) -> tuple[Array, list[int]]:
    """At most `budget` of the (R, 4) regions, and for each region the one that shows nearly the same, or else -1."""
    overlaps = iou(regions[:, None], regions)
    taken: list[int] = []
    for index, row in enumerate(overlaps):
        if len(taken) < budget and row[taken].max(initial=0) < _SAME_CROP:
            taken.append(index)
    return regions[taken], [int(row.argmax()) if row.max() >= _SAME_CROP else -1 for row in overlaps[:, taken]]


def _nearby(analysis: Analysis) -> list[tuple[int, int]]:
    tracks = analysis.tracks
    columns: list[Array] = [
        np.array([track.boxes[0] for track in tracks]),
        np.array([track.score for track in tracks]),
        np.array([track.label for track in tracks]),
    ]
    return [(tracks[one].id, tracks[other].id) for one, other in ranked_pairs(*columns)[0]]
