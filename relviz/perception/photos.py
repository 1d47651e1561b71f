"""A photo's objects and their CLIP features."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from relviz.analysis import Analysis, Features, Progress
from relviz.backbones.clip import Clip
from relviz.backbones.detector import ObjectDetector
from relviz.boxes import union
from relviz.io.media import Photo
from relviz.io.media.pictures import resized, thumbnail, working_size
from relviz.limits import MAX_RELATED_OBJECTS
from relviz.perception.naming import Namer
from relviz.perception.pairs import most_prominent, ranked_pairs
from relviz.scene import Array, Track

Propose = Callable[[Analysis], list[tuple[int, int]]]
"""Given tracks without features, the pairs of ids that deserve a crop, best first."""

# Enlarging a small photo beyond the first finds no more, and neither does more than the second of a large one.
_DETECTOR_PIXELS = (384 * 512, 576 * 768)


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
        tracks = [Track(id, t.label, t.score, now, t.box[None] / scale, t.outline) for id, t in enumerate(found)]
    notes = photo.notes
    if len(tracks) > MAX_RELATED_OBJECTS:
        notes += (f"Only the {MAX_RELATED_OBJECTS} most prominent of {len(tracks)} objects are related.",)
        tracks = most_prominent(tracks)
    boxes = {track.id: track.boxes[0] * scale for track in tracks}
    thumbnails = {id: thumbnail(picture, box) for id, box in boxes.items()}
    analysis = Analysis(media, tuple(tracks), clip.name, thumbnails=thumbnails, notes=notes)

    progress("Looking at pairs", 0.0)
    proposed = (propose or _nearby)(analysis) if len(tracks) > 1 else []
    pairs = list(dict.fromkeys((min(pair), max(pair)) for pair in proposed))[: _union_budget(len(tracks))]
    ids = sorted({id for pair in pairs for id in pair}) if embed_objects else []
    regions = [boxes[id] for id in ids] + [union(boxes[one], boxes[other]) for one, other in pairs]
    # A box that holds its partner is also their union, and is embedded once.
    unique, places = np.unique(np.reshape(regions, (-1, 4)), axis=0, return_inverse=True)
    features = [Features(now, vector[None]) for vector in clip.embed_regions(picture, unique)[places]]
    progress("Looking at pairs", 1.0)
    return replace(
        analysis,
        object_embeddings=dict(zip(ids, features[: len(ids)], strict=True)),
        union_embeddings=dict(zip(pairs, features[len(ids) :], strict=True)),
    )


def _union_budget(objects: int) -> int:
    return max(12, objects + 4)


def _nearby(analysis: Analysis) -> list[tuple[int, int]]:
    tracks = analysis.tracks
    columns: list[Array] = [
        np.array([track.boxes[0] for track in tracks]),
        np.array([track.score for track in tracks]),
        np.array([track.label for track in tracks]),
    ]
    return [(tracks[one].id, tracks[other].id) for one, other in ranked_pairs(*columns)[0]]
