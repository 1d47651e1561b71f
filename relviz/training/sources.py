"""Each format of training data, read into examples."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from relviz.analysis import Analysis
from relviz.datasets import vidvrd
from relviz.datasets.actions import read_actions
from relviz.datasets.caption_grammar import class_names
from relviz.datasets.captions import read_captions
from relviz.datasets.grounding import DescribedPhoto, nearest_pairs
from relviz.datasets.visual_genome import read_visual_genome
from relviz.datasets.vrd import read_vrd
from relviz.errors import RelvizError
from relviz.media import media_files
from relviz.perception.clip import Clip
from relviz.perception.detector import ObjectDetector
from relviz.perception.perceiver import Perceiver
from relviz.scene import SceneGraph
from relviz.training.corpus import Example
from relviz.training.features import cached
from relviz.training.footage import with_pixels
from relviz.training.recipe import Source

_Item = TypeVar("_Item")


class Reader:
    """Reads sources under the folder `data`. The detector is loaded only if a source has pixels."""

    def __init__(self, data: Path, clip: Clip) -> None:
        self.data, self.clip = data, clip

    @cached_property
    def perceiver(self) -> Perceiver:
        return Perceiver(ObjectDetector(None, self.clip.device), self.clip)

    def examples(self, source: Source, split: str = "train") -> list[Example]:
        path = self.data / source.path
        if not path.exists():
            raise RelvizError(f"The {source.format} data is not at {path}.")
        if source.format in ("actions", "captions"):
            photos = (
                read_actions(path, split)
                if source.format == "actions"
                else read_captions(path, split, self.perceiver.detector.classes)
            )
            return _each(sample(photos, source.limit), lambda photo: self._described(photo, source), source)
        scenes = sample(_scenes(source, path, split), source.limit)
        if source.splits:
            scenes = list(map(vidvrd.read_splits(self.data / source.splits).base_only, scenes))
        folder = path if path.is_dir() else path.parent
        files = {name: file for file in media_files(folder) if source.pixels for name in (file.name, file.stem)}

        def example(scene: SceneGraph) -> Example:
            if scene.relations and scene.media.name in files:
                analysis = with_pixels(scene, files[scene.media.name], self.perceiver, source.format != "relviz")
                return Example(analysis, scene.relations, source.format)
            return Example.without_pixels(scene, source.format)

        return _each(scenes, example, source)

    def _described(self, photo: DescribedPhoto, source: Source) -> Example:
        """Only the described pairs are cropped, and the likeliest other pair, which serves as a negative."""

        def propose(analysis: Analysis) -> list[tuple[int, int]]:
            true = [(relation.subject, relation.object) for relation in photo.ground(analysis.tracks)]
            others = [pair for pair in nearest_pairs(analysis.tracks) if pair not in true and pair[::-1] not in true]
            return true + others[: bool(true) and source.negatives]

        names = unknown_objects(photo, self.perceiver.detector.classes) if photo.subject_box else []
        settings = f"{self.clip.name} {photo.triplets} {photo.subject_box} {source.negatives}"
        analysis = cached(
            photo.path, settings, lambda: self.perceiver.analyze(photo.path, objects=names, propose=propose)
        )
        return Example(analysis if source.pixels else analysis.blanked(), photo.ground(analysis.tracks), source.format)


def unknown_objects(photo: DescribedPhoto, classes: Sequence[str]) -> list[str]:
    """The photo's objects for which the detector has no class."""
    return [noun for *_, noun in photo.triplets if not class_names(noun).intersection(classes)]


def _scenes(source: Source, path: Path, split: str) -> list[SceneGraph]:
    match source.format:
        case "vrd":
            return read_vrd(path, split)
        case "vg":
            return read_visual_genome(path)
        case "relviz":
            return [SceneGraph.load(file) for file in sorted(path.rglob("[!.]*.json"))]
    return vidvrd.read_videos(path, split)


def sample(items: list[_Item], limit: int | None) -> list[_Item]:
    if limit is None or limit >= len(items):
        return items
    return [items[index] for index in np.linspace(0, len(items) - 1, limit).round().astype(int)]


def _each(items: list[_Item], read: Callable[[_Item], Example], source: Source) -> list[Example]:
    examples = (read(item) for item in tqdm(items, f"Reading {source.format}", disable=None, delay=1))
    return [example for example in examples if example.relations]
