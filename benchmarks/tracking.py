"""How well the tracker keeps identities, against the labelled tracks of ImageNet-VidVRD."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from relviz.boxes import iou
from relviz.io.media import Video
from relviz.pipeline import Detector
from relviz.research.datasets.vidvrd import FPS, read_videos, video_files
from relviz.scene import Array, SceneGraph, Track


def idf1(detector: Detector, data: Path, scratch: Path) -> Iterator[str]:
    """IDF1 (Ristani et al. 2016) at an IoU of 0.5, on each labelled video that `data` holds, and on each split's."""
    files = video_files(data / "vidvrd")
    for split in ("train", "test"):
        total = np.zeros(3)
        for truth in read_videos(data / "vidvrd", split):
            if path := files.get(Path(truth.media.name).stem):
                counts = identity_counts(truth, detector.analyze(path).tracks, Video(path, path.name).times)
                total += counts
                yield f"{path.name}: {_figures(counts)}"
        yield f"{split}: {_figures(total)}"


def identity_counts(truth: SceneGraph, tracks: Sequence[Track], times: Array) -> Array:
    """In the labelled frames: the boxes on which the best pairing of tracks agrees, the true ones and the found."""
    frames = np.unique(np.concatenate([track.times for track in truth.objects]) * FPS).round().astype(int)
    true = np.array([track.boxes_at(frames / FPS) for track in truth.objects])
    found = np.reshape([track.boxes_at(times[frames]) for track in tracks], (-1, len(frames), 4))
    agreeing = (iou(true[:, None], found) >= 0.5).sum(axis=2)
    paired = agreeing[linear_sum_assignment(agreeing, maximize=True)].sum()
    return np.array([paired, np.isfinite(true[..., 0]).sum(), np.isfinite(found[..., 0]).sum()])


def _figures(counts: Array) -> str:
    paired, true, found = counts
    return f"IDF1 {200 * paired / (true + found):.1f}, IDP {100 * paired / found:.1f}, IDR {100 * paired / true:.1f}"
