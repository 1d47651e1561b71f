"""What Pillow does not tell about a JPEG file: whether it is a video, and whether it lacks only its end marker."""

import io
from contextlib import suppress
from typing import BinaryIO

from PIL import Image

JPEG_START = b"\xff\xd8\xff"
_END = b"\xff\xd9"
_SEARCHED_BYTES = 2**26
# Bits to decode, also after each of the eight restart markers.
_FILLER = b"".join(b"\x5a" * 64 + bytes([0xFF, 0xD0 + number]) for number in range(8)) + b"\x5a" * 64


def is_motion_jpeg(image: Image.Image, file: BinaryIO) -> bool:
    """Whether more pictures of the same size follow `image`, which was just opened from `file`.

    A camera, known by its EXIF data, may append one such picture to a photo: a depth map or the unedited original.
    """
    if "mp" in image.info:  # The Multi-Picture Format lists a photo's attachments.
        return False
    rest = io.BytesIO(data := file.read(_SEARCHED_BYTES))
    for _ in range(2 if "exif" in image.info else 1):
        end = data.find(_END, rest.tell())
        start = data.find(JPEG_START, end) if end >= 0 else -1
        if start < 0:
            return False
        rest = io.BytesIO(data := data[start:])
        try:
            if Image.open(rest, formats=["JPEG"]).size != image.size:
                return False
        except (OSError, Image.DecompressionBombError):
            return False
    return True


def decoded_jpeg(image: Image.Image, file: BinaryIO) -> Image.Image:
    """`image` with its pixels. A file that ends early is whole if what is appended to it changes no pixel."""
    with suppress(OSError):
        image.load()
        return image
    file.seek(0)
    data = file.read().removesuffix(b"\xff")
    ended, filled = (Image.open(io.BytesIO(data + ending), formats=["JPEG"]) for ending in (_END, _FILLER + _END))
    if ended.tobytes() != filled.tobytes():
        raise OSError("The picture's data is incomplete.")
    return ended
