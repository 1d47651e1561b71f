"""Whether relviz runs in a Hugging Face Space on ZeroGPU. This is known before PyTorch is imported."""

import os


def on_zero_gpu() -> bool:
    """There, CUDA works only inside a function that `spaces.GPU` wraps, and each call spends the visitor's quota."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
