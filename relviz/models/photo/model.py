"""The photo model: the parts of the paper joined by eq. 12, 20 and 21."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.knowledge.graph import SOURCES, KnowledgeGraph
from relviz.language.phrases import Phrase, parse
from relviz.language.spatial import MIRRORED
from relviz.models.base import ModelConfig, RelationModel, mlp
from relviz.models.elkan_noto import p_true
from relviz.models.geometry import mirror
from relviz.models.multilabel import MultiLabelHead, Queries, spatial_relations_of
from relviz.models.photo.features import FeatureEmbedding, Objects
from relviz.models.photo.fusion import Fusion, lexicon, spell
from relviz.models.photo.proposal import PairProposal, Proposals
from relviz.models.photo.reasoning import Reasoning, Subgraph
from relviz.models.photo.tied import open_log_softmax
from relviz.models.windows import SAMPLES, Moment, Windows, cut
from relviz.scene import Array

# Unit embeddings are stretched to entries of about the size of the geometry's.
TEXT_SCALE = 8.0
_PIXEL_SCALE = 4.0
# A pair gets no crop below this probability of interacting, unless it is among the best few.
_WORTH_A_CROP, _LEAST_CROPPED = 0.02, 3


class PhotoConfig(ModelConfig):
    """`alpha` and `beta` weigh fusion and knowledge (eq. 21). `graph_sources` are those that the model reads.

    With `context`, the predicate branches see a pair's neighbours, as the proposal network always does. With `rivals`,
    the proposal network compares each pair with its rivals, and the branches read what it found. With `pixels` they
    read CLIP features, but without `pixels_for_spatial` only to name verbs: a model whose only photos were labelled
    with verbs would otherwise take any pixels to mean that no spatial relation holds.
    """

    width: PositiveInt = 96
    heads: PositiveInt = 2
    layers: NonNegativeInt = 1
    side_width: PositiveInt = 48
    dropout: float = Field(0.3, ge=0, lt=1)
    alpha: float = Field(0.5, ge=0)
    beta: float = Field(0.5, ge=0)
    context: bool = True
    rivals: bool = False
    pixels: bool = False
    pixels_for_spatial: bool = False
    graph_sources: tuple[str, ...] = SOURCES

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.width % self.heads or self.side_width % self.heads:
            raise ValueError("width and side_width must be multiples of heads")
        if not self.alpha + self.beta:
            raise ValueError("alpha and beta cannot both be 0")
        if not set(self.graph_sources) <= set(SOURCES):
            raise ValueError(f"graph_sources must be among {', '.join(SOURCES)}")
        return self


class PhotoOutput(NamedTuple):
    """Log probabilities for E pairs and P phrases.

    `related` and `interacts` (E, 1) are the proposal network's, and so is `spatial` (E, P), that the phrase's spatial
    relation holds if it has one. `branches` (E, P) are that the triplet is true, by "fusion" and by "knowledge".
    """

    related: Tensor
    interacts: Tensor
    spatial: Tensor
    branches: dict[str, Tensor]


class PhotoModel(RelationModel):
    """Every value is the mean over the photo and its mirror image, so mirroring swaps left and right exactly.

    The paper's outputs say which predicate an annotator would name. A model whose data had false examples also has a
    `MultiLabelHead` on each branch, which says whether each predicate is true.
    """

    kind = "photo"
    Config = PhotoConfig
    config: PhotoConfig
    # The mean crop for subject, object and union; each predicate's training instances; and the mean probability on
    # true pairs, of each predicate and of a proposal.
    pixel_centres: Tensor
    instances: Tensor
    typical: Tensor
    typical_proposal: Tensor

    def __init__(self, config: PhotoConfig) -> None:
        super().__init__()
        self.config = config
        self.vocabulary = [parse(text) for text in config.vocabulary]
        self.lexicon = lexicon(config.vocabulary)
        text, width, side = config.embedding_width, config.width, config.side_width
        spatial = len(spatial_relations_of(config.vocabulary)) if config.verified else None
        self.proposal = PairProposal(text, side, config.heads, config.rivals, spatial)
        self.from_proposal = nn.Linear(3 * side, width) if config.rivals else None
        self.embedding = FeatureEmbedding(text, width, text * config.pixels, side * config.context)
        self.fusion = Fusion(len(self.lexicon), text, width, config.heads, config.layers)
        self.reasoning = Reasoning(len(self.vocabulary), text, width, side, config.dropout)
        if config.verified:
            self.fusion_adapter = mlp(3 * width, 2 * width, width, dropout=config.dropout)
            self.fusion_head = MultiLabelHead(config.vocabulary, text, width)
            self.knowledge_head = MultiLabelHead(config.vocabulary, text, width)
            self.clip_scales = nn.Parameter(torch.tensor([1.0, 0.5, 2.0]))
        self.register_buffer("pixel_centres", torch.zeros(3, text * config.pixels))
        self.register_buffer("instances", torch.ones(len(self.vocabulary)))
        self.register_buffer("typical", torch.ones(len(self.vocabulary)))
        self.register_buffer("typical_proposal", torch.ones(()))

    @torch.inference_mode()
    def propose(self, analysis: Analysis, embedder: TextEmbedder) -> tuple[Array, Array]:
        """Eq. 12, for being related and for interacting: two (N, N) by position in `tracks`, with 0 on the diagonal."""
        scores = np.zeros((2, len(analysis.tracks), len(analysis.tracks)), np.float32)
        if len(analysis.tracks) > 1:
            views = _views(*self._still(analysis, embedder), embedder)
            logits = torch.stack([torch.stack(self.proposal(view, view.pairs)[:2]) for view in views])
            scores[:, *views[0].pairs.T] = logits.sigmoid().mean(dim=0)
        detected = np.array([track.score for track in analysis.tracks], np.float32)
        related, interacts = scores * np.outer(detected, detected)
        return related, interacts

    def pairs_to_crop(self, analysis: Analysis, embedder: TextEmbedder) -> list[tuple[int, int]]:
        """Pairs of track ids, the likeliest to interact first, down to those that hardly can."""
        _, scores = self.propose(analysis, embedder)
        ones, others = np.triu_indices(len(scores), 1)
        either = np.maximum(scores, scores.T)[ones, others]
        order = np.argsort(-either, kind="stable")[: max(_LEAST_CROPPED, (either > _WORTH_A_CROP).sum())]
        return [(analysis.tracks[ones[at]].id, analysis.tracks[others[at]].id) for at in order]

    @torch.inference_mode()
    def p_annotated(
        self,
        analysis: Analysis,
        pairs: Sequence[tuple[int, int]],
        phrases: Sequence[Phrase],
        embedder: TextEmbedder,
        graph: KnowledgeGraph | None,
    ) -> Array:
        """Eq. 21's mean of the branches, (Q, P): the probability that each phrase is the one named for a related pair.

        `pairs` are positions in the photo's `tracks`. The benchmarks rank by this. With no `graph`, knowledge is off.
        """
        if not pairs:
            return np.zeros((0, len(phrases)), np.float32)
        windows, labels = self._still(analysis, embedder)
        ends, views = torch.tensor(pairs), _views(windows, labels, embedder)
        crops = pair_crops(analysis.with_backbone(self.config.backbone), ends, self.config.embedding_width)
        return self.mix(self._annotated(views, ends, crops, labels, phrases, embedder, graph)).numpy()

    @torch.inference_mode()
    def predict(
        self,
        windows: Windows,
        labels: Sequence[str],
        phrases: Sequence[Phrase],
        embedder: TextEmbedder,
        graph: KnowledgeGraph | None,
    ) -> PhotoOutput:
        """For every ordered pair in the middle of each window. `labels` are those of the windows' tracklets."""
        views = _views(windows, labels, embedder)
        pairs = views[0].pairs
        crops = torch.cat([windows.object_embeddings[pairs], windows.union_embeddings[:, None]], dim=1)
        if not self.config.verified:
            return self._estimated(views, crops, labels, phrases, embedder, graph)
        outputs, pixels = [], self.centred(crops)
        subgraph = self._subgraph(labels, pairs, phrases, embedder, graph)
        for view, wording in zip(views, (phrases, [phrase.mirrored() for phrase in phrases]), strict=True):
            proposals, queries = self.proposal(view, view.pairs), self.fusion_head.queries(wording, embedder)
            regions = self.regions(view, view.pairs, pixels, proposals)
            tokens = self.fusion.encode(regions, view, pairs)
            reasoned = self.reasoning(regions, subgraph) if subgraph else None
            branches = self.log_p_true(tokens, reasoned, pixels, proposals, queries)
            related, interacts, spatial = (functional.logsigmoid(logits) for logits in proposals[:3])
            outputs.append([related[:, None], interacts[:, None], spatial @ queries.spatial.T, *branches.values()])
        related, interacts, spatial, *means = ((plain + mirrored) / 2 for plain, mirrored in zip(*outputs, strict=True))
        return PhotoOutput(related, interacts, spatial, dict(zip(branches, means, strict=True)))

    def regions(self, objects: Objects, pairs: Tensor, pixels: Tensor | None, proposals: Proposals | None) -> Tensor:
        """Eq. 3, (Q, 3, width). `pixels` are `centred` crops."""
        extra = self.from_proposal(proposals.states) if self.from_proposal and proposals else 0.0
        return self.embedding(objects, pairs, pixels, extra)

    def log_p_true(
        self,
        tokens: Tensor,
        reasoned: tuple[Tensor, Tensor] | None,
        pixels: Tensor | None,
        proposals: Proposals,
        queries: Queries,
    ) -> dict[str, Tensor]:
        """(Q, P) for each branch, from the fusion encoder's `tokens` and what `Reasoning` returned.

        Both start from CLIP's own answer, the cosines of the three crops and the phrase, and learn a residual.
        """
        clip = torch.zeros(())
        if pixels is not None:
            clip = torch.einsum("qrd,r->qd", pixels, 2 * self.clip_scales) @ queries.embeddings.T
        states = self.fusion_adapter(tokens[:, :3].flatten(1))
        branches = {"fusion": self.fusion_head(states, queries, clip, proposals.spatial)}
        if reasoned:
            states, votes = reasoned
            branches["knowledge"] = self.knowledge_head(states, queries, clip + votes, proposals.spatial)
        return branches

    def mix(self, branches: Mapping[str, Tensor]) -> Tensor:
        """The mean of the "fusion" and "knowledge" values that are there, weighed by alpha and beta as in eq. 21."""
        weights = torch.tensor([self.config.alpha if name == "fusion" else self.config.beta for name in branches])
        return torch.stack(list(branches.values()), dim=-1) @ (weights / weights.sum())

    def centred(self, crops: Tensor) -> Tensor | None:
        """What the model reads of `crops` (Q, 3, D), if anything. A missing crop, all zeros, reads as the mean one."""
        if not self.config.pixels:
            return None
        return _PIXEL_SCALE * (crops - self.pixel_centres) * crops.any(dim=-1, keepdim=True)

    def _still(self, analysis: Analysis, embedder: TextEmbedder) -> tuple[Windows, list[str]]:
        windows = cut(analysis, [Moment(0.0, 0.0, tuple(analysis.tracks))], embedder, pixels=False)
        return windows, [track.label for track in analysis.tracks]

    def _estimated(
        self,
        views: Sequence[Objects],
        crops: Tensor,
        labels: Sequence[str],
        phrases: Sequence[Phrase],
        embedder: TextEmbedder,
        graph: KnowledgeGraph | None,
    ) -> PhotoOutput:
        """What `predict` returns for a model with the paper's outputs alone."""
        related = torch.stack([self.proposal(view, view.pairs).related for view in views]).sigmoid().mean(dim=0)
        interacts = p_true(related / self.typical_proposal)[:, None]
        known, rare = dict(zip(self.config.vocabulary, self.typical, strict=True)), self.typical.quantile(0.2)
        typical = torch.stack([known.get(phrase.text, rare) for phrase in phrases])
        # Left and right hold between any two objects, related or not.
        needed = interacts.where(torch.tensor([phrase.spatial not in MIRRORED for phrase in phrases]), 1.0)
        annotated = self._annotated(views, views[0].pairs, crops, labels, phrases, embedder, graph)
        branches = {name: (p_true(chances / typical) * needed).log() for name, chances in annotated.items()}
        return PhotoOutput(related[:, None].log(), interacts.log(), torch.zeros_like(needed), branches)

    def _annotated(
        self,
        views: Sequence[Objects],
        pairs: Tensor,
        crops: Tensor,
        labels: Sequence[str],
        phrases: Sequence[Phrase],
        embedder: TextEmbedder,
        graph: KnowledgeGraph | None,
    ) -> dict[str, Tensor]:
        """Eq. 13 and 20: for each branch, (Q, P) probabilities that a phrase is the one named for a related pair."""
        if graph is None and not self.config.alpha:
            raise RelvizError("This checkpoint was trained without fusion, so it cannot score with knowledge off.")
        wordings = (phrases, [phrase.mirrored() for phrase in phrases])
        every = {phrase.text: phrase for phrase in (*self.vocabulary, *wordings[0], *wordings[1])}
        columns, known = {text: column for column, text in enumerate(every)}, len(self.vocabulary)
        subgraph = self._subgraph(labels, pairs, list(every.values()), embedder, graph)

        def chances(view: Objects, wording: Sequence[Phrase], pixels: Tensor | None) -> dict[str, Tensor]:
            regions = self.regions(view, pairs, pixels, self.proposal(view, pairs) if self.config.rivals else None)
            branches = {}
            if self.config.alpha:
                spelling = spell([phrase.text for phrase in wording], self.lexicon)
                tokens = self.fusion.encode(regions, view, pairs)
                branches["fusion"] = self.fusion(tokens, spelling, embed(embedder, spelling.new)).exp()
            if subgraph:
                states, votes = self.reasoning(regions, subgraph)
                logits = self.reasoning.logits(states, votes, embed(embedder, list(every)[known:]))
                branches["knowledge"] = open_log_softmax(logits, known).exp()[:, [columns[p.text] for p in wording]]
            return branches

        def mean(pixels: Tensor | None) -> dict[str, Tensor]:
            plain, mirrored = (chances(view, wording, pixels) for view, wording in zip(views, wordings, strict=True))
            return {name: (plain[name] + mirrored[name]) / 2 for name in plain}

        branches = mean(self.centred(crops))
        if self.config.pixels and not self.config.pixels_for_spatial:
            verbs = torch.tensor([bool(phrase.verb) for phrase in phrases])
            branches = {name: branches[name].where(verbs, blind) for name, blind in mean(None).items()}
        return branches

    def _subgraph(
        self,
        labels: Sequence[str],
        pairs: Tensor,
        phrases: Sequence[Phrase],
        embedder: TextEmbedder,
        graph: KnowledgeGraph | None,
    ) -> Subgraph | None:
        if graph is None or not self.config.beta:
            return None
        distinct, rows = label_pairs(labels, pairs)
        sources = graph.only(self.config.graph_sources)
        trained, scored = (sources.statistics(distinct, some, embedder) for some in (self.vocabulary, phrases))
        return Subgraph.of(trained, scored, rows)


