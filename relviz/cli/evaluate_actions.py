"""`relviz evaluate actions`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from relviz.cli.options import add_model_options, load_detector


def register(benchmarks: argparse._SubParsersAction) -> None:
    parser = benchmarks.add_parser("actions", help="typed verbs on photos of actions, as `relviz detect` scores them")
    parser.add_argument("folder", type=Path, metavar="DIR", help="labels.tsv and images/")
    parser.add_argument("--split", default="val", help="the rows of labels.tsv to measure on (default: val)")
    parser.add_argument("--limit", type=int, metavar="N", help="measure on an even sample of N photos")
    parser.add_argument(
        "--folds",
        type=int,
        default=3,
        metavar="K",
        help="folds of verbs to hold out of training; 0 skips them (default: 3)",
    )
    parser.add_argument(
        "--config",
        type=Path,
        help="the evidence config for the folds, with paths that start at DIR's parent (default: DIR's train split)",
    )
    parser.add_argument(
        "--known-only", action="store_true", help="leave out objects that the detector has no class for"
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    add_model_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from relviz.research.datasets.actions import read_actions
    from relviz.research.evaluation.actions import evaluate, held_out_detectors, table
    from relviz.research.training.recipe import DataSource, Recipe, Schedule, read_recipe
    from relviz.research.training.sources import sample, unknown_objects

    photos, folder = read_actions(args.folder, args.split), args.folder.resolve()
    own = Recipe(
        kind="evidence",
        sources=(DataSource(format="actions", path=folder.name),),
        schedule=Schedule(learning_rate=2e-2),
    )
    recipe = read_recipe(args.config) if args.config else own
    detector = load_detector(args)
    verbs = sorted({predicate for photo in photos for _, predicate, _ in photo.triplets})
    if args.known_only:
        photos = [photo for photo in photos if not unknown_objects(photo, detector.perceiver.detector.classes)]
    held_out = held_out_detectors(detector, recipe, folder.parent, verbs, args.folds) if args.folds > 0 else {}
    result = evaluate(detector, sample(photos, args.limit), verbs, held_out)
    print(json.dumps(result) if args.json else table(result))
    return 0
