import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from relviz.errors import RelvizError
from relviz.io.media import media_files, open_media
from relviz.io.media.pictures import resized
from relviz.io.media.preview import make_preview
from relviz.limits import MAX_FILE_BYTES
from tests.clips import difference, jpeg, picture

CLEAN = picture()
GREY = np.asarray(Image.fromarray(CLEAN).convert("L"))
STORED = {
    1: CLEAN,
    2: CLEAN[:, ::-1],
    3: CLEAN[::-1, ::-1],
    4: CLEAN[::-1],
    5: CLEAN.transpose(1, 0, 2),
    6: np.rot90(CLEAN),
    7: CLEAN[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(CLEAN, -1),
    0: CLEAN,
    99: CLEAN,
}


@pytest.mark.parametrize(
    ("orientation", "suffix"),
    [*((key, "jpg") for key in STORED), *((6, end) for end in ("png", "webp", "tif", "heic", "avif"))],
)
def test_every_orientation_comes_out_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(STORED[orientation]).save(path, exif=exif.tobytes(), **({} if suffix == "tif" else {"quality": 95}))
    assert difference(open_media(path).pixels, CLEAN) < 7
    with Image.open(path) as image:
        assert difference(open_media(image).pixels, CLEAN) < 7


@pytest.mark.parametrize(
    ("name", "mode", "format"),
    [
        ("a.bmp", "RGB", None),
        ("a.gif", "P", None),
        ("cmyk.jpg", "CMYK", None),
        ("cmyk.tiff", "CMYK", None),
        ("palette.png", "P", None),
        ("opaque.png", "RGBA", None),
        ("really a png.JPG", "RGB", "PNG"),
        ("фото é.mp4", "RGB", "PNG"),
        ("no extension", "RGB", "PNG"),
    ],
)
def test_formats_and_modes(tmp_path, name, mode, format):
    Image.fromarray(CLEAN).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, format)
    photo = open_media(tmp_path / name)
    assert (photo.media.name, photo.media.kind, photo.notes) == (name, "image", ())
    assert difference(photo.pixels, CLEAN) < 9


@pytest.mark.parametrize(
    ("values", "suffix"),
    [
        (GREY, "png"),
        (GREY.astype(np.uint16) * 257, "png"),
        (GREY.astype(np.uint16) * 257, "tif"),
        (GREY.astype(np.uint16) * 16, "png"),
        (GREY.astype(np.float32) / 255, "tif"),
    ],
)
def test_grey_and_deep_pictures(tmp_path, values, suffix):
    Image.fromarray(values).save(tmp_path / f"a.{suffix}")
    for source in (tmp_path / f"a.{suffix}", values):
        assert difference(open_media(source).pixels, np.dstack([GREY] * 3)) < 1


@pytest.mark.parametrize(
    ("black", "step", "dtype"),
    [
        (7500, 3, np.uint16),
        (29_000, 8, np.uint16),
        (-1000, 8, np.int32),
        (18, 0.07, np.float32),
        (-1, 0.008, np.float32),
    ],
)
def test_a_narrow_range_is_stretched_whatever_a_few_pixels_say(tmp_path, black, step, dtype):
    ramp = np.tile(np.arange(256), (64, 1))
    values = (black + step * ramp).astype(dtype)
    values[0, :2] = (np.nan, np.inf) if dtype == np.float32 else (0, 65535)
    Image.fromarray(values).save(tmp_path / "a.tif")
    for source in (tmp_path / "a.tif", values):
        assert difference(open_media(source).pixels, np.dstack([ramp] * 3)) < 1


