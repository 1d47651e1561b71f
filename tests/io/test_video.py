import shutil
import struct
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from relviz.errors import RelvizError
from relviz.io.media import Video, open_media, playable, write_video
from relviz.io.media.pictures import resized
from tests.clips import difference, encode, jpeg, picture, sliding

FRAMES = sliding()
TIMES = np.arange(12) / 10
VP9 = {"codec": "libvpx-vp9", "options": {"crf": "10", "deadline": "realtime", "cpu-used": "8"}}
X265 = {"codec": "libx265", "options": {"crf": "12", "preset": "ultrafast", "x265-params": "log-level=none"}}


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg command")
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def assert_shows(path, frames=FRAMES, times=TIMES, tolerance=9):
    """The file gives these frames at these times: whole, trimmed, and as a copy for browsers."""
    playable(open_media(path), copy := path.with_name("copy.mp4"))
    for video in (open_media(path), open_media(copy)):
        read = list(video.frames())
        assert [frame.time for frame in read] == pytest.approx(times, abs=2e-3)
        assert video.times == pytest.approx(times, abs=2e-3)
        assert max(difference(frame.rgb(), true) for frame, true in zip(read, frames, strict=True)) < tolerance
        assert (video.media.height, video.media.width) == frames[0].shape[:2]
        assert times[-1] < video.media.duration <= times[-1] + 0.21
        assert video.notes == ()
        middle = len(times) // 2
        assert np.array_equal(next(video.frames(video.times[middle])).rgb(), read[middle].rgb())


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.mp4", {}),
        ("a.mov", {}),
        ("a.mkv", {}),
        ("h264.avi", {}),
        ("mjpeg.avi", {"codec": "mjpeg", "layout": "yuvj420p", "options": {"qmax": "2"}}),
        ("xvid.avi", {"codec": "mpeg4", "options": {"qmax": "2", "bf": "2"}}),
        ("a.ts", {}),
        ("a.flv", {}),
        ("raw.h264", {}),
        ("hevc.mp4", X265),
        ("ten bits.mkv", {**X265, "layout": "yuv420p10le"}),
        ("av1.mp4", {"codec": "libsvtav1", "options": {"crf": "10", "preset": "12"}}),
        ("browser.webm", {**VP9, "container_options": {"live": "1"}}),
        ("fragments.mp4", {"container_options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("late.ts", {"times": list(TIMES + 4000)}),
        ("late.mkv", {"times": list(TIMES + 4000)}),
        ("really a video.JPG", {"format": "mp4"}),
        ("vidéo 動画 %d: #1.MP4", {"format": "mp4"}),
    ],
)
def test_containers_and_codecs_give_the_same_frames(tmp_path, name, how):
    assert_shows(encode(tmp_path / name, FRAMES, **how))


@pytest.mark.parametrize("fps", [5, 240])
def test_frame_rates(tmp_path, fps):
    assert_shows(encode(tmp_path / "a.mp4", FRAMES, fps=fps), times=np.arange(12) / fps)


def test_variable_frame_rate(tmp_path):
    times = [0, 0.03, 0.06, 0.3, 0.33, 0.9, 1.0, 1.02, 1.04, 1.5, 1.6, 1.7]
    assert_shows(encode(tmp_path / "a.mp4", FRAMES, times=times), times=times)


