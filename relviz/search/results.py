"""The results in a folder, each with its media and the analysis that is kept for it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from relviz.analysis import Analysis
from relviz.analysis_schema import read_header
from relviz.errors import RelvizError
from relviz.io.receipts import Receipt, analysis_path, file_digest, fingerprint, read_receipts
from relviz.io.tables import parse_json, read_text
from relviz.perception.vocabulary import EVERYDAY
from relviz.scene import SceneGraph, Track
from relviz.scene_schema import FORMAT

if TYPE_CHECKING:
    from relviz.pipeline import Detector


class Contents(NamedTuple):
    """The labels in an analysis, and those that were looked for."""

    labels: frozenset[str]
    looked_for: frozenset[str]


@dataclass(frozen=True, eq=False)
class SavedResult:
    """The scene graph at `path`, and the photo or video at `source` that it is about."""

    name: str
    path: Path
    source: Path
    receipt: Receipt | None = None

    @cached_property
    def has_moved(self) -> bool:
        return not self.source.is_file()

    def check(self) -> None:
        """Refuse a result whose media has other contents now. It is read only if its size or time has changed."""
        receipt = self.receipt
        if not receipt or not receipt.digest or self.has_moved or fingerprint(self.source) == receipt.fingerprint:
            return
        if file_digest(self.source) != receipt.digest:
            raise RelvizError(f"{self.source.name} has changed since it was analysed: run `relviz detect` again.")

    def contents(self, detector: Detector) -> Contents:
        """Much quicker than `analysis`, where that is kept."""
        with suppress(RelvizError, OSError):
            return _contents(self._analysis_file, fingerprint(self._analysis_file))
        analysis = self.analysis(detector)
        return Contents(frozenset(track.label for track in analysis.tracks), frozenset(analysis.looked_for))

    def analysis(self, detector: Detector, names: Sequence[str] = ()) -> Analysis:
        """The one that is kept. One that is missing or damaged is made again, around the scene graph's objects.

        With `names`, it is another one, for which those objects were looked for too.
        """
        path = self._path_for(names)
        with suppress(RelvizError):
            return Analysis.load(path)
        analysis = self._with_names(detector, names) if names else self._of_scene(detector)
        try:
            analysis.save(path)
        except OSError:  # A folder that is read-only can still be searched.
            return analysis
        return Analysis.load(path)

    def has_analysis(self, names: Sequence[str] = ()) -> bool:
        return self._path_for(names).is_file()

    @cached_property
    def _analysis_file(self) -> Path:
        """The file of the analysis. A scene graph that was corrected, or that has no receipt, has its own."""
        receipt, folder = self.receipt, self.path.parent
        written = receipt.files.get("json") if receipt and receipt.analysis else None
        if receipt and written and written.name == self.path.name and written.is_intact(folder, quickly=True):
            return analysis_path(folder, self.name, receipt.analysis)
        return analysis_path(folder, self.name, file_digest(self.path)[:16])

    def _path_for(self, names: Sequence[str]) -> Path:
        if not names:
            return self._analysis_file
        digest = hashlib.sha256(",".join(sorted(names)).encode()).hexdigest()[:8]
        return self._analysis_file.with_stem(f"{self._analysis_file.stem}-{digest}")

    def _of_scene(self, detector: Detector) -> Analysis:
        scene = SceneGraph.load(self.path)
        looked_for: tuple[str, ...] = ()
        with suppress(RelvizError):
            first = Analysis.load(
                analysis_path(self.path.parent, self.name, self.receipt.analysis if self.receipt else "")
            )
            # Renaming or dropping an object, or giving a verdict, changes no crop.
            if all(any(_same_boxes(track, other) for other in first.tracks) for track in scene.objects):
                return replace(first, tracks=scene.objects)
            looked_for = first.looked_for
        analysis = detector.analyze(self._media(), tracks=scene.objects, start=scene.start, end=scene.end)
        return replace(analysis, looked_for=looked_for)

    def _with_names(self, detector: Detector, names: Sequence[str]) -> Analysis:
        source, first = self._media(), self.analysis(detector)
        more, (start, end) = set(EVERYDAY) <= set(first.looked_for), first.trim
        built_in = {*detector.perceiver.detector.classes, *(EVERYDAY if more else ())}
        typed = [name for name in first.looked_for if name not in built_in]
        return detector.analyze(source, objects=[*typed, *names], more_objects=more, start=start, end=end)

    def _media(self) -> Path:
        if self.has_moved:
            raise RelvizError(f"It has to be analysed, but {self.source} has moved or is gone.")
        return self.source


def results_in(folder: Path, on_problem: Callable[[str], None], superseded: bool = False) -> list[SavedResult]:
    """The scene graphs directly in a folder. Their media is where a receipt says, or else beside them.

    `superseded` adds corrected ones that a later run has put a new result beside.
    """
    receipts, found = read_receipts(folder), []
    current = {receipt.files["json"].name: name for name, receipt in receipts.items() if "json" in receipt.files}
    exported = {file.name for receipt in receipts.values() for file in receipt.files.values()} - current.keys()
    for path in sorted(folder.glob("[!.]*.json")):
        if path.name in exported:
            continue
        name = current.get(path.name, path.stem)
        receipt = receipts.get(name)
        try:
            if receipt and path.name in current:
                found.append(SavedResult(name, path, _located(Path(receipt.source), folder), receipt))
            elif (superseded or not receipt) and (media := _media_name(path)):
                source = Path(receipt.source) if receipt else folder / media
                found.append(SavedResult(name, path, _located(source, folder), receipt))
        except RelvizError as error:
            on_problem(f"{path.name} was passed over. {error}")
    return found


def library_results(folder: Path, on_problem: Callable[[str], None] = lambda problem: None) -> list[SavedResult]:
    """`results_in` a folder that is to be searched, which is refused if it has none."""
    if found := results_in(folder, on_problem):
        return found
    raise RelvizError(f"{folder} holds no results: give the `--out` folder of `relviz detect`.")


def _located(source: Path, folder: Path) -> Path:
    """Media that was moved together with its results is found beside them."""
    return source if source.is_file() or not (folder / source.name).is_file() else folder / source.name


def _media_name(path: Path) -> str:
    """The name of the photo or video that a scene graph is about. It is empty for JSON of another kind."""
    data = parse_json(read_text(path), path.name)
    is_scene = isinstance(data, dict) and data.get("format") == FORMAT
    return Path(SceneGraph.from_dict(data, path.name).media.name).name if is_scene else ""


def _same_boxes(saved: Track, exact: Track) -> bool:
    """Whether the two differ by no more than a scene graph rounds its boxes and times."""
    if saved.id != exact.id or saved.boxes.shape != exact.boxes.shape:
        return False
    return np.allclose(saved.boxes, exact.boxes, 0, 0.06) and np.allclose(saved.times, exact.times, 0, 1e-3)


@lru_cache(maxsize=20_000)
def _contents(path: Path, fingerprint: str) -> Contents:
    header = read_header(path)
    return Contents(frozenset(track.label for track in header.tracks), _shared(header.looked_for))


@lru_cache(maxsize=64)
def _shared(names: tuple[str, ...]) -> frozenset[str]:
    """One set for all the analyses that looked for the same names."""
    return frozenset(names)
