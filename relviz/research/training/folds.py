"""The networks trained again without some examples and some verbs, so that their predictions on those are honest."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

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
        self._networks = {network.kind: network for network in map(read_recipe, recipe.networks)}
        if self._networks.keys() != {"photo", "video"}:
            raise RelvizError("A calibration's `networks` must be the configs of a photo model and of a video model.")
        self.examples = reader.all_examples(recipe)

    @cached_property
    def verbs(self) -> list[str]:
        """The verbs to hide, source by source and the commonest first, so that each fold gets some of every kind."""
        counts: dict[str, Counter[str]] = {}
        for example in (example for example in self.examples if example.source in EXHAUSTIVE):
            counts.setdefault(example.source, Counter()).update(parse(r.predicate).verb for r in example.relations)
        ranked = (verb for own in counts.values() for verb, count in own.most_common() if verb and count >= _FEWEST)
        return list(dict.fromkeys(ranked))

    def fold(self, index: int) -> Fold:
        hidden = frozenset(self.verbs[index::FOLDS])
        unverified = self.verbs[(index + 1) % FOLDS :: FOLDS][1::2]
        held_out = [example for example in self.examples if zlib.crc32(_group(example).encode()) % FOLDS == index]
        groups, graph = set(map(_group, held_out)), KnowledgeGraph.load().without_verbs(hidden)

        def trained(recipe: Recipe) -> RelationModel:
            key = hashlib.sha256(repr((recipe, sorted(hidden), unverified, sorted(groups))).encode()).hexdigest()
            folder = cache_folder() / "folds" / key
            if not (folder / "config.json").exists():
                rest = [example for example in self._reader.all_examples(recipe) if _group(example) not in groups]
                rest = without_verbs(without_verbs(rest, hidden), unverified, EXHAUSTIVE)
                checkpoint.save(_train(recipe, rest, self._embedder, graph), folder)
            return checkpoint.load(folder)

        networks = trained(self._networks["photo"]), trained(self._networks["video"])
        return Fold(cast(PhotoModel, networks[0]), cast(Dcran, networks[1]), graph, hidden, held_out)


def _group(example: Example) -> str:
    """V-COCO and VSR may show the same COCO scene, so the name alone decides."""
    return example.group or example.analysis.media.name.partition(".")[0]


def _train(recipe: Recipe, examples: Sequence[Example], embedder: TextEmbedder, graph: KnowledgeGraph) -> RelationModel:
    if recipe.kind == "photo":
        return photo.train(recipe, examples, embedder, graph=graph)
    return video.train(recipe, examples, embedder)
