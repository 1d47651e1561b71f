"""What perception found in a photo or a video. It knows no predicates, so it can be scored again and again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from relviz.analysis_schema import Header, RegionRecord, TrackRecord, read_archive, split, write_archive
from relviz.scene import Array, Media, Track

FAST_BACKBONE = "ViT-B/32"
"""The CLIP model that the shipped networks were trained on."""

Progress = Callable[[str, float], None]
"""Told a stage's name and the fraction of it that is done. It cancels the work by raising."""
CropKey = tuple[int, ...]
"""What a crop shows: the id of one track, or the ids of a pair with the lower first."""


def no_progress(stage: str, done: float) -> None:
    """The `Progress` that reports nothing."""


@dataclass(frozen=True, eq=False)
class Features:
    """CLIP embeddings of one region: unit `vectors` of shape (K, D), taken at rising `times` of shape (K,).

    Where `vectors` are a larger backbone's, `fast_vectors` are those of `FAST_BACKBONE` for the same crops.
    """

    times: Array
    vectors: Array
    fast_vectors: Array | None = None

    def nearest(self, times: ArrayLike) -> Array:
        """For each of `times`, the index of the embedding that was taken closest to it."""
        return np.searchsorted(self._midpoints, times)

    def select(self, rows: Array | slice) -> Features:
        """The embeddings that a mask, a slice or an array of indices chooses."""
        fast_vectors = None if self.fast_vectors is None else self.fast_vectors[rows]
        return Features(self.times[rows], self.vectors[rows], fast_vectors)

    @cached_property
    def _midpoints(self) -> Array:
        return (self.times[1:] + self.times[:-1]) / 2


@dataclass(frozen=True, eq=False)
class Camera:
    """The camera's pan and zoom. Each row of `moves` is (scale, x, y) at one of `times`.

    A pixel p of that frame lies at `scale * p + (x, y)` in the first frame of its shot.
    """

    times: Array
    moves: Array

    def steady(self, boxes: Array, times: Array, anchors: Array) -> Array:
        """`boxes` (..., 4) seen at `times`, as a camera held still at `anchors` would have seen them."""
        now, then = self._moves_at(times), self._moves_at(anchors)
        return (boxes * now[..., :1] + np.tile(now[..., 1:] - then[..., 1:], 2)) / then[..., :1]

    def _moves_at(self, times: Array) -> Array:
        low, high = np.searchsorted(self.times, [times.min(), times.max()])
        near = slice(max(low - 1, 0), high + 1)
        columns = [np.interp(times, self.times[near], column) for column in self.moves[near].T]
        return np.stack(columns, axis=-1)


