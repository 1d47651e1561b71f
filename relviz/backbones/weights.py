"""A published model's tensors by name, from which its layers are built with no need of its library."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.nn import functional

Weights = Mapping[str, Tensor]
Layer = Callable[[Tensor], Tensor]


def under(weights: Weights, module: str) -> Weights:
    """The tensors of one module, by their names within it."""
    prefix = f"{module}."
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def layer_norm(weights: Weights, module: str, device: torch.device, dtype: torch.dtype = torch.float32) -> Layer:
    weight, bias = (weights[f"{module}.{name}"].to(device, dtype) for name in ("weight", "bias"))
    return lambda x: functional.layer_norm(x, x.shape[-1:], weight, bias)
