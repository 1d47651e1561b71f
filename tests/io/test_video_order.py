"""Every frame that FFmpeg decodes comes, in order, and a trimmed read gives the same frames as the whole one."""

import os
import random
from contextlib import suppress

import av
import numpy as np
import pytest

from relviz.errors import RelvizError
from relviz.io.media import open_media, playable
from tests.clips import difference, encode, remux, sliding

COUNT, FPS = 40, 25
FRAMES = sliding(COUNT, (128, 64))
CONTAINERS = {
    "libx264": "mp4 mov mkv avi ts flv h264",
    "libx265": "mp4 mkv ts hevc",
    "mpeg2video": "mpg vob ts mkv avi m2v",
    "mpeg4": "avi mp4 mkv ts",
    "libvpx": "webm ivf avi",
    "libvpx-vp9": "webm mp4 ivf",
    "libsvtav1": "mp4 mkv ivf obu",
    "mjpeg": "avi mov mjpeg",
    "ffv1": "mkv avi",
    "wmv2": "wmv avi",
    "flv": "flv",
}
PAIRS = [(codec, suffix) for codec, suffixes in CONTAINERS.items() for suffix in suffixes.split()]


def gop_options(codec, draw, lengths=(1, 5, 8, 12, 100)):
    """An encoder's options for a random GOP: its length, its B-frames, and whether it is open or refreshed in parts."""
    length, b_frames = draw.choice(lengths), draw.choice([0, 1, 2, 3, 7])
    shape = f"keyint={length}:min-keyint={length}:bframes={b_frames}:b-adapt=0:scenecut=0:open-gop={draw.randint(0, 1)}"
    match codec:
        case "libx264":
            refresh = f"intra-refresh={int(length > 1 and draw.random() < 0.3)}"
            pyramid = f"b-pyramid={draw.choice(['none', 'normal'])}:interlaced={int(draw.random() < 0.2)}"
            return {"preset": "veryfast", "x264-params": f"{shape}:{refresh}:{pyramid}"}
        case "libx265":
            return {"preset": "ultrafast", "x265-params": f"{shape}:rc-lookahead=10:log-level=none"}
        case "mpeg2video" | "mpeg4":
            return {"g": str(length), "bf": str(min(b_frames, length - 1)), "qmax": "4"}
        case "libvpx" | "libvpx-vp9":
            return {"g": str(length), "cpu-used": "5", "auto-alt-ref": "1", "lag-in-frames": "16"}
        case "libsvtav1":
            return {"g": str(length), "preset": "12"}
    return {"g": str(length)}


def decoded_by_ffmpeg(path):
    frames = []
    with av.open(str(path)) as container:
        for packet in container.demux(video=0):
            with suppress(av.FFmpegError):
                frames += [frame.to_ndarray(format="rgb24") for frame in packet.decode()]
    return frames


def assert_reads_whole_and_trimmed(path, draw):
    expected, video = decoded_by_ffmpeg(path), open_media(path)
    whole = [(frame.time, frame.rgb()) for frame in video.frames()]
    assert len(whole) == len(expected)
    assert all(np.array_equal(pixels, true) for (_, pixels), true in zip(whole, expected, strict=True))
    assert [time for time, _ in whole] == video.times.tolist() and (np.diff(video.times) > 0).all()
    assert video.times == pytest.approx(np.arange(len(whole)) / FPS, abs=2e-3)
    for first in draw.choices(range(len(whole)), k=10):
        last = draw.randint(first + 1, len(whole))
        part = list(video.frames(whole[first][0], whole[last][0] if last < len(whole) else None))
        assert [frame.time for frame in part] == [time for time, _ in whole[first:last]]
        assert all(np.array_equal(frame.rgb(), true) for frame, true in zip(part, expected[first:last], strict=True))
    return video


def seeds(count):
    return range(count * int(os.environ.get("RELVIZ_SEEDS", 1)))


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize(("codec", "suffix"), PAIRS)
def test_codecs_containers_and_gop_shapes(tmp_path, codec, suffix, seed):
    draw = random.Random(f"{codec} {suffix} {seed}")
    layout = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = encode(
        tmp_path / f"a.{suffix}", FRAMES, codec=codec, fps=FPS, layout=layout, options=gop_options(codec, draw)
    )
    video = assert_reads_whole_and_trimmed(path, draw)
    assert len(video.times) == COUNT and video.notes == ()


def stamped_in_decoding_order(number, packet):
    packet.pts = packet.dts = round(number / FPS / packet.time_base)
    return True


def all_marked_as_keys(number, packet):
    packet.is_keyframe = True
    return True


