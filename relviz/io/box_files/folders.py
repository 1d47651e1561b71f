"""Which files of a folder may hold the boxes of a photo or a video."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.box_files.class_names import LISTS
from relviz.io.box_files.entries import NotBoxes
from relviz.io.box_files.names import entry_keys, media_keys, video_keys
from relviz.io.box_files.reading import BoxFile, read_file
from relviz.scene import Media

_SELF_NAMING_SUFFIXES = (".json", ".xml", ".csv", ".tsv")  # Their contents can say which media they are for.
_SUFFIXES = (*_SELF_NAMING_SUFFIXES, ".txt")


class Folder:
    """The box files in a folder and below it, as they were when it was listed."""

    def __init__(self, path: Path) -> None:
        self._folders: dict[Path, int] = {}
        self._files: list[Path] = []
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_video: dict[str, list[Path]] = defaultdict(list)
        self._by_contents: dict[tuple[str, ...], dict[str, list[Path]]] = {}
        for parent, folders, names in os.walk(path):
            self._folders[Path(parent)] = _modified(Path(parent))
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
            for file in sorted(Path(parent, name) for name in names if name[0] != "." and name not in LISTS):
                if file.suffix.lower() in _SUFFIXES:
                    self._files.append(file)
                    for key in entry_keys(file.stem):
                        self._by_name[key].append(file)
                    for key in set(video_keys(str(file.relative_to(path.parent).with_suffix("")))):
                        self._by_video[key].append(file)

    @property
    def changed(self) -> bool:
        return any(_modified(folder) != modified for folder, modified in self._folders.items())

    def files_for(self, media: Media) -> dict[BoxFile, bool]:
        """The files that may serve `media`, each with whether its own path names it.

        Results are always sought by their contents too, because two of them can be for media of the same name.
        """
        keys = media_keys(media.name)
        named = _read(next((self._by_name[key] for key in keys if key in self._by_name), []))
        if media.kind == "video" and not any(entry.sequence for file in named for entry in file.entries):
            named += _read(self._by_video.get(keys[0], []))
        index = self._index((".json",) if named else _SELF_NAMING_SUFFIXES)
        others = {path for key in keys for path in index.get(key, ())} - {file.path for file in named}
        return dict.fromkeys(named, True) | dict.fromkeys(_read(sorted(others)), False)

    def _index(self, suffixes: tuple[str, ...]) -> dict[str, list[Path]]:
        if suffixes not in self._by_contents:
            index = defaultdict(list)
            for path in (path for path in self._files if path.suffix.lower() in suffixes):
                for key in _keys_within(path, _modified(path)):
                    index[key].append(path)
            self._by_contents[suffixes] = index
        return self._by_contents[suffixes]


_listed: dict[Path, Folder] = {}


def listing(path: Path) -> Folder:
    """The folder that was asked for last is listed again only when a file has come or gone."""
    path = path.resolve()
    folder = _listed.get(path)
    if folder is None or folder.changed:
        folder = Folder(path)
        _listed.clear()
        _listed[path] = folder
    return folder


def _read(paths: list[Path]) -> list[BoxFile]:
    """Other files may share a name with the boxes, as a result's CSV of relations does."""
    files = []
    for path in paths:
        with suppress(NotBoxes):
            files.append(read_file(path))
    return files


@lru_cache(maxsize=100_000)
def _keys_within(path: Path, modified: int) -> frozenset[str]:
    try:
        file = read_file(path)
    except RelvizError:
        return frozenset()
    return frozenset(file.by_name.keys() | file.by_video.keys())


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
