"""The options, types of argument and output that several commands share."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _SubParsersAction
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relviz.analysis import Progress
    from relviz.pipeline import Detector


def add_command(
    commands: _SubParsersAction, name: str, summary: str, run: Callable[[Namespace], int]
) -> ArgumentParser:
    """The parser of a sub-command, whose `run` returns the exit status."""
    parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.set_defaults(run=run)
    return parser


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
        help="a shipped name, a folder or a Hub repository: a model, or what was taught (may be repeated)",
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


def probability(text: str) -> float:
    if not re.fullmatch(r"(\d+[.,]?\d*|[.,]\d+)(e-?\d+)?", text) or (value := float(text.replace(",", "."))) > 1:
        raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1")
    return value


def positive_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def printable(text: str | Path) -> str:
    """Without the control codes that a terminal would obey. A path within the current folder becomes relative."""
    if isinstance(text, Path) and text.is_relative_to(Path.cwd()):
        text = text.relative_to(Path.cwd())
    return "".join(letter if letter.isprintable() else "?" for letter in str(text))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """It shows only on a terminal, and only once the work has taken a second."""
    from tqdm import tqdm

    with tqdm(total=1, disable=None, leave=False, delay=1, bar_format="{l_bar}{bar}") as bar:

        def progress(stage: str, done: float) -> None:
            bar.set_description(stage, refresh=False)
            bar.update(done - bar.n)

        yield progress
