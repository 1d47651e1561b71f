"""A scene graph as a file for other tools and other people."""

import re
from pathlib import Path
from xml.etree import ElementTree

from relviz.analysis import Progress
from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.io.tables import csv_bytes, write_csv
from relviz.scene import Relation, SceneGraph
from relviz.views import style
from relviz.views.overlay import save_overlay

KINDS = ("json", "csv", "graphml", "overlay", "html")

_CONTEXT_SECONDS = 0.5
_GRAPHML_KEYS = {
    "node": {"label": "string", "class": "string", "confidence": "double", "color": "string"},
    "edge": {"predicate": "string", "score": "double", "start": "double", "end": "double", "novel": "boolean"},
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def suffix(scene: SceneGraph, kind: str) -> str:
    """How the name of such an export ends, such as ".csv" or ".overlay.mp4"."""
    if kind == "overlay":
        return ".overlay.mp4" if scene.media.kind == "video" else ".overlay.png"
    return f".{kind}"


def around(
    scene: SceneGraph, relation: Relation, start: float | None = None, end: float | None = None
) -> tuple[float | None, float | None]:
    """The start and the end of a clip that shows one relation, with a little before and after it, within a trim."""
    if scene.media.kind != "video":
        return start, end
    return max(start or 0.0, relation.start - _CONTEXT_SECONDS), min(
        end or scene.media.duration, relation.end + _CONTEXT_SECONDS
    )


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
    """
    path = Path(path)
    if kind not in KINDS:
        raise RelvizError(f"There is no export called {kind!r}: choose from {', '.join(KINDS)}.")
    if kind == "overlay":
        if source is None:
            raise RelvizError(f"The overlay needs {scene.media.name} as well as its scene graph.")
        save_overlay(scene, source, path, start, end, progress)
        return
    if kind == "html":
        from relviz.views.report import report_html  # pyvis takes a second to import.

        text = report_html(scene, source, start, end)
    else:
        text = {"json": SceneGraph.to_json, "csv": to_csv, "graphml": to_graphml}[kind](scene)
    with replacing(path) as scratch:
        scratch.write_bytes(csv_bytes(text) if kind == "csv" else text.encode())


def to_csv(scene: SceneGraph) -> str:
    """A row for each relation, best first."""
    rows = [["media", "subject", "predicate", "object", "score", "start", "end", "novel", "subject_id", "object_id"]]
    for relation in scene.relations:
        triplet = [scene.names[relation.subject], relation.predicate, scene.names[relation.object]]
        figures = [f"{relation.score:.5g}", f"{relation.start:.3f}", f"{relation.end:.3f}", str(relation.novel).lower()]
        rows.append([scene.media.name, *triplet, *figures, str(relation.subject), str(relation.object)])
    return write_csv(rows)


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
            ElementTree.SubElement(element, "data", key=key).text = _NOT_IN_XML.sub("\ufffd", str(value))

    for track in scene.objects:
        add("node", (scene.names[track.id], track.label, track.score, style.colour(track.id)), id=f"n{track.id}")
    for index, relation in enumerate(scene.relations):
        values = (relation.predicate, relation.score, relation.start, relation.end, str(relation.novel).lower())
        add("edge", values, id=f"e{index}", source=f"n{relation.subject}", target=f"n{relation.object}")
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode()
