"""Each format of training data, read into examples."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from relviz.analysis import Analysis
from relviz.backbones.clip import Clip
from relviz.backbones.detector import ObjectDetector
from relviz.backbones.runtime import choose_device
from relviz.cluster import map_with_model
from relviz.errors import RelvizError
from relviz.io.files import cache_folder
from relviz.io.media import media_files
from relviz.perception.perceiver import Perceiver
from relviz.research.datasets import vidvrd
from relviz.research.datasets.actions import read_actions
from relviz.research.datasets.caption_grammar import class_names
from relviz.research.datasets.captions import read_captions
from relviz.research.datasets.grounding import DescribedPhoto, nearest_pairs
from relviz.research.datasets.visual_genome import read_visual_genome
from relviz.research.datasets.vrd import read_vrd
from relviz.research.training.corpus import Example
from relviz.research.training.features import cached
from relviz.research.training.footage import with_pixels
from relviz.research.training.recipe import DataSource
from relviz.scene import SceneGraph

# A photo that is labelled in words, or a true scene graph with its media if that is at hand.
Item = DescribedPhoto | tuple[SceneGraph, Path | None]
_Item = TypeVar("_Item")


class Reader:
    """Reads sources under the folder `data`. The detector is loaded only if a source has pixels.

    With the address of a `ray` cluster, its workers fill the feature cache first, which they must share.
    """

    def __init__(self, data: Path, clip: Clip, ray: str | None = None) -> None:
        self.data, self.clip, self.ray = data.resolve(), clip, ray

    @cached_property
    def perceiver(self) -> Perceiver:
        return Perceiver(ObjectDetector(None, self.clip.device), self.clip)

    def examples(self, source: DataSource, split: str = "train") -> list[Example]:
        items = sample(self._items(source, split), source.limit)
        if self.ray:
            costly = [item for item in items if isinstance(item, DescribedPhoto) or item[1]]
            load = partial(_worker, self.data, self.clip.name, cache_folder().resolve())
            done = map_with_model(load, partial(_extract, source), costly, self.ray)
            list(tqdm(done, "Extracting features", len(costly), disable=None))
        examples = (
            self.example(source, item) for item in tqdm(items, f"Reading {source.format}", disable=None, delay=1)
        )
        return [example for example in examples if example.relations]

    def example(self, source: DataSource, item: Item) -> Example:
        if isinstance(item, DescribedPhoto):
            return self._described(item, source)
        scene, media = item
        if media is None:
            return Example.without_pixels(scene, source.format)
        return Example(
            with_pixels(scene, media, self.perceiver, source.format != "relviz"), scene.relations, source.format
        )

    def _items(self, source: DataSource, split: str) -> Sequence[Item]:
        path = self.data / source.path
        if not path.exists():
            raise RelvizError(f"The {source.format} data is not at {path}.")
        if source.format == "actions":
            classes = self.perceiver.detector.classes
            return [photo for photo in read_actions(path, split) if not unknown_objects(photo, classes)]
        if source.format == "captions":
            return read_captions(path, split, self.perceiver.detector.classes)
        scenes = _scenes(source, path, split)
        if source.splits:
            scenes = list(map(vidvrd.read_splits(self.data / source.splits).base_only, scenes))
        found = media_files(path if path.is_dir() else path.parent) if source.pixels else []
        files = {name: file for file in found for name in (file.name, file.stem)}
        return [(scene, files.get(scene.media.name)) for scene in scenes if scene.relations]

    def _described(self, photo: DescribedPhoto, source: DataSource) -> Example:
        """Only the described pairs are cropped, and the likeliest other pair, which serves as a negative."""

        def propose(analysis: Analysis) -> list[tuple[int, int]]:
            true = [(relation.subject, relation.object) for relation in photo.ground(analysis.tracks)]
            others = [pair for pair in nearest_pairs(analysis.tracks) if pair not in true and pair[::-1] not in true]
            return true + others[: bool(true) and source.negatives]

        settings = f"{self.clip.name} {photo.triplets} {photo.subject_box} {source.negatives}"
        analysis = cached(photo.path, settings, lambda: self.perceiver.analyze(photo.path, propose=propose))
        return Example(analysis if source.pixels else analysis.blanked(), photo.ground(analysis.tracks), source.format)


def unknown_objects(photo: DescribedPhoto, classes: Sequence[str]) -> list[str]:
    """The photo's objects for which the detector has no class."""
    return [noun for *_, noun in photo.triplets if not class_names(noun).intersection(classes)]


def _scenes(source: DataSource, path: Path, split: str) -> list[SceneGraph]:
    match source.format:
        case "vrd":
            return read_vrd(path, split)
        case "vg":
            return read_visual_genome(path)
        case "relviz":
            return [SceneGraph.load(file) for file in sorted(path.rglob("[!.]*.json"))]
    return vidvrd.read_videos(path, split)


def sample(items: Sequence[_Item], limit: int | None) -> Sequence[_Item]:
    if limit is None or limit >= len(items):
        return items
    return [items[index] for index in np.linspace(0, len(items) - 1, limit).round().astype(int)]


def _worker(data: Path, backbone: str, cache: Path) -> Reader:
    os.environ["RELVIZ_CACHE"] = str(cache)
    return Reader(data, Clip(backbone, choose_device()))


def _extract(source: DataSource, reader: Callable[[], Reader], item: Item) -> str:
    return reader().example(source, item).analysis.media.name
