"""Any of transformers' object detectors, as boxes with labels and scores."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torchvision.ops import box_convert

from relviz.backbones.detections import Detections, distinct
from relviz.backbones.families import class_name, on_detr_scale
from relviz.backbones.prompted import PROMPTED, Prompter, coco_names
from relviz.backbones.resnet import FoldedResNet, Int8ResNet, is_plain_resnet
from relviz.backbones.runtime import compute_dtype, fetch, has_onednn, in_batches
from relviz.errors import RelvizError
from relviz.io.files import ASSETS
from relviz.io.media import open_media
from relviz.io.media.pictures import resized
from relviz.scene import Array

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
PHOTO_PIXELS = 576 * 768
"""How many pixels of a photo the detector is shown, unless it has a fixed input size."""

_CANDIDATES = 100
_CALIBRATION = ("coffee.jpg", "two_dogs.jpg")


class ObjectDetector:
    """A Hub repository or a folder, on a device. Safe to share between threads.

    With `exact`, the model runs as it was published, in float32: the reference for the faster forms.
    """

    def __init__(self, name: str | None, device: torch.device, *, exact: bool = False) -> None:
        self.name, self.device = name or DEFAULT_DETECTOR, device
        self.batch_size = 1 if device.type == "cpu" else 8
        self._dtype = torch.float32 if exact else compute_dtype(device)
        model, self._processor = _load(self.name)
        self._model = model.to(device).eval().requires_grad_(False)
        self._prompter = Prompter(self._processor, model.config) if model.config.model_type in PROMPTED else None
        self._labels = np.array([class_name(label) for _, label in sorted(model.config.id2label.items())], object)
        self.classes: list[str] = coco_names() if self._prompter else self._labels.tolist()
        if model.config.model_type == "detr" and not exact:
            self._speed_up()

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

            found.update(zip(indices, in_batches(run, indices, self.batch_size), strict=True))
        return [found[index] for index in range(len(pictures))]

    def input_size(self, width: int, height: int, pixels: int) -> tuple[int, int]:
        """The (width, height) at which the model sees a picture: its own, or about `pixels` in multiples of 32."""
        size = getattr(self._processor, "image_processor", self._processor).size
        if size.get("height") and not self._prompter:
            return size["width"], size["height"]
        scale = (pixels / (width * height)) ** 0.5
        across, down = (32 * int(np.clip(round(side * scale / 32), 2, 48)) for side in (width, height))
        return across, down

    def _run(self, pictures: Sequence[Array], size: tuple[int, int], names: Sequence[str]) -> list[Detections]:
        softmax = False
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            if self._prompter:
                boxes, chances, labels = self._prompter.run(self._model, pictures, names)
            else:
                output = self._model(pixel_values=self._tensor(pictures, size))
                logits, boxes, labels = output.logits.float(), output.pred_boxes.float(), self._labels
                # A softmax head has one more output than there are classes, for "no object".
                softmax = logits.shape[-1] > len(labels)
                chances = logits.softmax(-1)[..., :-1] if softmax else logits.sigmoid()
        rows = torch.cat([box_convert(boxes, "cxcywh", "xyxy").clamp(0, 1), chances], -1)
        best = chances.amax(-1).topk(min(_CANDIDATES, chances.shape[1])).indices
        found = []
        for row, picture in zip(rows.take_along_dim(best[..., None], 1).cpu().numpy(), pictures, strict=True):
            corners, odds = row[:, :4] * np.tile(picture.shape[1::-1], 2), row[:, 4:]
            scores, odds = (odds.max(1), odds) if softmax else on_detr_scale(odds, self._model.config.model_type)
            found.append(distinct(Detections(corners, labels[odds.argmax(1)], scores.astype(float), odds)))
        return found

    def _tensor(self, pictures: Sequence[Array], size: tuple[int, int]) -> Tensor:
        batch = torch.from_numpy(np.stack([resized(picture, size) for picture in pictures])).to(self.device).float()
        processor = self._processor
        if processor.do_rescale:
            batch *= processor.rescale_factor
        if processor.do_normalize:
            batch.sub_(batch.new_tensor(processor.image_mean)).div_(batch.new_tensor(processor.image_std))
        return batch.permute(0, 3, 1, 2)

    def _speed_up(self) -> None:
        """Cast DETR's weights once, fold its ResNet, and keep the box head exact: 8 bits of mantissa are 5 pixels."""
        encoder = self._model.model.backbone
        if is_plain_resnet(encoder.model) and has_onednn(self.device):
            photos = [open_media(ASSETS / name).pixels for name in _CALIBRATION]  # type: ignore[union-attr]
            calibration = [self._tensor([photo], (320, 224)) for photo in photos]
            encoder.model = Int8ResNet(FoldedResNet(encoder.model, torch.float32), calibration, self._dtype)
        elif is_plain_resnet(encoder.model):
            encoder.model = FoldedResNet(encoder.model, self._dtype)
        for module in self._model.model.modules():
            if isinstance(module, nn.Linear | nn.Conv2d):
                module.to(self._dtype)
        self._model.bbox_predictor = _Exact(self._model.bbox_predictor)


class _Exact(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return self.inner(x.float())


def _load(name: str) -> tuple[Any, Any]:
    """The model and its processor, from safetensors and with no code from the repository."""
    folder: Path = fetch(name, ["config.json", "*processor_config.json", "model*.safetensors"], ["*.json", "*.txt"])
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        prompted = transformers.AutoConfig.from_pretrained(folder, **options).model_type in PROMPTED
        models, processors = (
            (transformers.AutoModelForZeroShotObjectDetection, transformers.AutoProcessor)
            if prompted
            else (transformers.AutoModelForObjectDetection, transformers.AutoImageProcessor)
        )
        model, report = models.from_pretrained(
            folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **options
        )
        processor = processors.from_pretrained(folder, **options)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise RelvizError(f"{name} is not an object detector that transformers can load from safetensors.") from error
    if report["missing_keys"]:
        raise RelvizError(f"{name} lacks some of a detector's weights, such as {min(report['missing_keys'])}.")
    return model, processor
