"""When a video's frames are shown.

A decoder gives frames in the order in which they are shown, but takes packets in another if there are B-frames. Many
files do not record the first order, or record it wrongly. So the packets give the set of times, and the decoder's
order says which frame has which.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream

from relviz.io.media.container import BARE_STREAMS, packets
from relviz.scene import Array

MOST_REORDERED = 40  # frames: no encoder holds one back for longer
_LONGEST_GAP = 10  # seconds: in MPEG streams, a longer one is a jump of the clock, as FFmpeg also takes it
_MOST_LOST = 8  # B-frames in a row: a stamp that would need more is itself wrong
_LEAST_STEP = 1e-3  # seconds: saved times have three decimals


@dataclass(frozen=True, eq=False)
class PacketIndex:
    """A stream's packets in file order. A group of pictures (GOP) runs from one `key` packet to the next.

    `stamps` are their times in seconds, and those that are not `shown` give no frame. They are `exact` in a GOP whose
    stamps record a reordering, and otherwise may be in decoding order. `as_stored` says that none was mended.
    """

    stamps: Array
    shown: Array
    key: Array
    exact: Array
    as_stored: bool
    last_duration: float
    cut_short: bool

    @cached_property
    def times(self) -> Array:
        """The strictly rising times of the shown frames. Frames with one stamp share the time until the next."""
        unique, counts = np.unique(self.stamps[self.shown], return_counts=True)
        starts = np.r_[0, counts.cumsum()]
        return np.interp(np.arange(starts[-1]), starts, np.r_[unique, unique[-1] + counts[-1] * self.last_duration])

    @cached_property
    def positions(self) -> Array:
        """Each packet's place among the shown ones, in decoding order."""
        return self.shown.cumsum() - 1

    @cached_property
    def ranks(self) -> Array:
        """Each packet's place among the shown ones, by its stamp within its GOP."""
        order = np.lexsort((self.stamps, self.key.cumsum()))
        return (self.shown[order].cumsum() - 1)[order.argsort()]

    def starting_with(self, numbers: Sequence[int]) -> PacketIndex:
        """Without the packets that the decoder passed over before its first frames, which came from `numbers`.

        A recording that begins in mid-stream has packets, also after its first key frame, that refer to lost ones.
        """
        stamps, shown, first = self.stamps.copy(), self.shown.copy(), numbers[0]
        if self.exact[first]:
            shown[self.ranks < self.ranks[first]] = False
            shown[list(numbers)] = True
        else:
            end = min(numbers[1:], default=first) if self.key[first] else max(numbers[: MOST_REORDERED // 2])
            shown[:end], shown[list(numbers)] = False, True
            decoded = np.flatnonzero(shown[:end])
            stamps[decoded] = stamps[end - len(decoded) : end]  # The lost frames were the earliest.
        return replace(self, stamps=stamps, shown=shown)

    def entry_points(self, rank: int) -> Iterator[int]:
        """Packets from which decoding may reach the frame of `rank`: the nearest key frame, then ever earlier ones."""
        keys = np.flatnonzero(self.key & self.shown & (self.ranks <= rank) & (self.positions > 0))
        back = 1
        while back <= len(keys):
            yield int(keys[-back])
            back *= 2
        yield 0


class FrameClock:
    """Gives a decoder's frames their `times` in turn.

    It counts frames, and is set anew by each key frame and each exact stamp, so that a lost frame does not shift the
    rest. After a start in mid-file it is `settled` once it has met enough `keys` for times and pictures to be those of
    a pass from the start.
    """

    def __init__(self, index: PacketIndex, times: Array, from_start: bool) -> None:
        self._index, self._times = index, times
        self._rank = self._furthest = -1
        self._time, self.keys = -np.inf, 0
        self.settled, self.just_settled = from_start, False

    def tick(self, number: int, frame: av.VideoFrame, depth: int) -> float:
        """The time of the next `frame`, from packet `number`. The decoder holds back up to `depth` frames."""
        index = self._index
        position, exact = index.positions[number], index.exact[number]
        self._furthest, self.just_settled = max(self._furthest, position), False
        # With intra refresh, P-frames are marked as keys, but the pictures that follow them are not always the same.
        if index.key[number] and frame.key_frame and frame.pict_type != PictureType.P:
            # Every packet up to the furthest so far is shown before a key frame. In an open GOP some of those follow
            # it in the file, and are decoded only if the key frame before it was.
            self._rank, self.keys = index.ranks[number] if exact else self._furthest, self.keys + 1
            if not self.settled and (exact or not depth or self.keys > 1):
                self.settled = self.just_settled = True
                self._time = -np.inf
        elif exact:
            plausible = index.ranks[number] <= self._furthest + _MOST_LOST
            self._rank = index.ranks[number] if plausible else self._rank + 1
        else:
            self._rank = max(self._rank + 1, position - depth)
        time = float(self._times[min(self._rank, len(self._times) - 1)])
        self._time = time if time > self._time else self._time + _LEAST_STEP
        return self._time


def read_index(container: InputContainer, stream: VideoStream) -> PacketIndex:
    """Go through the whole file, since headers give wrong frame counts and durations, or none."""
    rows, vp8 = [], stream.codec_context.name == "vp8"
    end, broken = -np.inf, False
    for packet in packets(container):
        tick = float(packet.time_base)
        pts, dts = (np.nan if stamp is None else stamp * tick for stamp in (packet.pts, packet.dts))
        duration = (packet.duration or 0) * tick
        end, broken = max(end, pts + duration, dts + duration), packet.is_corrupt
        if packet.stream_index == stream.index:
            # VP8 gives its hidden reference frames packets of their own, and clears a bit in their first byte.
            hidden = packet.is_discard or (vp8 and not memoryview(packet)[0] & 0x10)
            rows.append((pts, dts, duration, not hidden, packet.is_keyframe))
    pts, dts, durations, shown, key = np.array(rows, float).reshape(-1, 5).T
    name, key = container.format.name, key > 0
    if stream.codec_context.has_b_frames and key.all():  # A muxer that knows no key frames marks every frame as one.
        key[1:] = False

    # Where a format stores no presentation times, FFmpeg guesses some.
    stamps = pts if np.isfinite(pts).all() and name not in ("avi", "h264", "hevc") else dts
    known = np.flatnonzero(np.isfinite(stamps))
    steps = np.diff(np.unique(stamps[known]))
    step = float(np.median(steps)) if len(steps) else 1 / float(stream.guessed_rate or 25)
    stamps = _joined(_filled(stamps, step), key, step, dts if name in ("mpegts", "mpeg") else None)
    groups = key.cumsum()
    return PacketIndex(
        stamps=stamps,
        shown=shown > 0,
        key=key,
        exact=np.isin(groups, groups[1:][(np.diff(stamps) < 0) & ~key[1:]]),
        as_stored=np.array_equal(stamps, pts) and len(steps) == len(stamps) - 1,
        last_duration=float(durations[stamps.argmax()] if rows and durations[stamps.argmax()] > 0 else step),
        cut_short=_cut_short(container, broken, end + max(0.25, 2 * step)),
    )


def _filled(stamps: Array, step: float) -> Array:
    """Missing stamps lie evenly between their neighbours, and `step` apart beyond the first and the last."""
    numbers, known = np.arange(len(stamps)), np.isfinite(stamps)
    if not known.any():
        return numbers * step
    return np.where(
        known, stamps, numbers * step + np.interp(numbers, numbers[known], (stamps - numbers * step)[known])
    )


def _joined(stamps: Array, key: Array, step: float, mpeg_dts: Array | None) -> Array:
    """Stamps that keep rising where recordings were concatenated.

    A joint is a step back at a key frame or, in an MPEG stream, any jump of the decoding times `mpeg_dts`.
    """
    if mpeg_dts is None:
        joints = (np.diff(stamps) < -step / 2) & key[1:]
    else:
        moves = np.diff(_filled(mpeg_dts, step))
        joints = (moves < -step / 2) | (moves > _LONGEST_GAP * max(1, step))
    parts = np.split(stamps.copy(), np.flatnonzero(joints) + 1)
    for before, part in pairwise(parts):
        part += before.max() + step - part.min()
    return np.concatenate(parts)


def _cut_short(container: InputContainer, broken: bool, end: float) -> bool:
    """Judge by what each format can be trusted for: its last packet being `broken`, its size or its duration."""
    match container.format.name:
        case name if name in BARE_STREAMS:
            return False
        case "avi":
            return broken
        case "mpegts":
            return all((container.size or 0) % packet for packet in (188, 192, 204))
    return broken or (container.duration or 0) / av.time_base > end
