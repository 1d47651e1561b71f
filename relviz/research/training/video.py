"""Training DCRAN."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch

from relviz.backbones.text_embedder import TextEmbedder
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.model import Dcran
from relviz.models.dcran.network import Network
from relviz.models.dcran.predicates import WordHead
from relviz.models.dcran.windows import Windows
from relviz.research.training.corpus import Example, active
from relviz.research.training.loop import fit
from relviz.research.training.recipe import Recipe
from relviz.research.training.video_losses import Objective
from relviz.research.training.video_samples import Sample, samples

# Photo sets have a long tail of predicates that are too rare to learn.
_FEWEST_IN_PHOTOS = 15


def train(recipe: Recipe, examples: list[Example], embedder: TextEmbedder, state: Path | None = None) -> Dcran:
    counts: Counter[str] = Counter()
    for example in examples:
        worth = _FEWEST_IN_PHOTOS if example.analysis.media.kind == "video" else 1
        counts.update(active(relation)[1] for relation in example.relations for _ in range(worth))
    fewest = min(_FEWEST_IN_PHOTOS, max(counts.values(), default=0) // _FEWEST_IN_PHOTOS)
    vocabulary = sorted(text for text, count in counts.items() if count >= fewest)
    names = sorted({track.label for example in examples for track in example.analysis.tracks})
    embeddings = embedder.embed(names)
    config = DcranConfig(
        **recipe.model,
        backbone=embedder.clip.name,
        embedding_width=embedder.clip.width,
        vocabulary=tuple(vocabulary),
        labels=tuple(names),
    )
    data = samples(examples, vocabulary, dict(zip(names, embeddings, strict=True)), config.pixels)
    # Videos are few beside photos, and only they show movement, so they make up about a third of each epoch.
    clips = [sample for sample in data if sample.dense]
    epoch = data + clips * max(0, (len(data) - len(clips)) // max(1, 3 * len(clips)) - 1)

    torch.manual_seed(recipe.schedule.seed)
    model = Dcran(config).to(embedder.clip.device)
    for network in model.networks:
        network.labels.keys.copy_(embeddings)
        if isinstance(network.head, WordHead):
            for lexicon, terms in zip(network.head.lexicons, network.head.names, strict=True):
                lexicon.keys.copy_(embedder.embed(terms))
    objectives = [Objective(network, epoch, embedder.embed(vocabulary)) for network in model.networks]
    fit(
        model,
        len(epoch),
        lambda batch: torch.stack([each(batch) for each in objectives]).mean(),
        recipe.schedule,
        state,
    )
    for objective in objectives:
        if isinstance(head := objective.model.head, WordHead):
            _summarise(objective.model, head, data)
    return model.cpu()


@torch.no_grad()
def _summarise(model: Network, head: WordHead, data: Sequence[Sample]) -> None:
    """Fill in `typical` from the trained model's view of its data."""
    terms = torch.cat([torch.eye(len(head.cells)).to(head.cells), head.cells.sum(dim=2), head.cells.sum(dim=1)], dim=1)
    totals, counts = terms.new_zeros(2, terms.shape[1])
    for start in range(0, len(data), 512):
        batch = data[start : start + 512]
        windows = Windows.joined([sample.windows for sample in batch]).to(terms.device)
        truth = (torch.cat([sample.truth for sample in batch]).to(terms) @ terms).clamp(max=1)
        totals += (truth * torch.cat(head.chances(model(windows).pairs), dim=1)).sum(dim=0)
        counts += truth.sum(dim=0)
    head.typical.copy_((totals + 1) / (counts + 2))
