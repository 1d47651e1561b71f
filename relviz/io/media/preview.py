"""The copy of a photo or a video that a browser is given."""

from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from relviz.analysis import Progress
from relviz.io.files import replacing
from relviz.io.media.opening import open_media
from relviz.io.media.photo import Photo
from relviz.io.media.pictures import resized, working_size
from relviz.io.media.writing import playable


class Preview(NamedTuple):
    """A file that any browser shows, and the source's seconds at which it starts, ends, and has its last frame."""

    path: Path
    media_type: str
    start: float = 0.0
    end: float = 0.0
    last: float = 0.0

    def at(self, url: str) -> dict[str, Any]:
        """The `clip` of an explorer's view, for a browser that finds the file at `url`."""
        return {"url": url, "start": self.start, "end": self.end, "last": self.last}


def make_preview(
    source: str | Path,
    stem: Path,
    start: float | None = None,
    end: float | None = None,
    progress: Progress | None = None,
) -> Preview:
    """Write `stem` with the suffix .jpg or .mp4: upright, silent and with no metadata. A very large photo shrinks."""
    opened = open_media(source)
    media = opened.media
    if isinstance(opened, Photo):
        with replacing(path := stem.with_suffix(".jpg")) as scratch:
            Image.fromarray(resized(opened.pixels, working_size(media.width, media.height))).save(scratch, quality=90)
        return Preview(path, "image/jpeg")
    playable(opened, path := stem.with_suffix(".mp4"), start, end, progress)
    first, last = opened.times_between(start, end)[[0, -1]].tolist()
    return Preview(path, "video/mp4", first, min(end or media.duration, media.duration), last)
