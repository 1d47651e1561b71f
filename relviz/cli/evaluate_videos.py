"""`relviz evaluate vidvrd` and `relviz evaluate vidor`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from relviz.analysis import Analysis
from relviz.errors import RelvizError
from relviz.scene import SceneGraph

if TYPE_CHECKING:
    from relviz.research.training.sources import Reader


def register(benchmarks: argparse._SubParsersAction) -> None:
    for name, title, default in (("vidvrd", "ImageNet-VidVRD", "video-vidvrd"), ("vidor", "VidOR", "video")):
        parser = benchmarks.add_parser(name, help=f"open-vocabulary relations in videos, on {title}")
        parser.add_argument("folder", type=Path, metavar="DIR", help="the annotations, and any videos")
        parser.add_argument("--splits", type=Path, help="base and novel classes (default: DIR/splits.json)")
        parser.add_argument("--task", choices=("predcls", "sgdet"), default="predcls", help="true or detected tracks")
        parser.add_argument("--split", choices=("all", "novel"), default="all", help="the predicates to rank")
        parser.add_argument("--tracks", type=Path, help="detected tracks for sgdet (default: our own, on the videos)")
        parser.add_argument("--predictions", type=Path, metavar="OUT", help="write the official submission file")
        parser.add_argument(
            "--checkpoint", default=default, help=f"a name, folder or Hub repository (default: {default})"
        )
        parser.add_argument("--device", help="cuda, mps or cpu")
        parser.add_argument("--json", action="store_true", help="print the figures as JSON")
        parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from relviz.backbones.text_embedder import TextEmbedder
    from relviz.models import checkpoint
    from relviz.models.dcran.model import Dcran
    from relviz.research.datasets.vidvrd import read_splits, read_videos, video_files
    from relviz.research.evaluation.videos import figures, predict, write_submission
    from relviz.research.training.sources import Reader

    if args.tracks and args.task != "sgdet":
        raise RelvizError("--tracks is for --task sgdet: predcls uses the true tracks.")
    splits = read_splits(args.splits or args.folder / "splits.json")
    predicates = splits.predicates.novel + (splits.predicates.base if args.split == "all" else ())
    scenes, videos = read_videos(args.folder, "test"), video_files(args.folder)
    if args.task == "sgdet" and not args.tracks:
        scenes = [scene for scene in scenes if scene.media.name in videos]
        if not scenes:
            raise RelvizError(f"SGDet needs --tracks, or the test videos under {args.folder}.")
    model = checkpoint.load(args.checkpoint)
    if not isinstance(model, Dcran):
        raise RelvizError(f"The checkpoint {args.checkpoint} is not for videos.")
    embedder = TextEmbedder.load(model.config.backbone, args.device)
    labels = splits.objects.base + splits.objects.novel
    analyze = _analyzer(args, Reader(args.folder, embedder.clip), videos, labels, model.config.pixels)
    predictions = predict(model.to(embedder.clip.device), embedder, scenes, predicates, analyze)
    if args.predictions:
        write_submission(predictions, args.predictions)
    result = figures(scenes, predictions, predicates)
    if not result:
        raise RelvizError(f"None of the {len(scenes)} videos has a true instance of the {args.split} predicates.")
    if args.json:
        print(json.dumps({"task": args.task, "split": args.split, "videos": len(scenes), **result}))
    else:
        print(f"{args.task}, {args.split} predicates, {len(scenes)} videos, checkpoint {args.checkpoint}")
        print("\n".join(f"{name:<6}{value:6.2f}" for name, value in result.items()))
    return 0


def _analyzer(
    args: argparse.Namespace, reader: Reader, videos: dict[str, Path], labels: tuple[str, ...], pixels: bool
) -> Callable[[SceneGraph], Analysis]:
    from relviz.research.datasets.vidvrd import read_detected_tracks
    from relviz.research.training.footage import detected, with_pixels

    given = read_detected_tracks(args.tracks) if args.tracks else None

    def analyze(scene: SceneGraph) -> Analysis:
        name = scene.media.name
        if given is not None:
            scene = replace(scene, objects=given.get(name, ()))
        elif args.task == "sgdet":
            scene = replace(scene, objects=detected(videos[name], reader.perceiver, labels))
        if pixels and name in videos and len(scene.objects) > 1:
            return with_pixels(scene, videos[name], reader.perceiver, by_frame=True)
        return Analysis(scene.media, scene.objects)

    return analyze
