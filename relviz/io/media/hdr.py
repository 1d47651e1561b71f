"""High dynamic range to what an ordinary screen shows, by the curves of ITU-R BT.2100.

FFmpeg can do this too, but spends seconds on a table for each size of picture.
"""

import cv2
import numpy as np
from av.video.reformatter import ColorTrc

from relviz.scene import Array

_WHITE_NITS = 203
_PEAK = 2.0  # times white: anything brighter is shown alike
_KNEE = 0.7  # of white: highlights are compressed from here
_SIGNAL = np.arange(256) / 255
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def _pq_nits(signal: Array) -> Array:
    root = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)


def _hlg_nits(signal: Array) -> Array:
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene**1.2


def _tone_mapped(light: Array) -> Array:
    compressed = np.where(light < _KNEE, light, 1 - (1 - _KNEE) * np.exp((_KNEE - light) / (1 - _KNEE)))
    return (255 * compressed ** (1 / 2.4)).round().astype(np.uint8)


TRANSFER_TABLES = {
    int(transfer): (nits(_SIGNAL) / _WHITE_NITS).astype(np.float32)
    for transfer, nits in ((ColorTrc.SMPTE2084, _pq_nits), (ColorTrc.ARIB_STD_B67, _hlg_nits))
}
"""For each HDR transfer function, the light of each 8-bit value, with white at 1."""

_TONE_MAP = _tone_mapped(_PEAK * _SIGNAL**2)  # indexed by the square root of the light, which keeps shadows apart


def standard_range(pixels: Array, transfer: int) -> Array:
    """BT.2020 RGB uint8 with a transfer function in `TRANSFER_TABLES`, as BT.709."""
    light = cv2.transform(cv2.LUT(pixels, TRANSFER_TABLES[transfer]), _BT2020_TO_BT709 / _PEAK)
    return cv2.LUT(cv2.convertScaleAbs(cv2.sqrt(np.maximum(light, 0, out=light)), alpha=255), _TONE_MAP)
