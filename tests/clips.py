"""Small videos and photos made for tests."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from relviz.io.files import ASSETS
from relviz.io.media import open_media
from relviz.io.media.pictures import resized

DOGS = ASSETS / "two_dogs.jpg"
COFFEE = ASSETS / "coffee.jpg"
BOX = ASSETS / "holding_a_box.mp4"


def picture(path=DOGS, size=(160, 120)):
    return resized(open_media(path).pixels, size).copy()


def sliding(count=12, size=(160, 120)):
    """Frames of a photo that moves 3 pixels right each time."""
    still = picture(size=size)
    return [np.roll(still, 3 * index, axis=1) for index in range(count)]


def encode(path, frames, *, codec="libx264", fps=10, times=None, layout="yuv420p", options=None, setup=None, **opening):
    """Write RGB arrays or PyAV's frames, at `times` in seconds if given. `setup` may change the stream first."""
    with av.open(str(path), "w", **opening) as container:
        tick = Fraction(1, 1000 if times else fps)
        stream = container.add_stream(
            codec, fps, options or {"crf": "14", "preset": "veryfast", "g": "4"}, time_base=tick
        )
        encoder = stream.codec_context
        frames = [frame if isinstance(frame, av.VideoFrame) else _video_frame(frame, layout) for frame in frames]
        encoder.height, encoder.width, encoder.pix_fmt = frames[0].height, frames[0].width, layout
        if setup:
            setup(stream)
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = round(times[index] * 1000) if times else index, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _video_frame(pixels, layout):
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
    return frame.reformat(format=layout, dst_colorspace="ITU709") if frame.height >= 720 else frame


def jpeg(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95, **options)
    return file.getvalue()


def remux(source, path, change):
    """Copy a video's packets. `change(number, packet)` may alter each, and says whether to keep it."""
    with av.open(str(source)) as container, av.open(str(path), "w") as output:
        stream = output.add_stream_from_template(container.streams.video[0])
        for number, packet in enumerate(packet for packet in container.demux(video=0) if packet.size):
            if change(number, packet):
                packet.stream = stream
                output.mux(packet)
    return path


def difference(one, other):
    """The mean distance of two pictures' values."""
    assert one.shape == other.shape
    return np.abs(one.astype(float) - other).mean()
