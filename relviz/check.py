"""How the models run on this machine: what they run on, how fast, and whether a GPU gives what the CPU gives."""

import platform
import time
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from relviz.backbones.runtime import compute_dtype, has_onednn
from relviz.boxes import iou
from relviz.io.media import Video, open_media
from relviz.pipeline import Detector
from relviz.scene import Array, SceneGraph, Track

# The CPU computes partly in 8 bits and a GPU in 16, so they differ a little even when both are right.
_MIN_SCORE = 0.9  # of the objects that both devices must find
_MIN_IOU, _MIN_COSINE = 0.7, 0.97  # of their boxes, and of their embeddings
_SENTENCES = ("a photo of a person holding a box", "a photo of two dogs")


@dataclass(frozen=True)
class Trial:
    """One example on one device. `embeddings` (N, D) are CLIP's, of its first picture and of some sentences."""

    scene: SceneGraph
    embeddings: Array
    frames: int
    seconds: float

    def __str__(self) -> str:
        rate = f" ({self.frames / self.seconds:.0f} frames/s)" if self.frames > 1 else ""
        best = "".join(f"; {self.scene.describe(relation)}" for relation in self.scene.relations[:1])
        return f"{self.seconds:.2f} s{rate}; objects: {len(self.scene.tracks)}{best}"


def describe(detector: Detector) -> list[str]:
    """Lines that name the software, the device and the models."""
    device, perceiver = detector.device, detector.perceiver
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        hardware = f"{card.name}, {card.total_memory / 1e9:.1f} GB"
    else:
        hardware = f"{platform.machine()}, threads: {torch.get_num_threads()}"
    precision = str(compute_dtype(device)).removeprefix("torch.") + " and int8" * has_onednn(device)
    cuda = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    return [
        f"relviz {version('relviz')}, Python {platform.python_version()} on {platform.system()}, "
        f"PyTorch {torch.__version__} {cuda}",
        f"Device: {device} ({hardware}), in {precision}",
        f"Models: {perceiver.detector.name} and CLIP {perceiver.clip.name}",
    ]


def run_example(detector: Detector, path: Path) -> Trial:
    """Analyse and score a file, and time the two together."""
    began = time.perf_counter()
    scene = detector.score(detector.analyze(path))
    seconds, opened, clip = time.perf_counter() - began, open_media(path), detector.perceiver.clip
    picture, frames = (
        (next(opened.frames()).rgb(), len(opened.times)) if isinstance(opened, Video) else (opened.pixels, 1)
    )
    whole = np.array([[0, 0, *picture.shape[1::-1]]])
    return Trial(scene, np.vstack([clip.embed_regions(picture, whole), clip.embed_texts(_SENTENCES)]), frames, seconds)


def differences(one: Trial, other: Trial) -> list[str]:
    """What rounding cannot explain. The relation networks always run on the CPU, so only their inputs are compared."""
    found = [
        f"only one of them finds the {track.label}"
        for ours, theirs in ((one, other), (other, one))
        for track in ours.scene.tracks.values()
        if track.score >= _MIN_SCORE and not _is_among(track, theirs.scene.tracks.values())
    ]
    cosine = (one.embeddings * other.embeddings).sum(axis=1).min()
    if not cosine >= _MIN_COSINE:  # An overflow gives NaN.
        found.append(f"CLIP's embeddings have a cosine of {cosine:.3f}")
    return found


def _is_among(track: Track, others: Iterable[Track]) -> bool:
    """Whether boxes with its label cover it for most of its time. One track may have become several."""
    overlaps = [
        np.nan_to_num(iou(track.boxes, other.boxes_at(track.times))) for other in others if other.label == track.label
    ]
    return bool(overlaps) and bool(np.median(np.max(overlaps, axis=0)) >= _MIN_IOU)
