"""What the explorer needs in a browser: its scripts, and a scene graph prepared for them.

The explorer (static/) links the overlay, the timeline, the graph and the heatmaps. The app and the report share it.
"""

import base64
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from relviz.limits import MAX_EXPLORED_RELATIONS
from relviz.scene import SceneGraph
from relviz.views import style
from relviz.views.graph import network

_STATIC = Path(__file__).parent / "static"
_SCRIPTS = (
    "dom",
    "model",
    "zoom",
    "player",
    "placement",
    "overlay",
    "tools",
    "layout",
    "graph",
    "timeline",
    "heatmaps",
    "readings",
    "verdicts",
    "panels",
    "toolbar",
    "explorer",
)

STYLESHEET = _STATIC / "explorer.css"
VIS = Path(str(files("pyvis") / "lib" / "vis-9.1.2" / "vis-network.min.js"))
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))


@cache
def script() -> str:
    """The explorer as one script, which defines the one global name `relviz`."""
    parts = "\n".join((_STATIC / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    exported = "{ Explorer, h, fill, icon, iconButton, clock, paged, percent, plural, readings, verdictButtons }"
    return f'window.relviz = (() => {{\n"use strict";\n{parts}\nreturn {exported};\n}})();\n'


def view(scene: SceneGraph, thumbnails: Mapping[int, bytes]) -> dict[str, Any]:
    """The argument of `Explorer.show`. `thumbnails` are square JPEGs by track id."""
    total, scene = len(scene.relations), _explorable(scene)
    pictures = {track_id: data_url("image/jpeg", jpeg) for track_id, jpeg in thumbnails.items()}
    nodes, edges, *_, options = network(scene, pictures).get_network_data()
    return {
        "scene": scene.to_dict(),
        "omitted": total - len(scene.relations),
        "isAction": [style.is_likely_action(relation) for relation in scene.relations],
        "spans": [track.spans.astype(float).round(3).tolist() for track in scene.objects],
        "graph": {"nodes": nodes, "edges": edges, "options": json.loads(options)},
        "style": {
            "ink": style.INK,
            "arrows": style.MAX_ARROWS,
            "arrowsBesideActions": style.MAX_ARROWS_BESIDE_ACTIONS,
            "predicatesPerArrow": style.MAX_PREDICATES_PER_ARROW,
            "crowd": style.CROWD,
            "trail": style.TRAIL_SECONDS,
            "tint": style.TINT,
            "novel": style.NOVEL_MARK,
        },
    }


def as_dicts(figures: Iterable[go.Figure]) -> list[dict[str, Any]]:
    return [figure.to_dict() for figure in figures]


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _explorable(scene: SceneGraph) -> SceneGraph:
    """No more relations than a browser handles well, and still each predicate's best, as its nearest miss."""
    if len(scene.relations) <= MAX_EXPLORED_RELATIONS:
        return scene
    best = {relation.predicate: index for index, relation in reversed(list(enumerate(scene.relations)))}
    kept = sorted({*range(MAX_EXPLORED_RELATIONS), *best.values()})
    return replace(scene, relations=tuple(scene.relations[index] for index in kept))
