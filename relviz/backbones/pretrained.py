"""Load a transformers model for inference."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from relviz.backbones.runtime import using
from relviz.errors import RelvizError


def load_frozen(class_name: str, repository: str, folder: Path, device: torch.device) -> Any:
    """The model of `repository`, from its safetensors in `folder`, in float32."""
    import transformers  # It takes seconds to import.

    model_class = getattr(transformers, class_name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = model_class.from_pretrained(folder, use_safetensors=True, local_files_only=True, dtype=torch.float32)
    except (OSError, ValueError, SafetensorError) as error:
        raise RelvizError(f"The files of {repository} are damaged: delete {folder} and try again.") from error
    with using(device):
        return model.to(device).eval().requires_grad_(False)