def embed(embedder: TextEmbedder, texts: Sequence[str]) -> Tensor:
    return TEXT_SCALE * embedder.embed(texts)


def label_pairs(labels: Sequence[str], pairs: Tensor) -> tuple[list[tuple[str, str]], Tensor]:
    """The distinct pairs of labels among `pairs` (Q, 2) of indices, and each pair's row among them."""
    names, classes = np.unique(labels, return_inverse=True)
    codes, rows = (torch.from_numpy(classes)[pairs] @ torch.tensor([len(names), 1])).unique(return_inverse=True)
    return [(str(names[code // len(names)]), str(names[code % len(names)])) for code in codes.tolist()], rows


def pair_crops(analysis: Analysis, pairs: Tensor, width: int) -> Tensor:
    """(Q, 3, width): the CLIP features of each pair's subject, object and union, with zeros where there are none."""
    crops = np.zeros((len(pairs), 3, width), np.float32)
    for row, pair in zip(crops, pairs.tolist(), strict=True):
        one, other = (analysis.tracks[end].id for end in pair)
        regions = analysis.object_embeddings.get(one), analysis.object_embeddings.get(other), analysis.union(one, other)
        for region, found in enumerate(regions):
            if found:
                row[region] = found.vectors[0]
    return torch.from_numpy(crops)


def _views(windows: Windows, labels: Sequence[str], embedder: TextEmbedder) -> tuple[Objects, Objects]:
    """The objects in the middle of each window, and their mirror image."""
    names, classes = np.unique(labels, return_inverse=True)
    boxes, rest = windows.boxes[:, SAMPLES // 2], (torch.from_numpy(classes), embed(embedder, names.tolist()))
    return Objects.of(boxes, *rest, windows.sizes), Objects.of(mirror(boxes), *rest, windows.sizes)
