"""CLIP, frozen: regions and sentences as unit vectors in one space."""

import json
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch
from safetensors.torch import load_file

from relviz.analysis import FAST_BACKBONE
from relviz.backbones.encoders import ImageEncoder, TextEncoder, Tokenizer
from relviz.backbones.runtime import compute_dtype, fetch, in_batches, using
from relviz.backbones.spaces import on_zero_gpu
from relviz.backbones.weights import under
from relviz.errors import RelvizError
from relviz.scene import Array

BACKBONES = {
    "ViT-B/32": "timm/vit_base_patch32_clip_224.openai",
    "ViT-B/16": "timm/vit_base_patch16_clip_224.openai",
    "ViT-L/14": "timm/vit_large_patch14_clip_224.openai",
}

_FILES = ("open_clip_config.json", "open_clip_model.safetensors", "tokenizer.json")
_TEXT_BATCH = 48
_TEXTS_KEPT = 40_000
_MIN_CROP_SIDE = 8.0  # pixels
_MIN_LETTERS_PER_TOKEN = 2.4  # Random letters fall into shorter tokens than words do.


def backbone_name(name: str) -> str:
    """The short name of a backbone that is given by it, by its Hub repository or as `hf-hub:REPOSITORY`."""
    for short, repository in BACKBONES.items():
        if name.removeprefix("hf-hub:").lower().replace("/", "-") in (
            short.lower().replace("/", "-"),
            repository.replace("/", "-"),
        ):
            return short
    raise RelvizError(f"The backbone {name!r} is not one of {', '.join(BACKBONES)}.")


class Clip:
    """One of `BACKBONES` on a device. Safe to share between threads. With `exact`, it runs in float32."""

    def __init__(self, name: str, device: torch.device, *, exact: bool = False) -> None:
        self.name = backbone_name(name)
        self.device = device
        folder = fetch(BACKBONES[self.name], _FILES)
        config, weights = json.loads((folder / _FILES[0]).read_bytes()), load_file(folder / _FILES[1])
        self.size: int = config["model_cfg"]["vision_cfg"]["image_size"]
        self.width: int = config["model_cfg"]["embed_dim"]
        self._tokenizer = Tokenizer(folder / _FILES[2])
        dtype = torch.float32 if exact else compute_dtype(device)
        text_device = torch.device("cpu") if on_zero_gpu() else device  # There, scoring must need no GPU.
        with using(device):
            self._image_encoder = ImageEncoder(under(weights, "visual"), config, dtype, device, allow_int8=not exact)
            self._text_encoder = TextEncoder(weights, config, self._tokenizer, text_device)
        self._texts: dict[str, Array] = {}

    @property
    def fast(self) -> "Clip":
        """The fast backbone on the same device. It names the objects, so that tracks are the same under any other."""
        return self if self.name == FAST_BACKBONE else shared_clip(FAST_BACKBONE, self.device)

    def crop(self, picture: Array, box: Array, margin: float = 0.1) -> Array:
        """A (size, size, 3) view of `box` in an RGB picture, with a margin, and as square as the picture allows."""
        limit = np.array(picture.shape[1::-1])
        sides = np.minimum(max(float(np.max(box[2:] - box[:2])) * (1 + margin), _MIN_CROP_SIDE), limit)
        corner = np.clip((box[:2] + box[2:] - sides) / 2, 0, limit - sides)
        (x1, y1), (x2, y2) = corner.astype(int), np.ceil(corner + sides).astype(int)
        interpolation = cv2.INTER_AREA if sides.min() > self.size else cv2.INTER_CUBIC
        return cv2.resize(picture[y1:y2, x1:x2], (self.size, self.size), interpolation=interpolation)

    def embed_crops(self, crops: Sequence[Array]) -> Array:
        """Unit embeddings, (N, width), of what `crop` returned."""
        with using(self.device):
            vectors = in_batches(self._image_encoder, crops, 32 if self.device.type == "cpu" else 256)
        return np.array(vectors, np.float32).reshape(-1, self.width)

    def embed_regions(self, picture: Array, boxes: Array) -> Array:
        """Unit embeddings, (N, width), of (N, 4) boxes in an RGB picture."""
        return self.embed_crops([self.crop(picture, box) for box in boxes])

    def reads(self, words: str) -> bool:
        """Whether the text looks like English to CLIP: some word falls into at most two tokens, or into long ones."""
        pieces = [(len(word), len(self._tokenizer.pieces(word))) for word in words.split()]
        return any(count <= 2 or letters / count >= _MIN_LETTERS_PER_TOKEN for letters, count in pieces)

    def has_word(self, word: str) -> bool:
        """Whether the word is common enough to be one token of CLIP's vocabulary."""
        return len(self._tokenizer.pieces(word)) == 1

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """Unit embeddings, (N, width). Recent texts are remembered."""
        # There is no lock: ZeroGPU forks while other threads score, and its worker would inherit a lock that is held.
        if len(self._texts) > _TEXTS_KEPT:
            self._texts = {}
        known = self._texts
        if missing := sorted({text for text in texts if text not in known}):
            with using(self._text_encoder.device):
                known.update(zip(missing, in_batches(self._text_encoder, missing, _TEXT_BATCH), strict=True))
        return np.array([known[text] for text in texts], np.float32).reshape(-1, self.width)


shared_clip = lru_cache(maxsize=3)(Clip)
