"""A small picture of each object, for a scene graph that comes without its analysis."""

import io
from pathlib import Path

from PIL import Image

from relviz.media import Photo, open_media
from relviz.scene import Array, SceneGraph

_SIDE = 192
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
            box = track.boxes_at([time])[0].clip(0) * pixels.shape[1] / scene.media.width
            if box[2] >= box[0]:  # Not so for NaN, which is out of view.
                del wanted[track]
                x1, y1, x2, y2 = box.astype(int)
                if (crop := pixels[y1:y2, x1:x2]).size:
                    thumbnails[track.id] = _jpeg(crop)
    return thumbnails


def _jpeg(pixels: Array) -> bytes:
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(file, "JPEG", quality=80)
    return file.getvalue()
