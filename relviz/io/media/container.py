"""Open a video file safely, and read when its frames are shown without decoding them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from relviz.errors import RelvizError
from relviz.limits import MAX_FRAME_PIXELS
from relviz.scene import Array

# Only formats that hold their own frames. Playlists, concat scripts and image sequences name other files and
# addresses, and FFmpeg refuses a format that is not listed before it reads its header.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,m4v,h264,hevc,flv,asf,ogg,mxf,dv,ivf,yuv4mpegpipe,gif,apng"
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
# These store frames in decoding order and do not say in which order they are shown.
_UNORDERED = ("avi", "h264", "hevc")


@contextmanager
def video_stream(path: Path, name: str) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The file and its moving picture, which is never its cover art."""
    try:
        container = av.open(str(path.absolute()), container_options=_OPTIONS)
    except av.FFmpegError as error:
        with path.open("rb") as file:
            if file.read(12)[4:] in (b"ftypisom", b"ftypmp42", b"ftypqt  "):
                raise RelvizError(f"{name} is cut short or damaged: the index of its frames is missing.") from error
        raise RelvizError(f"{name} is not a photo or a video, or is too damaged to open.") from error
    with container:
        streams = [stream for stream in container.streams.video if Disposition.attached_pic not in stream.disposition]
        if not streams:
            raise RelvizError(f"{name} holds no video.")
        stream = max(streams, key=lambda stream: (stream.frames != 1, Disposition.default in stream.disposition))
        if (codec := stream.codec_context) is None:
            raise RelvizError(f"{name} uses a video codec that cannot be decoded.")
        if codec.width * codec.height > MAX_FRAME_PIXELS:
            raise RelvizError(f"{name} has frames of {codec.width}x{codec.height}, over the limit of 8K (8192x4320).")
        yield container, stream


def packets(container: InputContainer, *streams: VideoStream) -> Iterator[av.Packet]:
    """The packets that can be read: damage to the container ends them."""
    with suppress(av.FFmpegError, IndexError):  # PyAV raises IndexError for a stream that begins in mid-file.
        yield from (packet for packet in container.demux(*streams) if packet.size)


@dataclass(frozen=True, eq=False)
class Index:
    """For each of a stream's packets in file order: its time in seconds, and whether it is `shown` and a `key` frame.

    Where `ordered` is false, the times belong to the decoder's frames in turn and not to the packets.
    """

    times: Array
    shown: Array
    key: Array
    ordered: bool
    last_duration: float
    cut_short: bool


def read_index(container: InputContainer, stream: VideoStream) -> Index:
    """Go through the whole file, since headers give wrong frame counts and durations, or none."""
    ordered = container.format.name not in _UNORDERED
    rows = []
    end, broken = -np.inf, False
    for packet in packets(container):
        stamp = packet.pts if ordered and packet.pts is not None else packet.dts
        time = np.nan if stamp is None else stamp * float(packet.time_base)
        duration = (packet.duration or 0) * float(packet.time_base)
        end, broken = max(end, time + duration), packet.is_corrupt
        if packet.stream_index == stream.index:
            rows.append((time, duration, not packet.is_discard, packet.is_keyframe))
    times, durations, shown, key = np.array(rows, float).reshape(-1, 4).T
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    step = float(np.median(steps)) if len(steps) else 1 / float(stream.guessed_rate or 25)
    if not np.isfinite(times).all():
        times, ordered = np.arange(len(times)) * step, False
    # The clock of joined recordings starts again at each joint.
    for joint in np.flatnonzero((np.diff(times) < -step / 2) & (key[1:] > 0)) + 1:
        times[joint:] += times[:joint].max() + step - times[joint]
    return Index(
        times=times if ordered else np.sort(times),
        shown=shown > 0,
        key=key > 0,
        ordered=ordered,
        last_duration=float(durations[times.argmax()] or step) if rows else step,
        cut_short=_cut_short(container, broken, end + max(0.25, 2 * step)),
    )


def _cut_short(container: InputContainer, broken: bool, end: float) -> bool:
    """Judge by what each format can be trusted for: its last packet being `broken`, its size or its duration."""
    match container.format.name:
        case "h264" | "hevc" | "m4v" | "mpegvideo" | "gif":
            return False
        case "avi":
            return broken
        case "mpegts":
            return all((container.size or 0) % packet for packet in (188, 192, 204))
    return broken or (container.duration or 0) / av.time_base > end
