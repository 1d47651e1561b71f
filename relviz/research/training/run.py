"""A whole training run: from a recipe and data to a checkpoint with its model card."""

from collections import Counter
from pathlib import Path

from pydantic import ValidationError

from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError, first_problem
from relviz.models import checkpoint
from relviz.models.base import RelationModel
from relviz.research.corpus import Example
from relviz.research.training import calibration, photo, video
from relviz.research.training.recipe import Recipe
from relviz.research.training.sources import Reader

_STATE = "training-state.safetensors"


def train(recipe: Recipe, data: Path, out: Path, device: str | None = None, ray: str | None = None) -> RelationModel:
    """Write a checkpoint to `out`. A run that was stopped goes on from its last whole epoch."""
    embedder = TextEmbedder.load(recipe.backbone, device)
    reader = Reader(data, embedder.clip, ray)
    examples = reader.all_examples(recipe)
    try:
        match recipe.kind:
            case "video":
                model: RelationModel = video.train(recipe, examples, embedder, out / _STATE)
            case "photo":
                model = photo.train(recipe, examples, embedder, out / _STATE)
            case "calibration":
                model = calibration.train(recipe, reader, embedder)
    except ValidationError as error:
        raise RelvizError(f"The config's [model] section is wrong ({first_problem(error)}).") from error
    checkpoint.save(model, out)
    if not (out / "README.md").exists():
        (out / "README.md").write_text(_card(recipe, examples, model), encoding="utf-8")
    (out / _STATE).unlink(missing_ok=True)
    return model


def _card(recipe: Recipe, examples: list[Example], model: RelationModel) -> str:
    items = Counter(example.source for example in examples)
    pixels = Counter(example.source for example in examples if example.analysis.union_embeddings)
    rows = "".join(f"| {source} | {count} | {pixels[source]} |\n" for source, count in items.items())
    return (
        f"---\nlibrary_name: relviz\ntags: [visual-relation-detection]\n---\n\n# A relviz {recipe.kind} checkpoint\n\n"
        f"{sum(weight.numel() for weight in model.parameters()):,} parameters on CLIP {model.config.backbone}, trained "
        f"on {len(model.config.vocabulary)} predicates with seed {recipe.schedule.seed}.\n\n"
        f"| Data | Videos or photos | With pixels |\n|---|---|---|\n{rows}\n## Terms\n\n{recipe.terms}\n"
    )
