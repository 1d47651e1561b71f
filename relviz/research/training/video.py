"""Training DCRAN."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from relviz.analysis import FAST_BACKBONE
from relviz.backbones.text_embedder import TextEmbedder
from relviz.knowledge.graph import KnowledgeGraph
from relviz.models.base import ModelConfig
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.model import Dcran
from relviz.models.dcran.network import Network
from relviz.models.dcran.predicates import WordHead
from relviz.models.windows import Windows
from relviz.research.corpus import EXHAUSTIVE, Example, active, verified_among
from relviz.research.training.loop import fit
from relviz.research.training.people import words_for_people
from relviz.research.training.recipe import Recipe
from relviz.research.training.verdicts import Verdicts
from relviz.research.training.video_losses import Objective
from relviz.research.training.video_samples import Sample, samples

# Clips with false examples are few, and only they show actions over time, so an epoch has each so many times.
_CLIP_REPEATS = 4


def train(recipe: Recipe, examples: Sequence[Example], embedder: TextEmbedder, state: Path | None = None) -> Dcran:
    videos = [example for example in examples if example.analysis.media.kind == "video"]
    in_videos = Counter(active(relation)[1] for example in videos for relation in example.relations)
    counts = Counter(active(relation)[1] for example in examples for relation in example.relations)
    # Photo sets have a long tail of predicates that are too rare to learn.
    vocabulary = sorted(text for text, count in counts.items() if count >= recipe.fewest or in_videos[text])
    verified = verified_among(vocabulary, examples, 1)
    people = words_for_people(KnowledgeGraph.load().nouns, embedder.sibling(FAST_BACKBONE)) if verified else ""
    examples = [example.read_by(ModelConfig(people=people)) for example in examples]
    names = sorted({track.label for example in examples for track in example.analysis.tracks})
    config = DcranConfig(
        **recipe.model,
        backbone=embedder.clip.name,
        embedding_width=embedder.clip.width,
        vocabulary=tuple(vocabulary),
        verified=verified,
        people=people,
        from_photos=tuple(text for text in vocabulary if 2 * in_videos[text] < counts[text]),
        labels=tuple(names),
    )
    verdicts = Verdicts(examples, vocabulary)
    data = samples(examples, verdicts, embedder, config.pixels)
    epoch = data + [sample for sample in data if sample.dense and sample.source in EXHAUSTIVE] * (_CLIP_REPEATS - 1)

    torch.manual_seed(recipe.schedule.seed)
    model = Dcran(config).to(embedder.clip.device)
    crops = [found.vectors for example in examples for found in example.analysis.union_embeddings.values()]
    for network in model.networks:
        network.labels.keys.copy_(embedder.embed(names))
        if isinstance(network.head, WordHead):
            for lexicon, terms in zip(network.head.lexicons, network.head.names, strict=True):
                lexicon.keys.copy_(embedder.embed(terms))
        elif config.verified and crops:
            network.centre.copy_(torch.from_numpy(np.concatenate(crops).mean(axis=0)))
    objectives = [Objective(network, epoch, verdicts, embedder) for network in model.networks]
    trained = nn.ModuleList([model, verdicts.to(embedder.clip.device)] if config.verified else [model])

    def loss(batch: Tensor) -> Tensor:
        return torch.stack([objective(batch) for objective in objectives]).mean()

    fit(trained, len(epoch), loss, recipe.schedule, state, repr(config))
    for objective in objectives:
        if isinstance(head := objective.model.head, WordHead):
            _summarise(objective.model, head, data)
    return model.cpu().requires_grad_(False)


@torch.no_grad()
def _summarise(model: Network, head: WordHead, data: Sequence[Sample]) -> None:
    """Fill in `typical` and `expected` from the trained model's view of its data."""
    terms = torch.cat([torch.eye(len(head.cells)).to(head.cells), head.cells.sum(dim=2), head.cells.sum(dim=1)], dim=1)
    totals, counts = terms.new_zeros(2, terms.shape[1])
    for start in range(0, len(data), 512):
        batch = data[start : start + 512]
        windows = Windows.joined([sample.windows for sample in batch]).to(terms.device)
        truth = (torch.cat([sample.truth for sample in batch]).to(terms) @ terms).clamp(max=1)
        chances = head.chances(model(windows).pairs)
        totals += (truth * torch.cat(chances, dim=1)).sum(dim=0)
        head.expected += chances[1].T @ chances[2]
        counts += truth.sum(dim=0)
    head.typical.copy_((totals + 1) / (counts + 2))