@pytest.mark.parametrize(("degrees", "mirror"), [(90, False), (180, False), (270, False), (0, True), (90, True)])
def test_a_phones_rotation_tag(tmp_path, degrees, mirror):
    stored = [np.rot90(frame[:, ::-1] if mirror else frame, -degrees // 90) for frame in FRAMES]
    assert_shows(encode(tmp_path / "a.mp4", stored, setup=lambda stream: stream.set_display_rotation(degrees, mirror)))


def test_non_square_pixels(tmp_path):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    stored = [resized(frame, (120, 120)) for frame in FRAMES]
    assert_shows(encode(tmp_path / "a.mp4", stored, setup=squeeze), tolerance=13)


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_looks_like_the_standard_clip(tmp_path, transfer):
    clean, path = encode(tmp_path / "clean.mp4", FRAMES), tmp_path / "hdr.mp4"
    to_hdr = f"zscale=tin=bt709:pin=bt709:min=smpte170m:t={transfer}:p=bt2020:m=bt2020nc:npl=203,format=yuv420p10le"
    ffmpeg("-i", clean, "-vf", to_hdr, "-c:v", "libx265", "-crf", 10, "-x265-params", "log-level=none", path)
    assert_shows(path, tolerance=14)


@pytest.mark.parametrize(
    ("size", "matrix", "tag"),
    [
        ((1280, 720), "ITU709", 2),
        ((720, 1280), "ITU709", 2),
        ((720, 576), "ITU601", 2),
        ((1280, 720), "ITU601", 6),
        ((160, 120), "ITU709", 1),
        ((160, 120), "ITU601", 3),
        *(((160, 120), "BT2020", tag) for tag in (9, 10, 12, 13)),
    ],
)
def test_colours_follow_the_tag_or_else_the_size(tmp_path, size, matrix, tag):
    green = np.full((size[1], size[0], 3), (40, 200, 60), np.uint8)
    frame = av.VideoFrame.from_ndarray(green).reformat(format="yuv420p", dst_colorspace=matrix)
    frame.colorspace = tag
    path = encode(tmp_path / "a.mp4", [frame], setup=lambda stream: setattr(stream.codec_context, "colorspace", tag))
    assert difference(next(open_media(path).frames()).rgb(), green) < 2.5


def test_vp8s_hidden_frames_take_no_time(tmp_path):
    frames, path = sliding(40), tmp_path / "a.webm"
    source = ("-i", encode(tmp_path / "clean.mp4", frames), "-passlogfile", tmp_path / "log")
    for number in (1, 2):
        ffmpeg(*source, "-c:v", "libvpx", "-b:v", "1M", "-auto-alt-ref", 1, "-lag-in-frames", 16, "-pass", number, path)
    with av.open(path) as container:
        assert sum(packet.size > 0 for packet in container.demux()) > 40
    assert_shows(path, frames, np.arange(40) / 10)


def test_ycgco(tmp_path):
    clean, path = encode(tmp_path / "clean.mp4", FRAMES), tmp_path / "a.mp4"
    ffmpeg("-i", clean, "-vf", "zscale=min=smpte170m:m=ycgco", "-colorspace", "ycgco", "-crf", 10, path)
    assert_shows(path)


def test_a_thermal_cameras_16_bits_are_stretched(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint16), (16, 1))
    frame = av.VideoFrame.from_ndarray(7500 + 3 * ramp, "gray16le")
    video = open_media(encode(tmp_path / "a.mkv", [frame], codec="ffv1", layout="gray16le", options={"g": "1"}))
    assert difference(next(video.frames()).rgb(), np.dstack([ramp] * 3)) < 1


def test_the_containers_crop_is_applied(tmp_path):
    path = encode(tmp_path / "a.mov", FRAMES)
    # A clean aperture of 120x100 whose middle lies 10 pixels to the right. The boxes around it grow by its length.
    data, aperture = bytearray(path.read_bytes()), struct.pack(">I4s8i", 40, b"clap", 120, 1, 100, 1, 10, 1, 0, 1)
    at = data.rindex(b"moov")
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(box, at)
        data[at - 4 : at] = (int.from_bytes(data[at - 4 : at]) + len(aperture)).to_bytes(4)
    at = data.index(b"avcC", at) - 4
    path.write_bytes(data[:at] + aperture + data[at:])
    assert_shows(path, [frame[10:110, 30:150] for frame in FRAMES])


@pytest.mark.parametrize(
    ("stored", "aspect", "shown"),
    [
        ((90, 160), 1, (68, 120)),
        ((320, 120), 1, (160, 60)),
        ((320, 240), 1, (160, 120)),
        ((120, 120), 4 / 3, (160, 120)),
    ],
)
def test_frames_of_another_shape_are_padded(tmp_path, stored, aspect, shown):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect).limit_denominator(9)

    later = encode(tmp_path / "later.ts", [picture(size=stored)] * 12, setup=squeeze).read_bytes()
    (tmp_path / "a.ts").write_bytes(encode(tmp_path / "first.ts", FRAMES).read_bytes() + later)
    left, top = (160 - shown[0]) // 2, (120 - shown[1]) // 2
    padded = np.pad(picture(size=shown), ((top, top), (left, left), (0, 0)))
    assert_shows(tmp_path / "a.ts", FRAMES + [padded] * 12, np.arange(24) / 10, tolerance=13)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.mjpeg", b"", b""),
        ("a.jpg", b"", b"\0" * 500),
        ("web camera.mjpg", b"--frame\r\nContent-Type: image/jpeg\r\n\r\n", b"\r\n"),
    ],
)
def test_jpegs_in_a_row_are_a_video(tmp_path, name, before, after):
    (tmp_path / name).write_bytes(b"".join(before + jpeg(frame) + after for frame in FRAMES))
    assert_shows(tmp_path / name, times=np.arange(12) / 25, tolerance=10)


