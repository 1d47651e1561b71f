"""`relviz evaluate vcoco`, `vsr`, `actions`, `interactions` and `motions`: the scores that users get."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from relviz.cli.options import add_model_options, load_detector
from relviz.errors import RelvizError

if TYPE_CHECKING:
    from relviz.pipeline import Detector
    from relviz.research.evaluation.report import Figures, System

_BENCHMARKS = {
    "vcoco": "which pair, which verb and how sure, on V-COCO's photos",
    "vsr": "true and false statements on spatial relations, on VSR",
    "actions": "typed verbs on photos of one action each",
    "interactions": "the verb, the actor and the span, on clips of two people",
    "motions": "typed verbs on short clips of actions on things",
}


def register(benchmarks: argparse._SubParsersAction) -> None:
    for name, meaning in _BENCHMARKS.items():
        parser = benchmarks.add_parser(name, help=meaning)
        parser.add_argument("folder", type=Path, metavar="DIR", help="the labels, with images/ or videos/")
        parser.add_argument("--split", default="val", help="the split to measure on (default: val)")
        parser.add_argument("--limit", type=int, metavar="N", help="measure on an even sample of N photos or clips")
        parser.add_argument(
            "--config",
            type=Path,
            help="a calibration's config, with paths that start at DIR's parent: also measure hidden verbs, by "
            "training the models again without a third of the verbs at a time",
        )
        parser.add_argument("--ablations", action="store_true", help="also measure without the graph, and the pixels")
        if name == "actions":
            parser.add_argument("--known-only", action="store_true", help="leave out objects that the detector lacks")
        parser.add_argument("--json", action="store_true", help="print the figures as JSON")
        add_model_options(parser)
        parser.set_defaults(run=run, benchmark=name)


def run(args: argparse.Namespace) -> int:
    from relviz.research.evaluation.report import systems, table
    from relviz.research.training.calibration import without_each_verb
    from relviz.research.training.recipe import read_recipe

    if args.limit is not None and args.limit < 1:
        raise RelvizError(f"--limit must be at least 1, not {args.limit}.")
    recipe, detector = args.config and read_recipe(args.config), load_detector(args)
    hidden = without_each_verb(detector, recipe, args.folder.resolve().parent) if recipe else {}
    result = _evaluate(args, detector, systems(detector, hidden, args.ablations))
    print(json.dumps(result) if args.json else table(result))
    return 0


def _evaluate(args: argparse.Namespace, detector: Detector, systems: dict[str, System]) -> dict[str, Figures]:
    from relviz.research.datasets.actions import read_actions
    from relviz.research.datasets.clips import read_clips
    from relviz.research.datasets.coco_scenes import read_vcoco, read_vsr
    from relviz.research.evaluation import actions, clips, vcoco, vsr
    from relviz.research.training.sources import sample, unknown_objects

    folder, split, limit = args.folder, args.split, args.limit
    match args.benchmark:
        case "vcoco":
            scenes = [scene for scene in read_vcoco(folder, split) if scene.photo]
            if not scenes:
                raise RelvizError(f"No scene of the {split} split has a photo.")
            return vcoco.evaluate(detector, systems, sample(scenes, limit), read_vcoco(folder, "train"))
        case "vsr":
            del systems["plain CLIP"]  # Most of its scenes have no photo.
            return vsr.evaluate(detector, systems, sample(read_vsr(folder, split), limit), read_vsr(folder, "train"))
        case "actions":
            classes = detector.perceiver.detector.classes
            photos = [p for p in read_actions(folder, split) if not (args.known_only and unknown_objects(p, classes))]
            return actions.evaluate(detector, systems, sample(photos, limit))
    return clips.evaluate(detector, systems, sample(read_clips(folder, split), limit), read_clips(folder, "train"))
