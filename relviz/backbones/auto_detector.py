"""Any of transformers' object detectors, run by transformers itself."""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn

from relviz.backbones.prompted import PROMPTED
from relviz.errors import RelvizError


def load(folder: Path, name: str) -> tuple[Any, Any]:
    """The model and its processor, from safetensors and with no code from the repository."""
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
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise RelvizError(f"{name} is not an object detector that transformers can load from safetensors.") from error
    if report["missing_keys"]:
        raise RelvizError(f"{name} lacks some of a detector's weights, such as {min(report['missing_keys'])}.")
    if model.config.model_type == "detr":
        model.bbox_predictor = _InFloat32(model.bbox_predictor)
    return model.eval().requires_grad_(False), processor


class _InFloat32(nn.Module):
    """Keeps a box head out of autocast."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return self.inner(x.float())
