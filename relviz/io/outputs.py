"""A folder of results. relviz replaces only a file that it wrote itself, unchanged since, for the same input."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.files import locked, remove_abandoned, scratch_folder
from relviz.io.receipts import (
    LEDGER,
    Receipt,
    WrittenFile,
    analysis_path,
    file_digest,
    fingerprint,
    read_receipt,
    read_receipts,
    write_receipt,
)

_SUFFIXES = (
    ".json",
    ".csv",
    ".graphml",
    ".coco.json",
    ".mot.txt",
    ".vtt",
    ".eaf",
    ".html",
    ".overlay.png",
    ".overlay.mp4",
)
_LONGEST_NAME = 200  # bytes, which leaves room for the suffixes
_NAME_CHOICES = 5  # how many `_candidate_names` gives


@dataclass(frozen=True)
class Output:
    """The results of `source` are files in `folder` whose names begin with `name`.

    `inputs` are the names of the files in `folder` that this run reads. They are never replaced.
    """

    source: Path
    folder: Path
    name: str
    inputs: frozenset[str] = frozenset()

    def finished(self, stamp: str) -> dict[str, Path]:
        """The files, by kind, that were made under `stamp`: the JSON, edited or not, and the exports made from it."""
        receipt = self._receipt()
        if receipt is None or receipt.stamp != stamp:
            return {}
        paths = {kind: path for kind, file in receipt.files.items() if (path := self.folder / file.name).is_file()}
        if "json" not in paths:
            return {}
        basis = file_digest(paths["json"])
        return {kind: path for kind, path in paths.items() if kind == "json" or receipt.files[kind].basis == basis}

    def kept(self) -> list[str]:
        """The files under the results' names that somebody else wrote or has changed."""
        receipt = self._receipt()
        written = receipt.files.values() if receipt else ()
        stems = {self.name} | ({self.source.stem} if not read_receipt(self.folder, self.source.stem) else set())
        names = {file.name for file in written}.union(*(_present(self.folder, stem) for stem in stems))
        intact = {file.name for file in written if file.is_intact(self.folder, quickly=True)}
        return sorted(name for name in names - intact if os.path.lexists(self.folder / name))

    def analysis_path(self, key: str) -> Path:
        return analysis_path(self.folder, self.name, key)

    def scratch(self) -> AbstractContextManager[Path]:
        """A folder in which to make a file for `add_scene` or `add_export`."""
        return scratch_folder(self.folder / LEDGER)

    def add_scene(self, made: Path, stamp: str, analysis: str = "") -> tuple[Output, Path]:
        """Move a new JSON into place, and remove what it outdates. `analysis` is the key of the one behind it.

        It returns the output, which has another name if another run has meanwhile taken this one, and the JSON's path.
        """
        receipt = Receipt(
            str(self.source), file_digest(self.source), stamp, analysis=analysis, fingerprint=fingerprint(self.source)
        )
        with self._lock():
            output = next(output for output in self._alternatives() if output._receipt() or output._is_vacant())
            old = output._receipt()
            for file in old.files.values() if old else ():
                output._discard(file)
            for path in output.analysis_path(analysis).parent.glob("[!.]*.npz"):
                if not path.name.startswith(analysis):
                    path.unlink(missing_ok=True)
            return output, output._place(made, "json", output.name, ".json", receipt)

    def add_export(self, made: Path, kind: str, suffix: str, stamp: str) -> None:
        """Move a file that was made from the JSON of `stamp` into place beside it."""
        with self._lock():
            receipt = self._receipt()
            if receipt is None or receipt.stamp != stamp:
                raise RelvizError(f"{self.source.name} was meanwhile done by another run, with other settings.")
            if kind in receipt.files:
                self._discard(receipt.files[kind])
            scene = self.folder / receipt.files["json"].name
            self._place(made, kind, scene.stem, suffix, receipt, file_digest(scene))

    def _place(self, made: Path, kind: str, stem: str, suffix: str, receipt: Receipt, basis: str = "") -> Path:
        paths = (self.folder / f"{numbered}{suffix}" for numbered in _numbered(stem))
        path, status = next(path for path in paths if not os.path.lexists(path)), made.stat()
        written = WrittenFile(path.name, status.st_size, status.st_mtime_ns, file_digest(made), basis)
        # The receipt comes first: if the process dies between the two, the file is missing rather than a stranger's.
        write_receipt(self.folder, self.name, replace(receipt, files=receipt.files | {kind: written}))
        return made.rename(path)

    def _discard(self, file: WrittenFile) -> None:
        if file.name in self.inputs or not file.is_intact(self.folder):
            return
        path = self.folder / file.name
        if file.digest or path.suffix not in (".json", ".csv"):
            path.unlink()
        else:  # Its size and time could hide an edit.
            path.replace(self.folder / LEDGER / f"{file.name}.replaced")

    def _receipt(self) -> Receipt | None:
        receipt = read_receipt(self.folder, self.name)
        return receipt if receipt and receipt.source == str(self.source) else None

    def _is_vacant(self) -> bool:
        return not _holds_name(read_receipt(self.folder, self.name), self.folder)

    def _alternatives(self) -> Iterable[Output]:
        names = _candidate_names(self.source)
        return (replace(self, name=name) for name in chain([self.name], filter(_fits, names), _numbered(names[-1])))

    def _lock(self) -> AbstractContextManager[object]:
        return locked(self.folder / LEDGER / "lock")


