"""The photo model: the parts of the paper joined by eq. 12, 20 and 21."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor

from relviz.analysis import Analysis
from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.knowledge.graph import SOURCES, KnowledgeGraph
from relviz.language.phrases import Phrase, parse
from relviz.language.spatial import MIRRORED
from relviz.models.base import ModelConfig, RelationModel
from relviz.models.geometry import mirror, normalise
from relviz.models.holding import holds
from relviz.models.photo.features import FeatureEmbedding, Objects, nearest_neighbours
from relviz.models.photo.fusion import Fusion, lexicon, spell
from relviz.models.photo.proposal import PairProposal
from relviz.models.photo.reasoning import Reasoning, Subgraph
from relviz.models.photo.stand_ins import stand_ins
from relviz.models.photo.tied import open_log_softmax
from relviz.scene import Array, PairTrace

SCORED_PAIRS = 90
"""How many of the best proposals are scored, besides the pairs that have a crop: all those of ten objects."""

# Unit embeddings are stretched to entries of about the size of the geometry's.
TEXT_SCALE = 8.0
_PIXEL_SCALE = 4.0
# A user's fact multiplies a triplet's odds by e to the power of this times its firmness: about 30 for one instance.
_STATED = 7.0


class PhotoConfig(ModelConfig):
    """`alpha` and `beta` weigh fusion and knowledge (eq. 21). `graph_sources` are those that the model reads.

    With `context`, the predicate branches see a pair's neighbours, as the proposal network always does. With
    `pixels` they read CLIP features, but without `pixels_for_places` only to score verbs: a model whose only photos
    were labelled with verbs would otherwise take any pixels to mean that no place relation holds.
    """

    width: PositiveInt = 96
    heads: PositiveInt = 2
    layers: NonNegativeInt = 1
    side_width: PositiveInt = 48
    dropout: float = Field(0.3, ge=0, lt=1)
    alpha: float = Field(0.5, ge=0)
    beta: float = Field(0.5, ge=0)
    context: bool = True
    pixels: bool = False
    pixels_for_places: bool = False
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


class PhotoModel(RelationModel):
    """Every value is the mean over the photo and its mirror image, so mirroring swaps left and right exactly."""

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
        self.proposal = PairProposal(text, side, config.heads)
        self.embedding = FeatureEmbedding(text, width, text * config.pixels, side * config.context)
        self.fusion = Fusion(len(self.lexicon), text, width, config.heads, config.layers)
        self.reasoning = Reasoning(len(self.vocabulary), text, width, side, config.dropout)
        self.register_buffer("pixel_centres", torch.zeros(3, text * config.pixels))
        self.register_buffer("instances", torch.ones(len(self.vocabulary)))
        self.register_buffer("typical", torch.ones(len(self.vocabulary)))
        self.register_buffer("typical_proposal", torch.ones(()))

    @torch.inference_mode()
    def propose(self, analysis: Analysis, embedder: TextEmbedder) -> Array:
        """Eq. 12: (N, N) proposal scores for subject and object, by position in `tracks`, with 0 on the diagonal."""
        if len(analysis.tracks) < 2:
            return np.zeros((len(analysis.tracks),) * 2, np.float32)
        return (self._related(_views(analysis, embedder)) * _detected(analysis)).numpy()

    @torch.inference_mode()
    def traces(
        self,
        analysis: Analysis,
        phrases: Sequence[Phrase],
        embedder: TextEmbedder,
        graph: KnowledgeGraph | None = None,
        pairs: Sequence[tuple[int, int]] | None = None,
    ) -> list[PairTrace]:
        """A trace for each proposed pair or, given `pairs` of positions in `tracks`, for those, taken as related.

        `proposal`, `fusion` and `knowledge` are the parts of `p_true`, the probability that the triplet holds.
        `p_annotated` is the probability that a person would name it. With no `graph`, knowledge is off.
        """
        if not phrases or (len(analysis.tracks) < 2 if pairs is None else not pairs):
            return []
        views = _views(analysis, embedder)
        if pairs is None:
            related = self._related(views)
            ends = _chosen(analysis, related * _detected(analysis))
            chance = related[*ends.T][:, None]
            proposal = holds(chance / self.typical_proposal)
        else:
            ends = torch.tensor(pairs)
            chance = proposal = torch.ones(len(ends), 1)

        groups = [stand_ins(phrase, self.vocabulary) for phrase in phrases]
        needed = {p.text: p for p in (*phrases, *(p for parts in groups for part in parts for p in part))}
        columns = {text: column for column, text in enumerate(needed)}
        branches = self._named(analysis, views, ends, list(needed.values()), embedder, graph)
        if self.config.pixels and not self.config.pixels_for_places:
            blind = self._named(analysis.blanked(), views, ends, list(needed.values()), embedder, graph)
            verbs = torch.tensor([bool(phrase.verb) for phrase in needed.values()])
            branches = {name: values.where(verbs, blind[name]) for name, values in branches.items()}
        named = self.mix(branches)[:, [columns[phrase.text] for phrase in phrases]]
        holding = self._holding(torch.stack(list(branches.values())), columns, groups)
        parts = dict(zip(branches, holding, strict=True))
        # Left and right hold between any two objects, related or not.
        proposal = torch.where(torch.tensor([phrase.spatial in MIRRORED for phrase in phrases]), 1.0, proposal)
        values = {"p_true": self.mix(parts) * proposal, "p_annotated": named * chance, "proposal": proposal, **parts}
        arrays, ids = {name: value.numpy() for name, value in values.items()}, [track.id for track in analysis.tracks]
        return [
            PairTrace(ids[one], ids[other], np.zeros((1, 2)), {name: a[row : row + 1] for name, a in arrays.items()})
            for row, (one, other) in enumerate(ends.tolist())
        ]

    def mix(self, branches: Mapping[str, Tensor]) -> Tensor:
        """The mean of the "fusion" and "knowledge" values that are there, weighed by alpha and beta as in eq. 21."""
        weights = torch.tensor([self.config.alpha if name == "fusion" else self.config.beta for name in branches])
        return torch.stack(list(branches.values()), dim=-1) @ (weights / weights.sum())

    def centred(self, crops: Tensor) -> Tensor:
        """What the embedding reads of `crops` (Q, 3, D). A missing crop, all zeros, reads as the mean one."""
        return _PIXEL_SCALE * (crops - self.pixel_centres) * crops.any(dim=-1, keepdim=True)

    def _related(self, views: Sequence[Objects]) -> Tensor:
        places = torch.arange(len(views[0].boxes))
        logits = torch.stack([self.proposal(view, torch.cartesian_prod(places, places)) for view in views])
        return logits.sigmoid().mean(dim=0).view(len(places), -1).fill_diagonal_(0)

    def _named(
        self,
        analysis: Analysis,
        views: Sequence[Objects],
        ends: Tensor,
        phrases: Sequence[Phrase],
        embedder: TextEmbedder,
        graph: KnowledgeGraph | None,
    ) -> dict[str, Tensor]:
        """For each branch, (Q, P): the probability that a phrase is the one named for a related pair."""
        if graph is None and not self.config.alpha:
            raise RelvizError("This checkpoint was trained without fusion, so it cannot score with knowledge off.")
        sees = self.config.pixels and analysis.backbone == self.config.backbone
        pixels = self.centred(pair_crops(analysis, ends, self.config.embedding_width)) if sees else None
        regions = [self.embedding(view, ends, pixels) for view in views]
        wordings = (phrases, [phrase.mirrored() for phrase in phrases])
        branches = {}
        if self.config.alpha:
            spellings = [spell([phrase.text for phrase in wording], self.lexicon) for wording in wordings]
            branches["fusion"] = [
                self.fusion(tokens, views[0].labels, ends, spelling, embed(embedder, spelling.new)).exp()
                for tokens, spelling in zip(regions, spellings, strict=True)
            ]
        if self.config.beta and graph:
            labels = [(analysis.tracks[one].label, analysis.tracks[other].label) for one, other in ends.tolist()]
            branches["knowledge"] = self._reasoned(regions, wordings, labels, embedder, graph)
        return {name: (plain + mirrored) / 2 for name, (plain, mirrored) in branches.items()}

    def _reasoned(
        self,
        regions: Sequence[Tensor],
        wordings: Sequence[Sequence[Phrase]],
        labels: Sequence[tuple[str, str]],
        embedder: TextEmbedder,
        graph: KnowledgeGraph,
    ) -> list[Tensor]:
        """Eq. 20 for each view's regions and wording of the phrases."""
        every = {phrase.text: phrase for phrase in (*self.vocabulary, *wordings[0], *wordings[1])}
        columns = {text: column for column, text in enumerate(every)}
        evidence = graph.only(self.config.graph_sources).evidence(labels, list(every.values()), embedder)
        subgraph, new = Subgraph.of(evidence), embed(embedder, list(every)[len(self.vocabulary) :])
        reasoned = []
        for tokens, wording in zip(regions, wordings, strict=True):
            chances = open_log_softmax(self.reasoning(tokens, subgraph, new), len(self.vocabulary)).exp()
            chances = torch.sigmoid(chances.logit() + _STATED * torch.from_numpy(evidence.stated).float())
            reasoned.append(chances[:, [columns[phrase.text] for phrase in wording]])
        return reasoned

    def _holding(self, named: Tensor, columns: dict[str, int], groups: Sequence[list[list[Phrase]]]) -> Tensor:
        """From (..., columns) probabilities of being named to (..., P) of holding, through each phrase's stand-ins."""
        rare = (1.0, float(self.typical.quantile(0.2)))
        facts = zip(self.instances.tolist(), self.typical.tolist(), strict=True)
        known = dict(zip(self.config.vocabulary, facts, strict=True))
        weights = np.zeros((2, len(columns), len(groups)), np.float32)
        for column, parts in enumerate(groups):
            for side, part in enumerate((parts[0], parts[-1])):
                instances, typical = np.array([known.get(phrase.text, rare) for phrase in part]).T
                weights[side, [columns[phrase.text] for phrase in part], column] = instances / instances.sum() / typical
        first, last = torch.from_numpy(weights)
        # Boxes say less of a verb than of the place after it, so there the verb has the weaker veto.
        return torch.minimum(holds(named @ first).sqrt(), holds(named @ last))


