"""One picture as SigLIP and SAM see it."""

import threading
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from torch import Tensor

from relviz.backbones.sam import Sam
from relviz.backbones.siglip import Siglip
from relviz.io.media.pictures import patch, resized, widened
from relviz.perception.regions import Region, regions
from relviz.scene import Array

Prompt = tuple[float, ...]
"""A point or a box, in shares of the picture."""

_MOST_KEPT = 200  # prompts, and crops
_CROP = 160  # pixels


class View:
    """Each part is computed when it is first asked for, and then kept. Safe to share between threads."""

    def __init__(self, picture: Array, siglip: Siglip, sam: Sam) -> None:
        self._picture, self._siglip, self._sam = picture, siglip, sam
        self.size = np.tile(picture.shape[1::-1], 2)
        self._regions: dict[Prompt, list[Region]] = {}
        self._crops: dict[Prompt, Array] = {}
        self._lock = threading.Lock()

    @cached_property
    def patches(self) -> Array:
        """(H, W, D): the unit embedding of each patch."""
        return self._siglip.project(self._values)

    def pooled(self, region: Region) -> Array:
        """The unit embedding of a region's patches."""
        shares = region.shares(*self._values.shape[:2])
        return self._siglip.project(np.average(self._values, axis=(0, 1), weights=shares))

    def regions(self, prompts: Sequence[Prompt]) -> list[list[Region]]:
        """Up to three regions for each prompt. All are points, or all are boxes."""
        with self._lock:
            if len(self._regions) > _MOST_KEPT:
                self._regions.clear()
            if new := [prompt for prompt in dict.fromkeys(prompts) if prompt not in self._regions]:
                answers = self._sam.decode(self._features, new)
                self._regions |= {prompt: list(regions(masks)) for prompt, masks in zip(new, answers, strict=True)}
            return [self._regions[prompt] for prompt in prompts]

    def crops(self, boxes: Array) -> Array:
        """(N, D): the unit embeddings of (N, 4) boxes in pixels, each seen on its own."""
        keys = list(map(tuple, boxes.tolist()))
        with self._lock:
            if len(self._crops) > _MOST_KEPT:
                self._crops.clear()
            if new := [key for key in keys if key not in self._crops]:
                crops = [resized(patch(self._picture, box), (_CROP, _CROP)) for box in widened(np.array(new), 0.05)]
                self._crops.update(zip(new, self._siglip.embed_crops(crops), strict=True))
            return np.array([self._crops[key] for key in keys])

    @cached_property
    def _values(self) -> Array:
        return self._siglip.values(self._picture)

    @cached_property
    def _features(self) -> list[Tensor]:
        return self._sam.encode(self._picture)
