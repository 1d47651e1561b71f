"""Stream a video's frames as a player shows them."""

from collections.abc import Generator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Final

import av
import cv2
import numpy as np

from relviz.errors import RelvizError
from relviz.io.media.container import packets, video_stream
from relviz.io.media.frame import Frame, Layout
from relviz.io.media.timing import MOST_REORDERED, FrameClock, read_index
from relviz.limits import MAX_FRAME_PIXELS, MAX_SECONDS
from relviz.scene import TIME_SLACK, Array, Media

_ROUNDING = 1e-4  # seconds by which a frame may lie before a start or an end and still be at it
# These come with one packet and hold for all that follow.
_LASTING_SIDE_DATA: Final = ("new_extradata", "palette")


class Video:
    """A video file. It holds no open handle: each call of `frames` is a pass of its own.

    `times` are the rising times of its frames in seconds. `plain` says that frames are stored as they are shown:
    upright, uncropped, with square pixels, in ordinary colours and under their right times.
    """

    def __init__(self, path: Path, name: str) -> None:
        self.path, self._name, self._damaged = path, name, False
        with video_stream(path, name) as (container, stream):
            aspect, side_data = float(stream.sample_aspect_ratio or 1), stream.codec_context.coded_side_data
            self._index = read_index(container, stream)
        first, numbers = self._first_frames()
        self._layout = Layout.of(first, aspect, side_data.get("frame_cropping"))
        width, height = self._layout.size
        if width * height > MAX_FRAME_PIXELS:
            raise RelvizError(f"{name} has frames of {width}x{height}, over the limit of 8K (8192x4320).")
        times_hold = self._index.as_stored and (self._index.exact.any() or numbers == sorted(numbers))
        self.plain = self._layout.is_plain(first) and times_hold
        self._index = self._index.starting_with(numbers)
        self.times: Array = self._index.times - self._index.times[0]
        duration = float(self.times[-1]) + self._index.last_duration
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
        times = self.times[(self.times >= start - _ROUNDING) & (self.times < end - _ROUNDING)]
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
        # Between frames OpenCV's threads would spin, on cores that the codecs and the models need. 0 leaves them idle,
        # whereas 1 would wait for them to end, which after a fork they never do.
        cv2.setNumThreads(0)
        begin, last = float(self.times_between(start, end)[0]), -np.inf
        # With a thread for each frame, damage at the end of a file also loses the good frames that wait behind it.
        for threads in (True, False):
            with closing(self._frames_from(max(begin, last), threads)) as frames:
                for frame in frames:
                    if end is not None and frame.time >= end - _ROUNDING:
                        return
                    if frame.time > last:
                        last = frame.time
                        yield frame
            if last >= self.times[-1]:
                return

    def frames_at(self, times: Array) -> Generator[Frame, None, None]:
        """For each of the rising `times`, the first frame that is shown then or later, from one pass."""
        waiting = 0
        start, end = self.times[np.searchsorted(self.times, times[[0, -1]] - TIME_SLACK).clip(max=len(self.times) - 1)]
        with closing(self.frames(start, end + TIME_SLACK)) as frames:
            for frame in frames:
                while waiting < len(times) and times[waiting] <= frame.time + TIME_SLACK:
                    waiting += 1
                    yield frame

    def _frames_from(self, begin: float, threads: bool) -> Generator[Frame, None, None]:
        """Try the nearest key frame, and go further back if the clock has not settled by `begin`."""
        for first in self._index.entry_points(int(np.searchsorted(self.times, begin, "right")) - 1):
            clock = FrameClock(self._index, self.times, from_start=first == 0)
            with closing(self._decode(first, threads)) as frames:
                for count, (number, decoded, aspect, depth) in enumerate(frames):
                    time = clock.tick(number, decoded, depth)
                    if not clock.settled:
                        if time >= begin or (count > MOST_REORDERED and not clock.keys):
                            break
                    elif clock.just_settled and time > begin:
                        break
                    elif time >= begin:
                        yield Frame(time, decoded, self._layout, aspect)
                else:
                    if clock.settled:
                        return

    def _first_frames(self) -> tuple[av.VideoFrame, list[int]]:
        """The first frame, and the packet numbers of as many as it takes to tell a late frame from a lost one."""
        with closing(self._decode(0, threads=False)) as frames:
            number, first, _, depth = next(frames, (0, None, 1.0, 0))
            if first is None:
                raise RelvizError(f"{self._name} holds no frame that can be decoded.")
            numbers, index = [number], self._index
            for number, *_ in islice(frames, MOST_REORDERED if depth else 0):
                numbers.append(number)
                if index.key[numbers[0]] and index.positions[number] == index.positions[numbers[0]] + 1:
                    break
        return first, numbers

    def _decode(self, first: int, threads: bool) -> Generator[tuple[int, av.VideoFrame, float, int], None, None]:
        """From packet `first` on: each frame's packet number, the frame, its pixel aspect and the reorder depth."""
        with video_stream(self.path, self._name) as (container, stream):
            codec = stream.codec_context
            codec.thread_type = "AUTO" if threads else "SLICE"
            codec.options = {"max_pixels": str(2 * MAX_FRAME_PIXELS)}
            aspects = {}
            skipped: dict[str, av.packet.PacketSideData] = {}
            for number, packet in enumerate(chain(packets(container, stream), [None])):
                if packet is not None:
                    if number <= first:
                        skipped |= {
                            kind: packet.get_sidedata(kind) for kind in _LASTING_SIDE_DATA if packet.has_sidedata(kind)
                        }
                    if number < first:
                        continue
                    while skipped:
                        packet.set_sidedata(skipped.popitem()[1])
                    packet.pts = number  # The decoder hands it on to the packet's frame.
                try:
                    frames = codec.decode(packet)
                except av.FFmpegError:
                    self._damaged = True
                    continue
                aspects[codec.width, codec.height] = float(codec.sample_aspect_ratio or 1)
                for frame in frames:
                    self._damaged |= frame.is_corrupt
                    if frame.pts is not None and 0 <= frame.pts < len(self._index.key):
                        yield frame.pts, frame, aspects.get((frame.width, frame.height), 1.0), codec.reorder_depth