def test_a_dark_picture_stays_dark():
    for values in (CLEAN // 8 / 255, (GREY // 8).astype(int)):
        assert open_media(values).pixels.max() < 32


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(tmp_path, options):
    exif = Image.Exif()
    exif[274] = 6
    data, path = jpeg(STORED[6], exif=exif, **options), tmp_path / "a.jpg"
    path.write_bytes(data)
    whole = open_media(path).pixels
    for missing in (1, 2):
        path.write_bytes(data[:-missing])
        assert np.array_equal(open_media(path).pixels, whole)
    for length in (
        len(data) // 2,
        len(data) - 300,
        *([data.rindex(b"\xff\xd3")] if "restart_marker_rows" in options else []),
    ):
        path.write_bytes(data[:length])
        with pytest.raises(RelvizError, match="incomplete"):
            open_media(path)


def test_what_a_camera_appends_makes_no_video_of_a_photo(tmp_path):
    exif = Image.Exif()
    exif[271] = "A maker"
    (tmp_path / "preview.jpg").write_bytes(jpeg(CLEAN) + jpeg(CLEAN[::2, ::2]) * 2)
    (tmp_path / "depth.jpg").write_bytes(jpeg(CLEAN, exif=exif) + jpeg(GREY))
    (tmp_path / "motion.jpg").write_bytes(jpeg(CLEAN) + b"ftypmp42\xff\xd8\xff\x01 and a clip")
    Image.fromarray(CLEAN).save(tmp_path / "stereo.mpo", save_all=True, append_images=[Image.fromarray(CLEAN)] * 2)
    assert all(difference(open_media(path).pixels, CLEAN) < 9 for path in tmp_path.iterdir())


def test_reported_files(data):
    whole, unended, thermal = (
        open_media(data.parent / "faults" / name).pixels
        for name in ("photo.jpg", "no_end_marker.jpg", "thermal_16bit.tif")
    )
    assert np.array_equal(unended, whole)
    assert np.ptp(thermal) == 255 and np.corrcoef(thermal[..., 0].ravel(), whole.mean(axis=2).ravel())[0, 1] > 0.95


def test_transparency_shows_white_and_not_what_lies_under_it():
    pixels = open_media(np.dstack([CLEAN, np.where(np.arange(160) < 80, 0, np.full_like(GREY, 255))])).pixels
    assert (pixels[:, :80] == 255).all() and np.array_equal(pixels[:, 80:], CLEAN[:, 80:])


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    Image.fromarray(CLEAN[..., ::-1]).save(tmp_path / "bgr.png", icc_profile=swapped)
    Image.fromarray(CLEAN).save(tmp_path / "broken.png", icc_profile=b"nonsense")
    assert all(difference(open_media(tmp_path / name).pixels, CLEAN) < 1 for name in ("bgr.png", "broken.png"))


def test_fifty_megapixels(tmp_path):
    Image.fromarray(resized(CLEAN, (8192, 6144))).save(tmp_path / "a.jpg")
    assert difference(resized(open_media(tmp_path / "a.jpg").pixels, (160, 120)), CLEAN) < 9


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(RelvizError, match="limit of 120"):
        open_media(path)


def test_too_large_a_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.mp4").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 10**9)
    with pytest.raises(RelvizError, match="limit of 8 GB"):
        open_media(tmp_path / "a.mp4")


def test_further_pages_are_not_dropped_silently(tmp_path):
    Image.fromarray(CLEAN).save(tmp_path / "a.tif", save_all=True, append_images=[Image.fromarray(GREY)])
    assert "only the first" in open_media(tmp_path / "a.tif").notes[0]


def test_bad_input_gets_one_sentence(tmp_path):
    Image.fromarray(CLEAN).save(tmp_path / "whole.jpg")
    (tmp_path / "half.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:2000])
    (tmp_path / "empty.png").touch()
    (tmp_path / "text.jpg").write_text("hello\n" * 400)
    cases = {"half.jpg": "incomplete", "empty.png": "is empty", "text.jpg": "not a photo", "gone.jpg": "cannot be read"}
    for name, cause in cases.items():
        with pytest.raises(RelvizError, match=f"^{name} .*{cause}"):
            open_media(tmp_path / name)
    for source in (tmp_path, np.zeros((3, 20, 20)), np.zeros((0, 5, 3)), np.array([["a"]]), 7):
        with pytest.raises(RelvizError):
            open_media(source)


def test_a_copy_is_upright_and_has_no_exif(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(STORED[6]).save(tmp_path / "a.png", exif=exif)
    preview = make_preview(tmp_path / "a.png", tmp_path / "copy")
    with Image.open(preview.path) as copy:
        assert np.abs(np.asarray(copy, float) - CLEAN).mean() < 8 and not copy.getexif()


def test_a_folders_strays_are_left_out(tmp_path):
    for name in ("b.JPG", "in/a.mp4", "notes.txt", "Thumbs.db", "._b.JPG", ".cache/c.png", "__MACOSX/d.png", "e.png/f"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert media_files(tmp_path) == [tmp_path / "b.JPG", tmp_path / "in/a.mp4"]
