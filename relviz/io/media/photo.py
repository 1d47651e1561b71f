"""Decode a photo to upright 8-bit sRGB."""

import io
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from relviz.errors import RelvizError
from relviz.io.media.jpeg import decoded_jpeg, is_motion_jpeg
from relviz.io.media.pictures import eight_bit
from relviz.limits import MAX_PHOTO_PIXELS
from relviz.scene import Array, Media

pillow_heif.register_heif_opener()

# Pillow knows more formats, but some of them start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True, eq=False)
class Photo:
    """`pixels` is read-only RGB uint8 of shape (H, W, 3). `notes` are sentences for the user."""

    media: Media
    pixels: Array = field(repr=False)
    notes: tuple[str, ...] = ()


def read_photo(file: BinaryIO, name: str) -> Photo | None:
    """The photo in `file`, or None if it holds something else, such as an animated GIF."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as image:
            _check_size(image.width, image.height, name)
            if image.format == "JPEG":
                return None if is_motion_jpeg(image, file) else photo_from_image(decoded_jpeg(image, file), name)
            several = getattr(image, "is_animated", False) and image.format != "MPO"
            if several and image.format in ("GIF", "PNG"):
                return None
            notes = (f"{name} holds several pictures, and only the first was read.",) if several else ()
            return photo_from_image(image, name, notes)
    except UnidentifiedImageError:
        return None
    except Image.DecompressionBombError as error:
        raise RelvizError(f"{name} is over the limit of {MAX_PHOTO_PIXELS // 10**6} megapixels.") from error
    except RelvizError:
        raise
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        raise RelvizError(f"{name} is a damaged or incomplete photo.") from error


def has_photo_header(path: Path) -> bool:
    """Whether a file begins as a photo of an allowed size. No pixel is decoded."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
        return image.width * image.height <= MAX_PHOTO_PIXELS
    return False


def photo_from_image(image: Image.Image, name: str, notes: tuple[str, ...] = ()) -> Photo:
    _check_size(image.width, image.height, name)
    image.load()
    turn = None
    with suppress(Exception):  # Viewers show a photo with unreadable EXIF data as it is stored.
        turn = _UPRIGHT.get(image.getexif()[ExifTags.Base.Orientation])
    image = _srgb(image)
    pixels = np.asarray(image if turn is None else image.transpose(turn))
    return Photo(Media(name, "image", pixels.shape[1], pixels.shape[0]), pixels, notes)


def photo_from_array(array: Array) -> Photo:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or array.dtype.kind not in "buif":
        raise RelvizError(f"A picture is numbers of shape (H, W) or (H, W, 3), not {array.dtype} of {array.shape}.")
    _check_size(array.shape[1], array.shape[0], "The array")
    pixels = eight_bit(array)
    return photo_from_image(Image.fromarray(pixels.reshape(pixels.shape[:2]) if channels == 1 else pixels), "image")


def _check_size(width: int, height: int, name: str) -> None:
    if width * height == 0:
        raise RelvizError(f"{name} has no pixels.")
    if width * height > MAX_PHOTO_PIXELS:
        raise RelvizError(
            f"{name} has {width * height / 1e6:.0f} megapixels, over the limit of {MAX_PHOTO_PIXELS // 10**6}."
        )


def _srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(eight_bit(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        with suppress(ImageCms.PyCMSError, OSError):  # Viewers ignore a broken profile too.
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if "sRGB" not in (source.profile.profile_description or ""):
                return (
                    ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
                )
    return image if image.mode == "RGB" else image.convert("RGB")
