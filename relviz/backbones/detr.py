"""DETR (Carion et al., 2020) for inference, from its published weights. Importing transformers would take seconds."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from relviz.backbones.resnet import STAGE_DEPTHS
from relviz.backbones.weights import Layer, Weights, layer_norm, under

RESNET = "model.backbone.conv_encoder.model"
_AS_PUBLISHED = {
    "model_type": "detr",
    "activation_function": "relu",
    "position_embedding_type": "sine",
    "dilation": False,
}


def is_plain_detr(config: Mapping[str, Any]) -> bool:
    """Whether transformers' `config` is for DETR as it was published, with any classes and any number of layers."""
    return _AS_PUBLISHED.items() <= config.items() and config.get("backbone") in STAGE_DEPTHS


class Detr:
    """Maps pictures (B, 3, H, W) to logits (B, queries, classes + 1) and boxes (B, queries, 4).

    Boxes are centres and sides from 0 to 1. Call it under autocast to `dtype`.
    """

    def __init__(
        self, config: Mapping[str, Any], weights: Weights, backbone: Layer, dtype: torch.dtype, device: torch.device
    ) -> None:
        self._backbone = backbone
        weight, bias = (weights[f"model.input_projection.{name}"].to(device, dtype) for name in ("weight", "bias"))
        self._project: Layer = lambda x: functional.conv2d(x, weight, bias)
        self._encoder, self._decoder = (
            [
                _Layer(under(weights, f"model.{half}.layers.{index}"), config[f"{half}_attention_heads"], dtype, device)
                for index in range(config[f"{half}_layers"])
            ]
            for half in ("encoder", "decoder")
        )
        self._queries = weights["model.query_position_embeddings.weight"].to(device)
        self._last_norm = layer_norm(weights, "model.decoder.layernorm", device)
        self._classifier = _linear(weights, "class_labels_classifier", dtype, device)
        # The box head stays in float32: 8 bits of mantissa are 5 pixels.
        self._box_head = [_linear(weights, f"bbox_predictor.layers.{n}", torch.float32, device) for n in range(3)]

    def __call__(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        features = self._project(self._backbone(pictures))
        memory, positions = features.flatten(2).mT, _sine_positions(features)
        for layer in self._encoder:
            memory = layer(memory, positions)
        states, keys = self._queries.new_zeros(len(pictures), *self._queries.shape), memory + positions
        for layer in self._decoder:
            states = layer(states, self._queries, (keys, memory))
        states = self._last_norm(states)
        with torch.autocast(states.device.type, enabled=False):
            first, second, third = self._box_head
            boxes = third(second(first(states.float()).relu()).relu()).sigmoid()
        return self._classifier(states), boxes


class _Layer:
    """A layer of the encoder or, when it is given the keys and values of the encoder's `memory`, of the decoder."""

    def __init__(self, weights: Weights, heads: int, dtype: torch.dtype, device: torch.device) -> None:
        self._self_attention = _Attention(weights, "self_attn", heads, dtype, device)
        if under(weights, "encoder_attn"):
            self._cross_attention = _Attention(weights, "encoder_attn", heads, dtype, device)
        self._up, self._down = (_linear(weights, name, dtype, device) for name in ("fc1", "fc2"))
        self._norm = layer_norm(weights, "final_layer_norm", device)

    def __call__(self, states: Tensor, positions: Tensor, memory: tuple[Tensor, Tensor] | None = None) -> Tensor:
        placed = states + positions
        states = self._self_attention(states, placed, placed, states)
        if memory:
            states = self._cross_attention(states, states + positions, *memory)
        return self._norm(states + self._down(self._up(states).relu_()))


class _Attention:
    """Multi-head attention, added to `states` and then normalised."""

    def __init__(self, weights: Weights, module: str, heads: int, dtype: torch.dtype, device: torch.device) -> None:
        *self._inputs, self._out = (
            _linear(weights, f"{module}.{name}_proj", dtype, device) for name in ("q", "k", "v", "out")
        )
        self._heads, self._norm = heads, layer_norm(weights, f"{module}_layer_norm", device)

    def __call__(self, states: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        queries, keys, values = (
            project(tokens).unflatten(-1, (self._heads, -1)).transpose(1, 2)
            for project, tokens in zip(self._inputs, (queries, keys, values), strict=True)
        )
        attended = functional.scaled_dot_product_attention(queries, keys, values)
        return self._norm(states + self._out(attended.transpose(1, 2).flatten(2)))


def _linear(weights: Weights, module: str, dtype: torch.dtype, device: torch.device) -> Layer:
    weight, bias = (weights[f"{module}.{name}"].to(device, dtype) for name in ("weight", "bias"))
    return lambda x: functional.linear(x, weight, bias)


def _sine_positions(features: Tensor) -> Tensor:
    """(H * W, C) for features (B, C, H, W): sines and cosines in turn, of the row and then of the column."""
    _, channels, height, width = features.shape
    periods = 10_000 ** (torch.arange(0, channels // 2, 2, device=features.device) / (channels // 2))

    def waves(length: int) -> Tensor:
        angles = (torch.arange(1, length + 1, device=features.device) / (length + 1e-6) * math.tau)[:, None] / periods
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)

    return torch.cat(torch.broadcast_tensors(waves(height)[:, None], waves(width)), dim=-1).flatten(0, 1)
