"""The DCRAN paper's studies (sections 4.3 to 4.7) on the validation split of VidVRD, printed as Markdown.

    python benchmarks/dcran_studies.py DATA

Every run trains under the protocol, and none reads the test split. It resumes from the runs in `--out`.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.boxes import iou
from relviz.language.phrases import parse
from relviz.models.dcran.model import Dcran
from relviz.research.corpus import Example
from relviz.research.datasets.vidvrd import FPS, read_splits, read_videos
from relviz.research.datasets.vidvrd_validation import Validation, validation_split
from relviz.research.evaluation.videos import figures, predict, true_tracks
from relviz.research.training import video
from relviz.research.training.recipe import read_recipe
from relviz.scene import SceneGraph

CONFIGS = Path(__file__).parent.parent / "configs"
FULL, PAPER = "One network", "The paper as written"
ABLATIONS: dict[str, dict[str, Any]] = {
    FULL: {},
    "No STGM": {"stgm": False},
    "No DRP": {"drp": False},
}
LOSSES: dict[str, dict[str, Any]] = {
    "No object loss": {"object_weight": 0},
    "No relation loss": {"relation_weight": 0},
    "No predicate loss": {"predicate_weight": 0},
    "Object weight 0.5": {"object_weight": 0.5},
    "Relation weight 1": {"relation_weight": 1.0},
    "Relation temperature 0.05": {"relation_temperature": 0.05},
    "Relation temperature 0.09": {"relation_temperature": 0.09},
}
DEPARTURES: dict[str, dict[str, Any]] = {
    "Three networks": {"members": 3},
    "No limit on untrained combinations": {"rare_count": 1e9},
    "No pair geometry in eq. 6": {"geometry": False},
    "Prompt unused in the score": {"prompt_in_score": False},
    "Whole phrases, fixed CLIP vectors": {"by_words": False},
    "Whole phrases and a softmax": {"by_words": False, "multi_label": False},
    PAPER: {},
}
SEEDS = 3
NOISE = (0.05, 0.1, 0.2)


@cache
def shared(data: Path) -> tuple[TextEmbedder, Validation]:
    torch.set_num_threads(1)
    folder = data / "vidvrd"
    return TextEmbedder.load(), validation_split(read_videos(folder, "train"), read_splits(folder / "splits.json"))


def run(data: Path, out: Path, job: tuple[str, int]) -> dict[str, Any]:
    name, seed = job
    path = out / f"{name} {seed}.json"
    if not path.exists():
        embedder, split = shared(data)
        examples, scenes = [Example.without_pixels(scene, "vidvrd") for scene in split.training], split.videos
        recipe = read_recipe(CONFIGS / ("dcran-paper.toml" if name == PAPER else "video-vidvrd.toml")).seeded(seed)
        if name != PAPER:
            settings = {**recipe.model, "members": 1, **(ABLATIONS | DEPARTURES | LOSSES)[name]}
            recipe = recipe.model_copy(update={"model": settings})
        model, novel = video.train(recipe, examples, embedder), split.held_out + split.unused

        def score(predicates: tuple[str, ...], analyze: Callable[[SceneGraph], Analysis] = true_tracks) -> float:
            wanted = [scene for scene in scenes if any(r.predicate in predicates for r in scene.relations)]
            return figures(wanted, predict(model, embedder, wanted, predicates, analyze), predicates)["mAP"]

        began = time.perf_counter()
        result: dict[str, Any] = {"all": score(split.trained + novel)}
        result["frames/s"] = sum(scene.media.duration for scene in scenes) * FPS / (time.perf_counter() - began)
        result |= {"novel": score(novel), "parameters": sum(weight.numel() for weight in model.parameters())}
        if job == (FULL, 0):
            result["prompts"] = prompt_similarities(model, embedder, scenes, novel)
            result["noise"] = [(mean_iou(scenes, size), score(novel, partial(shaken, size=size))) for size in NOISE]
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def prompt_similarities(
    model: Dcran, embedder: TextEmbedder, scenes: list[SceneGraph], novel: tuple[str, ...]
) -> dict[str, list[float]]:
    """Section 4.4: each mean cosine for the true novel predicate, and for all novel predicates, on the true pairs."""
    phrases, rows = [parse(text) for text in novel], []
    for scene in scenes:
        if true := [relation for relation in scene.relations if relation.predicate in novel]:
            traces = {
                (trace.subject, trace.object): trace for trace in model.traces(true_tracks(scene), phrases, embedder)
            }
            for relation in true:
                trace = traces[relation.subject, relation.object]
                window = np.abs(trace.windows.mean(axis=1) - (relation.start + relation.end) / 2).argmin()
                cosines = np.array([trace.values[name][window] for name in ("dynamic", "static", "prompt")])
                rows.append(np.stack([cosines[:, novel.index(relation.predicate)], cosines.mean(axis=1)], axis=1))
    names = ("Relation and dynamic prompt", "Relation and static prompt", "Dynamic and static prompt")
    return dict(zip(names, np.mean(rows, axis=0).tolist(), strict=True))


def shaken(scene: SceneGraph, size: float) -> Analysis:
    """Section 4.5: each side of each box is off by about `size` of the box, half for good and half frame by frame."""
    random = np.random.default_rng(0)
    tracks = []
    for track in scene.objects:
        noise = size * (random.normal(size=4) + random.normal(size=track.boxes.shape)) / 2**0.5
        tracks.append(replace(track, boxes=track.boxes + noise * np.tile(track.boxes[:, 2:] - track.boxes[:, :2], 2)))
    return Analysis(scene.media, tuple(tracks))


def mean_iou(scenes: list[SceneGraph], size: float) -> float:
    pairs = (pair for scene in scenes for pair in zip(scene.objects, shaken(scene, size).tracks, strict=True))
    return float(np.mean([iou(true.boxes, noisy.boxes).mean() for true, noisy in pairs]))


def report(results: dict[tuple[str, int], dict[str, Any]]) -> Iterator[str]:
    for title, names in (("Ablation", ABLATIONS), ("Design", DEPARTURES), ("Losses", LOSSES)):
        yield f"\n| {title} | All | Held out | Parameters |\n|---|---|---|---|"
        for name in names:
            runs = [result for (other, _), result in results.items() if other == name]
            columns = [[result[split] for result in runs] for split in ("all", "novel")]
            cells = [f"{np.mean(c):.1f}" + (f" ± {np.std(c, ddof=1):.1f}" if len(c) > 1 else "") for c in columns]
            yield f"| {name} | {' | '.join(cells)} | {runs[0]['parameters'] / 1e6:.2f}M |"
    full = results[FULL, 0]
    yield "\n| Mean cosine | True predicate | Any novel predicate |\n|---|---|---|"
    yield from (f"| {name} | {true:.3f} | {other:.3f} |" for name, (true, other) in full["prompts"].items())
    yield "\n| Mean IoU of the tracks | Held out |\n|---|---|"
    yield from (f"| {overlap:.2f} | {score:.1f} |" for overlap, score in [(1, full["novel"]), *full["noise"]])
    yield f"\nScoring and merging all predicates on given tracks: {full['frames/s']:,.0f} frames/s on one core."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds vidvrd/")
    parser.add_argument("--out", type=Path, default=Path("runs/dcran-studies"))
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    jobs = [(name, seed) for name in ABLATIONS for seed in range(SEEDS)] + [(name, 0) for name in DEPARTURES | LOSSES]
    with ProcessPoolExecutor(args.workers, get_context("spawn")) as pool:
        results = dict(zip(jobs, pool.map(partial(run, args.data, args.out), jobs), strict=True))
    print("\n".join(report(results)))


if __name__ == "__main__":
    main()
