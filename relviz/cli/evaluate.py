"""`relviz evaluate`, with a sub-command for each benchmark."""

from __future__ import annotations

import argparse

from relviz.cli import evaluate_objects, evaluate_photos, evaluate_scores, evaluate_videos


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("evaluate", help="measure a checkpoint on a benchmark")
    benchmarks = parser.add_subparsers(required=True, metavar="BENCHMARK")
    for module in (evaluate_videos, evaluate_photos, evaluate_scores, evaluate_objects):
        module.register(benchmarks)
