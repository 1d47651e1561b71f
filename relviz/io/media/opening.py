"""Tell a photo from a video by its contents, whatever its name says."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from relviz.errors import RelvizError
from relviz.io.media.photo import Photo, photo_from_array, photo_from_image, read_photo
from relviz.io.media.pictures import resized
from relviz.io.media.video import Video
from relviz.limits import MAX_FILE_BYTES
from relviz.scene import Array, Media

Source = str | os.PathLike[str] | Image.Image | Array

_PHOTO_SUFFIXES = "apng avif bmp gif heic heif hif jfif jp2 jpe jpeg jpg mpo pgm png ppm tif tiff webp"
_VIDEO_SUFFIXES = (
    "264 265 3g2 3gp asf avi dv flv h264 h265 hevc ivf m2ts m2v m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts mxf obu ogv ts "
    "vob webm wmv y4m"
)
SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_PHOTO_SUFFIXES} {_VIDEO_SUFFIXES}".split())
"""How the names of media files end. They choose a folder's files, never a decoder."""


def open_media(source: Source) -> Photo | Video:
    """Open a file, a PIL image, or an array of shape (H, W) or (H, W, 1, 3 or 4) in RGB order."""
    if isinstance(source, Image.Image):
        return photo_from_image(source, Path(getattr(source, "filename", "")).name or "image")
    if isinstance(source, np.ndarray):
        return photo_from_array(source)
    if not isinstance(source, str | os.PathLike):
        raise RelvizError(f"Give a path, a PIL image or a NumPy array, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    name = os.fsencode(path.name).decode(errors="replace")
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise RelvizError(f"{name or path} is not a file.")
        if size == 0:
            raise RelvizError(f"{name} is empty.")
        if size > MAX_FILE_BYTES:
            raise RelvizError(f"{name} is {size / 1e9:.1f} GB, over the limit of {MAX_FILE_BYTES / 1e9:g} GB.")
        with path.open("rb") as file:
            photo = read_photo(file, name)
    except OSError as error:
        raise RelvizError(f"{name} cannot be read: {error.strerror}.") from error
    return photo or Video(path, name)


def check_media(path: Path, start: float | None = None, end: float | None = None) -> Media:
    """Refuse a bad file, or an empty or overlong part of a video, before it waits for the models or in a queue."""
    opened = open_media(path)
    if isinstance(opened, Video):
        opened.times_between(start, end)
    return opened.media


def pictures_at(opened: Photo | Video, times: Array, size: tuple[int, int]) -> Iterator[Array]:
    """The RGB picture at each of the rising `times`, at (width, height)."""
    if isinstance(opened, Photo):
        yield from [resized(opened.pixels, size)] * len(times)
        return
    with closing(opened.frames_at(times)) as frames:
        yield from (frame.rgb(size) for frame in frames)


def media_files(folder: Path) -> list[Path]:
    """The photos and videos in a folder and below it, by name, without hidden files and other strays."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )
