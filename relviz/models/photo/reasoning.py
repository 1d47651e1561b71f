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
    """The graph around Q pairs, as edges from their nodes to P predicates.

    `lifts` (Q, 2 x nodes, P) is the log of how much likelier a node makes a predicate, in its exact and then its loose
    wording. `edges` (Q, nodes, P) are the loose probabilities, and `known` (Q, nodes) the log of a node's instances.
    """

    lifts: Tensor
    edges: Tensor
    known: Tensor

    @classmethod
    def of(cls, evidence: GraphStatistics) -> Self:
        given, prior = torch.from_numpy(evidence.chances).float().split([3, 1], dim=3)
        return cls(
            (given / prior).log().clamp(-6, 6).flatten(1, 3),
            given[:, 1].flatten(1, 2),
            torch.from_numpy(evidence.counts).float().log1p().flatten(1),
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

    def forward(self, regions: Tensor, graph: Subgraph, new: Tensor | None = None) -> Tensor:
        """Logits (Q, P) for the training predicates and then those that `new` embeds. `regions` come from eq. 3."""
        subject, target, union = regions.unbind(dim=1)
        # Eq. 15-17: subject + predicate = object, seen through the union. The regions carry the labels.
        translation = (self.object(target) - self.subject(subject)) * union
        relation = self.evolve(torch.cat([translation, subject, target, union], dim=-1))

        # Eq. 18: each node takes in its predicates, with both ends of an edge normalised by their degrees.
        vectors, bias = self.predicates(new)
        known = len(self.predicates.bias)
        edges = graph.edges[..., :known].float()
        edges = edges * (edges.sum(dim=2, keepdim=True) + 1).rsqrt() * (edges.sum(dim=1, keepdim=True) + 1).rsqrt()
        kinds = self.node_kinds[0] + self.node_kinds[1] * graph.known[..., None] / 4
        nodes = (4 * edges @ self.neighbour(vectors[:known]) + self.own(relation)[:, None] + kinds).relu()

        # Eq. 19: one gate lets a node's state in, and two more let its edges speak for their own predicates.
        gates = (self.gate(nodes) + self.gate_from_pair(relation).view(-1, _NODES, 3)).sigmoid()
        knowledge = self.gather((gates[..., :1] * nodes).mean(dim=1))
        votes = gates[..., 1:].mT.flatten(1)[:, None] @ graph.lifts.to(gates.dtype) / _NODES

        # Eq. 20, with both output matrices tied to the predicates' text.
        state = relation + knowledge
        return (functional.linear(state + self.join(state), vectors, bias) + votes[:, 0]).float()
