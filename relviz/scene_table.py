"""A scene graph's relations as the rows of a table, for CSV and pandas."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relviz.scene import SceneGraph

COLUMNS = (
    *("media", "subject", "predicate", "object", "score", "start", "end", "novel", "subject_id", "object_id"),
    *("subject_label", "object_label", "path"),
    *(f"{end}_{side}" for end in ("subject", "object") for side in ("x1", "y1", "x2", "y2")),
)


def relation_rows(scene: SceneGraph, source: Path | None = None) -> list[dict[str, Any]]:
    """The boxes are those in the middle of each relation's span."""
    rows, path = [], str(source.absolute()) if source else ""
    for one in scene.relations:
        ends = scene.tracks[one.subject], scene.tracks[one.object]
        boxes = [side for track in ends for side in track.interpolated((one.start + one.end) / 2).round(1).tolist()]
        triplet = scene.names[one.subject], one.predicate, scene.names[one.object]
        figures = one.score, one.start, one.end, one.novel, one.subject, one.object
        cells = scene.media.name, *triplet, *figures, *(track.label for track in ends), path, *boxes
        rows.append(dict(zip(COLUMNS, cells, strict=True)))
    return rows
