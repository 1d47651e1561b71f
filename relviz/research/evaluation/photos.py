"""The photo model and the frequency baseline on VRD and Visual Genome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.io.media import media_files
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import parse
from relviz.models.photo.model import PhotoModel
from relviz.perception.perceiver import Perceiver
from relviz.research.datasets.visual_genome import read_visual_genome
from relviz.research.datasets.vrd import read_labels, read_predicates, read_vrd
from relviz.research.evaluation.frequency import FrequencyBaseline
from relviz.research.evaluation.triplets import Ranking, Task, Triplet, annotated_pairs, named_triplets, recalls
from relviz.scene import SceneGraph

KEPT_SHARES = {"10%": 0.1, "20%": 0.2, "33%": 1 / 3, "50%": 0.5, "75%": 0.75}
# How many of the best proposals are scored, where the pairs are not given.
_PROPOSED_PAIRS = 90


@dataclass(frozen=True)
class Benchmark:
    """The test photos, the training split's triplets, and the classes."""

    test: list[SceneGraph]
    training: list[Triplet]
    labels: list[str]
    predicates: list[str]

    @classmethod
    def vrd(cls, folder: Path) -> "Benchmark":
        training = [triplet for scene in read_vrd(folder, "train") for triplet in named_triplets(scene)]
        return cls(read_vrd(folder, "test"), training, read_labels(folder), read_predicates(folder))

    @classmethod
    def visual_genome(cls, folder: Path) -> "Benchmark":
        """Spellings of one predicate, such as "on", "on a" and "be on", count as one class."""
        train, test = (
            [
                replace(scene, relations=tuple(replace(r, predicate=parse(r.predicate).text) for r in scene.relations))
                for scene in read_visual_genome(folder, split)
            ]
            for split in ("train", "test")
        )
        training = [triplet for scene in train for triplet in named_triplets(scene)]
        labels = sorted({label for subject, _, target in training for label in (subject, target)})
        return cls(test, training, labels, sorted({predicate for _, predicate, _ in training}))


@dataclass(frozen=True)
class Result:
    """`figures` has a row of percentages for the model and one for the baseline. `rankings` are the model's, by photo.

    `proposals` is the percentage of the annotated pairs that lie among each share of the best proposals.
    """

    figures: dict[str, dict[str, float]]
    rankings: dict[str, Ranking]
    proposals: dict[str, float]


def detect_objects(benchmark: Benchmark, folder: Path, perceiver: Perceiver, model: PhotoModel) -> list[Analysis]:
    """The test photos, found by name under `folder`, with the detector's boxes under the benchmark's labels."""
    files = {path.name: path for path in media_files(folder)}
    missing = [scene.media.name for scene in benchmark.test if scene.media.name not in files]
    if missing:
        raise RelvizError(
            f"This task needs the photos, and {len(missing)} are not under {folder}, such as {missing[0]}."
        )
    found = []
    for scene in tqdm(benchmark.test, "Detecting", disable=None):
        analysis = perceiver.analyze(
            files[scene.media.name], objects=benchmark.labels, propose=None if model.config.pixels else lambda _: []
        )
        found.append(replace(analysis, tracks=tuple(t for t in analysis.tracks if t.label in benchmark.labels)))
    return found


def evaluate(
    benchmark: Benchmark,
    task: Task,
    model: PhotoModel,
    embedder: TextEmbedder,
    graph: KnowledgeGraph | None,
    detected: Sequence[Analysis] = (),
    proposals: bool = True,
) -> Result:
    """Phrase and relationship detection take what `detect_objects` found. Without `proposals`, every pair is scored."""
    if not any(scene.relations for scene in benchmark.test) or not benchmark.training:
        raise RelvizError("The training and the test split must both hold triplets.")
    baseline = FrequencyBaseline(benchmark.training, benchmark.predicates)
    analyses = detected or [Analysis(scene.media, scene.objects) for scene in benchmark.test]
    rows: dict[str, list[Ranking]] = {"model": [], "frequency": []}
    for scene, analysis in zip(tqdm(benchmark.test, "Scoring", disable=None), analyses, strict=True):
        places = range(len(analysis.tracks))
        pairs = annotated_pairs(scene) if task == "predicate" else [(s, o) for s in places for o in places if s != o]
        given = pairs if task == "predicate" or not proposals else None
        rows["model"].append(_rank(model, analysis, benchmark.predicates, embedder, graph, given))
        rows["frequency"].append(baseline.rank(analysis.tracks, pairs))
    seen = set(benchmark.training)
    return Result(
        {name: recalls(benchmark.test, rankings, task, seen) for name, rankings in rows.items()},
        {scene.media.name: ranking for scene, ranking in zip(benchmark.test, rows["model"], strict=True)},
        proposal_curve(benchmark.test, model, embedder) if task == "predicate" else {},
    )


def proposal_curve(scenes: Sequence[SceneGraph], model: PhotoModel, embedder: TextEmbedder) -> dict[str, float]:
    """Among each photo's true boxes, the best share of the ordered pairs is kept, rounded to a whole number."""
    places = []
    for scene in scenes:
        scores, count = model.propose(Analysis(scene.media, scene.objects), embedder)[0], len(scene.objects)
        places += [((scores >= scores[s, o]).sum(), count * (count - 1)) for s, o in annotated_pairs(scene) if s != o]
    ranks, totals = np.array(places).reshape(-1, 2).T
    return {name: 100 * float(np.mean(ranks <= np.round(share * totals))) for name, share in KEPT_SHARES.items()}


def _rank(
    model: PhotoModel,
    analysis: Analysis,
    predicates: Sequence[str],
    embedder: TextEmbedder,
    graph: KnowledgeGraph | None,
    given: Sequence[tuple[int, int]] | None,
) -> Ranking:
    related, sure = model.propose(analysis, embedder)[0], np.array([track.score for track in analysis.tracks])
    if given is None:
        either = np.triu(np.maximum(related, related.T), 1)
        best = np.transpose(np.unravel_index(np.argsort(-either, axis=None, kind="stable"), either.shape))
        pairs = [way for s, o in best.tolist() if s < o for way in ((s, o), (o, s))][:_PROPOSED_PAIRS]
    else:
        pairs, related = list(given), np.outer(sure, sure)
    scores = model.p_annotated(analysis, pairs, [parse(predicate) for predicate in predicates], embedder, graph)
    return Ranking(analysis.tracks, pairs, predicates, scores * np.reshape([related[pair] for pair in pairs], (-1, 1)))
