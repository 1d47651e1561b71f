"""`relviz evaluate vrd` and `relviz evaluate vg`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from relviz.errors import RelvizError
from relviz.io.files import replacing

_BENCHMARKS = {"vrd": ("Stanford VRD", "photo-vrd"), "vg": ("Visual Genome", "photo")}


def register(benchmarks: Any) -> None:
    for name, (title, checkpoint) in _BENCHMARKS.items():
        parser = benchmarks.add_parser(name, help=f"the photo model on {title}")
        parser.add_argument("folder", type=Path, metavar="DIR", help="the annotations, with any photos below them")
        parser.add_argument(
            "--task",
            choices=("predicate", "phrase", "relationship"),
            default="predicate",
            help="predicate detection is given the annotated pairs; the others need photos (default: predicate)",
        )
        parser.add_argument("--predictions", type=Path, metavar="OUT", help="write the model's triplets as JSON")
        parser.add_argument("--checkpoint", default=checkpoint, metavar="NAME", help=f"(default: {checkpoint})")
        parser.add_argument("--graph", type=Path, metavar="FILE", help="a graph other than the shipped one")
        parser.add_argument("--no-knowledge", action="store_true", help="score by fusion alone")
        parser.add_argument("--no-proposals", action="store_true", help="score every pair of detected objects alike")
        parser.add_argument("--detector", metavar="REPOSITORY", help="an object detector on the Hub, or its folder")
        parser.add_argument("--device", help="cuda, mps or cpu (default: the first of them that is there)")
        parser.add_argument("--json", action="store_true", help="print the figures as JSON")
        parser.set_defaults(run=run, benchmark=name)


def run(args: Namespace) -> int:
    from relviz.backbones.text_embedder import TextEmbedder
    from relviz.knowledge.graph import SHIPPED_GRAPH, KnowledgeGraph
    from relviz.models.checkpoint import load
    from relviz.models.photo.model import PhotoModel
    from relviz.research.evaluation.photos import Benchmark, detect_objects, evaluate

    benchmark = (Benchmark.vrd if args.benchmark == "vrd" else Benchmark.visual_genome)(args.folder)
    model = load(args.checkpoint)
    if not isinstance(model, PhotoModel):
        raise RelvizError(f"{args.checkpoint} is a {model.kind} checkpoint, and this benchmark needs a photo one.")
    graph = None if args.no_knowledge else KnowledgeGraph.load(args.graph or SHIPPED_GRAPH)
    embedder, detected = TextEmbedder.load(device=args.device), []
    if args.task != "predicate":
        from relviz.backbones.detector import ObjectDetector
        from relviz.perception.perceiver import Perceiver

        perceiver = Perceiver(ObjectDetector(args.detector, embedder.clip.device), embedder.clip)
        detected = detect_objects(benchmark, args.folder, perceiver, model)
    result = evaluate(benchmark, args.task, model, embedder, graph, detected, not args.no_proposals)

    if args.predictions:
        with replacing(args.predictions) as scratch:
            records = {name: ranking.records() for name, ranking in result.rankings.items()}
            scratch.write_text(json.dumps(records), encoding="utf-8")
    if args.json:
        print(json.dumps({**result.figures, "proposals": result.proposals}))
        return 0
    triplets = sum(len(scene.relations) for scene in benchmark.test)
    title = _BENCHMARKS[args.benchmark][0]
    print(f"{title}, {args.task} detection: {len(benchmark.test):,} photos, {triplets:,} triplets")
    print(f"Checkpoint {args.checkpoint}, knowledge graph {'on' if graph and model.config.beta else 'off'}\n")
    print(f"{'':24}" + "".join(f"{name:>11}" for name in result.figures))
    for figure in result.figures["model"]:
        print(f"{figure:24}" + "".join(f"{row[figure]:11.2f}" for row in result.figures.values()))
    if result.proposals:
        print("\nAnnotated pairs among the best proposals")
        print("\n".join(f"{'best ' + share:24}{found:11.2f}" for share, found in result.proposals.items()))
    return 0
