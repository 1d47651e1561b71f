"""Where the pretrained models come from, and on what they run."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import torch
from huggingface_hub import constants, model_info, snapshot_download
from torch.nn import functional

from relviz.backbones.nvidia import find_card, why_unusable
from relviz.errors import RelvizError
from relviz.scene import Array

_HUB_TIMEOUT_SECONDS = 10
# The Hub's client overflows on a timeout of 2**31 ms or more, which some mirrors set to mean "wait for ever".
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 2**31 // 1000 - 1)
_OUT_OF_MEMORY = "The GPU is out of memory: close other programs that use it, or choose the device cpu."
# Apple's GPU aborts the process when two threads use it at once.
_MPS_LOCK = threading.RLock()

REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "timm/vit_base_patch32_clip_224.openai": "a6f597a30f7b82c51704746581f9a4e41421e878",
    "timm/vit_base_patch16_clip_224.openai": "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
    "timm/vit_large_patch14_clip_224.openai": "18d0535469bb561bf468d76c1d73aa35156c922b",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
}


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else the first of CUDA, Apple's GPU and the CPU that proves to work.

    If that leaves an NVIDIA card unused, a warning in the log says why.
    """
    if name is None:
        return _best_device()
    if failure := _failure(name):
        reason = _unused_card(failure) if str(name).partition(":")[0] == "cuda" and _failure("cuda") else None
        raise RelvizError(reason or f"The device {str(name)!r} is not available on this machine.")
    return torch.empty(0, device=name).device


@cache
def _best_device() -> torch.device:
    if not (failure := _failure("cuda")):
        return choose_device("cuda")
    if reason := _unused_card(failure):
        logging.getLogger("relviz").warning("relviz: %s Until then, relviz runs on the CPU.", reason)
    return choose_device("mps" if torch.backends.mps.is_available() and not _failure("mps") else "cpu")


def _unused_card(failure: str) -> str | None:
    """A sentence on why CUDA ended in `failure`, or None on a machine with no NVIDIA card."""
    card = find_card()
    return f"The {card.name} cannot be used, as {why_unusable(card, torch.version.cuda, failure)}." if card else None


def _failure(name: str | torch.device) -> str | None:
    """The error that a product and a convolution give on a device. `is_available` is true even with no kernels."""
    try:
        with using(torch.device(name)):
            ones = torch.ones(1, 8, 8, 8, device=name)
            functional.conv2d(ones @ ones, ones).item()
    except (RuntimeError, AssertionError, ImportError, RelvizError, torch.cuda.DeferredCudaCallError) as error:
        return str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
    return None


@contextmanager
def using(device: torch.device) -> Iterator[None]:
    """Wrap all work on a model's device: threads take turns on Apple's GPU, and a full GPU gives one sentence."""
    with _MPS_LOCK if device.type == "mps" else nullcontext():
        try:
            yield
        except RuntimeError as error:
            if _out_of_memory(error):
                raise RelvizError(_OUT_OF_MEMORY) from error
            raise


def _out_of_memory(error: RuntimeError) -> bool:
    """Apple's GPU, CUDA's start-up and its libraries raise a plain `RuntimeError`."""
    signs = ("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def compute_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has instructions for it."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def has_onednn(device: torch.device) -> bool:
    """Whether oneDNN's x86 kernels, which include 8-bit ones, serve the device."""
    capable = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    return device.type == "cpu" and capable


def dots(rows: Array, others: Array) -> Array:
    """(N, M) dot products of (N, D) and (M, D). NumPy's would leave its own threads spinning, and stall PyTorch's."""
    return torch.inner(*(torch.as_tensor(vectors, dtype=torch.float32) for vectors in (rows, others))).numpy()


def in_batches[Item, Result](
    run: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item], size: int
) -> list[Result]:
    """`run`'s results, one for each item, from batches of `size` that halve whenever the GPU runs out of memory."""
    results: list[Result] = []
    while len(results) < len(items):
        batch = items[len(results) : len(results) + size]
        try:
            results.extend(run(batch))
        except RuntimeError as error:
            if len(batch) == 1 or not _out_of_memory(error):
                raise
            size = len(batch) // 2
    return results


if hasattr(os, "register_at_fork"):  # OpenMP would wait for ever for its threads, so a forked process does without.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def fetch(repository: str, files: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """The folder that holds `files` of a Hub repository, and any `optional` ones, downloaded on first use.

    A local folder stands for itself. A repository that `REVISIONS` does not pin is updated, if the Hub answers.
    """
    if Path(repository).is_dir():
        return Path(repository)
    may_be_stale = repository not in REVISIONS and _hub_answers(repository)
    for offline in (False,) if may_be_stale else (True, False):
        try:
            folder = Path(
                snapshot_download(
                    repository,
                    revision=REVISIONS.get(repository),
                    allow_patterns=[*files, *optional],
                    local_files_only=offline,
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


def _hub_answers(repository: str) -> bool:
    """`snapshot_download` would wait for minutes behind a firewall that drops its packets."""
    try:
        model_info(repository, timeout=_HUB_TIMEOUT_SECONDS)
    except Exception:
        return False
    return True
