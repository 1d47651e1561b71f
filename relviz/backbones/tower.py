"""CLIP's transformers, for inference."""

import torch
from torch import Tensor
from torch.nn import functional

from relviz.backbones.linear import fast_linear
from relviz.backbones.weights import Layer, Weights, layer_norm, under

# OpenAI's QuickGELU is x * sigmoid(1.702 x): a SiLU, once the factor is folded into the layers around it.
_QUICK_GELU = 1.702
_HEAD_WIDTH = 64


class Tower:
    """The blocks of the `transformer` in open_clip's `weights`. The last computes only the tokens that are read.

    `allow_int8` allows 8-bit products.
    """

    def __init__(
        self, weights: Weights, layers: int, dtype: torch.dtype, device: torch.device, allow_int8: bool = False
    ) -> None:
        blocks = [under(weights, f"transformer.resblocks.{index}") for index in range(layers)]
        self._blocks = [_Block(block, dtype, device, allow_int8) for block in blocks]

    def __call__(self, states: Tensor, read: list[int], mask: Tensor | None = None) -> Tensor:
        """(B, len(read), width) from (B, N, width). `mask` (N, N) says which tokens each may attend to."""
        for block in self._blocks[:-1]:
            states = block(states, slice(None), mask)
        return self._blocks[-1](states, read, mask)


class _Block:
    def __init__(self, weights: Weights, dtype: torch.dtype, device: torch.device, allow_int8: bool) -> None:
        def linear(weight: Tensor, bias: Tensor) -> Layer:
            return fast_linear(weight.to(device, dtype), bias.to(device, dtype), allow_int8)

        self._norms = [layer_norm(weights, name, device, dtype) for name in ("ln_1", "ln_2")]
        self._qkv = linear(weights["attn.in_proj_weight"], weights["attn.in_proj_bias"])
        self._out = linear(weights["attn.out_proj.weight"], weights["attn.out_proj.bias"])
        self._up = linear(weights["mlp.c_fc.weight"] * _QUICK_GELU, weights["mlp.c_fc.bias"] * _QUICK_GELU)
        self._down = linear(weights["mlp.c_proj.weight"] * (1 / _QUICK_GELU), weights["mlp.c_proj.bias"])

    def __call__(self, states: Tensor, rows: slice | list[int], mask: Tensor | None) -> Tensor:
        parts = self._qkv(self._norms[0](states)).unflatten(-1, (3, -1, _HEAD_WIDTH))
        queries, keys, values = parts.permute(2, 0, 3, 1, 4)
        mask = None if mask is None else mask[rows]
        attended = functional.scaled_dot_product_attention(queries[:, :, rows], keys, values, mask)
        states = self._out(attended.transpose(1, 2).flatten(2)).add_(states[:, rows])
        return self._down(functional.silu(self._up(self._norms[1](states)), inplace=True)).add_(states)
