"""Where the pretrained models come from, and on what they run."""

from collections.abc import Sequence
from pathlib import Path

import torch
from huggingface_hub import snapshot_download

from relviz.errors import RelvizError

REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "timm/vit_base_patch32_clip_224.openai": "a6f597a30f7b82c51704746581f9a4e41421e878",
    "timm/vit_base_patch16_clip_224.openai": "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
    "timm/vit_large_patch14_clip_224.openai": "18d0535469bb561bf468d76c1d73aa35156c922b",
}


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else CUDA, Apple's GPU or the CPU, whichever comes first."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise RelvizError(f"The device {str(name)!r} is not available on this machine.") from error


def compute_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has instructions for it."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def fetch(repository: str, files: Sequence[str]) -> Path:
    """The folder that holds `files` of a Hub repository, downloaded on first use. A local folder stands for itself."""
    if Path(repository).is_dir():
        return Path(repository)
    for offline in (True, False):
        try:
            folder = Path(
                snapshot_download(
                    repository, revision=REVISIONS.get(repository), allow_patterns=list(files), local_files_only=offline
                )
            )
        except Exception as error:  # the client raises its HTTP library's errors as well as its own
            if offline:
                continue
            raise RelvizError(
                f"{repository} could not be downloaded from the Hugging Face Hub: check the name and the connection."
            ) from error
        if all(any(folder.glob(name)) for name in files):
            return folder
    raise RelvizError(f"{repository} on the Hugging Face Hub is out of reach or lacks one of {', '.join(files)}.")
