"""An analysis as both networks read it: a video in clips of one second that overlap by half, or a photo as one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Self

import numpy as np
import torch
from torch import Tensor

from relviz.analysis import Analysis, Features
from relviz.backbones.text_embedder import TextEmbedder
from relviz.models.geometry import normalise
from relviz.scene import Array, Media, PairTrace, Track

LENGTH = 1.0
STEP = 0.5
SAMPLES = 9
# Each sample is the mean of three boxes, which evens out a detector's jitter.
_FRACTIONS = np.linspace(0, 0.97, 3 * SAMPLES)
# In seconds from a window's middle: where a pair's crops are compared with the middle one, and with each other.
_SURROUNDINGS = np.array([-2.0, -1.5, -1.0, 1.0, 1.5, 2.0])
_ENDS = np.array([-0.6, 0.6])


@dataclass(frozen=True)
class Moment:
    """A window's start and end, and the tracks that are in view in it.

    `media` is the window's own photo, where one analysis pools several.
    """

    start: float
    end: float
    tracks: tuple[Track, ...]
    media: Media | None = None

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def pairs(self) -> list[tuple[int, int]]:
        """Ordered pairs of track ids, in the order of `ordered_pairs`."""
        return [(one.id, other.id) for one in self.tracks for other in self.tracks if one is not other]


@dataclass(frozen=True)
class Windows:
    """W windows with M tracklets and E ordered pairs in all, each laid out window after window.

    `sizes` (W,) counts each window's tracklets. For tracklets: `boxes` (M, SAMPLES, 4) normalised and with the
    camera's movement taken out, `frame` (M, 2) the picture's half size, `labels` (M, D) text embeddings and
    `object_embeddings` (M, D) CLIP features. For pairs: `union_embeddings` (E, D), and `union_changes` (E, 2, D), how
    the union differs from the seconds around it, and its end from its start. Missing features are zero.
    """

    sizes: Tensor
    boxes: Tensor
    frame: Tensor
    labels: Tensor
    object_embeddings: Tensor
    union_embeddings: Tensor
    union_changes: Tensor

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def ordered_pairs(sizes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Every ordered pair within groups of `sizes` rows: its subject's row, its object's, and the opposite pair."""
    counts = sizes * (sizes - 1)
    group = torch.repeat_interleave(counts)
    first_pair, first_row = (counts.cumsum(0) - counts)[group], (sizes.cumsum(0) - sizes)[group]
    others = sizes[group] - 1
    within = torch.arange(len(group), device=group.device) - first_pair
    subject, object_ = within // others, within % others
    object_ += object_ >= subject
    reverse = object_ * others + subject - (subject > object_).long()
    return first_row + subject, first_row + object_, first_pair + reverse


def moments(analysis: Analysis) -> list[Moment]:
    """The windows in which two or more tracks are each in view for most of the time, or of their own life."""
    if len(analysis.tracks) < 2:
        return []
    if analysis.media.kind == "image":
        return [Moment(0.0, 0.0, tuple(analysis.tracks))]
    first = min(track.times[0] for track in analysis.tracks) // STEP * STEP
    last = max(track.times[-1] for track in analysis.tracks)
    starts = first + STEP * np.arange(max(1, np.ceil((last - first - LENGTH) / STEP + 1 - 1e-6)))
    present: list[list[Track]] = [[] for _ in starts]
    for track in analysis.tracks:
        low, high = np.searchsorted(starts, [track.times[0] - LENGTH - STEP, track.times[-1] + STEP])
        begins, ends = track.spans.T[:, :, None]
        in_view = np.minimum(ends, starts[low:high] + LENGTH) - np.maximum(begins, starts[low:high])
        enough = (in_view >= np.minimum(0.6 * LENGTH, 0.75 * (ends - begins))).any(axis=0)
        for window in low + np.flatnonzero(enough):
            present[window].append(track)
    return [
        Moment(float(start), float(start + LENGTH), tuple(tracks))
        for start, tracks in zip(starts, present, strict=True)
        if len(tracks) > 1
    ]


def labels_in(chosen: Sequence[Moment]) -> list[str]:
    """The label of each tracklet, in the order of `Windows`."""
    return [track.label for moment in chosen for track in moment.tracks]