def test_reported_shapes(data):
    faults = data.parent / "faults"
    clean, cropped, turning = (
        [frame.rgb() for frame in open_media(faults / name).frames()]
        for name in ("clip.mp4", "clean_aperture.mov", "turns_portrait.ts")
    )
    assert np.array_equal(cropped, np.array(clean)[:, 10:170, 20:300])
    assert len(turning) == 50 and not turning[-1][:, :100].any() and turning[-1][:, 110:210].any(axis=(0, 2)).all()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_process_reads_video_after_its_parent_used_the_threads_of_opencv_and_torch(tmp_path):
    program = """
import os, signal, sys, cv2, numpy, torch, relviz.backbones.runtime
from relviz.io.media import open_media
cv2.setNumThreads(4)
cv2.resize(numpy.zeros((2000, 2000, 3), numpy.uint8), (3000, 3000))
torch.set_num_threads(2)
torch.ones(10**6).sin()
if os.fork():
    sys.exit(os.wait()[1] != 0)
signal.alarm(60)
torch.ones(10**6).sin()
print(len([frame.rgb((2000, 1500)) for frame in open_media(sys.argv[1]).frames()]), flush=True)
os._exit(0)
"""
    assert subprocess.check_output([sys.executable, "-c", program, encode(tmp_path / "a.mp4", FRAMES)]) == b"12\n"


def test_animated_gif(tmp_path):
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=100, loop=0)
    assert_shows(tmp_path / "a.gif", tolerance=10)


def test_cover_art_is_passed_over(tmp_path):
    Image.new("RGB", (320, 320), "red").save(tmp_path / "cover.png")
    inputs = ("-i", tmp_path / "cover.png", "-i", encode(tmp_path / "clean.mp4", FRAMES))
    ffmpeg(*inputs, "-map", 0, "-map", 1, "-c", "copy", "-disposition:v:0", "attached_pic", tmp_path / "a.mp4")
    assert_shows(tmp_path / "a.mp4")
    ffmpeg(*inputs, "-map", 0, "-map", 1, "-c:v:0", "mjpeg", "-c:v:1", "copy", tmp_path / "a.mkv")
    assert_shows(tmp_path / "a.mkv")


def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path):
    ffmpeg(
        "-i",
        encode(tmp_path / "clean.mp4", FRAMES),
        "-f",
        "lavfi",
        "-i",
        "sine=d=3",
        "-c:v",
        "copy",
        tmp_path / "a.mp4",
    )
    assert_shows(tmp_path / "a.mp4")


def test_a_clip_trimmed_without_encoding_starts_where_players_start_it(tmp_path):
    ffmpeg("-ss", 0.2, "-i", encode(tmp_path / "clean.mp4", FRAMES), "-c", "copy", tmp_path / "a.mp4")
    assert_shows(tmp_path / "a.mp4", FRAMES[2:], TIMES[:-2])


@pytest.mark.parametrize("claimed", [3, 5000])
def test_a_wrong_frame_count_is_ignored(tmp_path, claimed):
    path = encode(tmp_path / "a.avi", FRAMES)
    data = bytearray(path.read_bytes())
    for place in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        data[place : place + 4] = claimed.to_bytes(4, "little")
    path.write_bytes(data)
    assert_shows(path)


def test_a_single_frame(tmp_path):
    assert_shows(encode(tmp_path / "a.mp4", FRAMES[:1]), FRAMES[:1], [0.0])


def test_odd_sizes_gain_a_row_when_written(tmp_path):
    video = open_media(encode(tmp_path / "a.webm", sliding(3, (161, 121)), **VP9))
    assert difference(next(video.frames()).rgb(), picture(size=(161, 121))) < 9
    playable(video, tmp_path / "copy.mp4")
    assert difference(next(open_media(tmp_path / "copy.mp4").frames()).rgb()[:121, :161], picture(size=(161, 121))) < 9


def test_4k_shrinks_on_demand(tmp_path):
    path = encode(tmp_path / "a.mp4", [picture(size=(3840, 2160))], options={"preset": "ultrafast"})
    assert difference(next(open_media(path).frames()).rgb((160, 90)), picture(size=(160, 90))) < 9


