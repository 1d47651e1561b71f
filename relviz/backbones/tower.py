"""CLIP's transformers, rewritten for inference."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.backbones.linear import fast_linear

# OpenAI's activation is x * sigmoid(1.702 x): a SiLU, once the factor is folded into the layers around it.
_QUICK = 1.702


class Tower:
    """The blocks of an open_clip `transformer`, of which the last computes only the tokens that are read.

    `allow_int8` allows 8-bit products.
    """

    def __init__(
        self, transformer: nn.Module, dtype: torch.dtype, device: torch.device, allow_int8: bool = False
    ) -> None:
        blocks = transformer.get_submodule("resblocks").children()
        self._blocks = [_Block(block, dtype, device, allow_int8) for block in blocks]

    def __call__(self, states: Tensor, read: list[int], mask: Tensor | None = None) -> Tensor:
        """(B, len(read), width) from (B, N, width). `mask` (N, N) says which tokens each may attend to."""
        for block in self._blocks[:-1]:
            states = block(states, slice(None), mask)
        return self._blocks[-1](states, read, mask)


class _Block:
    def __init__(self, block: nn.Module, dtype: torch.dtype, device: torch.device, allow_int8: bool) -> None:
        state = block.state_dict()

        def linear(prefix: str, gain: float = 1.0, input_gain: float = 1.0) -> Callable[[Tensor], Tensor]:
            weight, bias = state[f"{prefix}weight"] * (gain * input_gain), state[f"{prefix}bias"] * gain
            return fast_linear(weight.to(device, dtype), bias.to(device, dtype), allow_int8)

        self._heads = getattr(block.get_submodule("attn"), "num_heads")  # noqa: B009 (a plain number, untyped)
        self._norms = [block.get_submodule(name).to(device, dtype) for name in ("ln_1", "ln_2")]
        self._into, self._out = linear("attn.in_proj_"), linear("attn.out_proj.")
        self._up, self._down = linear("mlp.c_fc.", gain=_QUICK), linear("mlp.c_proj.", input_gain=1 / _QUICK)

    def __call__(self, states: Tensor, rows: slice | list[int], mask: Tensor | None) -> Tensor:
        parts = self._into(self._norms[0](states)).unflatten(-1, (3, self._heads, -1))
        queries, keys, values = parts.permute(2, 0, 3, 1, 4)
        mask = None if mask is None else mask[rows]
        attended = functional.scaled_dot_product_attention(queries[:, :, rows], keys, values, mask)
        states = self._out(attended.transpose(1, 2).flatten(2)).add_(states[:, rows])
        return self._down(functional.silu(self._up(self._norms[1](states)), inplace=True)).add_(states)