def stamped_in_pairs(number, packet):
    packet.pts = packet.dts = round(number // 2 * 2 / FPS / packet.time_base)
    return True


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg4"])
@pytest.mark.parametrize(
    ("change", "suffix"),
    [
        (stamped_in_decoding_order, "mp4"),
        (stamped_in_decoding_order, "mkv"),
        (stamped_in_decoding_order, "ts"),
        (all_marked_as_keys, "mp4"),
        (all_marked_as_keys, "mkv"),
        (stamped_in_pairs, "mkv"),
    ],
)
def test_careless_remuxing(tmp_path, change, suffix, codec, seed):
    draw = random.Random(f"{change.__name__} {suffix} {codec} {seed}")
    options = gop_options(codec, draw)
    clean = encode(
        tmp_path / f"clean.{'ts' if suffix == 'ts' else 'mp4'}", FRAMES, codec=codec, fps=FPS, options=options
    )
    assert_reads_whole_and_trimmed(remux(clean, tmp_path / f"a.{suffix}", change), draw)


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize(
    ("codec", "suffix"),
    [("libx264", "ts"), ("libx264", "h264"), ("libx265", "ts"), ("libx265", "hevc"), ("mpeg2video", "ts")],
)
def test_a_recording_that_begins_in_mid_stream(tmp_path, codec, suffix, seed):
    draw = random.Random(f"{codec} {suffix} {seed}")
    clean = encode(tmp_path / "clean.ts", FRAMES * 3, codec=codec, fps=FPS, options=gop_options(codec, draw, (8, 12)))
    path = remux(clean, tmp_path / f"a.{suffix}", lambda number, packet: number >= 3)
    if decoded_by_ffmpeg(path):
        assert_reads_whole_and_trimmed(path, draw)
    else:
        with pytest.raises(RelvizError, match="no frame"):
            open_media(path)


@pytest.mark.parametrize("suffix", ["h264", "ts"])
def test_a_stream_that_begins_at_an_open_gop(tmp_path, suffix):
    options = {"x264-params": "keyint=12:bframes=3:b-adapt=0:scenecut=0:open-gop=1"}
    clean = encode(tmp_path / "clean.ts", FRAMES, fps=FPS, options=options)
    path = remux(clean, tmp_path / f"a.{suffix}", lambda number, packet: number >= 9)
    assert len(assert_reads_whole_and_trimmed(path, random.Random(0)).times) == COUNT - 12


@pytest.mark.parametrize("later", [0, 5000])
def test_joined_recordings_run_on(tmp_path, later):
    halves = [
        encode(tmp_path / "half.ts", FRAMES[:20], fps=FPS, times=list(start + np.arange(20) / FPS)).read_bytes()
        for start in (100, later)
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(halves))
    assert len(assert_reads_whole_and_trimmed(tmp_path / "a.ts", random.Random(0)).times) == 40


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_lost_frame_leaves_the_others_their_times(tmp_path, suffix):
    clean = encode(tmp_path / "clean.mp4", FRAMES, fps=FPS, options={"g": "10", "bf": "2", "b_strategy": "0"})

    def spoil(number, packet):
        if number == 13:
            packet.update(b"\xff" * packet.size)
        return True

    video = open_media(remux(clean, tmp_path / f"a.{suffix}", spoil))
    read = list(video.frames())
    assert len(read) == COUNT - 1 and "damaged" in video.notes[0]
    assert max(difference(frame.rgb(), FRAMES[round(frame.time * FPS)]) for frame in read) < 9


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_a_recording_cut_short_gives_all_that_decodes(tmp_path, suffix, seed):
    draw = random.Random(f"{suffix} {seed}")
    opening = {"container_options": {"movflags": "faststart"}} if suffix == "mp4" else {}
    path = encode(tmp_path / f"a.{suffix}", FRAMES, fps=FPS, options=gop_options("libx264", draw), **opening)
    with av.open(path) as container:
        packet = list(container.demux())[draw.randint(20, 35)]
    path.write_bytes(path.read_bytes()[: packet.pos + packet.size // 2])
    assert len(list(open_media(path).frames())) == len(decoded_by_ffmpeg(path))


def test_a_browser_gets_frames_in_order_where_the_file_has_them_in_decoding_order(tmp_path):
    clean = encode(tmp_path / "clean.mp4", FRAMES, fps=FPS, options={"bf": "3", "b_strategy": "0"})
    playable(open_media(remux(clean, tmp_path / "a.mp4", stamped_in_decoding_order)), tmp_path / "copy.mp4")
    with av.open(tmp_path / "copy.mp4") as container:
        assert [frame.time for frame in container.decode()] == pytest.approx(np.arange(COUNT) / FPS)


@pytest.mark.parametrize(
    "name", ["intra_refresh.mp4", "bframes_from_avi.mp4", "open_gop.hevc", "camera.mjpeg", "bt2020_cl.mp4"]
)
def test_reported_files(data, name):
    video, clean = (open_media(data.parent / "faults" / file) for file in (name, "clip.mp4"))
    whole = [frame.rgb() for frame in video.frames()]
    assert max(difference(one, frame.rgb()) for one, frame in zip(whole, clean.frames(), strict=True)) < 7
    assert np.array_equal([frame.rgb() for frame in video.frames(1)], whole[25:])
    assert np.array_equal([frame.rgb() for frame in video.frames(1, 1.5)], whole[25:38])
    assert video.notes == ()
