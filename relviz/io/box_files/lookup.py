"""Find the one entry that is meant for a photo or a video, or say why there is none."""

import re
from array import array
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.box_files.entries import Entry
from relviz.io.box_files.folders import listing
from relviz.io.box_files.names import frame_number, is_bare_frame, is_media, media_keys, path_parts, stem
from relviz.io.box_files.reading import BoxFile, read_given
from relviz.scene import Media

_NAMELESS = "image"  # what a picture from memory is called


def find_entry(path: Path, media: Media, source: Path | None) -> tuple[Entry, str]:
    """The entry for `media` in a file or a folder, and the name of the file or the folder that it came from.

    `source` is where the media lies. Its folders tell apart entries of the same file name.
    """
    files = listing(path).files_for(media) if path.is_dir() else {read_given(path): True}
    found = [(entry, file) for file, meant in files.items() for entry in _entries(file, media, meant, path.is_dir())]
    exports = {file.path.with_suffix(end) for entry, file in found if entry.scene for end in (".coco.json", ".mot.txt")}
    found = [(entry, file) for entry, file in found if file.path not in exports]  # They only repeat their result.
    if media.kind == "video" and not any(entry.sequence for entry, _ in found):
        frames = [frame for file, meant in files.items() for frame in _frames(file, media, meant, path.is_dir())]
        if frames:
            return _joined(frames, path.name), path.name
    if any(entry.scene and file.path == path.resolve() / f"{Path(media.name).stem}.json" for entry, file in found):
        source = None  # The first result of a name says nothing of its folder, so it may be from any.
    ranks = [_rank(entry, file, media, source) for entry, file in found]
    best = [pair for pair, rank in zip(found, ranks, strict=True) if rank == max(ranks)]
    if len(best) == 1:
        return best[0][0], best[0][1].path.name
    if best:
        names = dict.fromkeys(file.path.name if path.is_dir() else entry.name for entry, file in best[:3])
        raise RelvizError(
            f"{path.name} has {len(best)} entries for {media.name} ({', '.join(names)}), and needs exactly one."
        )
    raise RelvizError(f"{path.name} has no entries for {media.name}: {_advice(path, files, media)}.")


def _entries(file: BoxFile, media: Media, meant: bool, in_folder: bool) -> list[Entry]:
    """Those with the media's name, or else the only one of a file that is `meant` for it and names no other."""
    keys = media_keys(media.name)
    if named := next((file.by_name[key] for key in keys if key in file.by_name), None):
        return named
    if not meant or len(file.entries) != 1:
        return []
    # Media are often renamed after they were labelled, and a result also serves a copy of its media.
    (entry,), renamed = file.entries, stem(file.path.stem) == keys[0] or media.name == _NAMELESS
    return [entry] if not entry.name or renamed or (entry.scene and not in_folder) else []


def _rank(entry: Entry, file: BoxFile, media: Media, source: Path | None) -> tuple[bool, bool, list[bool]]:
    """Whether the kind agrees, whether the suffix does, and which of the media's folders are named, nearest first."""
    name = path_parts(entry.name or file.path.stem)[-1]
    place = "/".join(path_parts(f"{file.path.absolute().with_suffix('')}/{entry.name}"))
    folders = path_parts(str(source.absolute()))[-2::-1] if source else []
    named = [bool(re.search(rf"(?<![^\W_]){re.escape(folder)}(?![^\W_])", place)) for folder in folders[:4]]
    other_suffix = is_media(name) and name != path_parts(media.name)[-1]
    return entry.sequence == (media.kind == "video"), not other_suffix, named


def _frames(file: BoxFile, media: Media, meant: bool, in_folder: bool) -> list[tuple[int, Entry]]:
    """The pictures of a file that are frames of the video, each with its number."""
    pictures = file.by_video.get(stem(media.name), [])
    if not pictures and meant and not any(entry.video or entry.sequence for entry in file.entries):
        if len(file.entries) == 1 and in_folder and stem(file.path.stem) != stem(media.name):
            number = frame_number(file.path.stem)
            return [] if number is None else [(number, file.entries[0])]
        tracked = any(any(entry.ids) for entry in file.entries)
        if all(
            entry.frame is not None or (entry.name and (tracked or is_bare_frame(entry.name))) for entry in file.entries
        ):
            pictures = file.entries
    numbers = (frame_number(entry.name) if entry.frame is None else entry.frame for entry in pictures)
    return [
        (place if number is None else number, entry)
        for place, (number, entry) in enumerate(zip(numbers, pictures, strict=True))
    ]


def _joined(frames: list[tuple[int, Entry]], name: str) -> Entry:
    """One sequence from its frames."""
    numbers, sizes = [number for number, _ in frames], {entry.size for _, entry in frames if entry.size}
    if len(set(numbers)) < len(numbers) or len(sizes) > 1:
        raise RelvizError(f"{name} has frames of the same number or of several sizes, which cannot be one video's.")
    first = min(*numbers, *(entry.first_frame for _, entry in frames))
    video = Entry(size=next(iter(sizes), None), sequence=True, first_frame=first)
    for number, entry in frames:
        table = entry.table.copy()
        table[:, 0] = number
        video.numbers += array("f", table.tobytes())
        video.ids += entry.ids
        video.labels += entry.labels
    return video


def _advice(path: Path, files: dict[BoxFile, bool], media: Media) -> str:
    own = Path(media.name).stem
    if path.is_dir():
        return f"it needs a readable file that names it, or one called {own}" + (
            f", or the video's files in a folder called {own}" if media.kind == "video" else ""
        )
    first, *others = next(iter(files)).entries
    if others:
        return f"its boxes are for others, such as {(first.video or first.name)[-80:]}"
    return f"its boxes are for {first.name[-80:]}, and if that is the same, call it {own}{path.suffix}"
