"""The record, in a results folder, of which input a result belongs to and which files relviz wrote for it."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from relviz.errors import RelvizError
from relviz.io.files import replacing

LEDGER = ".relviz"
_VERSION = 2


@dataclass(frozen=True)
class WrittenFile:
    """A file as relviz left it. `basis` is the digest of the JSON that an export was made from.

    Receipts of version 1 have no `digest`, and their `modified` time, in nanoseconds, is the latest that it can be.
    """

    name: str
    size: int
    modified: int
    digest: str = ""
    basis: str = ""

    def is_intact(self, folder: Path, quickly: bool = False) -> bool:
        """Whether the file is there with the same contents. `quickly` trusts an unchanged size and time."""
        path = folder / self.name
        if path.is_symlink() or not path.is_file() or (status := path.stat()).st_size != self.size:
            return False
        if not self.digest:
            return status.st_mtime_ns <= self.modified
        return (quickly and status.st_mtime_ns == self.modified) or file_digest(path) == self.digest


@dataclass(frozen=True)
class Receipt:
    """What was made of the input at `source`, whose contents had `digest`: `files` by kind, all under one `stamp`.

    The `stamp` is a digest of the settings and the input, so results with another one are out of date.
    `analysis` is the key of the analysis that they were scored from, and `fingerprint` the input's at that time.
    """

    source: str
    digest: str = ""
    stamp: str = ""
    files: dict[str, WrittenFile] = field(default_factory=dict)
    version: int = _VERSION
    analysis: str = ""
    fingerprint: str = ""


def fingerprint(path: Path) -> str:
    """A file's size and time, which tell of most changes without reading it."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def analysis_path(folder: Path, name: str, key: str) -> Path:
    """Where a result's analysis is kept. `key` is a digest of all that decides the analysis."""
    return folder / LEDGER / f"{name}.analyses" / f"{key}.npz"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_receipts(folder: Path) -> dict[str, Receipt]:
    """A results folder's receipts, by the name of their results."""
    names = sorted(path.stem for path in (folder / LEDGER).glob("*.receipt"))
    return {name: receipt for name in names if (receipt := read_receipt(folder, name))}


def read_receipt(folder: Path, name: str) -> Receipt | None:
    """None if it is missing or damaged. The files that it listed then count as somebody else's."""
    path = _path(folder, name)
    try:
        record = json.loads(path.read_bytes())
        if record["version"] > _VERSION:
            raise RelvizError(f"{folder} was written by a newer relviz: upgrade, or choose another folder.")
        if record["version"] == 1:  # It was saved right after its files, and lists their names and sizes.
            files = {
                kind: WrittenFile(file, size, path.stat().st_mtime_ns) for kind, (file, size) in record["files"].items()
            }
            receipt = Receipt(record["source"], files=files)
        else:
            receipt = Receipt(
                **record | {"files": {kind: WrittenFile(**file) for kind, file in record["files"].items()}}
            )
        names = [receipt.analysis, *(file.name for file in receipt.files.values())]
        return receipt if all(Path(name).name == name for name in names) else None
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None


def write_receipt(folder: Path, name: str, receipt: Receipt) -> None:
    with replacing(_path(folder, name)) as scratch:
        scratch.write_text(json.dumps(asdict(receipt)))


def _path(folder: Path, name: str) -> Path:
    return folder / LEDGER / f"{name}.receipt"
