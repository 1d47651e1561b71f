"""A frozen linear layer, in the fastest form that its device has."""

import torch
from torch import Tensor
from torch.nn import functional

from relviz.backbones.runtime import has_onednn
from relviz.backbones.weights import Layer

_USUAL_ROWS = 256  # the batch size for which oneDNN lays the weights out
# Without VNNI, two products are first summed in 16 bits, which weights of the full range would saturate.
_WEIGHT_LEVELS = 80


def fast_linear(weight: Tensor, bias: Tensor, allow_int8: bool = False) -> Layer:
    """On x86, oneDNN with weights that are laid out once can take a third of the time of PyTorch's default.

    There, `allow_int8` allows 8-bit products in place of float32 ones, in half the time again.
    """
    if not has_onednn(weight.device):
        return lambda x: functional.linear(x, weight, bias)
    if allow_int8 and weight.dtype == torch.float32:
        return _in_8_bits(weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


def _in_8_bits(weight: Tensor, bias: Tensor) -> Layer:
    """Each token has a scale of its own, since a few of a transformer's tokens are far larger than the rest."""
    weight_scales = _scales(weight, _WEIGHT_LEVELS)
    quantized = (weight / weight_scales).round_().to(torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(quantized, [_USUAL_ROWS, weight.shape[1]])
    weights = packed, weight_scales[:, 0], torch.zeros(len(weight_scales), dtype=torch.long)

    def linear(x: Tensor) -> Tensor:
        scales = _scales(x, 127)
        levels = (x / scales).add_(128.5).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(levels, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(bias, y, scales, out=y)

    return linear


def _scales(rows: Tensor, levels: int) -> Tensor:
    """The quantization scale of each row, at which its largest value becomes ±`levels`."""
    return rows.abs().amax(dim=-1, keepdim=True).clamp_(min=1e-12).div_(levels)
