"""SigLIP 2 (Tschannen et al., 2025), frozen: names, crops and patches as unit vectors in one space."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from relviz.backbones.pretrained import load_frozen
from relviz.backbones.runtime import compute_dtype, fetch, in_batches, using
from relviz.io.media.pictures import resized
from relviz.scene import Array

SIGLIP = "google/siglip2-base-patch16-224"
SIGLIP_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
TEMPLATE = "a photo of a {}."

_CROP = 160  # Zero-shot naming works as well at this side as at the model's own 224, and fails at 112.
_PATCH, _TILE = 16, 224  # pixels a side
_TILES = 5.5  # the number to aim for; a nearly square picture gets 2 by 2
_TEXT_TOKENS = 64  # It was trained on texts padded to this length, and reads the last token.


class Siglip:
    """Safe to share between threads. A cosine times `logit_scale` is a logit."""

    def __init__(self, device: torch.device) -> None:
        folder = fetch(SIGLIP, SIGLIP_FILES)
        model = load_frozen("SiglipModel", SIGLIP, folder, device)
        self._device, self._dtype = device, compute_dtype(device)
        self._text, self._vision, self._head = model.text_model, model.vision_model, model.vision_model.head
        # The table of tokens is half of the weights. Left as it is, only the rows that are used are read from its file.
        for part in (self._text.encoder, self._vision.encoder):
            part.to(self._dtype)
        self.logit_scale = float(model.logit_scale.exp())
        self._tokenizer, self._lock = Tokenizer.from_file(str(folder / "tokenizer.json")), threading.Lock()
        self._tokenizer.enable_padding(length=_TEXT_TOKENS, pad_id=0)
        self._tokenizer.enable_truncation(_TEXT_TOKENS)
        self.embed_name = lru_cache(maxsize=4096)(self._embed_name)

    @torch.inference_mode()
    def embed_patches(self, picture: Array) -> Array:
        """(2, H, W, D): unit embeddings of the patches of an RGB picture, read in four to six tiles and as a whole.

        Attention spreads an object's meaning to plain patches far from it, and tiles limit how far. The whole picture,
        at half the size, is for objects that are larger than a tile.
        """
        aspect = float(np.clip(picture.shape[1] / picture.shape[0], 1 / _TILES, _TILES))
        rows = round((_TILES / aspect) ** 0.5)
        columns = 2 if abs(np.log(aspect)) < 0.15 else round(_TILES / rows)
        large = resized(picture, (columns * _TILE, rows * _TILE))
        tiles = [tile for row in np.split(large, rows) for tile in np.split(row, columns, axis=1)]
        with using(self._device):
            fine = self._patches(tiles).unflatten(0, (rows, columns)).transpose(1, 2).flatten(2, 3).flatten(0, 1)
            whole = self._patches([resized(picture, (columns * _TILE // 2, rows * _TILE // 2))])[0]
            return _unit(torch.stack([fine, whole.repeat_interleave(2, 0).repeat_interleave(2, 1)]))

    @torch.inference_mode()
    def embed_crops(self, crops: Sequence[Array]) -> Array:
        """Unit embeddings (N, D) of RGB pictures, each squeezed to a square."""
        squares = [resized(crop, (_CROP, _CROP)) for crop in crops]
        with using(self._device):
            return np.array(in_batches(lambda batch: _unit(self._head(self._states(batch))), squares, 16))

    @torch.inference_mode()
    def _embed_name(self, name: str) -> Array:
        """Each name runs alone, since in half precision its embedding would shift with those batched beside it."""
        with self._lock:
            tokens = self._tokenizer.encode(TEMPLATE.format(name.lower())).ids
        with using(self._device):
            states = self._text.embeddings(torch.tensor([tokens], device=self._device))
            last = self._text.encoder(states.to(self._dtype)).last_hidden_state[:, -1]
            return _unit(self._text.head(self._text.final_layer_norm(last.float())))[0]

    def _patches(self, pictures: Sequence[Array]) -> Tensor:
        """(N, H, W, D): the pooling head's output if it attended to one patch alone, as in MaskCLIP."""
        head, attention = self._head, self._head.attention
        weight, bias = attention.in_proj_weight.chunk(3)[2], attention.in_proj_bias.chunk(3)[2]
        values = attention.out_proj(functional.linear(self._states(pictures), weight, bias))
        return (values + head.mlp(head.layernorm(values))).unflatten(1, (len(pictures[0]) // _PATCH, -1))

    def _states(self, pictures: Sequence[Array]) -> Tensor:
        pixels = torch.from_numpy(np.stack(pictures)).to(self._device).permute(0, 3, 1, 2) / 127.5 - 1
        states = self._vision.embeddings(pixels, interpolate_pos_encoding=True).to(self._dtype)
        return self._vision.post_layernorm(self._vision.encoder(states).last_hidden_state.float())


def _unit(vectors: Tensor) -> Array:
    return functional.normalize(vectors, dim=-1).cpu().numpy()