def assign(sources: Sequence[Path], folder: Path, also_read: Sequence[Path] = ()) -> list[Output]:
    """Name the results of each absolute path: by its stem if no other input has that, in this run or an earlier one.

    An input keeps the name that it had, also after it has moved. A new one gets no name that a file already has.
    """
    try:
        (folder / LEDGER).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RelvizError(f"The results cannot go into {folder}: {error.strerror}.") from error
    remove_abandoned(folder, [Path(f"a{suffix}").suffix for suffix in _SUFFIXES])
    remove_abandoned(folder / LEDGER, [".receipt"])
    receipts = _follow_moves(read_receipts(folder), sources, folder)
    names = {Path(receipt.source): name for name, receipt in receipts.items()}
    taken = {name.casefold() for name, receipt in receipts.items() if _holds_name(receipt, folder)}
    taken |= {names[source].casefold() for source in sources if source in names}

    def free(name: str) -> bool:
        return name.casefold() not in taken and _fits(name) and not _present(folder, name)

    for level in range(_NAME_CHOICES):
        wanted = {source: _candidate_names(source)[level] for source in sources if source not in names}
        demand = Counter(name.casefold() for name in wanted.values())
        granted = {
            source: name
            for source, name in wanted.items()
            if level == _NAME_CHOICES - 1 or (demand[name.casefold()] == 1 and free(name))
        }
        names |= granted
        taken |= {name.casefold() for name in granted.values()}
    inputs = frozenset(path.name for path in map(Path.resolve, (*sources, *also_read)) if path.parent == folder)
    return [Output(source, folder, names[source], inputs) for source in sources]


def overlays(folder: Path) -> set[Path]:
    """The overlays that relviz drew into a folder."""
    files = (receipt.files.get("overlay") for receipt in read_receipts(folder).values())
    return {folder / file.name for file in files if file and file.is_intact(folder, quickly=True)}


def _follow_moves(receipts: dict[str, Receipt], sources: Sequence[Path], folder: Path) -> dict[str, Receipt]:
    """Hand the receipt of an input that is gone to a new one with the same name and contents."""
    gone = {
        (Path(receipt.source).name, receipt.digest): name
        for name, receipt in receipts.items()
        if not os.path.lexists(receipt.source)
    }
    known, lost = {receipt.source for receipt in receipts.values()}, {name for name, _ in gone}
    for source in sources:
        if source.name in lost and str(source) not in known and source.is_file() and os.access(source, os.R_OK):
            key = source.name, file_digest(source)
            with locked(folder / LEDGER / "lock"):
                if key in gone and read_receipt(folder, name := gone.pop(key)) == receipts[name]:
                    receipts[name] = replace(receipts[name], source=str(source))
                    write_receipt(folder, name, receipts[name])
    return receipts


def _holds_name(receipt: Receipt | None, folder: Path) -> bool:
    """A name stays with an input for as long as the input or any of its results exists."""
    paths = [Path(receipt.source), *(folder / file.name for file in receipt.files.values())] if receipt else []
    return any(map(os.path.lexists, paths))


def _present(folder: Path, name: str) -> list[str]:
    return [name + suffix for suffix in _SUFFIXES if os.path.lexists(folder / (name + suffix))]


def _fits(name: str) -> bool:
    return len(os.fsencode(name)) <= _LONGEST_NAME


def _candidate_names(source: Path) -> tuple[str, ...]:
    """Names for the results of `source`, the plainest first. The last is unique to its path."""
    parent, digest = source.parent.name, hashlib.sha256(os.fsencode(source)).hexdigest()[:10]
    return (
        source.stem,
        source.name,
        f"{parent}-{source.stem}",
        f"{parent}-{source.name}",
        f"{source.stem[:40]}-{digest}",
    )


def _numbered(name: str) -> Iterable[str]:
    """NAME, NAME.new, NAME.new2 and so on without end."""
    return chain([name], (f"{name}.new{number}" for number in chain([""], count(2))))
