"""A folder of results: which input each name belongs to, and what has been written for it."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.files import replacing

_VERSION = 1
_LEDGER = ".relviz"
_LONGEST_NAME = 200  # bytes, which leaves room for the suffixes


@dataclass(frozen=True)
class Receipt:
    """What was made of `source`: `files` maps a kind of export to its name and size, all made under one `stamp`."""

    source: str
    stamp: str = ""
    files: dict[str, tuple[str, int]] = field(default_factory=dict)
    version: int = _VERSION


@dataclass(frozen=True)
class Output:
    """The results of `source` are the files in `folder` whose names begin with `name`."""

    source: Path
    folder: Path
    name: str

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.name}{suffix}"

    def finished(self, stamp: str) -> dict[str, Path]:
        """The exports, by kind, that were made under `stamp` and are still whole."""
        receipt = _read(self._receipt)
        if receipt is None or (receipt.source, receipt.stamp) != (str(self.source), stamp):
            return {}
        paths = {kind: (self.folder / name, size) for kind, (name, size) in receipt.files.items()}
        return {kind: path for kind, (path, size) in paths.items() if path.is_file() and path.stat().st_size == size}

    def record(self, stamp: str, paths: dict[str, Path]) -> None:
        receipt = Receipt(
            str(self.source), stamp, {kind: (path.name, path.stat().st_size) for kind, path in paths.items()}
        )
        with replacing(self._receipt) as scratch:
            scratch.write_text(json.dumps(asdict(receipt)))

    @property
    def _receipt(self) -> Path:
        return self.folder / _LEDGER / f"{self.name}.receipt"


def assign(sources: Sequence[Path], folder: Path, keep: Sequence[Path] = ()) -> list[Output]:
    """Name the results of each absolute path: by its stem if no other input has that, in this run or an earlier one.

    An input keeps the name that it had. No name is given that would overwrite one of `keep`, or a stranger's file.
    """
    try:
        (folder / _LEDGER).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RelvizError(f"The results cannot go into {folder}: {error.strerror}.") from error
    receipts = {path.stem: _read(path) for path in (folder / _LEDGER).glob("*.receipt")}
    owners = {name: Path(receipt.source) for name, receipt in receipts.items() if receipt}
    names = {source: name for name, source in owners.items() if folder / f"{name}.json" not in keep}
    taken = {name.casefold() for name, source in owners.items() if source.exists()}

    def free(name: str) -> bool:
        if name.casefold() in taken or len(os.fsencode(name)) > _LONGEST_NAME:
            return False
        paths = [folder / f"{name}{suffix}" for suffix in (".json", ".csv", ".graphml", ".html")]
        foreign = name not in receipts and any(path.exists() for path in paths) and not _is_scene(paths[0])
        return not foreign and not any(path in keep for path in paths)

    for level in range(5):
        wishes = {source: _names(source)[level] for source in sources if source not in names}
        demand = Counter(name.casefold() for name in wishes.values())
        granted = {
            source: name
            for source, name in wishes.items()
            if level == 4 or (demand[name.casefold()] == 1 and free(name))
        }
        names |= granted
        taken |= {name.casefold() for name in granted.values()}
    return [Output(source, folder, names[source]) for source in sources]


def _names(source: Path) -> tuple[str, ...]:
    parent, digest = source.parent.name, hashlib.sha256(os.fsencode(source)).hexdigest()[:10]
    return (
        source.stem,
        source.name,
        f"{parent}-{source.stem}",
        f"{parent}-{source.name}",
        f"{source.stem[:40]}-{digest}",
    )


def _is_scene(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"relviz"' in file.read(40)


def _read(path: Path) -> Receipt | None:
    """A receipt that is missing, damaged or of another version only means that the work is done again."""
    try:
        receipt = Receipt(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return receipt if receipt.version == _VERSION else None
