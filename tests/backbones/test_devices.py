"""Choosing and sharing a device. The faults of GPUs are staged with the errors that PyTorch gives for them."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from relviz.backbones import nvidia, runtime
from relviz.backbones.clip import Clip
from relviz.backbones.detector import ObjectDetector
from relviz.backbones.nvidia import Card, find_card, why_unusable
from relviz.backbones.runtime import choose_device, in_batches, using
from relviz.errors import RelvizError
from tests.clips import picture

CPU, MPS = torch.device("cpu"), torch.device("mps")
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
FULL = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB."),
    RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB, other allocations: 0.05 GB)."),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sets up a machine with an empty PCI bus, whose `nvidia-smi` runs the given shell lines."""
    if sys.platform == "win32":
        pytest.skip("needs a shell")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(nvidia, "_PCI_DEVICES", tmp_path / "pci")

    def set_up(lines):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{lines}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    runtime._best_device.cache_clear()
    yield set_up
    runtime._best_device.cache_clear()


@pytest.fixture
def no_kernels(monkeypatch):
    """CUDA says that it is available, and then fails to compute."""
    ones = torch.ones

    def failing(*size, device):
        if device != "cpu":
            raise RuntimeError(f"{NO_KERNEL}\nCUDA kernel errors might be asynchronously reported")
        return ones(*size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "ones", failing)


def test_a_card_without_kernels_leaves_the_cpu_and_says_so_once(machine, no_kernels, caplog):
    machine("echo 'NVIDIA GeForce GTX 1080, 580.65.06, 6.1'")
    assert choose_device() == choose_device() == CPU
    [warning] = caplog.messages
    assert all(part in warning for part in ("GTX 1080", "no kernels", "CUDA 12.6", "runs on the CPU"))
    with pytest.raises(RelvizError, match=r"GTX 1080 .* no kernels"):
        choose_device("cuda:0")


def test_a_machine_without_a_card_takes_the_cpu_in_silence(machine, no_kernels, caplog):
    assert choose_device() == CPU
    assert not caplog.messages


@pytest.mark.parametrize("name", ["gpu", "meta", "cuda:99", ""])
def test_a_device_that_cannot_compute_is_refused(machine, name):
    with pytest.raises(RelvizError, match="is not available"):
        choose_device(name)


def test_cards_are_found_with_a_new_driver_an_old_one_and_none(machine, tmp_path):
    machine("echo 'Tesla V100-SXM2-16GB, 535.183.01, 7.0'; echo 'Tesla T4, 535.183.01, 7.5'")
    assert find_card() == Card("Tesla V100-SXM2-16GB", 535, 7.0)
    machine("case $1 in *compute_cap*) exit 2;; esac; echo 'GeForce RTX 2060, 471.11'")
    assert find_card() == Card("GeForce RTX 2060", 471)
    machine("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18")
    for slot, (vendor, kind, found) in enumerate(
        [("0x8086", "0x030000", None), ("0x10de", "0x040300", None), ("0x10de", "0x030200", Card())]
    ):
        (device := tmp_path / "pci" / str(slot)).mkdir(parents=True)
        (device / "vendor").write_text(f"{vendor}\n")
        (device / "class").write_text(f"{kind}\n")
        assert find_card() == found


@pytest.mark.parametrize(
    ("driver", "capability", "cuda", "told"),
    [
        (None, None, "13.0", "install NVIDIA's driver"),
        (581, 8.9, None, "CPU alone: install PyTorch for CUDA 13"),
        (560, 8.9, None, "CPU alone: update NVIDIA's driver to 580 or later, and install PyTorch for CUDA 13"),
        (560, 6.1, None, "CPU alone: install PyTorch 2.14 or earlier for CUDA 12.6"),
        (535, 7.0, "13.0", "no kernels for it: install PyTorch 2.14 or earlier for CUDA 12.6"),
        (581, 12.0, "12.6", "no kernels for it: install PyTorch for CUDA 13"),
        (550, 8.6, "13.0", "too old for CUDA 13.0: update NVIDIA's driver to 580"),
        (471, None, "12.6", "too old for CUDA 12.6: update NVIDIA's driver to 525"),
        (470, 3.7, "12.6", "older than any card"),
        (581, 8.6, "13.0", "failed on it (out of memory): close other programs"),
    ],
)
def test_each_cause_has_its_remedy(machine, driver, capability, cuda, told):
    assert told in why_unusable(Card("card", driver, capability), cuda, "out of memory")


def test_a_hidden_card_is_no_fault_of_pytorch(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES" in why_unusable(Card("card", 581, 8.6), "13.0", "")


@pytest.mark.parametrize("error", FULL)
def test_batches_halve_after_running_out_of_memory(error):
    def run(batch, room=3):
        if len(batch) > room:
            raise error
        return [-item for item in batch]

    assert in_batches(run, range(10), 16) == [-item for item in range(10)]
    with pytest.raises(RelvizError, match="out of memory"), using(CPU):
        in_batches(lambda batch: run(batch, 0), range(10), 16)


def test_other_faults_are_not_taken_for_a_full_gpu():
    with pytest.raises(RuntimeError, match="shape"), using(CPU):
        in_batches(lambda batch: torch.ones(2).view(3), range(10), 16)


@pytest.mark.parametrize("error", FULL)
@pytest.mark.parametrize("load", [lambda: Clip("ViT-B/32", CPU), lambda: ObjectDetector(None, CPU)])
def test_running_out_of_memory_while_loading_is_one_sentence(monkeypatch, load, error):
    def full(*arguments, **options):
        raise error

    monkeypatch.setattr(torch.Tensor, "to", full)
    with pytest.raises(RelvizError, match=r"^The GPU is out of memory"):
        load()


def test_every_call_to_a_model_on_apples_gpu_waits_for_its_turn(perceiver, monkeypatch):
    clip, detector, asked, turn = perceiver.clip, perceiver.detector, threading.Semaphore(0), runtime._MPS_LOCK

    class Watched:
        def __enter__(self):
            asked.release()
            turn.acquire()

        def __exit__(self, *error):
            turn.release()

    for module in ("clip", "detector"):
        monkeypatch.setattr(f"relviz.backbones.{module}.using", lambda device: using(MPS))
    calls = [
        lambda: detector.detect([picture()], pixels=64 * 64),
        lambda: clip.embed_regions(picture(), np.array([[0, 0, 50, 50]])),
        lambda: clip.embed_texts(["a sentence that waits for its turn"]),
    ]
    with ThreadPoolExecutor(len(calls)) as pool, using(MPS):
        monkeypatch.setattr(runtime, "_MPS_LOCK", Watched())
        results = [pool.submit(call) for call in calls]
        assert all(asked.acquire(timeout=60) for _ in calls)
        assert not any(result.done() for result in results)
    assert all(len(result.result()) == 1 for result in results)
