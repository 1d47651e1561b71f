"""`relviz train`."""

from __future__ import annotations

import argparse
from pathlib import Path


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("train", help="train a checkpoint from a config file; run it again to resume")
    parser.add_argument("config", type=Path, help="a TOML file, such as those in configs/")
    parser.add_argument("--data", type=Path, default=Path(), help="the folder that the config's paths start from")
    parser.add_argument("--out", type=Path, required=True, help="the checkpoint's folder")
    parser.add_argument("--seed", type=int, help="in place of the config's")
    parser.add_argument("--device", help="cuda, mps or cpu")
    parser.add_argument("--ray", metavar="ADDRESS", help="extract features on a Ray cluster, as for `detect`")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from relviz.research.training.recipe import read_recipe

    recipe = read_recipe(args.config)
    from relviz.research.training.run import train

    train(recipe if args.seed is None else recipe.seeded(args.seed), args.data, args.out, args.device, args.ray)
    print(f"Saved the checkpoint in {args.out}")
    return 0
