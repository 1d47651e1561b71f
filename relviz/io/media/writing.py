"""Write silent H.264 in MP4, which every browser plays."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from relviz.analysis import Progress
from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.io.media.container import packets, video_stream
from relviz.io.media.video import Video
from relviz.scene import Array

# The quickest preset, with the one tool put back that shrinks files at next to no cost.
_X264 = {"preset": "ultrafast", "crf": "24", "x264-params": "cabac=1"}
_TICK = Fraction(1, 90_000)
_BT601 = 6  # The matrix of OpenCV's conversion, as FFmpeg numbers it.


def write_video(path: str | Path, frames: Iterable[tuple[float, Array]], *, fps: float = 30.0) -> None:
    """Encode (seconds, RGB uint8 array) pairs with their own spacing; the first is shown at 0.

    `fps` guides the encoder and is how long the last frame lasts. An odd width or height gains a row of pixels.
    """
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        raise RelvizError(f"{Path(path).name} was not written, as there are no frames.")
    height, width = first[1].shape[:2]
    rate = Fraction(fps or 30).limit_denominator(1001)
    with _mp4(Path(path)) as output:
        stream = output.add_stream("libx264", rate, _X264, time_base=_TICK)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.thread_type = "FRAME"
        codec.colorspace, codec.color_range = _BT601, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = round(1 / (rate * _TICK))
                output.mux(packet)

        tick = -1
        for time, pixels in chain([first], frames):
            if width % 2 or height % 2:
                pixels = cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            planes: Array = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
            frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
            tick = max(tick + 1, round((time - first[0]) / _TICK))
            frame.pts, frame.time_base = tick, _TICK
            encode(frame)
        encode(None)


def playable(
    source: Video,
    out_path: Path,
    start: float | None = None,
    end: float | None = None,
    progress: Progress | None = None,
) -> None:
    """Copy a video for a browser: upright, silent and with no metadata. Its clock starts at the first frame kept."""
    times = source.times_between(start, end)
    if len(times) == len(source.times) and _remux(source, out_path):
        return

    def frames() -> Iterator[tuple[float, Array]]:
        for done, frame in enumerate(source.frames(start, end)):
            if progress and done % 15 == 0:
                progress("Preparing the player", done / len(times))
            yield frame.time, frame.rgb()

    write_video(out_path, frames(), fps=source.media.fps)


def _remux(video: Video, path: Path) -> bool:
    """Copy the packets if browsers play them as they are, and say whether that was so."""
    with video_stream(video.path, video.media.name) as (container, stream):
        codec = stream.codec_context
        suits = codec.name == "h264" and codec.pix_fmt in ("yuv420p", "yuvj420p") and "mp4" in container.format.name
        if not suits or not video.plain or video.notes or stream.start_time:
            return False
        with _mp4(path) as output:
            copy = output.add_stream_from_template(stream)
            for packet in packets(container, stream):
                packet.stream = copy
                output.mux(packet)
    return True


@contextmanager
def _mp4(path: Path) -> Iterator[OutputContainer]:
    try:
        with (
            replacing(path) as scratch,
            av.open(str(scratch.absolute()), "w", "mp4", container_options={"movflags": "+faststart"}) as output,
        ):
            yield output
    except (av.FFmpegError, OSError) as error:
        raise RelvizError(f"{path.name} cannot be written: {error.strerror}.") from error
