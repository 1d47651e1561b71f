"""SAM 2.1 (Ravi et al., 2024): the mask of whatever lies at a point or in a box."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relviz.backbones.pretrained import load_frozen
from relviz.backbones.runtime import compute_dtype, fetch, in_batches, using
from relviz.io.media.pictures import resized
from relviz.scene import Array

SAM = "facebook/sam2.1-hiera-tiny"
SAM_FILES = ["config.json", "model.safetensors"]

# It was trained at 1024. This side takes under half the time, and its attention windows fit it with no padding.
_SIDE = 672
MASK_SIDE = _SIDE // 4
_MEAN, _STD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)


@dataclass(frozen=True, eq=False)
class Masks:
    """Three answers to one prompt, such as a part, a thing and a group.

    `logits` (3, MASK_SIDE, MASK_SIDE) cover the whole picture and are positive inside. `predicted_iou` (3,) is
    SAM's own estimate of each mask's quality.
    """

    logits: Array
    predicted_iou: Array


class Sam:
    """Safe to share between threads. Prompts are in fractions of the picture's width and height."""

    def __init__(self, device: torch.device) -> None:
        folder = fetch(SAM, SAM_FILES)
        self._model = model = load_frozen("Sam2Model", SAM, folder, device)
        self._device, self._dtype = device, compute_dtype(device)
        model.backbone_feature_sizes = [(_SIDE // stride,) * 2 for stride in (4, 8, 16)]
        model.prompt_encoder.image_embedding_size = model.backbone_feature_sizes[-1]
        model.prompt_encoder.input_image_size = _SIDE
        for part in (model.vision_encoder, model.mask_decoder):  # Half precision would move a prompt by some pixels.
            part.to(self._dtype)
        self._positions = model.get_image_wide_positional_embeddings().to(self._dtype)

    @torch.inference_mode()
    def encode(self, picture: Array) -> list[Tensor]:
        """The feature maps of an RGB picture. This is the costly step."""
        pixels = torch.from_numpy((resized(picture, (_SIDE, _SIDE)) - _MEAN) / _STD).permute(2, 0, 1)[None]
        with using(self._device):
            maps = self._model.get_image_embeddings(pixels.to(self._dtype).to(self._device))
            return [features.to(self._dtype) for features in maps]

    @torch.inference_mode()
    def decode(self, features: list[Tensor], prompts: Sequence[Sequence[float]]) -> list[Masks]:
        """The masks for points (x, y), or for boxes (x1, y1, x2, y2), but not for a mixture."""

        def run(batch: Sequence[Sequence[float]]) -> list[Masks]:
            coordinates = _SIDE * torch.tensor([batch], dtype=torch.float32, device=self._device) - 0.5
            if coordinates.shape[-1] == 2:
                inside = torch.ones(1, len(batch), 1, dtype=torch.long, device=self._device)
                sparse, dense = self._model.prompt_encoder(coordinates[:, :, None], inside, None, None)
            else:
                sparse, dense = self._model.prompt_encoder(None, None, coordinates, None)
            logits, ious, *_ = self._model.mask_decoder(
                features[-1], self._positions, sparse.to(self._dtype), dense.to(self._dtype), True, features[:-1]
            )
            return list(map(Masks, logits[0].half().cpu().numpy(), ious[0].float().cpu().numpy()))

        with using(self._device):
            return in_batches(run, prompts, 4 if self._device.type == "cpu" else 64)