@pytest.mark.parametrize(
    ("name", "how"),
    [("a.mp4", {"container_options": {"movflags": "faststart"}}), ("a.mkv", {}), ("a.avi", {}), ("a.ts", {})],
)
def test_a_recording_cut_short_gives_its_start_and_says_so(tmp_path, name, how):
    path = encode(tmp_path / name, sliding(40), **how)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 55 // 100])
    video = open_media(path)
    read = list(video.frames())
    assert 10 < len(read) < 30
    assert difference(read[5].rgb(), FRAMES[5]) < 9
    assert "cut short" in video.notes[0]


def test_an_mp4_that_lost_its_index_says_so(tmp_path):
    path = encode(tmp_path / "a.mp4", FRAMES)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(RelvizError, match="cut short"):
        open_media(path)


@pytest.mark.parametrize("suffix", [".mp4", ".m3u8", ".ffconcat", ".txt"])
@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1.2,\nother.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile other.ts\n",
    ],
)
def test_a_playlist_opens_nothing_else(tmp_path, text, suffix):
    encode(tmp_path / "other.ts", FRAMES)
    (path := tmp_path / f"list{suffix}").write_text(text)
    with pytest.raises(RelvizError, match="not a photo or a video"):
        open_media(path)


def test_sound_alone_is_refused(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.2", tmp_path / "song.m4a")
    with pytest.raises(RelvizError, match=r"song\.m4a holds no video"):
        open_media(tmp_path / "song.m4a")


def test_a_long_video_is_refused_until_it_is_trimmed(tmp_path):
    video = open_media(encode(tmp_path / "a.mkv", FRAMES, times=list(TIMES * 9000)))
    with pytest.raises(RelvizError, match="limit of 120 minutes"):
        next(video.frames())
    assert [frame.time for frame in video.frames(900, 2700)] == [900, 1800]


def test_frames_over_the_limit_are_refused(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W12000 H9000 F25:1 Ip C420\nFRAME\n")
    with pytest.raises(RelvizError, match="limit of 8K"):
        open_media(tmp_path / "a.y4m")


@pytest.mark.parametrize(("start", "end"), [(5, None), (0.5, 0.2), (-1, None), (float("nan"), None)])
def test_an_empty_span_is_refused(tmp_path, start, end):
    video = open_media(encode(tmp_path / "a.mp4", FRAMES))
    with pytest.raises(RelvizError, match=r"has no frame from|come before the end"):
        video.times_between(start, end)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return [encode(folder / name, sliding(6, (64, 48))) for name in ("a.mp4", "a.mkv", "a.avi", "a.ts")]


@given(st.integers(0, 3), st.integers(0, 2**32))
def test_damaged_files_give_frames_or_a_sentence(samples, which, seed):
    random, data = np.random.default_rng(seed), np.frombuffer(samples[which].read_bytes(), np.uint8).copy()
    data[random.integers(len(data), size=12)] = random.integers(256, size=12)
    (path := samples[which].with_stem("damaged")).write_bytes(data)
    try:
        video = open_media(path)
        times = [frame.time for frame in video.frames() if frame.rgb((32, 24)).shape == (24, 32, 3)]
    except RelvizError as error:
        assert "damaged." in str(error)
    else:
        assert isinstance(video, Video) and times == sorted(set(times))


def test_a_title_in_another_encoding_does_no_harm(tmp_path):
    path = encode(tmp_path / "a.avi", FRAMES, setup=lambda stream: stream.container.metadata.update(title="cafe"))
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert len(list(open_media(path).frames())) == len(FRAMES)


def test_a_copy_has_no_metadata_and_a_trimmed_one_starts_at_zero(tmp_path):
    path = encode(tmp_path / "a.mp4", FRAMES, setup=lambda stream: stream.container.metadata.update(title="secret"))
    assert b"secret" in path.read_bytes()
    playable(open_media(path), tmp_path / "whole.mp4")
    playable(open_media(path), tmp_path / "part.mp4", 0.5, 0.8)
    assert b"secret" not in (tmp_path / "whole.mp4").read_bytes()
    assert_shows(tmp_path / "part.mp4", FRAMES[5:8], TIMES[:3], 11)
    with av.open(tmp_path / "part.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


def test_a_failed_write_leaves_nothing(tmp_path):
    def frames():
        yield from zip(TIMES, FRAMES, strict=True)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", frames())
    assert not list(tmp_path.iterdir())
