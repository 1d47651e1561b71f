"""Training DCRAN."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch

from relviz.language.words import Words
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.model import Dcran
from relviz.models.dcran.network import Network
from relviz.models.dcran.predicates import WordHead
from relviz.models.dcran.windows import Windows
from relviz.training.corpus import Example
from relviz.training.loop import fit
from relviz.training.recipe import Recipe
from relviz.training.video_losses import Objective
from relviz.training.video_samples import Sample, active, samples

# Photo sets have a long tail of predicates that are too rare to learn.
_FEWEST_IN_PHOTOS = 15
# A combination that was never labelled is taken to be as rare as this quantile of those that were.
_RARE = 0.05


def train(recipe: Recipe, examples: list[Example], words: Words, state: Path | None = None) -> Dcran:
    counts: Counter[str] = Counter()
    for example in examples:
        worth = _FEWEST_IN_PHOTOS if example.analysis.media.kind == "video" else 1
        counts.update(active(relation)[1] for relation in example.relations for _ in range(worth))
    fewest = min(_FEWEST_IN_PHOTOS, max(counts.values(), default=0) // _FEWEST_IN_PHOTOS)
    vocabulary = sorted(text for text, count in counts.items() if count >= fewest)
    names = sorted({track.label for example in examples for track in example.analysis.tracks})
    embeddings = words.embed(names)
    config = DcranConfig(
        **recipe.model,
        backbone=words.clip.name,
        embedding_width=words.clip.width,
        vocabulary=tuple(vocabulary),
        labels=tuple(names),
    )
    data = samples(examples, vocabulary, dict(zip(names, embeddings, strict=True)), config.pixels)
    # Videos are few beside photos, and only they show movement, so they make up about a third of each epoch.
    clips = [sample for sample in data if sample.dense]
    epoch = data + clips * max(0, (len(data) - len(clips)) // max(1, 3 * len(clips)) - 1)

    torch.manual_seed(recipe.schedule.seed)
    model = Dcran(config).to(words.clip.device)
    for network in model.networks:
        network.labels.keys.copy_(embeddings)
        if isinstance(network.head, WordHead):
            for lexicon, terms in zip(network.head.lexicons, network.head.names, strict=True):
                lexicon.keys.copy_(words.embed(terms))
    objectives = [Objective(network, epoch, words.embed(vocabulary)) for network in model.networks]
    fit(
        model,
        len(epoch),
        lambda batch: torch.stack([each(batch) for each in objectives]).mean(),
        recipe.schedule,
        state,
    )
    for objective in objectives:
        if isinstance(head := objective.model.head, WordHead):
            _summarise(objective.model, head, data, torch.cat(objective.members, dim=1))
    return model.cpu()


@torch.no_grad()
def _summarise(model: Network, head: WordHead, data: Sequence[Sample], members: torch.Tensor) -> None:
    """Fill in `typical` and `excess` from the trained model's view of its data. `members` is (vocabulary, terms)."""
    expected, (totals, counts) = torch.zeros_like(head.excess), members.new_zeros(2, members.shape[1])
    for start in range(0, len(data), 512):
        batch = data[start : start + 512]
        windows = Windows.joined([sample.windows for sample in batch]).to(members.device)
        terms = [logits.sigmoid() for logits in head.logits(model(windows).pairs)]
        truth = (torch.cat([sample.truth for sample in batch]).to(members) @ members).clamp(max=1)
        totals += (truth * torch.cat(terms, dim=1)).sum(dim=0)
        counts += truth.sum(dim=0)
        expected += terms[1].T @ terms[2]
    head.typical.copy_((totals + 1) / (counts + 2))
    if head.cells.any():
        head.excess.copy_((expected / expected[head.cells].quantile(_RARE)).log().clamp(min=0) * ~head.cells)
