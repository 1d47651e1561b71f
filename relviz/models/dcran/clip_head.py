"""The head of the default video model, whose data has false examples: the paper's score, and a correction to it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from relviz.backbones.text_embedder import TextEmbedder
from relviz.language.phrases import Phrase
from relviz.models.base import mlp
from relviz.models.dcran.config import DcranConfig
from relviz.models.dcran.motion import COURSE_FEATURES
from relviz.models.dcran.predicates import Encoded, similarities
from relviz.models.multilabel import MultiLabelHead, Queries


class ClipHead(nn.Module):
    """A phrase's logit is the cosine of the pair and its prompt in CLIP's space, over the temperature.

    A `MultiLabelHead` adds what training taught about that phrase, and its spatial relation.
    """

    def __init__(self, config: DcranConfig) -> None:
        super().__init__()
        self.config = config
        self.multilabel = MultiLabelHead(config.vocabulary, config.embedding_width, config.width)
        relations = len(self.multilabel.spatial_relations)
        self.spatial = mlp(config.width + 2 * COURSE_FEATURES, config.width, relations, dropout=config.dropout)

    def forward(self, pairs: Encoded, queries: Queries) -> tuple[Tensor, Tensor]:
        """(E, P) each: the log probability that a phrase is true, and the paper's logit within it."""
        logits = pairs.similarity(queries.embeddings) / self.config.class_temperature
        spatial = self.spatial(torch.cat([pairs.states, *pairs.courses], dim=1))
        return self.multilabel(pairs.states, queries, logits, spatial), logits

    def queries(self, phrases: Sequence[Phrase], embedder: TextEmbedder) -> Queries:
        return Queries(*(part.to(self.multilabel.bias.device) for part in self.multilabel.queries(phrases, embedder)))

    def values(self, pairs: Encoded, phrases: Sequence[Phrase], embedder: TextEmbedder) -> dict[str, Tensor]:
        queries = self.queries(phrases, embedder)
        p_true = self(pairs, queries)[0].exp()
        return {"p_annotated": p_true, "p_true": p_true, **similarities(pairs, queries.embeddings)}
