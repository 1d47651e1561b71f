"""Stream a video's frames as a player shows them."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from relviz.errors import RelvizError
from relviz.io.media.container import packets, read_index, video_stream
from relviz.io.media.hdr import LIGHT, standard_range
from relviz.io.media.pictures import resized
from relviz.limits import MAX_FRAME_PIXELS, MAX_SECONDS
from relviz.scene import Array, Media

Size = tuple[int, int]
_SLACK = 1e-4


class Turn(NamedTuple):
    """The steps, in this order, that set a stored frame upright."""

    transpose: bool = False
    mirror: bool = False
    flip: bool = False


@dataclass(frozen=True, eq=False)
class Frame:
    """A decoded frame, shown at `time` seconds."""

    time: float
    _decoded: av.VideoFrame
    _size: Size
    _turn: Turn

    def rgb(self, size: Size | None = None) -> Array:
        """A new upright uint8 array of shape (H, W, 3), at the media's size or at `size`, a (width, height)."""
        size = size or self._size
        converted = self._decoded.reformat(format="rgb24", threads=1)  # FFmpeg is quickest when it does not scale.
        pixels: Array = converted.to_ndarray().copy() if converted is self._decoded else converted.to_ndarray()
        pixels = resized(pixels, size[::-1] if self._turn.transpose else size)
        if self._decoded.color_trc in LIGHT:
            pixels = standard_range(pixels, self._decoded.color_trc)
        if self._turn.transpose:
            pixels = cv2.transpose(pixels)
        if self._turn.mirror:
            pixels = cv2.flip(pixels, 1)
        if self._turn.flip:
            pixels = cv2.flip(pixels, 0)
        return np.ascontiguousarray(pixels)


class Video:
    """A video file. It holds no open handle: each call of `frames` is a pass of its own.

    `times` are the rising times of its frames in seconds. `plain` says that frames are stored as they are shown:
    upright, with square pixels and in standard range.
    """

    def __init__(self, path: Path, name: str) -> None:
        self.path, self._name, self._damaged = path, name, False
        with video_stream(path, name) as (container, stream):
            aspect = float(stream.sample_aspect_ratio or 1)
            self._index = read_index(container, stream)
        with closing(self._decode(0, threads=False)) as frames:
            self._origin, first = next(frames, (0.0, None))
        if first is None:
            raise RelvizError(f"{name} holds no frame that can be decoded.")
        self._turn = _turn(first)
        width, height = max(1, round(first.width * aspect)), first.height
        if width * height > MAX_FRAME_PIXELS:
            raise RelvizError(f"{name} has frames of {width}x{height}, over the limit of 8K (8192x4320).")
        self.plain = width == first.width and not any(self._turn) and first.color_trc not in LIGHT
        times = np.unique(self._index.times[self._index.shown]) - self._origin
        self.times: Array = times[times >= 0]
        duration = float(self.times[-1]) + self._index.last_duration
        width, height = (height, width) if self._turn.transpose else (width, height)
        self.media = Media(name, "video", width, height, duration, round(len(self.times) / duration, 3))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know. Damage within the file is known only once its frames have been read."""
        if self._index.cut_short:
            return (f"{self._name} is cut short: only its first {self.media.duration:.1f} s could be read.",)
        return (f"{self._name} is damaged: some of its frames could not be read.",) if self._damaged else ()

    def times_between(self, start: float | None = None, end: float | None = None) -> Array:
        """The times of the frames from `start` up to `end`. A span that is empty or too long is refused."""
        start, end = start or 0.0, np.inf if end is None else end
        if not 0 <= start < end:
            raise RelvizError(f"The start ({start:g} s) must be at least 0 and come before the end ({end:g} s).")
        times = self.times[(self.times >= start - _SLACK) & (self.times < end - _SLACK)]
        if not len(times):
            until = f"to {end:g} s" if np.isfinite(end) else "on"
            raise RelvizError(
                f"{self._name} lasts {self.media.duration:.1f} s and has no frame from {start:g} s {until}."
            )
        if times[-1] - times[0] > MAX_SECONDS:
            raise RelvizError(
                f"{self._name} is longer than the limit of {MAX_SECONDS // 60} minutes: give a start and an end."
            )
        return times

    def frames(self, start: float | None = None, end: float | None = None) -> Generator[Frame, None, None]:
        """The frames from `start` up to `end` seconds, in order, decoded as they are asked for."""
        cv2.setNumThreads(1)  # Between frames its threads would spin, on cores that the codecs and the models need.
        times = self.times_between(start, end)
        before = np.flatnonzero(self._index.key & (self._index.times - self._origin <= times[0]))
        last = times[0] - _SLACK
        with closing(self._decode(int(before[-1]) if len(before) else 0, threads=True)) as frames:
            for stamp, decoded in frames:
                time = stamp - self._origin
                if time > times[-1]:
                    return
                if time > last:
                    last = time
                    yield Frame(time, decoded, (self.media.width, self.media.height), self._turn)

    def _decode(self, first: int, threads: bool) -> Generator[tuple[float, av.VideoFrame], None, None]:
        """Frames and their times on the file's own clock, from packet number `first`."""
        times, turns = self._index.times, count(first)
        with video_stream(self.path, self._name) as (container, stream):
            stream.codec_context.thread_type = "AUTO" if threads else "SLICE"
            stream.codec_context.options = {"max_pixels": str(2 * MAX_FRAME_PIXELS)}
            for number, packet in enumerate(chain(packets(container, stream), [None])):
                if number < first:
                    continue
                if packet is not None:
                    packet.pts = number  # The decoder hands it on to the packet's frame.
                try:
                    frames = stream.codec_context.decode(packet)
                except av.FFmpegError:
                    self._damaged = True
                    continue
                for frame in frames:
                    self._damaged |= frame.is_corrupt
                    place = frame.pts if self._index.ordered else next(turns)
                    if place is not None and 0 <= place < len(times):
                        yield float(times[place]), frame


def _turn(frame: av.VideoFrame) -> Turn:
    """Read the display matrix, which takes a stored (x, y) to (a x + c y, b x + d y)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Turn()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Turn(False, a < 0, d < 0) if abs(a) >= abs(b) else Turn(True, c < 0, b < 0)
