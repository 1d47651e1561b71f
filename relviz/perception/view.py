"""One picture as SigLIP and SAM see it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import cv2
import numpy as np
from torch import Tensor

from relviz.backbones.sam import MASK_SIDE, Sam
from relviz.backbones.siglip import Siglip
from relviz.io.media.pictures import patch, resized, widened
from relviz.perception.regions import Region, regions
from relviz.scene import Array

Prompt = tuple[float, ...]
"""A point or a box, in fractions of the picture."""


_CACHE_SIZE = 200  # prompts, and as many crops


class View:
    """An RGB picture whose encodings, masks and crop embeddings are computed on first use, and then cached.

    `size` is (width, height, width, height), to scale boxes by. Safe to share between threads.
    """

    def __init__(self, picture: Array, siglip: Siglip, sam: Sam) -> None:
        self._picture, self._siglip, self._sam = picture, siglip, sam
        self.size = np.tile(picture.shape[1::-1], 2)
        self._regions: dict[Prompt, list[Region]] = {}
        self._crops: dict[Prompt, Array] = {}
        self._lock = threading.Lock()

    @cached_property
    def patches(self) -> Array:
        """As `Siglip.embed_patches`."""
        return self._siglip.embed_patches(self._picture)

    @cached_property
    def texture(self) -> Array:
        """On the grid of a mask: from 0 where the picture is plain to 1 where it is full of detail."""
        grey = cv2.cvtColor(resized(self._picture, (2 * MASK_SIDE,) * 2), cv2.COLOR_RGB2GRAY)
        contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        return resized((contrast / np.float32(60)).clip(0, 1), (MASK_SIDE, MASK_SIDE))

    def regions(self, prompts: Sequence[Prompt]) -> list[list[Region]]:
        """Up to three regions for each prompt. All are points, or all are boxes."""
        return self._cached(
            self._regions,
            prompts,
            lambda new: [list(regions(masks)) for masks in self._sam.decode(self._image_embeddings, new)],
        )

    def crops(self, boxes: Array) -> Array:
        """(N, D): the unit embeddings of (N, 4) boxes in pixels."""

        def embed(new: list[Prompt]) -> Array:
            return self._siglip.embed_crops([patch(self._picture, box) for box in widened(np.array(new), 0.05)])

        return np.array(self._cached(self._crops, list(map(tuple, boxes.tolist())), embed))

    @cached_property
    def _image_embeddings(self) -> list[Tensor]:
        return self._sam.encode(self._picture)

    def _cached[Value](
        self, store: dict[Prompt, Value], keys: Sequence[Prompt], compute: Callable[[list[Prompt]], Iterable[Value]]
    ) -> list[Value]:
        with self._lock:
            if len(store) > _CACHE_SIZE:
                store.clear()
            if new := [key for key in dict.fromkeys(keys) if key not in store]:
                store.update(zip(new, compute(new), strict=True))
            return [store[key] for key in keys]
