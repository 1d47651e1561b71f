"""SigLIP 2 (Tschannen et al., 2025), frozen: names, crops and a picture's patches as unit vectors in one space."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from relviz.backbones.pretrained import load_frozen
from relviz.backbones.runtime import compute_dtype, fetch, in_batches
from relviz.io.media.pictures import resized
from relviz.scene import Array

SIGLIP = "google/siglip2-base-patch16-224"
TEMPLATE = "a photo of a {}."

_PATCH, _PATCHES = 16, 1024
_TEXT_TOKENS = 64  # It was trained on texts padded to this length, and reads the last token.


class Siglip:
    """Safe to share between threads. A cosine times `logit_scale` is a logit."""

    def __init__(self, device: torch.device) -> None:
        folder = fetch(SIGLIP, ["config.json", "tokenizer.json", "model.safetensors"])
        model = load_frozen(transformers.SiglipModel, SIGLIP, folder, device)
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
    def values(self, picture: Array) -> Array:
        """(H, W, D): what each of about 1,024 patches of an RGB picture gives to the pooling head's attention.

        The head's output is a function, `project`, of their weighted mean, so any region can be pooled on its own.
        """
        scale = (_PATCHES / np.prod(picture.shape[:2])) ** 0.5
        rows, columns = (int(np.clip(round(side * scale), 8, 128)) for side in picture.shape[:2])
        states = self._states([resized(picture, (columns * _PATCH, rows * _PATCH))])[0]
        attention = self._head.attention
        values = functional.linear(states, attention.in_proj_weight.chunk(3)[2], attention.in_proj_bias.chunk(3)[2])
        return attention.out_proj(values).view(rows, columns, -1).cpu().numpy()

    @torch.inference_mode()
    def project(self, values: Array) -> Array:
        """Unit embeddings (N, D) of `values` or of their means."""
        pooled = torch.as_tensor(values, dtype=torch.float32, device=self._device)
        return _unit(pooled + self._head.mlp(self._head.layernorm(pooled)))

    @torch.inference_mode()
    def embed_crops(self, crops: Sequence[Array]) -> Array:
        """Unit embeddings (N, D) of RGB pictures of one size, whose sides are multiples of 16."""
        return np.array(in_batches(lambda batch: _unit(self._head(self._states(batch))), crops, 16))

    @torch.inference_mode()
    def _embed_name(self, name: str) -> Array:
        """Each name runs alone, since in half precision its embedding would shift with those batched beside it."""
        with self._lock:
            tokens = self._tokenizer.encode(TEMPLATE.format(name.lower())).ids
        states = self._text.embeddings(torch.tensor([tokens], device=self._device))
        last = self._text.encoder(states.to(self._dtype)).last_hidden_state[:, -1]
        return _unit(self._text.head(self._text.final_layer_norm(last.float())))[0]

    def _states(self, pictures: Sequence[Array]) -> Tensor:
        pixels = torch.from_numpy(np.stack(pictures)).to(self._device).permute(0, 3, 1, 2) / 127.5 - 1
        states = self._vision.embeddings(pixels, interpolate_pos_encoding=True).to(self._dtype)
        return self._vision.post_layernorm(self._vision.encoder(states).last_hidden_state.float())


def _unit(vectors: Tensor) -> Array:
    return functional.normalize(vectors, dim=-1).cpu().numpy()
