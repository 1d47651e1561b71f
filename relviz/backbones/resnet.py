"""DETR's ResNet, which is four fifths of its cost, rewritten for inference.

Batch norms are folded into the convolutions. On x86 the bottlenecks run in 8 bits, each convolution fused with its
ReLU and its shortcut. Its activations are mostly so small that their sums saturate too seldom to matter, even
without VNNI.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from relviz.backbones.weights import Layer, Weights, under

STAGE_DEPTHS = {"resnet50": (3, 4, 6, 3), "resnet101": (3, 4, 23, 3)}
_HEADROOM = 1.3  # for activations above those of the calibration pictures


class _Conv(NamedTuple):
    """The arguments of `conv2d` that follow its input."""

    weight: Tensor
    bias: Tensor
    stride: tuple[int, ...]
    padding: tuple[int, ...]

    def to(self, dtype: torch.dtype, device: torch.device | None = None) -> "_Conv":
        weight = self.weight.to(device, dtype, memory_format=torch.channels_last)
        return self._replace(weight=weight, bias=self.bias.to(device, dtype))


def _fold(weights: Weights, conv: str, norm: str, stride: int = 1) -> _Conv:
    state = under(weights, norm)
    gain = state["weight"] * (state["running_var"] + 1e-5).rsqrt()
    weight = weights[f"{conv}.weight"] * gain.view(-1, 1, 1, 1)
    return _Conv(weight, state["bias"] - state["running_mean"] * gain, (stride,) * 2, (weight.shape[-1] // 2,) * 2)


def _bottleneck(weights: Weights, stage: int, index: int) -> list[_Conv]:
    """Its three convolutions. The first block of a stage has a fourth, on its shortcut."""
    block, stride = under(weights, f"layer{stage}.{index}"), 2 if stage > 1 and index == 0 else 1
    convs = [_fold(block, f"conv{n}", f"bn{n}", stride if n == 2 else 1) for n in (1, 2, 3)]
    return convs if index else [*convs, _fold(block, "downsample.0", "downsample.1", stride)]


class FoldedResNet:
    """Maps pictures (B, 3, H, W) to the last stage's features. `weights` are those of timm's model `name`."""

    def __init__(self, name: str, weights: Weights, dtype: torch.dtype, device: torch.device) -> None:
        self.stem = _fold(weights, "conv1", "bn1", 2).to(dtype, device)
        self.blocks = [
            [conv.to(dtype, device) for conv in _bottleneck(weights, stage, index)]
            for stage, depth in enumerate(STAGE_DEPTHS[name], 1)
            for index in range(depth)
        ]

    def __call__(self, pictures: Tensor, observe: Layer = lambda x: x) -> Tensor:
        """Each activation passes through `observe`, in the order in which `Int8ResNet` takes their scales."""
        x = observe(_stem(pictures, self.stem))
        for first, second, third, *shortcut in self.blocks:
            y = observe(functional.conv2d(x, *first).relu_())
            y = observe(functional.conv2d(y, *second).relu_())
            x = observe(functional.conv2d(x, *shortcut[0])) if shortcut else x
            x = observe(functional.conv2d(y, *third).add_(x).relu_())
        return x


def calibrate(folded: FoldedResNet, batches: Sequence[Tensor]) -> list[int]:
    """For each activation, n such that the quantization scale 2 ** (n / 8) holds its peak on the `batches`."""
    peaks: list[Tensor] = []

    def observe(x: Tensor) -> Tensor:
        peaks.append(x.abs().amax())
        return x

    for pictures in batches:
        folded(pictures, observe)
    exponents = (torch.stack(peaks).view(len(batches), -1).amax(0) * _HEADROOM / 255).log2()
    # Rounded, or the last bits of a peak would make the boxes depend on the number of threads.
    return (8 * exponents).round().int().tolist()


class Int8ResNet:
    """A float32 `FoldedResNet` in 8 bits, with the scales that `calibrate` gave for it."""

    def __init__(self, folded: FoldedResNet, calibration: Sequence[int], dtype: torch.dtype) -> None:
        scales = iter([2 ** (eighths / 8) for eighths in calibration])
        self.stem, self.first_scale = folded.stem.to(dtype), next(scales)
        self.blocks = []
        scale = self.first_scale
        for first, second, third, *shortcut in folded.blocks:
            one = _Int8Conv(first, scale, next(scales))
            two = _Int8Conv(second, one.scale, next(scales))
            # A shortcut has no ReLU, so its range is twice as wide and centred on 128.
            downsample = _Int8Conv(shortcut[0], scale, 2 * next(scales), zero_point=128) if shortcut else None
            scale = next(scales)
            self.blocks.append((one, two, _Int8Conv(third, two.scale, scale), downsample))

    def __call__(self, pictures: Tensor) -> Tensor:
        scale = self.first_scale
        x = _stem(pictures, self.stem).float().div_(scale).round_().clamp_(max=255).to(torch.uint8)
        for one, two, three, downsample in self.blocks:
            y = two(one(x))
            shortcut = (downsample(x), downsample.scale, downsample.zero_point) if downsample else (x, scale, 0)
            x = three.add_to(y, *shortcut)
            scale = three.scale
        return x.float().mul_(scale)


class _Int8Conv:
    """A convolution of uint8 tensors, whose output n means `(n - zero_point) * scale`. Saturation is its ReLU."""

    def __init__(self, conv: _Conv, input_scale: float, scale: float, zero_point: int = 0) -> None:
        self.scale, self.zero_point = scale, zero_point
        # oneDNN lays out a strided 1x1 kernel anew for each picture size, so the input is subsampled instead.
        self.subsampling = conv.stride[0] if conv.weight.shape[-1] == 1 else 1
        geometry = ([stride // self.subsampling for stride in conv.stride], conv.padding, (1, 1), 1)
        weight_scales = conv.weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / 127
        weight = (conv.weight / weight_scales.view(-1, 1, 1, 1)).round().to(torch.int8)
        packed = torch.ops.onednn.qconv_prepack(
            weight, weight_scales, input_scale, 0, *geometry, [1, weight.shape[1], 48, 72]
        )
        self.weights = (input_scale, 0, packed, weight_scales, torch.zeros(len(weight_scales), dtype=torch.long))
        self.output = (conv.bias, *geometry, scale, zero_point, None)

    def __call__(self, x: Tensor) -> Tensor:
        x = x[..., :: self.subsampling, :: self.subsampling].contiguous(memory_format=torch.channels_last)
        return torch.ops.onednn.qconv2d_pointwise(x, *self.weights, *self.output, "none", [], "")

    def add_to(self, x: Tensor, total: Tensor, scale: float, zero_point: int) -> Tensor:
        """The ReLU of this convolution of `x` plus `total`, written over `total`."""
        return torch.ops.onednn.qconv2d_pointwise.binary(
            x, *self.weights, total, *self.output, scale, zero_point, "sum", 1.0, "relu", [], ""
        )


def _stem(pictures: Tensor, stem: _Conv) -> Tensor:
    pictures = pictures.to(stem.weight.dtype, memory_format=torch.channels_last)
    return functional.max_pool2d(functional.conv2d(pictures, *stem), 3, 2, 1).relu_()
