"""An analysis cut into clips of one second that overlap by half."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from relviz.analysis import Analysis, Features
from relviz.models.geometry import normalise
from relviz.scene import Array, Track

LENGTH = 1.0
STEP = 0.5
SAMPLES = 9
# Each sample is the mean of three boxes, which evens out a detector's jitter.
_FRACTIONS = np.linspace(0, 0.97, 3 * SAMPLES)


@dataclass(frozen=True)
class Windows:
    """W windows with M tracklets and E ordered pairs in all, each laid out window after window.

    `sizes` (W,) counts each window's tracklets. For tracklets: `boxes` (M, SAMPLES, 4) normalised and with the
    camera's movement taken out, `frame` (M, 2) the picture's half size, `labels` (M, D) text embeddings and
    `object_embeddings` (M, D) CLIP features. For pairs, in the order of `pairs`: `union_embeddings` (E, D). Features
    that are missing are zero, and have no columns for a model that reads none.
    """

    sizes: Tensor
    boxes: Tensor
    frame: Tensor
    labels: Tensor
    object_embeddings: Tensor
    union_embeddings: Tensor

    def pairs(self) -> tuple[Tensor, Tensor, Tensor]:
        """For each pair its subject's row, its object's row, and the index of the same pair the other way round."""
        counts = self.sizes * (self.sizes - 1)
        window = torch.repeat_interleave(counts)
        first_pair, first_row = (counts.cumsum(0) - counts)[window], (self.sizes.cumsum(0) - self.sizes)[window]
        others = self.sizes[window] - 1
        within = torch.arange(len(window), device=window.device) - first_pair
        subject, object_ = within // others, within % others
        object_ += object_ >= subject
        reverse = object_ * others + subject - (subject > object_).long()
        return first_row + subject, first_row + object_, first_pair + reverse

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Moment:
    """A window's start and end, and the tracks that are in view in it."""

    start: float
    end: float
    tracks: tuple[Track, ...]

    def pairs(self) -> list[tuple[int, int]]:
        """Ordered pairs of track ids, in the order of `Windows.pairs`."""
        return [(one.id, other.id) for one in self.tracks for other in self.tracks if one is not other]


def moments(analysis: Analysis) -> list[Moment]:
    """The windows in which two or more tracks are each in view for most of the time, or of their own life."""
    if len(analysis.tracks) < 2:
        return []
    first = min(track.times[0] for track in analysis.tracks) // STEP * STEP
    last = max(track.times[-1] for track in analysis.tracks)
    starts = first + STEP * np.arange(max(1, np.ceil((last - first - LENGTH) / STEP + 1 - 1e-6)))
    present: list[list[Track]] = [[] for _ in starts]
    for track in analysis.tracks:
        begins, ends = track.spans.T[:, :, None]
        seen = np.minimum(ends, starts + LENGTH) - np.maximum(begins, starts)
        enough = (seen >= np.minimum(0.6 * LENGTH, 0.75 * (ends - begins))).any(axis=0)
        for window in np.flatnonzero(enough):
            present[window].append(track)
    return [
        Moment(float(start), float(start + LENGTH), tuple(tracks))
        for start, tracks in zip(starts, present, strict=True)
        if len(tracks) > 1
    ]


def cut(analysis: Analysis, chosen: Sequence[Moment], labels: dict[str, Tensor], pixels: bool) -> Windows:
    """The tensors of these moments. `labels` maps each label to its embedding; `pixels` admits CLIP features."""
    rows = [(moment, track) for moment in chosen for track in moment.tracks]
    texts = torch.stack([labels[track.label] for _, track in rows])
    width, media = texts.shape[1] * pixels, analysis.media
    return Windows(
        sizes=torch.tensor([len(moment.tracks) for moment in chosen]),
        boxes=normalise(np.stack([_boxes(analysis, track, moment) for moment, track in rows]), media),
        frame=normalise([0, 0, media.width, media.height], media)[2:].expand(len(rows), 2),
        labels=texts,
        object_embeddings=_nearest(
            [(analysis.object_embeddings.get(track.id), moment) for moment, track in rows], width
        ),
        union_embeddings=_nearest(
            [(analysis.union(*pair), moment) for moment in chosen for pair in moment.pairs()], width
        ),
    )


def _boxes(analysis: Analysis, track: Track, moment: Moment) -> Array:
    """Evenly timed boxes from the part of the window in which the track is in view."""
    if len(track.times) == 1:
        return track.boxes.repeat(SAMPLES, axis=0)
    begins, ends = track.spans.T
    span = np.argmax(np.minimum(ends, moment.end) - np.maximum(begins, moment.start))
    times = np.clip(moment.start + _FRACTIONS * (moment.end - moment.start), begins[span], ends[span])
    boxes = track.interpolated(times)
    if analysis.camera:
        boxes = analysis.camera.steady(boxes, times, times[len(times) // 2, None])
    return boxes.reshape(SAMPLES, -1, 4).mean(axis=1)


def _nearest(wanted: Sequence[tuple[Features | None, Moment]], width: int) -> Tensor:
    vectors = np.zeros((len(wanted), width), np.float32)
    for row, (features, moment) in enumerate(wanted):
        if width and features is not None:
            vectors[row] = features.vectors[features.nearest((moment.start + moment.end) / 2)]
    return torch.from_numpy(vectors)
