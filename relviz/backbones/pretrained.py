"""Load a transformers model for inference."""

from pathlib import Path
from typing import Any

import torch
import transformers

from relviz.errors import RelvizError


def load_frozen(model_class: Any, repository: str, folder: Path, device: torch.device) -> Any:
    """The model of `repository`, from its safetensors in `folder`, in float32."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = model_class.from_pretrained(folder, use_safetensors=True, local_files_only=True, dtype=torch.float32)
    except Exception as error:  # safetensors raises its own errors
        raise RelvizError(f"The files of {repository} are damaged: delete {folder} and try again.") from error
    return model.to(device).eval().requires_grad_(False)
