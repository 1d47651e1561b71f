"""Why PyTorch cannot use a machine's NVIDIA card, and what its owner can do about it."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CONTROLLER = "0x10de", "0x03"
_LEAST_DRIVER = {12: 525, 13: 580}  # for each major version of CUDA
# Compute capabilities: the oldest for any PyTorch, the oldest for CUDA 13, and the first after CUDA 12.6.
_MAXWELL, _TURING, _BLACKWELL = 5.0, 7.5, 10.0


@dataclass(frozen=True)
class Card:
    """`driver` is the driver's major version. It and the compute `capability` are None where they are unknown."""

    name: str = "NVIDIA card"
    driver: int | None = None
    capability: float | None = None


def find_card() -> Card | None:
    """The first card that the driver reports or, on Linux, one on the PCI bus for which no driver answers."""
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):  # Old drivers refuse the third.
        with suppress(OSError, subprocess.SubprocessError, ValueError):
            command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
            report = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout
            name, driver, *capability = report.partition("\n")[0].split(", ")
            return Card(name, int(driver.partition(".")[0]), *map(float, capability))
    with suppress(OSError):
        for device in _PCI_DEVICES.iterdir():
            vendor, kind = ((device / name).read_text("ascii") for name in ("vendor", "class"))
            if vendor.startswith(_NVIDIA) and kind.startswith(_DISPLAY_CONTROLLER):
                return Card()
    return None


def why_unusable(card: Card, cuda: str | None, failure: str) -> str:
    """The cause and its remedy. `cuda` is the version that PyTorch was built for, and `failure` is PyTorch's error."""
    if card.driver is None:
        return "no driver answers for it: install NVIDIA's driver and restart, or in a container, pass the GPU through"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides it: unset that variable"
    capability = card.capability or _TURING
    if capability < _MAXWELL:
        return "it is older than any card that PyTorch supports"
    build = "PyTorch 2.14 or earlier for CUDA 12.6" if capability < _TURING else "PyTorch for CUDA 13"
    install, needed = f"install {build} from pytorch.org", _LEAST_DRIVER[12 if capability < _TURING else 13]
    if card.driver < needed:
        install = f"update NVIDIA's driver to {needed} or later, and {install}"
    if cuda is None:
        return f"this PyTorch was built for the CPU alone: {install}"
    major, minor = map(int, cuda.split(".")[:2])
    too_new = capability >= _BLACKWELL and (major, minor) < (12, 8)
    if too_new or (capability < _TURING and (major, minor) > (12, 6)):
        return f"this PyTorch, for CUDA {cuda}, has no kernels for it: {install}"
    if card.driver < (least := _LEAST_DRIVER.get(major, 0)):
        return f"its driver, {card.driver}, is too old for CUDA {cuda}: update NVIDIA's driver to {least} or later"
    return f"PyTorch failed on it ({failure}): close other programs that use it, or restart the machine"
