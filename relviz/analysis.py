"""What perception found in a photo or a video. It knows no predicates, so it can be scored again and again."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from relviz.scene import Array, Media, PairTrace, Track

Progress = Callable[[str, float], None]
"""Told a stage's name and the fraction of it that is done. It cancels the work by raising."""


@dataclass(frozen=True, eq=False)
class Features:
    """CLIP embeddings of one region: unit `vectors` of shape (K, D), taken at rising `times` of shape (K,)."""

    times: Array
    vectors: Array

    def nearest(self, times: ArrayLike) -> Array:
        """For each of `times`, the index of the embedding that was taken closest to it."""
        return np.searchsorted((self.times[1:] + self.times[:-1]) / 2, times)


@dataclass(frozen=True, eq=False)
class Camera:
    """The camera's pan and zoom. Each row of `moves` is (scale, x, y) at one of `times`.

    A pixel p of that frame lies at `scale * p + (x, y)` in the first frame of its shot.
    """

    times: Array
    moves: Array

    def steady(self, boxes: Array, times: Array, anchors: Array) -> Array:
        """`boxes` (..., 4) seen at `times`, as a camera held still at `anchors` would have seen them."""
        now, then = (
            np.stack([np.interp(at, self.times, column) for column in self.moves.T], axis=-1) for at in (times, anchors)
        )
        return (boxes * now[..., :1] + np.tile(now[..., 1:] - then[..., 1:], 2)) / then[..., :1]


@dataclass(frozen=True, eq=False)
class Analysis:
    """Tracks, and for those that were worth a crop, their CLIP features from `backbone`.

    `object_embeddings` and `thumbnails` (small JPEGs) are keyed by track id, and `union_embeddings` by a pair of ids,
    the lower first. Annotations without pixels make an analysis that has only `media` and `tracks`.
    """

    media: Media
    tracks: tuple[Track, ...]
    backbone: str = ""
    object_embeddings: Mapping[int, Features] = field(default_factory=dict, repr=False)
    union_embeddings: Mapping[tuple[int, int], Features] = field(default_factory=dict, repr=False)
    camera: Camera | None = field(default=None, repr=False)
    thumbnails: Mapping[int, bytes] = field(default_factory=dict, repr=False)
    notes: tuple[str, ...] = ()

    def union(self, one: int, other: int) -> Features | None:
        """The features of the box around both tracks, if it was cropped."""
        return self.union_embeddings.get((min(one, other), max(one, other)))

    def pair_boxes(self, traces: Sequence[PairTrace]) -> Array:
        """(2, R, 4): the subject's and the object's box in the middle of each window of each trace."""
        tracks = {track.id: track for track in self.tracks}
        boxes = [[tracks[id].interpolated(t.windows.mean(axis=1)) for id in (t.subject, t.object)] for t in traces]
        return np.concatenate(boxes, axis=1)

    def renamed(self, track_id: int, label: str) -> Analysis:
        tracks = tuple(replace(track, label=label) if track.id == track_id else track for track in self.tracks)
        return replace(self, tracks=tracks)

    def without(self, track_id: int) -> Analysis:
        return replace(self, tracks=tuple(track for track in self.tracks if track.id != track_id))

    def blanked(self) -> Analysis:
        """The same boxes and labels with no pixels."""
        return replace(self, object_embeddings={}, union_embeddings={})
