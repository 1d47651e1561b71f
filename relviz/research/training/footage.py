"""The pixels behind annotated media, on the annotations' own clock."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from relviz.analysis import Analysis, Camera, Features
from relviz.backbones.text_embedder import TextEmbedder
from relviz.io.media import Video, open_media
from relviz.language.phrases import plain
from relviz.perception.perceiver import Perceiver
from relviz.research.datasets.vidvrd import FPS
from relviz.research.training.features import cached
from relviz.scene import Array, SceneGraph, Track

# "Cat" and "domestic cat" are at least this alike in centred CLIP text space.
_SAME_CLASS = 0.55


class _Clock:
    """Between a video's true times and VidVRD's, where frame n is at n / 30 seconds, if `by_frame`."""

    def __init__(self, path: Path, by_frame: bool) -> None:
        opened = open_media(path)
        self._times = opened.times if by_frame and isinstance(opened, Video) else None

    def to_video(self, times: Array) -> Array:
        return times if self._times is None else np.interp(times * FPS, np.arange(len(self._times)), self._times)

    def to_labels(self, times: Array) -> Array:
        return times if self._times is None else np.interp(times, self._times, np.arange(len(self._times))) / FPS


def with_pixels(scene: SceneGraph, path: Path, perceiver: Perceiver, by_frame: bool) -> Analysis:
    """The scene's own tracks, with their CLIP features from the media at `path`."""
    clock = _Clock(path, by_frame)
    tracks = [replace(track, times=clock.to_video(track.times)) for track in scene.objects]
    settings = f"{perceiver.clip.name} {SceneGraph(scene.media, scene.objects, ()).to_json()}"
    found = cached(path, settings, lambda: perceiver.analyze(path, tracks=tracks, embed_objects=True))
    return Analysis(
        scene.media,
        scene.objects,
        found.backbone,
        object_embeddings={
            key: Features(clock.to_labels(item.times), item.vectors) for key, item in found.object_embeddings.items()
        },
        union_embeddings={
            key: Features(clock.to_labels(item.times), item.vectors) for key, item in found.union_embeddings.items()
        },
        camera=found.camera and Camera(clock.to_labels(found.camera.times), found.camera.moves),
    )


def detected(path: Path, perceiver: Perceiver, classes: Sequence[str]) -> tuple[Track, ...]:
    """Our own tracks in a benchmark's video, under its class names. Tracks of no such class are left out."""
    clock, embedder = _Clock(path, by_frame=True), TextEmbedder(perceiver.clip)
    tracks = perceiver.analyze(path, objects=[plain(name) for name in classes]).tracks
    likeness, nearest = (embedder.embed([track.label for track in tracks]) @ embedder.embed(classes).T).max(dim=1)
    return tuple(
        replace(track, label=classes[index], times=clock.to_labels(track.times))
        for track, index, alike in zip(tracks, nearest.tolist(), likeness.tolist(), strict=True)
        if alike >= _SAME_CLASS
    )
