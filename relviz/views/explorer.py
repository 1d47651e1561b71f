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
from typing import Any, NamedTuple

import plotly.graph_objects as go
from PIL import Image

from relviz.analysis import Progress
from relviz.limits import MAX_EXPLORED_RELATIONS
from relviz.media import Photo, open_media, playable
from relviz.media.pictures import resized, working_size
from relviz.scene import SceneGraph
from relviz.views import style
from relviz.views.graph import network

_STATIC = Path(__file__).parent / "static"
_SCRIPTS = (
    "dom",
    "model",
    "player",
    "overlay",
    "layout",
    "graph",
    "timeline",
    "heatmaps",
    "panels",
    "toolbar",
    "explorer",
)

STYLESHEET = _STATIC / "explorer.css"
VIS = Path(str(files("pyvis") / "lib" / "vis-9.1.2" / "vis-network.min.js"))
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))


class Clip(NamedTuple):
    """A copy of the media that any browser shows, and the scene's seconds at which it starts and ends."""

    path: Path
    media_type: str
    start: float
    end: float

    def at(self, url: str) -> dict[str, Any]:
        """The `clip` of a view, for a browser that finds the copy at `url`."""
        return {"url": url, "start": self.start, "end": self.end}


def make_clip(
    source: str | Path,
    folder: Path,
    start: float | None = None,
    end: float | None = None,
    progress: Progress | None = None,
) -> Clip:
    media = open_media(source)
    if isinstance(media, Photo):
        pixels = resized(media.pixels, working_size(media.media.width, media.media.height))
        Image.fromarray(pixels).save(folder / "clip.jpg", quality=90)
        return Clip(folder / "clip.jpg", "image/jpeg", 0.0, 0.0)
    playable(source, folder / "clip.mp4", start, end, progress)
    first = float(media.times_between(start, end)[0])
    return Clip(folder / "clip.mp4", "video/mp4", first, min(end or media.media.duration, media.media.duration))


@cache
def script() -> str:
    """The explorer as one script, which defines the one global name `relviz`."""
    parts = "\n".join((_STATIC / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    return f'window.relviz = (() => {{\n"use strict";\n{parts}\nreturn {{ Explorer, h, fill, icon }};\n}})();\n'


def view(scene: SceneGraph, thumbnails: Mapping[int, bytes]) -> dict[str, Any]:
    """The argument of `Explorer.show`. `thumbnails` are square JPEGs by track id."""
    total, scene = len(scene.relations), _explorable(scene)
    pictures = {track_id: data_url("image/jpeg", jpeg) for track_id, jpeg in thumbnails.items()}
    nodes, edges, *_, options = network(scene, pictures).get_network_data()
    return {
        "scene": scene.to_dict(),
        "omitted": total - len(scene.relations),
        "spans": [track.spans.astype(float).round(3).tolist() for track in scene.objects],
        "graph": {"nodes": nodes, "edges": edges, "options": json.loads(options)},
        "style": {
            "ink": style.INK,
            "arrows": style.MAX_ARROWS,
            "predicatesPerArrow": style.MAX_PREDICATES_PER_ARROW,
            "crowd": style.CROWD,
            "trail": style.TRAIL_SECONDS,
            "novel": style.NOVEL_MARK,
        },
    }


def plain(figures: Iterable[go.Figure]) -> list[dict[str, Any]]:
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
