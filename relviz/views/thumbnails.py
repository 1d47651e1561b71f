"""A small picture of each object, for a scene graph that comes without its analysis."""

from pathlib import Path

import numpy as np

from relviz.io.media import Photo, open_media
from relviz.io.media.pictures import thumbnail
from relviz.scene import SceneGraph

_MOST_SEEKS = 24


def crop_thumbnails(scene: SceneGraph, source: str | Path) -> dict[int, bytes]:
    """JPEGs by track id. A video is sought only so often, for the objects of the best relations first."""
    media = open_media(source)
    related = [scene.tracks[end] for relation in scene.relations for end in (relation.subject, relation.object)]
    wanted = dict.fromkeys([*related, *scene.objects])
    thumbnails = {}
    for _ in range(_MOST_SEEKS):
        if not wanted:
            break
        first = next(iter(wanted))
        time = first.times[len(first.times) // 2]
        if isinstance(media, Photo):
            pixels = media.pixels
        elif frame := next(media.frames(min(time, media.times[-1])), None):
            pixels = frame.rgb()
        else:
            break
        for track in list(wanted):
            [box] = track.boxes_at([time]) * pixels.shape[1] / scene.media.width
            if not np.isnan(box).any():
                del wanted[track]
                thumbnails[track.id] = thumbnail(pixels, box)
    return thumbnails
