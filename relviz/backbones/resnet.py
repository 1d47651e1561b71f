"""DETR's ResNet, which is four fifths of its cost, rewritten for inference.

Batch norms are folded into the convolutions. On x86 the bottlenecks run in 8 bits, each convolution fused with its
ReLU and its shortcut. Its activations are mostly so small that their sums saturate too seldom to matter, even
without VNNI.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from timm.models.resnet import Bottleneck
from torch import Tensor, nn
from torch.nn import functional

_STAGES = ("layer1", "layer2", "layer3", "layer4")
_HEADROOM = 1.3  # for activations above those of the calibration pictures


class _Conv(NamedTuple):
    """The arguments of `conv2d` that follow its input."""

    weight: Tensor
    bias: Tensor
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]

    def to(self, dtype: torch.dtype) -> "_Conv":
        return self._replace(weight=self.weight.to(dtype, memory_format=torch.channels_last), bias=self.bias.to(dtype))


def _fold(conv: nn.Module, norm: nn.Module) -> _Conv:
    state = norm.state_dict()
    gain = state["weight"] * (state["running_var"] + 1e-5).rsqrt()
    weight = conv.state_dict()["weight"] * gain.view(-1, 1, 1, 1)
    assert isinstance(conv, nn.Conv2d) and not isinstance(conv.padding, str)
    return _Conv(weight, state["bias"] - state["running_mean"] * gain, conv.stride, conv.padding, conv.dilation)


def is_plain_resnet(module: nn.Module) -> bool:
    """Whether this is timm's ResNet-50 or a deeper one, with none of the later changes to it."""
    children = dict(module.named_children())
    return (
        list(children) == ["conv1", "bn1", "act1", "maxpool", *_STAGES]
        and isinstance(children["conv1"], nn.Conv2d)
        and all(
            isinstance(block, Bottleneck) and block.se is None and block.conv2.groups == 1
            for stage in _STAGES
            for block in children[stage].children()
        )
    )


class FoldedResNet(nn.Module):
    """Maps pictures (B, 3, H, W) to a list that holds the last stage's features, the only ones that DETR reads."""

    def __init__(self, resnet: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        part = resnet.get_submodule
        self.stem = _fold(part("conv1"), part("bn1")).to(dtype)
        self.blocks = [
            [_fold(block.get_submodule(f"conv{n}"), block.get_submodule(f"bn{n}")).to(dtype) for n in (1, 2, 3)]
            + ([_fold(*block.get_submodule("downsample").children()).to(dtype)] if block.downsample is not None else [])
            for stage in _STAGES
            for block in part(stage).children()
        ]

    def forward(self, pictures: Tensor, seen: Callable[[Tensor], Tensor] = lambda x: x) -> list[Tensor]:
        x = seen(_stem(pictures, self.stem))
        for first, second, third, *shortcut in self.blocks:
            y = seen(functional.conv2d(x, *first).relu_())
            y = seen(functional.conv2d(y, *second).relu_())
            x = seen(functional.conv2d(x, *shortcut[0])) if shortcut else x
            x = seen(functional.conv2d(y, *third).add_(x).relu_())
        return [x]


class Int8ResNet(nn.Module):
    """A float32 `FoldedResNet` in 8 bits, with the ranges that its activations have on the `calibration` batches."""

    def __init__(self, folded: FoldedResNet, calibration: Sequence[Tensor], dtype: torch.dtype) -> None:
        super().__init__()
        peaks: list[Tensor] = []

        def seen(x: Tensor) -> Tensor:
            peaks.append(x.abs().amax())
            return x

        for pictures in calibration:
            folded(pictures, seen)
        octaves = (torch.stack(peaks).view(len(calibration), -1).amax(0) * _HEADROOM / 255).log2()
        # Rounded, or the last bits of a peak would make the boxes depend on the number of threads.
        steps = iter([2 ** (eighths / 8) for eighths in (8 * octaves).round().tolist()])
        self.stem, self.first_step = folded.stem.to(dtype), next(steps)
        self.blocks = []
        step = self.first_step
        for first, second, third, *shortcut in folded.blocks:
            one = _Int8Conv(first, step, next(steps))
            two = _Int8Conv(second, one.step, next(steps))
            across = _Int8Conv(shortcut[0], step, 2 * next(steps), zero=128) if shortcut else None
            step = next(steps)
            self.blocks.append((one, two, _Int8Conv(third, two.step, step), across))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        step = self.first_step
        x = _stem(pictures, self.stem).float().div_(step).round_().clamp_(max=255).to(torch.uint8)
        for one, two, three, across in self.blocks:
            y = two(one(x))
            x = three.add_to(y, across(x), across.step, across.zero) if across else three.add_to(y, x, step, 0)
            step = three.step
        return [x.float().mul_(step)]


class _Int8Conv:
    """A convolution between uint8 tensors, whose output n stands for `(n - zero) * step`. Saturation is its ReLU."""

    def __init__(self, conv: _Conv, input_step: float, step: float, zero: int = 0) -> None:
        self.step, self.zero = step, zero
        # oneDNN lays out a strided 1x1 kernel anew for each picture size, so the input is thinned in its place.
        self.thinning = conv.stride[0] if conv.weight.shape[-1] == 1 else 1
        geometry = ([stride // self.thinning for stride in conv.stride], conv.padding, conv.dilation, 1)
        scales = conv.weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / 127
        weight = (conv.weight / scales.view(-1, 1, 1, 1)).round().to(torch.int8)
        packed = torch.ops.onednn.qconv_prepack(weight, scales, input_step, 0, *geometry, [1, weight.shape[1], 48, 72])
        self.weights = (input_step, 0, packed, scales, torch.zeros(len(scales), dtype=torch.long))
        self.output = (conv.bias, *geometry, step, zero, None)

    def __call__(self, x: Tensor) -> Tensor:
        x = x[..., :: self.thinning, :: self.thinning].contiguous(memory_format=torch.channels_last)
        return torch.ops.onednn.qconv2d_pointwise(x, *self.weights, *self.output, "none", [], "")

    def add_to(self, x: Tensor, total: Tensor, step: float, zero: int) -> Tensor:
        """The ReLU of this convolution of `x` plus `total`, written over `total`."""
        return torch.ops.onednn.qconv2d_pointwise.binary(
            x, *self.weights, total, *self.output, step, zero, "sum", 1.0, "relu", [], ""
        )


def _stem(pictures: Tensor, stem: _Conv) -> Tensor:
    pictures = pictures.to(stem.weight.dtype, memory_format=torch.channels_last)
    return functional.max_pool2d(functional.conv2d(pictures, *stem), 3, 2, 1).relu_()
