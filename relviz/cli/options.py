"""Options that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relviz.pipeline import Detector


def add_model_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("models")
    group.add_argument("--device", help="cuda, mps or cpu (default: the first of them that is there)")
    group.add_argument(
        "--backbone", help="the CLIP model that reads the pixels: ViT-B/32, or ViT-L/14 (the default on CUDA)"
    )
    group.add_argument("--detector", metavar="REPOSITORY", help="an object detector on the Hub, or its folder")
    group.add_argument(
        "--checkpoint",
        action="append",
        default=[],
        metavar="NAME",
        help="a relation model: a shipped name, a folder or a Hub repository (once for videos, once for photos)",
    )
    group.add_argument(
        "--facts",
        action="append",
        default=[],
        metavar="FILE",
        help="a CSV or TSV of facts to add to the knowledge graph",
    )


def model_arguments(args: Namespace) -> dict[str, Any]:
    """The keyword arguments of `relviz.load` that the options ask for."""
    return {
        "device": args.device,
        "backbone": args.backbone,
        "detector": args.detector,
        "checkpoints": args.checkpoint,
        "facts": args.facts,
    }


def load_detector(args: Namespace) -> Detector:
    from relviz.pipeline import load

    return load(**model_arguments(args))
