"""The app under the real `spaces` package, with the models loaded on its emulation of CUDA.

Only the GPU is a stand-in: where ZeroGPU's worker would move the weights to it, this one takes models on the CPU.
"""

import os

import spaces.zero.torch

import relviz
from relviz.io.files import ASSETS
from relviz.io.media import media_files
from relviz.ui.engine import Engine
from relviz.ui.server import serving

engine = Engine(lambda: relviz.load(backbone="ViT-B/32"), ["clip", "no/such/checkpoint"])
assert engine.detector().device.type == "cuda"


def take_cpu_models(callback):
    object.__setattr__(engine.detector(), "perceiver", relviz.load(device="cpu").perceiver)


spaces.zero.torch.init, spaces.zero.torch.move = lambda card: None, take_cpu_models
with serving(engine, media_files(ASSETS), "127.0.0.1") as url:
    print(url, flush=True)
    os.read(0, 1)  # Until the test ends. `sys.stdin` would hold a lock that the forked worker needs.