def embed(embedder: TextEmbedder, texts: Sequence[str]) -> Tensor:
    return TEXT_SCALE * embedder.embed(texts)


def photo_boxes(analysis: Analysis) -> Tensor:
    return normalise(np.stack([track.boxes[0] for track in analysis.tracks]), analysis.media)


def pair_crops(analysis: Analysis, ends: Tensor, width: int) -> Tensor:
    """(Q, 3, width): the CLIP features of each pair's subject, object and union, with zeros where there are none."""
    crops = np.zeros((len(ends), 3, width), np.float32)
    for row, pair in zip(crops, ends.tolist(), strict=True):
        one, other = (analysis.tracks[end].id for end in pair)
        for region, found in enumerate(
            (analysis.object_embeddings.get(one), analysis.object_embeddings.get(other), analysis.union(one, other))
        ):
            if found:
                row[region] = found.vectors[0]
    return torch.from_numpy(crops)


def _views(analysis: Analysis, embedder: TextEmbedder) -> tuple[Objects, Objects]:
    """The photo's objects, and their mirror image."""
    boxes = photo_boxes(analysis)
    objects = Objects(boxes, embed(embedder, [track.label for track in analysis.tracks]), nearest_neighbours(boxes))
    return objects, objects._replace(boxes=mirror(boxes))


def _detected(analysis: Analysis) -> Tensor:
    scores = torch.tensor([float(track.score) for track in analysis.tracks])
    return torch.outer(scores, scores)


def _chosen(analysis: Analysis, proposals: Tensor) -> Tensor:
    """(Q, 2): the best proposals and the pairs that have a crop, each in both orders."""
    either = torch.maximum(proposals, proposals.T)
    ones, others = torch.triu_indices(len(either), len(either), offset=1)
    best = either[ones, others].argsort(descending=True, stable=True)[: SCORED_PAIRS // 2]
    chosen = torch.zeros_like(either, dtype=torch.bool)
    chosen[ones[best], others[best]] = True
    places = {track.id: place for place, track in enumerate(analysis.tracks)}
    for one, other in analysis.union_embeddings:
        if one in places and other in places:
            chosen[places[one], places[other]] = True
    return (chosen | chosen.T).nonzero()
