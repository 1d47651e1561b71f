"""What relviz is measured against: the same models with nothing done for speed."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import av

from relviz.backbones.clip import Clip
from relviz.backbones.detector import ObjectDetector
from relviz.perception.perceiver import Perceiver
from relviz.perception.tracking.motion import Pace
from relviz.pipeline import Detector

PUBLISHED_PIXELS = 800 * 1200
"""About what DETR's own processor shows it of a photo: a short side of 800."""
PUBLISHED_VIDEO_PIXELS = 750 * 1333


def exact(detector: Detector) -> Detector:
    """The same pipeline in float32, with detection on every frame."""
    return replace(detector, perceiver=_exact_perceiver(detector.perceiver))


@cache
def _exact_perceiver(fast: Perceiver) -> Perceiver:
    clip = Clip(fast.clip.name, fast.clip.device, exact=True)
    return Perceiver(ObjectDetector(fast.detector.name, clip.device, exact=True), clip, Pace(0, 0, 0))


def reencode(source: Path, target: Path) -> None:
    """Decode and encode with x264's veryfast preset on all cores, with no conversion between."""
    with av.open(source) as given, av.open(target, "w") as made:
        stream = given.streams.video[0]
        copy = made.add_stream("libx264", stream.average_rate, {"preset": "veryfast"})
        decoder, encoder = stream.codec_context, copy.codec_context
        encoder.width, encoder.height = decoder.width, decoder.height
        encoder.thread_type, decoder.thread_type = "FRAME", "AUTO"
        for frame in given.decode(stream):
            frame.pict_type = 0
            made.mux(copy.encode(frame))
        made.mux(copy.encode())


def repeat(source: Path, target: Path, times: int) -> None:
    """Write a clip `times` over, without encoding it again."""
    with av.open(target, "w") as made:
        for turn in range(times):
            with av.open(source) as given:
                stream = given.streams.video[0]
                copy = made.streams.video[0] if turn else made.add_stream_from_template(stream)
                for packet in (packet for packet in given.demux(stream) if packet.size):
                    packet.pts, packet.dts = (stamp + turn * stream.duration for stamp in (packet.pts, packet.dts))
                    packet.stream = copy
                    made.mux(packet)
