"""Each format of training data, read into examples."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import cast

import numpy as np
from tqdm import tqdm

from relviz.analysis import Analysis
from relviz.backbones.clip import Clip, backbone_name, shared_clip
from relviz.backbones.detector import ObjectDetector
from relviz.backbones.runtime import choose_device
from relviz.backbones.text_embedder import TextEmbedder
from relviz.cluster import map_with_model
from relviz.errors import RelvizError
from relviz.io.files import cache_folder
from relviz.io.media import media_files
from relviz.models import checkpoint
from relviz.models.photo.model import PhotoModel
from relviz.perception.pairs import most_prominent
from relviz.perception.perceiver import Perceiver
from relviz.perception.photos import Propose
from relviz.research.corpus import Example
from relviz.research.datasets import vidvrd
from relviz.research.datasets.actions import read_actions
from relviz.research.datasets.caption_grammar import class_names
from relviz.research.datasets.captions import read_captions
from relviz.research.datasets.clips import LabelledClip, read_clips
from relviz.research.datasets.coco_scenes import CocoScene, matches, read_vcoco, read_vsr
from relviz.research.datasets.crop_embeddings import read_crop_embeddings, recentred
from relviz.research.datasets.grounding import DescribedPhoto
from relviz.research.datasets.visual_genome import read_visual_genome
from relviz.research.datasets.vrd import read_vrd
from relviz.research.training.features import cached
from relviz.research.training.footage import with_pixels
from relviz.research.training.recipe import DataSource, Recipe
from relviz.scene import SceneGraph, Track

# A photo or a clip that is labelled in words, a COCO scene, a true scene graph with its media if that is at hand, or
# an example that needs nothing more.
Item = DescribedPhoto | LabelledClip | CocoScene | tuple[SceneGraph, Path | None] | Example


class Reader:
    """Reads sources under the folder `data`. The detector is loaded only if a source has pixels.

    With the address of a `ray` cluster, its workers fill the feature cache first, which they must share.
    """

    def __init__(self, data: Path, clip: Clip, ray: str | None = None) -> None:
        self.data, self.clip, self.ray = data.resolve(), clip, ray
        self._remembered = cache(self.examples)

    @cached_property
    def perceiver(self) -> Perceiver:
        return Perceiver(ObjectDetector(None, self.clip.device), self.clip)

    def all_examples(self, recipe: Recipe) -> list[Example]:
        examples = recentred([example for source in recipe.sources for example in self._remembered(source)])
        if not examples:
            raise RelvizError("The training data holds no labelled pair of objects.")
        return examples

    def examples(self, source: DataSource, split: str = "train") -> list[Example]:
        if (
            source.backbone
            and (clip := shared_clip(backbone_name(source.backbone), self.clip.device)).name != self.clip.name
        ):
            return Reader(self.data, clip, self.ray).examples(source, split)
        items = self._items(source, split)
        items = items if source.format in ("vcoco", "vsr") else sample(items, source.limit)
        if self.ray:
            load = partial(_worker, self.data, self.clip.name, cache_folder().resolve())
            costly = [item for item in items if _media(item)]
            done = map_with_model(load, partial(_extract, source), costly, self.ray)
            list(tqdm(done, "Extracting features", len(costly), disable=None))
        reading = tqdm(items, f"Reading {source.format}", disable=None, delay=1)
        examples = (example for item in reading for example in self.read(source, item))
        return [
            replace(
                example,
                weight=source.weight,
                absent=source.absent,
                analysis=example.analysis if source.pixels else example.analysis.blanked(),
            )
            for example in examples
            if example.relations or example.false
        ]

    def read(self, source: DataSource, item: Item) -> list[Example]:
        match item:
            case Example():
                return [item]
            case DescribedPhoto():
                return [item.example(self._analysis(item.path), source.format)]
            case LabelledClip():
                return item.examples(self._analysis(item.path), source.format)
            case CocoScene(example, Path() as photo) if source.boxes == "detected":
                analysis = self._analysis(photo)
                return [example.on_tracks(analysis, matches(example.analysis.tracks, analysis.tracks))]
            case CocoScene(example, Path() as photo) if source.pixels:
                return [example.on_tracks(self._analysis(photo, example.analysis.tracks))]
            case CocoScene(example):
                return [
                    example.on_tracks(replace(example.analysis, tracks=tuple(most_prominent(example.analysis.tracks))))
                ]
            case (scene, Path() as media):
                analysis = with_pixels(scene, media, self.perceiver, source.format != "relviz")
                return [Example(analysis, scene.relations, source.format)]
        return [Example.without_pixels(item[0], source.format)]

    @cached_property
    def _propose(self) -> Propose:
        """The default photo model chooses the crops, as it does for users, so that a crop gives no label away."""
        model = cast(PhotoModel, checkpoint.load("photo"))
        return partial(model.pairs_to_crop, embedder=TextEmbedder(self.clip.fast))

    def _analysis(self, path: Path, tracks: Sequence[Track] | None = None) -> Analysis:
        def analyze() -> Analysis:
            found = self.perceiver.analyze(path, tracks=tracks, propose=self._propose, embed_objects=True)
            return replace(found, thumbnails={})

        return cached(path, f"{self.clip.name} {tracks and [(t.label, t.boxes.tolist()) for t in tracks]}", analyze)

    def _items(self, source: DataSource, split: str) -> Sequence[Item]:
        path = self.data / source.path
        if not path.exists():
            raise RelvizError(f"The {source.format} data is not at {path}.")
        match source.format:
            case "actions":
                classes = self.perceiver.detector.classes
                return [photo for photo in read_actions(path, split) if not unknown_objects(photo, classes)]
            case "captions":
                return read_captions(path, split, self.perceiver.detector.classes)
            case "interactions" | "motions":
                return read_clips(path, split)
            case "crop_embeddings":
                return read_crop_embeddings(path)
            case "vcoco" | "vsr":
                coco = (read_vcoco if source.format == "vcoco" else read_vsr)(path, split)
                photos = [scene for scene in coco if scene.photo]
                if source.boxes == "detected":
                    return sample(photos, source.limit)
                # A limit thins only the scenes without a photo, which are by far the most.
                return [*photos, *sample([scene for scene in coco if not scene.photo], source.limit)]
        scenes = _scenes(source, path, split)
        if source.splits:
            scenes = list(map(vidvrd.read_splits(self.data / source.splits).base_only, scenes))
        found = media_files(path if path.is_dir() else path.parent) if source.pixels else []
        files = {name: file for file in found for name in (file.name, file.stem)}
        return [(scene, files.get(scene.media.name)) for scene in scenes if scene.relations]


def _media(item: Item) -> Path | None:
    match item:
        case DescribedPhoto(path) | LabelledClip(path) | CocoScene(_, path) | (_, path):
            return path
    return None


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


def sample[Entry](items: Sequence[Entry], limit: int | None) -> Sequence[Entry]:
    if limit is None or limit >= len(items):
        return items
    return [items[index] for index in np.linspace(0, len(items) - 1, limit).round().astype(int)]


def _worker(data: Path, backbone: str, cache: Path) -> Reader:
    os.environ["RELVIZ_CACHE"] = str(cache)
    return Reader(data, Clip(backbone, choose_device()))


def _extract(source: DataSource, reader: Callable[[], Reader], item: Item) -> str:
    return f"{len(reader().read(source, item))} examples"
