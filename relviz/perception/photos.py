"""A photo's objects and their CLIP features."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from relviz.analysis import Analysis, CropKey, Features, Progress
from relviz.backbones.clip import Clip
from relviz.backbones.detector import ObjectDetector
from relviz.boxes import iou, union
from relviz.io.media import Photo
from relviz.io.media.pictures import box_scale, resized, thumbnail, working_size
from relviz.limits import MAX_RELATED_OBJECTS
from relviz.perception.crops import embed_crops
from relviz.perception.naming import Namer
from relviz.perception.pairs import most_prominent, ranked_track_pairs
from relviz.perception.settings import CROPS, DETECTION
from relviz.scene import Array, Track

Propose = Callable[[Analysis], list[tuple[int, int]]]
"""Given tracks without features, the pairs of ids that deserve a crop, best first."""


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
    """Detect the objects, unless `tracks` gives them, and embed the proposed pairs, or else the nearest."""
    media, now = photo.media, np.zeros(1)
    size = working_size(media.width, media.height)
    picture = resized(photo.pixels, size)
    scale = box_scale((media.width, media.height), size)
    progress("Finding objects", 0.0)
    if tracks is None:
        pixels = int(np.clip(size[0] * size[1], DETECTION.min_photo_pixels, DETECTION.max_photo_pixels))
        found = namer.objects_in_photo(picture, detector.detect([picture], pixels=pixels, names=namer.names)[0])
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
    budget = CROPS.per_photo + len(tracks) // CROPS.objects_per_extra
    taken, crop_of = _shared_crops(np.reshape(list(regions.values()), (-1, 4)), budget)
    embeddings = embed_crops(clip, [clip.crop(picture, box) for box in taken])
    features = {
        key: Features(now, *(vectors[crop, None] for vectors in embeddings))
        for key, crop in zip(regions, crop_of, strict=True)
        if crop >= 0
    }
    progress("Looking at pairs", 1.0)
    return analysis.with_crops(features)


def _regions(pairs: Sequence[tuple[int, int]], boxes: Mapping[int, Array], embed_objects: bool) -> dict[CropKey, Array]:
    """The boxes to crop, the most wanted first: two unions, the first pair's objects, two unions, the second's..."""
    regions: dict[CropKey, Array] = {}
    for rank in range(2 * len(pairs)):
        regions |= {pair: union(*(boxes[id] for id in pair)) for pair in pairs[rank : rank + 1]}
        regions |= {(id,): boxes[id] for id in pairs[rank // 2] if embed_objects and rank % 2}
    return regions


def _shared_crops(regions: Array, budget: int) -> tuple[Array, list[int]]:
    """At most `budget` of the (R, 4) regions, and for each region the one that shows nearly the same, or else -1."""
    overlaps = iou(regions[:, None], regions)
    taken: list[int] = []
    for index, row in enumerate(overlaps):
        if len(taken) < budget and row[taken].max(initial=0) < CROPS.same_crop_iou:
            taken.append(index)
    return regions[taken], [int(row.argmax()) if row.max() >= CROPS.same_crop_iou else -1 for row in overlaps[:, taken]]


def _nearby(analysis: Analysis) -> list[tuple[int, int]]:
    tracks = analysis.tracks
    pairs = ranked_track_pairs(tracks, np.array([track.boxes[0] for track in tracks]))
    return [(tracks[one].id, tracks[other].id) for one, other in pairs]
