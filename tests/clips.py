"""Small videos and photos made for tests."""

from fractions import Fraction

import av
import numpy as np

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
    """Write RGB frames, at `times` in seconds if given. `setup` may change the stream before the first frame."""
    with av.open(str(path), "w", **opening) as container:
        tick = Fraction(1, 1000 if times else fps)
        stream = container.add_stream(
            codec, fps, options or {"crf": "14", "preset": "veryfast", "g": "4"}, time_base=tick
        )
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], layout
        if setup:
            setup(stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = round(times[index] * 1000) if times else index, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def difference(one, other):
    """The mean distance of two pictures' values."""
    assert one.shape == other.shape
    return np.abs(one.astype(float) - other).mean()
