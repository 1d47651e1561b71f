"""Labels and predicates as vectors for the relation models."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

from relviz.analysis import FAST_BACKBONE
from relviz.backbones.clip import Clip, shared_clip
from relviz.backbones.runtime import choose_device
from relviz.language.phrases import plain
from relviz.scene import Array

# CLIP's text embeddings crowd round one direction. These words only locate it, so that it can be taken away.
_EVERYDAY = (
    "man woman child animal dog bird fish car boat house room street tree water sky food fruit table chair shirt "
    "tool machine toy paper box holding using making moving looking sitting playing carrying opening working eating "
    "on in near with under behind over at"
).split()


class TextEmbedder:
    """Centred unit CLIP text embeddings."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._centre = self._raw(_EVERYDAY).mean(axis=0)
        self._centred = lru_cache(maxsize=64)(self._centre_and_scale)

    @classmethod
    def load(cls, backbone: str = FAST_BACKBONE, device: str | None = None) -> Self:
        return cls(Clip(backbone, choose_device(device)))

    def sibling(self, backbone: str) -> "TextEmbedder":
        """The embedder of any backbone on the same device."""
        return self if backbone == self.clip.name else text_embedder(shared_clip(backbone, self.clip.device))

    def embed(self, texts: Sequence[str]) -> Tensor:
        """(N, width) on the CPU. Capitals and underscores make no difference."""
        return torch.from_numpy(self._centred(tuple(texts)).copy())

    def _centre_and_scale(self, texts: tuple[str, ...]) -> Array:
        vectors = self._raw(texts) - self._centre
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    def _raw(self, texts: Sequence[str]) -> Array:
        return self.clip.embed_texts([f"a photo of {plain(text)}" for text in texts])


text_embedder = lru_cache(maxsize=3)(TextEmbedder)
"""The embedder of a backbone, made once."""
