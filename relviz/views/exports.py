"""A scene graph as a file for other tools and other people."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from relviz.analysis import Progress
from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.io.media import Video, open_media
from relviz.io.tables import csv_bytes, write_csv
from relviz.scene import Array, Relation, SceneGraph
from relviz.scene_table import COLUMNS, relation_rows
from relviz.views import style
from relviz.views.annotation_formats import to_coco, to_eaf, to_mot, to_vtt
from relviz.views.overlay import save_overlay
from relviz.views.xml_text import xml_text

KINDS = ("json", "csv", "graphml", "coco", "mot", "vtt", "eaf", "overlay", "html")

_CONTEXT_SECONDS = 0.5
_GRAPHML_KEYS = {
    "node": {"label": "string", "class": "string", "confidence": "double", "color": "string"},
    "edge": {"predicate": "string", "score": "double", "start": "double", "end": "double", "novel": "boolean"},
}


def suffix(scene: SceneGraph, kind: str) -> str:
    """How the name of such an export ends, such as ".csv" or ".overlay.mp4"."""
    if kind == "overlay":
        return ".overlay.mp4" if scene.media.kind == "video" else ".overlay.png"
    return {"coco": ".coco.json", "mot": ".mot.txt"}.get(kind, f".{kind}")


def around(
    scene: SceneGraph, relation: Relation, start: float | None = None, end: float | None = None
) -> tuple[float | None, float | None]:
    """The start and the end of a clip that shows one relation, with a little before and after it, within a trim."""
    if scene.media.kind != "video":
        return start, end
    first, last = start or 0.0, end or scene.media.duration
    return max(first, relation.start - _CONTEXT_SECONDS), min(last, relation.end + _CONTEXT_SECONDS)


def export(
    scene: SceneGraph,
    kind: str,
    path: str | Path,
    source: str | Path | None = None,
    *,
    start: float | None = None,
    end: float | None = None,
    progress: Progress | None = None,
) -> None:
    """Write `scene` as one of `KINDS`, whole or not at all.

    `source` is the photo or video, which the overlay needs and the HTML report embeds, from `start` to `end` seconds.
    CSV and EAF record its path, and COCO and MOT number its frames.
    """
    path = Path(path)
    if kind not in KINDS:
        raise RelvizError(f"There is no export called {kind!r}: choose from {', '.join(KINDS)}.")
    if kind == "overlay":
        if source is None:
            raise RelvizError(f"The overlay needs {scene.media.name} as well as its scene graph.")
        save_overlay(scene, source, path, start, end, progress)
        return
    source = Path(source) if source else None
    match kind:
        case "html":
            from relviz.views.report import report_html  # pyvis takes a second to import.

            text = report_html(scene, source, start, end)
        case "json":
            text = scene.to_json()
        case "csv":
            text = to_csv(scene, source)
        case "graphml":
            text = to_graphml(scene)
        case "coco":
            text = to_coco(scene, _frame_times(scene, source))
        case "mot":
            text = to_mot(scene, _frame_times(scene, source))
        case "vtt":
            text = to_vtt(scene)
        case "eaf":
            text = to_eaf(scene, source)
    with replacing(path) as scratch:
        scratch.write_bytes(csv_bytes(text) if kind == "csv" else text.encode())


def to_csv(scene: SceneGraph, source: Path | None = None) -> str:
    """A row for each relation, best first."""
    rows = [
        row
        | {"score": f"{row['score']:.5g}", "start": f"{row['start']:.3f}", "end": f"{row['end']:.3f}"}
        | {"novel": str(row["novel"]).lower()}
        for row in relation_rows(scene, source)
    ]
    return write_csv([COLUMNS, *(row.values() for row in rows)])


def to_graphml(scene: SceneGraph) -> str:
    """A directed multigraph, with a node for each object and an edge for each relation."""
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for element, keys in _GRAPHML_KEYS.items():
        for name, kind in keys.items():
            ElementTree.SubElement(root, "key", {"id": name, "for": element, "attr.name": name, "attr.type": kind})
    graph = ElementTree.SubElement(root, "graph", edgedefault="directed")

    def add(tag: str, values: tuple[object, ...], **attributes: str) -> None:
        element = ElementTree.SubElement(graph, tag, attributes)
        for key, value in zip(_GRAPHML_KEYS[tag], values, strict=True):
            ElementTree.SubElement(element, "data", key=key).text = str(value)

    for track in scene.objects:
        add("node", (scene.names[track.id], track.label, track.score, style.colour(track.id)), id=f"n{track.id}")
    for index, relation in enumerate(scene.relations):
        values = (relation.predicate, relation.score, relation.start, relation.end, str(relation.novel).lower())
        add("edge", values, id=f"e{index}", source=f"n{relation.subject}", target=f"n{relation.object}")
    return xml_text(root)


def _frame_times(scene: SceneGraph, source: Path | None) -> Array:
    """The time of each frame: from the video, or without it from its mean frame rate."""
    media = scene.media
    if media.kind == "image":
        return np.zeros(1)
    if source and isinstance(video := open_media(source), Video):
        return video.times
    if not media.fps:
        raise RelvizError(f"Numbering the frames needs {media.name}, since its scene graph has no frame rate.")
    return np.arange(round(media.duration * media.fps) + 1) / media.fps
