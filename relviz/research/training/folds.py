"""The networks trained again without some examples and some verbs, so that their predictions on those are honest."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from relviz.analysis import FAST_BACKBONE
from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.io.files import cache_folder
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import parse
from relviz.models import checkpoint
from relviz.models.base import RelationModel
from relviz.models.dcran.model import Dcran
from relviz.models.photo.model import PhotoModel
from relviz.research.corpus import EXHAUSTIVE, Example, without_verbs
from relviz.research.training import photo, video
from relviz.research.training.recipe import Recipe, read_recipe
from relviz.research.training.sources import Reader

FOLDS = 3
# A verb with fewer labels than this is not worth hiding.
_FEWEST = 8


@dataclass(frozen=True)
class Fold:
    """Networks that met neither the `held_out` examples nor, in any label or in `graph`, the `hidden` verbs."""

    photo: PhotoModel
    video: Dcran
    graph: KnowledgeGraph
    hidden: frozenset[str]
    held_out: list[Example]


class CrossValidation:
    """Parts the sources of a calibration's `recipe`, and their verbs, into `FOLDS`.

    A few more verbs lose only their false examples in each fold, as most of the networks' vocabulary has none.
    Each fold's networks are kept in the cache.
    """

    def __init__(self, recipe: Recipe, reader: Reader, embedder: TextEmbedder) -> None:
        self._recipe, self._reader, self._embedder = recipe, reader, embedder
        self.networks = {network.kind: network for network in map(read_recipe, recipe.networks)}
        if self.networks.keys() != {"photo", "video"}:
            raise RelvizError("A calibration's `networks` must be the configs of a photo model and of a video model.")
        self.examples = reader.all_examples(recipe)

    @cached_property
    def verbs(self) -> list[str]:
        """The verbs to hide, source by source and the commonest first, so that each fold gets some of every kind."""
        counts: dict[str, Counter[str]] = {}
        # A sample that a larger backbone reads again must not count twice.
        for example in (
            e for e in self.examples if e.source in EXHAUSTIVE and e.analysis.backbone in ("", FAST_BACKBONE)
        ):
            counts.setdefault(example.source, Counter()).update(parse(r.predicate).verb for r in example.relations)
        ranked = (verb for own in counts.values() for verb, count in own.most_common() if verb and count >= _FEWEST)
        return list(dict.fromkeys(ranked))

    def fold(self, index: int) -> Fold:
        networks = (self.trained(self.networks[kind], index) for kind in ("photo", "video"))
        photos, videos = cast(tuple[PhotoModel, Dcran], tuple(networks))
        hidden = self.hidden(index)
        return Fold(photos, videos, KnowledgeGraph.load().without_verbs(hidden), hidden, self._held_out(index))

    def hidden(self, index: int) -> frozenset[str]:
        return frozenset(self.verbs[index::FOLDS])

    def trained(self, network: Recipe, index: int) -> RelationModel:
        """A network that met neither the fold's examples nor its verbs. Each fold has its own seed."""
        recipe, hidden = network.seeded(network.schedule.seed + index), self.hidden(index)
        unverified, groups = self.verbs[(index + 1) % FOLDS :: FOLDS][1::2], set(map(_group, self._held_out(index)))
        key = hashlib.sha256(repr((recipe, sorted(hidden), unverified, sorted(groups))).encode()).hexdigest()
        folder = cache_folder() / "folds" / key
        if not (folder / "config.json").exists():
            rest = [example for example in self._reader.all_examples(recipe) if _group(example) not in groups]
            rest = without_verbs(without_verbs(rest, hidden), unverified, EXHAUSTIVE)
            checkpoint.save(_train(recipe, rest, self._embedder, KnowledgeGraph.load().without_verbs(hidden)), folder)
        return checkpoint.load(folder)

    def _held_out(self, index: int) -> list[Example]:
        return [example for example in self.examples if zlib.crc32(_group(example).encode()) % FOLDS == index]


def _group(example: Example) -> str:
    """V-COCO and VSR may show the same COCO scene, so the name alone decides."""
    return example.group or example.analysis.media.name.partition(".")[0]


def _train(recipe: Recipe, examples: Sequence[Example], embedder: TextEmbedder, graph: KnowledgeGraph) -> RelationModel:
    if recipe.kind == "photo":
        return photo.train(recipe, examples, embedder, graph=graph)
    return video.train(recipe, examples, embedder)