@dataclass(frozen=True, eq=False)
class Analysis:
    """Tracks, and for those that were worth a crop, their CLIP features.

    `object_embeddings` and `thumbnails` (small JPEGs) are keyed by track id, and `union_embeddings` by a pair of ids,
    the lower first. `backbone` and `detector` name the models that made it, and `trim` is the start and the end
    that a video was cut to. `looked_for` are the detector's classes and the typed names. Annotations without pixels
    make an analysis that has only `media` and `tracks`.
    """

    media: Media
    tracks: tuple[Track, ...]
    backbone: str = ""
    object_embeddings: Mapping[int, Features] = field(default_factory=dict, repr=False)
    union_embeddings: Mapping[tuple[int, int], Features] = field(default_factory=dict, repr=False)
    camera: Camera | None = field(default=None, repr=False)
    thumbnails: Mapping[int, bytes] = field(default_factory=dict, repr=False)
    notes: tuple[str, ...] = ()
    detector: str = ""
    trim: tuple[float | None, float | None] = (None, None)
    looked_for: tuple[str, ...] = field(default=(), repr=False)

    def union(self, one: int, other: int) -> Features | None:
        """The features of the box around both tracks, if it was cropped."""
        return self.union_embeddings.get((min(one, other), max(one, other)))

    @property
    def crops(self) -> dict[CropKey, Features]:
        """The object embeddings and the union embeddings in one mapping."""
        objects = [((id,), features) for id, features in self.object_embeddings.items()]
        return dict([*objects, *self.union_embeddings.items()])

    def with_crops(self, crops: Mapping[CropKey, Features]) -> Analysis:
        """The analysis with these object and union embeddings in place of its own."""
        return replace(
            self,
            object_embeddings={key[0]: features for key, features in crops.items() if len(key) == 1},
            union_embeddings={(key[0], key[1]): features for key, features in crops.items() if len(key) == 2},
        )

    def with_backbone(self, name: str) -> Analysis:
        """The analysis as a model of that backbone may read it: with that backbone's embeddings, or with none."""
        if name == self.backbone:
            return self
        if name != FAST_BACKBONE:
            return self.blanked()
        fast = {key: Features(f.times, f.fast_vectors) for key, f in self.crops.items() if f.fast_vectors is not None}
        return replace(self, backbone=name).with_crops(fast)

    def renamed(self, track_id: int, label: str) -> Analysis:
        tracks = tuple(replace(track, label=label) if track.id == track_id else track for track in self.tracks)
        return replace(self, tracks=tracks)

    def without(self, track_id: int) -> Analysis:
        return replace(self, tracks=tuple(track for track in self.tracks if track.id != track_id))

    def blanked(self) -> Analysis:
        """The same boxes and labels with no pixels."""
        return self.with_crops({})

    def backwards(self) -> Analysis:
        """The analysis of the same video played backwards."""
        end = max((track.times[-1] for track in self.tracks), default=0.0)
        tracks = tuple(replace(t, times=end - t.times[::-1], boxes=t.boxes[::-1]) for t in self.tracks)
        camera = self.camera and Camera(end - self.camera.times[::-1], self.camera.moves[::-1])
        crops = {
            key: replace(features.select(np.s_[::-1]), times=end - features.times[::-1])
            for key, features in self.crops.items()
        }
        return replace(self, tracks=tracks, camera=camera).with_crops(crops)

    def save(self, path: str | Path) -> None:
        """Write it in the format of docs/formats.md, which holds no pickle."""
        regions = self.crops
        thumbnails = [np.frombuffer(self.thumbnails.get(track.id, b""), np.uint8) for track in self.tracks]
        header = Header(
            media=self.media,
            backbone=self.backbone,
            detector=self.detector,
            notes=self.notes,
            trim=self.trim,
            looked_for=self.looked_for,
            tracks=[
                TrackRecord(
                    id=t.id,
                    label=t.label,
                    score=t.score,
                    number=t.number,
                    outline=None if t.outline is None else t.outline.tolist(),
                    rows=len(t.times),
                    thumbnail_bytes=len(thumbnail),
                )
                for t, thumbnail in zip(self.tracks, thumbnails, strict=True)
            ],
            regions=[RegionRecord.model_validate({"ids": ids, "rows": len(f.times)}) for ids, f in regions.items()],
        )
        parts = {
            "times": [track.times for track in self.tracks],
            "boxes": [track.boxes.astype(np.float32) for track in self.tracks],
            "thumbnails": thumbnails,
            "crop_times": [found.times for found in regions.values()],
            "vectors": [found.vectors.astype(np.float16) for found in regions.values()],
            "fast_vectors": [f.fast_vectors.astype(np.float16) for f in regions.values() if f.fast_vectors is not None],
            "camera": [np.c_[self.camera.times, self.camera.moves]] if self.camera else [],
        }
        write_archive(Path(path), header, parts)

    @classmethod
    def load(cls, path: str | Path) -> Analysis:
        header, arrays = read_archive(Path(path))
        rows, crops = [record.rows for record in header.tracks], [record.rows for record in header.regions]
        paths = zip(
            header.tracks, split(arrays, "times", rows, float), split(arrays, "boxes", rows, float), strict=True
        )
        thumbnails = split(arrays, "thumbnails", [record.thumbnail_bytes for record in header.tracks], np.uint8)
        embeddings = zip_longest(
            split(arrays, "crop_times", crops, float),
            *(split(arrays, name, crops, np.float32) for name in ("vectors", "fast_vectors")),
        )
        analysis = cls(
            header.media,
            tuple(
                Track(r.id, r.label, r.score, times, boxes, r.number, np.array(r.outline) if r.outline else None)
                for r, times, boxes in paths
            ),
            header.backbone,
            camera=Camera(arrays["camera"][:, 0], arrays["camera"][:, 1:]) if "camera" in arrays else None,
            thumbnails={r.id: data.tobytes() for r, data in zip(header.tracks, thumbnails, strict=False) if len(data)},
            notes=header.notes,
            detector=header.detector,
            trim=header.trim,
            looked_for=header.looked_for,
        )
        return analysis.with_crops(
            {record.ids: Features(*found) for record, found in zip(header.regions, embeddings, strict=True)}
        )
