"""A scene graph in the formats of annotation tools: boxes as COCO or MOT, and spans as WebVTT or ELAN's EAF."""

import html
import json
import mimetypes
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from relviz.errors import RelvizError
from relviz.limits import MAX_EXPORTED_BOXES
from relviz.scene import Array, Relation, SceneGraph, Track
from relviz.views.xml_text import xml_text

_EAF_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
# A photo's relations last this long in the formats that need a length.
_PHOTO_MILLISECONDS = 1000


def to_coco(scene: SceneGraph, frame_times: Array) -> str:
    """An image for each frame that has a box, with COCO-VID's fields for a video. `relations` refer to `track_id`."""
    media, is_video = scene.media, scene.media.kind == "video"
    categories = {label: id for id, label in enumerate(dict.fromkeys(track.label for track in scene.objects), 1)}
    annotations: list[dict[str, Any]] = [
        {
            "id": id,
            "image_id": frame,
            "category_id": categories[track.label],
            "track_id": track.id,
            "bbox": box,
            "area": round(box[2] * box[3], 1),
            "iscrowd": 0,
            "score": round(float(track.score), 4),
        }
        for id, (frame, track, box) in enumerate(_boxes(scene, frame_times), 1)
    ]
    size = {"width": media.width, "height": media.height}
    images: list[dict[str, Any]] = [
        {"id": frame, "file_name": f"{Path(media.name).stem}/{frame:06}.jpg", **size, "video_id": 1, "frame_id": frame}
        for frame in dict.fromkeys(annotation["image_id"] for annotation in annotations)
    ]
    relations = [
        {key: record[key] for key in ("subject", "predicate", "object", "score", "start", "end")}
        for record in scene.to_dict()["relations"]
    ]
    record = {
        "info": {"description": f"relviz's objects and relations in {media.name}"},
        **({"videos": [{"id": 1, "name": media.name, **size, "fps": media.fps}]} if is_video else {}),
        "images": images if is_video else [{"id": 1, "file_name": media.name, **size}],
        "categories": [{"id": id, "name": label} for label, id in categories.items()],
        "annotations": annotations,
        "relations": relations,
    }
    return json.dumps(record)  # In ASCII, since pycocotools reads it in the system's encoding.


def to_mot(scene: SceneGraph, frame_times: Array) -> str:
    """MOTChallenge's rows, whose frames and ids count from 1."""
    return "".join(
        f"{frame},{track.id + 1},{x},{y},{width},{height},{track.score:.4f},-1,-1,-1\n"
        for frame, track, (x, y, width, height) in _boxes(scene, frame_times)
    )


def to_vtt(scene: SceneGraph) -> str:
    """A subtitle for each relation, in order of time."""
    cues = (
        f"\n{_timestamp(start)} --> {_timestamp(end)}\n{html.escape(' '.join(scene.describe(one).split()), False)}\n"
        for start, end, one in _spans(scene)
    )
    return "WEBVTT\n" + "".join(cues)


def to_eaf(scene: SceneGraph, source: Path | None) -> str:
    """A tier for each triplet, since the annotations of one tier must not overlap."""
    created = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", _EAF_SCHEMA, AUTHOR="relviz", DATE=created, FORMAT="3.0", VERSION="3.0")
    header = SubElement(root, "HEADER", TIME_UNITS="milliseconds")
    url = source.absolute().as_uri() if source else f"file:///{quote(scene.media.name, errors='replace')}"
    kind = mimetypes.guess_type(scene.media.name)[0] or "video/*"
    SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=url, RELATIVE_MEDIA_URL=f"./{scene.media.name}", MIME_TYPE=kind)
    order, spans = SubElement(root, "TIME_ORDER"), _spans(scene)
    slots = sorted((span[side], number, side) for number, span in enumerate(spans, 1) for side in (0, 1))
    for time, number, side in slots:
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{2 * number - 1 + side}", TIME_VALUE=str(time))
    tiers: dict[str, Element] = {}
    for number, (_, _, one) in enumerate(spans, 1):
        name = f"{scene.names[one.subject]} {one.predicate} {scene.names[one.object]}"
        if name not in tiers:
            people = {"PARTICIPANT": scene.names[one.subject], "ANNOTATOR": "relviz"}
            tiers[name] = SubElement(root, "TIER", people, TIER_ID=name, LINGUISTIC_TYPE_REF="relation")
        ends = {"TIME_SLOT_REF1": f"ts{2 * number - 1}", "TIME_SLOT_REF2": f"ts{2 * number}"}
        annotation = SubElement(
            SubElement(tiers[name], "ANNOTATION"), "ALIGNABLE_ANNOTATION", ends, ANNOTATION_ID=f"a{number}"
        )
        SubElement(annotation, "ANNOTATION_VALUE").text = scene.describe(one)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="relation", TIME_ALIGNABLE="true")
    return xml_text(root)


def _boxes(scene: SceneGraph, frame_times: Array) -> list[tuple[int, Track, list[float]]]:
    """Each object in each frame that shows it, by frame: its number from 1, the track, and [x, y, width, height]."""
    rows: list[tuple[int, Track, list[float]]] = []
    for track in scene.objects:
        first, last = np.searchsorted(frame_times, [track.times[0] - 0.01, track.times[-1] + 0.01])
        boxes = track.boxes_at(frame_times[first:last])
        boxes[:, 2:] -= boxes[:, :2]
        seen = np.flatnonzero(np.isfinite(boxes[:, 0]))
        if len(rows) + len(seen) > MAX_EXPORTED_BOXES:
            raise RelvizError(
                f"A box in every frame makes more than the limit of {MAX_EXPORTED_BOXES:,}: trim the video."
            )
        rows += [
            (int(first + row + 1), track, box) for row, box in zip(seen, boxes[seen].round(1).tolist(), strict=True)
        ]
    return sorted(rows, key=lambda row: row[0])


def _spans(scene: SceneGraph) -> list[tuple[int, int, Relation]]:
    """The relations in order of time, with a start and a later end in milliseconds."""
    least = 1 if scene.media.kind == "video" else _PHOTO_MILLISECONDS
    spans = [(start := round(1000 * r.start), max(round(1000 * r.end), start + least), r) for r in scene.relations]
    return sorted(spans, key=lambda span: span[0])


def _timestamp(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
