"""Open a video file safely."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from relviz.errors import RelvizError
from relviz.io.media.jpeg import JPEG_START
from relviz.limits import MAX_FRAME_PIXELS

# Only formats that hold their own frames. Playlists, concat scripts and image sequences name other files and
# addresses, and FFmpeg refuses a format that is not listed before it reads its header.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,ivf,yuv4mpegpipe,apng"
BARE_STREAMS = ("h264", "hevc", "obu", "m4v", "mpegvideo", "mjpeg", "mpjpeg", "gif")
_OPTIONS = {"format_whitelist": ",".join([_CONTAINERS, *BARE_STREAMS]), "protocol_whitelist": "file"}


@contextmanager
def video_stream(path: Path, name: str) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The file and its moving picture, which is never its cover art."""
    with path.open("rb") as file:
        head = file.read(12)
    known = "mjpeg" if head.startswith(JPEG_START) else None  # FFmpeg would take it for an image sequence.
    try:
        container = av.open(str(path.absolute()), format=known, container_options=_OPTIONS)
    except av.FFmpegError as error:
        if head[4:] in (b"ftypisom", b"ftypmp42", b"ftypqt  "):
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
