"""Any of transformers' object detectors, as boxes with labels and scores."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from relviz.backbones.detections import Detections, distinct
from relviz.backbones.detr import RESNET, Detr, is_plain_detr
from relviz.backbones.families import class_name, on_detr_scale
from relviz.backbones.prompted import PROMPTED, Prompter, coco_names
from relviz.backbones.resnet import FoldedResNet, Int8ResNet, calibrate
from relviz.backbones.runtime import compute_dtype, fetch, has_onednn, in_batches, using
from relviz.backbones.weights import Layer, Weights, under
from relviz.io.files import ASSETS
from relviz.io.media import open_media
from relviz.io.media.pictures import resized
from relviz.scene import Array

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
PHOTO_PIXELS = 576 * 768
"""How many pixels of a photo the detector is shown, unless it has a fixed input size."""

_CANDIDATES = 100
_STRIDE = 32  # The sides of the input are multiples of this, from 2 to 48 times.
_CALIBRATION_PHOTOS = ("coffee.jpg", "two_dogs.jpg")
# The int8 scales that `resnet.calibrate` gives on those photos, kept to save its time at each start.
_CALIBRATIONS = {
    DEFAULT_DETECTOR: [
        -44, -56, -53, -48, -50, -54, -54, -50, -56, -50, -50, -47, -58, -52, -51, -62, -56, -50,
        -56, -59, -50, -57, -59, -50, -50, -55, -57, -52, -58, -58, -52, -58, -62, -52, -56, -60,
        -52, -55, -53, -51, -49, -55, -48, -54, -54, -41, -31, -53, -54, -28, -51, -51, -31,
    ]
}  # fmt: skip


class ObjectDetector:
    """A Hub repository or a folder, on a device. Safe to share between threads.

    With `exact`, transformers runs the model as it was published, in float32: the reference for the faster forms.
    """

    _predict: Callable[[Tensor], tuple[Tensor, Tensor]]

    def __init__(self, name: str | None, device: torch.device, *, exact: bool = False) -> None:
        self.name, self.device = name or DEFAULT_DETECTOR, device
        self.batch_size = 1 if device.type == "cpu" else 8
        self._dtype = torch.float32 if exact else compute_dtype(device)
        self._prompter: Prompter | None = None
        folder = fetch(self.name, ["config.json", "*processor_config.json", "model*.safetensors"], ["*.json", "*.txt"])
        with using(device):
            if exact or not self._load_detr(folder):
                self._load_with_transformers(folder)
        self.classes: list[str] = coco_names() if self._prompter else self._labels.tolist()

    @torch.inference_mode()
    def detect(
        self, pictures: Sequence[Array], *, pixels: int = PHOTO_PIXELS, names: Sequence[str] = ()
    ) -> list[Detections]:
        """Up to 100 distinct candidates in each RGB picture, best first and down to a score near 0.

        A detector that takes text looks for `names` as well as for COCO's classes. Others ignore them.
        """
        groups = defaultdict(list)
        for index, picture in enumerate(pictures):
            groups[self.input_size(picture.shape[1], picture.shape[0], pixels)].append(index)
        found: dict[int, Detections] = {}
        for size, indices in groups.items():

            def run(batch: Sequence[int], size: tuple[int, int] = size) -> list[Detections]:
                return self._run([pictures[index] for index in batch], size, names)

            with using(self.device):
                found.update(zip(indices, in_batches(run, indices, self.batch_size), strict=True))
        return [found[index] for index in range(len(pictures))]

    def input_size(self, width: int, height: int, pixels: int) -> tuple[int, int]:
        """The (width, height) at which the model sees a picture: its own, or about `pixels` in multiples of 32."""
        size = self._preprocessing.get("size")
        if isinstance(size, Mapping) and size.get("height") and not self._prompter:
            return size["width"], size["height"]
        scale = (pixels / (width * height)) ** 0.5
        across, down = (_STRIDE * int(np.clip(round(side * scale / _STRIDE), 2, 48)) for side in (width, height))
        return across, down

    def _run(self, pictures: Sequence[Array], size: tuple[int, int], names: Sequence[str]) -> list[Detections]:
        softmax = False
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            if self._prompter:
                boxes, chances, labels = self._prompter.run(self._model, pictures, names)
            else:
                logits, boxes = (output.float() for output in self._predict(self._tensor(pictures, size)))
                labels = self._labels
                # A softmax head has one more output than there are classes, for "no object".
                softmax = logits.shape[-1] > len(labels)
                chances = logits.softmax(-1)[..., :-1] if softmax else logits.sigmoid()
        centres, sides = boxes.chunk(2, dim=-1)
        rows = torch.cat([(centres - sides / 2).clamp(0, 1), (centres + sides / 2).clamp(0, 1), chances], -1)
        best = chances.amax(-1).topk(min(_CANDIDATES, chances.shape[1])).indices
        found = []
        for row, picture in zip(rows.take_along_dim(best[..., None], 1).cpu().numpy(), pictures, strict=True):
            corners, probabilities = row[:, :4] * np.tile(picture.shape[1::-1], 2), row[:, 4:]
            scores, probabilities = (
                (probabilities.max(1), probabilities)
                if softmax
                else on_detr_scale(probabilities, self._model.config.model_type)
            )
            found.append(
                distinct(Detections(corners, labels[probabilities.argmax(1)], scores.astype(float), probabilities))
            )
        return found

    def _tensor(self, pictures: Sequence[Array], size: tuple[int, int]) -> Tensor:
        batch = torch.from_numpy(np.stack([resized(picture, size) for picture in pictures])).to(self.device).float()
        settings = self._preprocessing
        if settings.get("do_rescale", True):
            batch *= settings.get("rescale_factor", 1 / 255)
        if settings.get("do_normalize", True):
            batch.sub_(batch.new_tensor(settings["image_mean"])).div_(batch.new_tensor(settings["image_std"]))
        return batch.permute(0, 3, 1, 2)

    def _load_detr(self, folder: Path) -> bool:
        """Whether the folder holds DETR in its published layout. Any other model, or any fault, is for transformers."""
        with suppress(OSError, ValueError, KeyError, SafetensorError):
            config = json.loads((folder / "config.json").read_bytes())
            if is_plain_detr(config):
                self._preprocessing = json.loads((folder / "preprocessor_config.json").read_bytes())
                self._labels, weights = _labels(config["id2label"]), load_file(folder / "model.safetensors")
                resnet = self._resnet(config["backbone"], under(weights, RESNET))
                self._predict = Detr(config, weights, resnet, self._dtype, self.device)
                return True
        return False

    def _resnet(self, name: str, weights: Weights) -> Layer:
        if not has_onednn(self.device):
            return FoldedResNet(name, weights, self._dtype, self.device)
        folded = FoldedResNet(name, weights, torch.float32, self.device)
        return Int8ResNet(folded, _CALIBRATIONS.get(self.name) or self._calibration(folded), self._dtype)

    def _calibration(self, folded: FoldedResNet) -> list[int]:
        photos = [open_media(ASSETS / name).pixels for name in _CALIBRATION_PHOTOS]  # type: ignore[union-attr]
        return calibrate(folded, [self._tensor([photo], (320, 224)) for photo in photos])

    def _load_with_transformers(self, folder: Path) -> None:
        from relviz.backbones import auto_detector  # It takes seconds to import.

        model, processor = auto_detector.load(folder, self.name)
        self._model, self._labels = model.to(self.device), _labels(model.config.id2label)
        self._preprocessing = getattr(processor, "image_processor", processor).to_dict()
        self._predict = lambda pixels: itemgetter("logits", "pred_boxes")(model(pixel_values=pixels))
        if model.config.model_type in PROMPTED:
            self._prompter = Prompter(processor, model.config)


def _labels(by_id: Mapping[Any, str]) -> Array:
    return np.array([class_name(by_id[id]) for id in sorted(by_id, key=int)], object)
