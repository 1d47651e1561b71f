"""CLIP's image and text encoders, from open_clip's weights. Both give unit vectors on the CPU."""

import html
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
from ftfy import fix_text
from torch.nn import functional

from relviz.backbones.tower import Tower
from relviz.backbones.weights import Weights, layer_norm
from relviz.errors import RelvizError
from relviz.scene import Array

_START_TOKEN, _END_TOKEN = 49406, 49407


class ImageEncoder:
    """The vision transformer in `weights`. `config` is open_clip's."""

    def __init__(
        self,
        weights: Weights,
        config: Mapping[str, Any],
        dtype: torch.dtype,
        device: torch.device,
        allow_int8: bool,
    ) -> None:
        self._dtype, self._device = dtype, device
        self._mean, self._std = (
            255 * torch.tensor(config["preprocess_cfg"][key], device=device).view(3, 1, 1) for key in ("mean", "std")
        )
        self._patches, self._class_token, self._positions, self._projection = (
            weights[name].to(device, dtype)
            for name in ("conv1.weight", "class_embedding", "positional_embedding", "proj")
        )
        self._first_norm, self._last_norm = (layer_norm(weights, name, device, dtype) for name in ("ln_pre", "ln_post"))
        self._tower = Tower(weights, config["model_cfg"]["vision_cfg"]["layers"], dtype, device, allow_int8)

    @torch.inference_mode()
    def __call__(self, crops: Sequence[Array]) -> Array:
        batch = torch.from_numpy(np.stack(crops)).to(self._device).permute(0, 3, 1, 2)
        pixels = ((batch - self._mean) / self._std).to(self._dtype)
        patches = functional.conv2d(pixels, self._patches, stride=self._patches.shape[-1]).flatten(2).mT
        tokens = torch.cat([self._class_token.expand(len(crops), 1, -1), patches], dim=1) + self._positions
        vectors = self._last_norm(self._tower(self._first_norm(tokens), [0])[:, 0]) @ self._projection
        return functional.normalize(vectors.float(), dim=-1).cpu().numpy()


class Tokenizer:
    """CLIP's byte-pair encoding from a `tokenizer.json`, after OpenAI's cleaning of the text."""

    def __init__(self, path: Path) -> None:
        self._encoding = tokenizers.Tokenizer.from_file(str(path))
        self._encoding.encode_special_tokens = True  # A typed "<|endoftext|>" is text like any other.
        self.pieces = lru_cache(maxsize=8192)(self._pieces)

    def __call__(self, text: str) -> tuple[int, ...]:
        """A sentence's tokens between its start and end marks. Its words are remembered, since cleaning is slow."""
        return _START_TOKEN, *(piece for word in text.split() for piece in self.pieces(word)), _END_TOKEN

    def _pieces(self, word: str) -> list[int]:
        cleaned = html.unescape(html.unescape(fix_text(word))).lower()
        return self._encoding.encode(cleaned, add_special_tokens=False).ids


class TextEncoder:
    """The text transformer in `weights`. It stays in float32, or a phrase's score would shift with its batch."""

    def __init__(self, weights: Weights, config: Mapping[str, Any], tokenizer: Tokenizer, device: torch.device) -> None:
        self._tokenizer, self.device = tokenizer, device
        self._tokens, self._positions, self._projection = (
            weights[name].to(device) for name in ("token_embedding.weight", "positional_embedding", "text_projection")
        )
        self._last_norm = layer_norm(weights, "ln_final", device)
        self._tower = Tower(weights, config["model_cfg"]["text_cfg"]["layers"], torch.float32, device)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Array:
        """Run the tower once over the tree of the texts' prefixes.

        The tower is causal, so a prefix that sentences share ("a photo of a person") need be computed only once.
        """
        nodes: dict[tuple[int, ...], int] = {}
        paths = []
        for text in texts:
            tokens = self._tokenizer(text)
            if len(tokens) > len(self._positions):
                raise RelvizError(f"“{text[:60]}…” is longer than CLIP can read.")
            paths.append([nodes.setdefault(tokens[: end + 1], len(nodes)) for end in range(len(tokens))])
        mask = np.zeros((len(nodes), len(nodes)), bool)
        for path in paths:
            mask[np.ix_(path, path)] |= np.tri(len(path), dtype=bool)
        ids, depths = torch.tensor([(prefix[-1], len(prefix) - 1) for prefix in nodes], device=self.device).T
        states = (self._tokens[ids] + self._positions[depths])[None]
        ends = self._tower(states, [path[-1] for path in paths], torch.from_numpy(mask).to(self.device))[0]
        return functional.normalize(self._last_norm(ends) @ self._projection, dim=-1).cpu().numpy()
