"""Checkpoints of format version 1, brought to the present one."""

from typing import Any

import torch
from torch import Tensor

_EVIDENCE_NOTE = (
    "The evidence checkpoint's vocabulary and probes are in use, and the shipped calibration replaces the rest of it."
)


def from_version_1(
    kind: str, config: dict[str, Any], weights: dict[str, Tensor]
) -> tuple[str, dict[str, Any], dict[str, Tensor]]:
    """The kind, the config and the weights of the same model in version 2."""
    if kind == "photo":
        return kind, {key.replace("_places", "_spatial"): value for key, value in config.items()}, weights
    if kind == "video":
        return kind, config, _video_weights(weights)
    count = len(config.get("probes", ()))
    kept = {key: value for key, value in config.items() if key != "toll"}
    probes = {
        "crop_weights": weights["probes"],
        "geometry_weights": weights["stances.weight"][:count],
        "biases": weights["stances.bias"][:count],
        "centre": weights["centre"],
    }
    return "probes", kept | {"ceiling": 1.0, "notes": [_EVIDENCE_NOTE]}, probes


def _video_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Version 1 has no expected counts. With zeros, no combination of words is taken to be rare."""
    renamed = {name.replace(".manner.", ".verb_head."): value for name, value in weights.items()}
    heads = [name.removesuffix("typical") for name in weights if name.endswith(".typical")]
    return renamed | {
        f"{head}expected": torch.zeros([len(weights[f"{head}lexicons.{part}.keys"]) for part in (1, 2)])
        for head in heads
    }
