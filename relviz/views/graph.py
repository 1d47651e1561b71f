"""The scene graph as a pyvis network. The explorer is its template, in place of pyvis's own, which needs a CDN."""

import json
from collections.abc import Mapping

from pyvis.network import Network

from relviz.scene import SceneGraph
from relviz.views import style

_OPTIONS = {
    "nodes": {"size": 30, "borderWidth": 7, "borderWidthSelected": 7},
    "edges": {
        "arrows": {"to": {"enabled": True, "scaleFactor": 0.8}},
        "arrowStrikethrough": False,
        "font": {"align": "horizontal", "strokeWidth": 0},
        "smooth": {"type": "curvedCW", "roundness": 0.22},
        "chosen": False,
    },
    "physics": False,
    "interaction": {"selectConnectedEdges": False, "zoomSpeed": 0.6},
}


def network(scene: SceneGraph, pictures: Mapping[int, str]) -> Network:
    """A node for each object, with its URL in `pictures` if it has one, and an edge whose id is each relation's index.

    An edge has its subject's colour, is wider the higher its score, and is dashed and marked if its predicate is novel.
    """
    graph = Network(directed=True)
    graph.set_options(json.dumps(_OPTIONS))
    for track_id, name in scene.names.items():
        look = {"shape": "circularImage", "image": pictures[track_id]} if track_id in pictures else {}
        graph.add_node(int(track_id), name, color=style.colour(track_id), **look)
    for index, relation in enumerate(scene.relations):
        graph.add_edge(
            int(relation.subject),
            int(relation.object),
            id=index,
            label=f"{relation.predicate} {style.NOVEL_MARK}" if relation.novel else relation.predicate,
            width=round(1 + 4 * float(relation.score), 2),
            dashes=[9, 8] if relation.novel else False,
            color=style.colour(relation.subject),
        )
    return graph
