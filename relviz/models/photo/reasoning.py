"""Knowledge-graph reasoning (eq. 15-20)."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.knowledge.graph import CHANNELS, GraphStatistics
from relviz.models.base import mlp
from relviz.models.photo.tied import TiedVectors

# Each channel of the graph gives a node for the pair of labels, one for the subject and one for the object.
_NODES = 3 * CHANNELS


class Subgraph(NamedTuple):
    """The graph around G pairs of labels, as edges from their nodes to predicates. `rows` (Q,) are Q pairs' among them.

    `edges` (G, nodes, known) are the probabilities of the training predicates, and `known` (G, nodes) is the log of a
    node's instances. `lifts` (G, 2 x nodes, P) is the log of how much likelier a node makes each of the P predicates
    that are scored, in its exact and then its loose wording.
    """

    edges: Tensor
    known: Tensor
    lifts: Tensor
    rows: Tensor

    @classmethod
    def of(cls, trained: GraphStatistics, scored: GraphStatistics, rows: Tensor) -> Self:
        given, prior = torch.from_numpy(scored.chances).float().split([3, 1], dim=3)
        return cls(
            torch.from_numpy(trained.chances[:, 1, :, :3]).float().flatten(1, 2),
            torch.from_numpy(trained.counts).float().log1p().flatten(1),
            (given / prior).log().clamp(-6, 6).flatten(1, 3),
            rows,
        )


class Reasoning(nn.Module):
    def __init__(self, predicates: int, text_width: int, width: int, node_width: int, dropout: float) -> None:
        super().__init__()
        self.subject = nn.Linear(width, width)
        self.object = nn.Linear(width, width)
        self.evolve = nn.Sequential(mlp(4 * width, 2 * width, width, dropout=dropout), nn.LayerNorm(width))
        self.predicates = TiedVectors(predicates, text_width, width)
        self.neighbour = nn.Linear(width, node_width, bias=False)
        self.own = nn.Linear(width, node_width)
        self.node_kinds = nn.Parameter(0.1 * torch.randn(2, _NODES, node_width))
        self.gate = nn.Linear(node_width, 3)
        self.gate_from_pair = nn.Linear(width, 3 * _NODES)
        self.gather = nn.Linear(node_width, width)
        self.join = mlp(width, 2 * width, width, dropout=dropout)

    def forward(self, regions: Tensor, graph: Subgraph) -> tuple[Tensor, Tensor]:
        """Each pair's state (Q, width), and the graph's votes (Q, P) for the predicates. `regions` come from eq. 3."""
        subject, target, union = regions.unbind(dim=1)
        # Eq. 15-17: subject + predicate = object, seen through the union. The regions carry the labels.
        translation = (self.object(target) - self.subject(subject)) * union
        relation = self.evolve(torch.cat([translation, subject, target, union], dim=-1))

        # Eq. 18: each node takes in its predicates, with both ends of an edge normalised by their degrees.
        edges = graph.edges
        edges = edges * (edges.sum(dim=2, keepdim=True) + 1).rsqrt() * (edges.sum(dim=1, keepdim=True) + 1).rsqrt()
        kinds = self.node_kinds[0] + self.node_kinds[1] * graph.known[..., None] / 4
        nodes = 4 * edges @ self.neighbour(self.predicates()[0]) + kinds
        nodes = (nodes.index_select(0, graph.rows) + self.own(relation)[:, None]).relu()

        # Eq. 19: one gate lets a node's state in, and two more let its edges speak for their own predicates.
        gates = (self.gate(nodes) + self.gate_from_pair(relation).view(-1, _NODES, 3)).sigmoid()
        state = relation + self.gather((gates[..., :1] * nodes).mean(dim=1))
        votes = gates[..., 1:].mT.flatten(1)[:, None] @ graph.lifts.index_select(0, graph.rows) / _NODES
        return state + self.join(state), votes[:, 0]

    def logits(self, states: Tensor, votes: Tensor, new: Tensor | None = None) -> Tensor:
        """Eq. 20, tied to the predicates' text: (Q, P) for the training predicates and then those that `new` embeds."""
        return functional.linear(states, *self.predicates(new)) + votes
