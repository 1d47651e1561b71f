"""How well DCRAN reads verbs that it never met, with and without DRP, beside plain CLIP on the same crops.

    python -m benchmarks.hidden_verbs DATA

It uses the calibration's three folds. Each has its own seed and hides its own third of the verbs.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from relviz.backbones.text_embedder import TextEmbedder
from relviz.language.phrases import parse
from relviz.models.dcran.model import Dcran
from relviz.models.windows import Moment, cut, labels_in, moments
from relviz.research.corpus import Example, active
from relviz.research.evaluation.report import table
from relviz.research.training.folds import FOLDS, CrossValidation
from relviz.research.training.recipe import DataSource, read_recipe
from relviz.research.training.sources import Reader
from relviz.scoring.baseline import ClipBaseline

CONFIG = Path(__file__).parent.parent / "configs" / "calibration.toml"
SOURCES = ("actions", "vcoco", "interactions", "motions")


def true_pairs(example: Example) -> Iterator[tuple[Moment, int, set[str]]]:
    """Each labelled pair that has a crop: the moment nearest the middle, the pair's row in it, and its predicates."""
    analysis, predicates = example.analysis, defaultdict(set)
    for subject, text, object_ in map(active, example.relations):
        predicates[subject, object_].add(text)
    for pair, true in predicates.items():
        in_view = [moment for moment in moments(analysis) if pair in moment.pairs()]
        if in_view and analysis.union(*pair):
            moment = min(in_view, key=lambda moment: abs(moment.middle - analysis.media.duration / 2))
            yield moment, moment.pairs().index(pair), true


def top_1(
    networks: dict[str, Dcran], examples: Sequence[Example], hidden: frozenset[str], embedder: TextEmbedder
) -> dict[str, float]:
    """For each system, the mean over the hidden predicates of how often a true one comes first among them."""
    texts = sorted({active(r)[1] for e in examples for r in e.relations if parse(r.predicate).verb in hidden})
    phrases, verbs = list(map(parse, texts)), embedder.embed(texts)
    hits: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for example in examples:
        for moment, row, true in true_pairs(example):
            if not true.intersection(texts):
                continue
            windows, labels = cut(example.analysis, [moment], embedder), labels_in([moment])
            target = next(track for track in moment.tracks if track.id == moment.pairs()[row][1])
            scores = {
                name: n.predict(windows, labels, phrases, embedder)["p_true"][row] for name, n in networks.items()
            }
            scores["Plain CLIP"] = ClipBaseline(embedder).values(example.analysis, [moment], phrases)["pixels"][row]
            scores["The object's label alone"] = verbs @ embedder.embed([target.label])[0]
            for name, own in scores.items():
                for text in true.intersection(texts):
                    hits[name][text].append(texts[int(own.argmax())] in true)
    return {name: 100 * float(np.mean([np.mean(own) for own in each.values()])) for name, each in hits.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    embedder = TextEmbedder.load()
    reader, recipe = Reader(parser.parse_args().data, embedder.clip), read_recipe(CONFIG)
    fast_only = recipe.model_copy(update={"sources": tuple(source for source in recipe.sources if not source.backbone)})
    folds = CrossValidation(fast_only, reader, embedder)
    dynamic = folds.networks["video"]
    static = dynamic.model_copy(update={"model": dynamic.model | {"drp": False}})
    sources = (DataSource(format=name, path=name, boxes="detected") for name in SOURCES)
    examples = [example for source in sources for example in reader.examples(source, "val")]
    figures: dict[str, dict[str, float | None]] = defaultdict(dict)
    for index in range(FOLDS):
        recipes = {"DCRAN": dynamic, "DCRAN with static prompts": static}
        networks = {name: cast(Dcran, folds.trained(own, index)) for name, own in recipes.items()}
        for name, value in top_1(networks, examples, folds.hidden(index), embedder).items():
            figures[name][f"Fold {index + 1}"] = value
    print(table({"Top-1": {name: row | {"Mean": np.mean(list(row.values()))} for name, row in figures.items()}}))


if __name__ == "__main__":
    main()
