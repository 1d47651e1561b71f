"""What a visitor's files are, and whether they belong together.

The `source` is a photo or a video. Its `attachment` is a saved scene graph or a file of boxes.
"""

import threading
import unicodedata
from pathlib import Path
from typing import Any

from relviz.errors import RelvizError
from relviz.io.box_files import read_tracks
from relviz.io.media import Photo, Video, check_media, open_media
from relviz.io.media.photo import has_photo_header
from relviz.io.tables import parse_json, read_text
from relviz.limits import MAX_FILE_BYTES, MAX_TEXT_BYTES
from relviz.scene import Media, SceneGraph
from relviz.scene_schema import FORMAT

ATTACHMENT_SUFFIXES = (".json", ".txt", ".csv", ".tsv", ".xml")
MAX_BYTES = {"source": MAX_FILE_BYTES, "attachment": MAX_TEXT_BYTES}

_opening = threading.Semaphore(2)  # Opening decodes a photo, and does not wait for the models' queue.


def safe_name(name: str) -> str:
    """`name` as one step of a path, short enough for any file system."""
    name = "".join("_" if letter in "/\\:" or letter < " " else letter for letter in name)
    return name.encode(errors="replace")[-200:].decode(errors="ignore").strip(". ") or "upload"


def check_before_queue(source: Path, start: float | None, end: float | None) -> None:
    """Refuse what is plainly bad or past a limit. A photo's pixels take much memory, so they wait for their turn."""
    if not has_photo_header(source):
        check_media(source, start, end)


def saved_scene(attachment: Path | None) -> SceneGraph | None:
    """The scene graph in an attachment, or None if it holds boxes in another format."""
    if attachment is None or attachment.suffix.lower() != ".json":
        return None
    data = parse_json(read_text(attachment), attachment.name)
    is_scene = isinstance(data, dict) and data.get("format") == FORMAT
    return SceneGraph.from_dict(data, attachment.name) if is_scene else None


def describe(source: Path | None, attachment: Path | None) -> dict[str, Any]:
    """What the page needs to know before it takes these files. A file that cannot be read is refused.

    `conflict` says why the attachment may belong to other media, and `fits` whether it could be used all the same.
    """
    with _opening:
        opened, saved = open_media(source) if source else None, saved_scene(attachment)
        conflict = _misfit(attachment, saved, opened) if attachment and opened else None
    fits = conflict is None
    if fits and attachment and saved and opened:
        conflict = _other_origin(attachment.name, saved.media, opened.media)
    return {
        "kind": opened.media.kind if opened else None,
        "conflict": conflict,
        "fits": fits,
        "saved": saved and {"hasRelations": bool(saved.relations), "form": _form(saved)},
    }


def _misfit(attachment: Path, saved: SceneGraph | None, opened: Photo | Video) -> str | None:
    if saved and not saved.objects:
        return None
    try:
        read_tracks(attachment, opened)
    except RelvizError as error:
        return str(error)
    return None


def _other_origin(name: str, saved: Media, given: Media) -> str | None:
    """A converted copy has another extension, and macOS stores an accent apart from its letter."""
    if len({unicodedata.normalize("NFC", Path(safe_name(one.name)).stem).casefold() for one in (saved, given)}) > 1:
        return f"{name} was made from {saved.name}, not from {given.name}."
    if saved.duration and abs(saved.duration - given.duration) > 0.5:
        return f"{name} was made from a video of {saved.duration:.1f} s, and {given.name} lasts {given.duration:.1f} s."
    return None


def _form(saved: SceneGraph) -> dict[str, str]:
    """The fields of the page's form that asked for this scene graph. A scene graph of boxes alone has no words."""
    trim = {"start": saved.start, "end": saved.end}
    form = {name: "" if time is None else f"{time:.3f}".rstrip("0").rstrip(".") for name, time in trim.items()}
    entries = dict.fromkeys(reading.entry for reading in saved.readings)
    words = entries or saved.predicates or dict.fromkeys(relation.predicate for relation in saved.relations)
    return form | ({"predicates": ", ".join(words) if saved.typed else ""} if words else {})
