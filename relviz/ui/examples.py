"""The media that every visitor can pick."""

import io
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from relviz.io.lists import read_list
from relviz.io.media import Photo, open_media


def describe(example: Path) -> dict[str, Any]:
    """Its name, and the form's fields that it fills: from NAME.predicates.txt and NAME.objects.txt beside it."""
    lists = {field: example.with_suffix(f".{field}.txt") for field in ("predicates", "objects")}
    form = {field: ", ".join(read_list(path)) for field, path in lists.items() if path.is_file()}
    return {"name": example.name, "form": form}


@lru_cache(maxsize=512)
def poster(example: Path) -> bytes:
    """A small JPEG of the photo, or of the video's middle."""
    media = open_media(example)
    pixels = media.pixels if isinstance(media, Photo) else next(media.frames(media.times[len(media.times) // 2])).rgb()
    file = io.BytesIO()
    ImageOps.fit(Image.fromarray(pixels), (400, 280)).save(file, "JPEG", quality=85)
    return file.getvalue()