def runs(every: Sequence[Moment], most_pairs: int) -> Iterator[Sequence[Moment]]:
    """Consecutive moments with at most `most_pairs` pairs in all, or else one moment."""
    first = pairs = 0
    for index, moment in enumerate(every):
        own = len(moment.tracks) * (len(moment.tracks) - 1)
        if pairs and pairs + own > most_pairs:
            yield every[first:index]
            first, pairs = index, 0
        pairs += own
    if pairs:
        yield every[first:]


def cut(analysis: Analysis, chosen: Sequence[Moment], embedder: TextEmbedder, pixels: bool = True) -> Windows:
    """The tensors of these moments. Without `pixels`, the CLIP features have no columns."""
    width = embedder.clip.width * pixels
    rows = [(moment, track) for moment in chosen for track in moment.tracks]
    pairs = [(moment, pair) for moment in chosen for pair in moment.pairs()]
    objects, unions = np.zeros((len(rows), width), np.float32), np.zeros((len(pairs), 3, width), np.float32)
    for row, (moment, track) in enumerate(rows if width else ()):
        if found := analysis.object_embeddings.get(track.id):
            objects[row] = found.vectors[found.nearest(moment.middle)]
    for row, (moment, pair) in enumerate(pairs if width else ()):
        if found := analysis.union(*pair):
            unions[row] = _with_changes(found, moment.middle)
    names, classes = np.unique(labels_in(chosen), return_inverse=True)
    boxes, frames = [], []
    for media, own in groupby(rows, lambda row: row[0].media or analysis.media):
        boxes.append(normalise(np.stack([_boxes(analysis, track, moment) for moment, track in own]), media))
        frames.append(normalise([0, 0, media.width, media.height], media)[2:].expand(len(boxes[-1]), 2))
    return Windows(
        sizes=torch.tensor([len(moment.tracks) for moment in chosen]),
        boxes=torch.cat(boxes),
        frame=torch.cat(frames),
        labels=embedder.embed(names.tolist())[classes],
        object_embeddings=torch.from_numpy(objects),
        union_embeddings=torch.from_numpy(unions[:, 0]),
        union_changes=torch.from_numpy(unions[:, 1:]),
    )


def by_pair(chosen: Sequence[Moment], values: Mapping[str, Array]) -> list[PairTrace]:
    """A trace for each ordered pair, from `values` that have a row for each pair of each moment."""
    rows = defaultdict(list)
    for row, pair in enumerate(pair for moment in chosen for pair in moment.pairs()):
        rows[pair].append(row)
    spans = np.repeat([(m.start, m.end) for m in chosen], [len(m.tracks) * (len(m.tracks) - 1) for m in chosen], 0)
    return [
        PairTrace(*pair, spans[own], {name: value[own] for name, value in values.items()}) for pair, own in rows.items()
    ]


def _boxes(analysis: Analysis, track: Track, moment: Moment) -> Array:
    """Evenly timed boxes from the part of the window in which the track is in view."""
    if len(track.times) == 1:
        return track.boxes.repeat(SAMPLES, axis=0)
    begins, ends = track.spans.T
    span = np.argmax(np.minimum(ends, moment.end) - np.maximum(begins, moment.start))
    times = np.clip(moment.start + _FRACTIONS * (moment.end - moment.start), begins[span], ends[span])
    # Only the samples around the window are read, so that the cost does not grow with the track's length.
    low, high = np.searchsorted(track.times, times[[0, -1]])
    near = slice(max(low - 1, 0), high + 1)
    sides = [np.interp(times, track.times[near], side) for side in track.boxes[near].T]
    boxes = np.stack(sides, axis=-1)
    if analysis.camera:
        boxes = analysis.camera.steady(boxes, times, times[len(times) // 2, None])
    return boxes.reshape(SAMPLES, -1, 4).mean(axis=1)


def _with_changes(features: Features, time: float) -> Array:
    """(3, D): the embedding nearest to `time`, that less the ones around it, and the later less the earlier."""
    found = features.vectors[features.nearest(time + np.r_[0, _ENDS, _SURROUNDINGS])]
    return np.stack([found[0], found[0] - found[3:].mean(axis=0), found[2] - found[1]])
