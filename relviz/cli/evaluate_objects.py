"""`relviz evaluate objects`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import relviz
from relviz.cli.options import add_model_options, model_arguments
from relviz.language.lists import name_list


def register(benchmarks: Any) -> None:
    parser = benchmarks.add_parser("objects", help="finding things by name, on Visual Genome")
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="the annotations, with the photos below them")
    add("--objects", action="append", metavar="LIST", help="the names to type (default: twelve that COCO lacks)")
    add("--half", choices=("tuning", "test", "both"), default="test", help="which of the photos (default: test)")
    add("--json", action="store_true", help="print the figures as JSON")
    add_model_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> int:
    from relviz.research.evaluation.objects import NAMES, evaluate, labelled_photos

    names, photos = name_list(args.objects) or NAMES, labelled_photos(args.folder, args.half)
    figures = evaluate(relviz.load(**model_arguments(args)), photos, [name.lower() for name in names])
    lines = (f"{name:28}{round(value, 1):8g}" for name, value in figures.items())
    print(json.dumps(figures) if args.json else "\n".join([f"Visual Genome, typed: {', '.join(names)}\n", *lines]))
    return 0
