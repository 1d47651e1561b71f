"""Where relviz keeps things, and how it writes them."""

import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel holds these folders inside the package, a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent
WEIGHTS = _ROOT / "weights"
ASSETS = _ROOT / "assets"

_SCRATCH = re.compile(r"\.[0-9a-f]{32}")
_LOCK = ".relviz-lock"


def shipped_checkpoints() -> list[str]:
    """The names of the video and photo checkpoints that come with relviz."""
    return sorted(path.parent.name for kind in ("video", "photo") for path in WEIGHTS.glob(f"{kind}*/config.json"))


def cache_folder() -> Path:
    """The folder for features and embeddings that can be computed again."""
    return Path(os.environ.get("RELVIZ_CACHE") or Path.home() / ".cache" / "relviz")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds, so that no half-written file is left."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stem = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with _in_use(stem, path.suffix) as scratch:
            yield scratch
            scratch.replace(path)
    except OSError as error:
        if str(error.filename).startswith(str(stem)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a private folder in `parent`. It is removed after the block or, if the process is killed, by the next."""
    with _in_use(parent / f".{uuid.uuid4().hex}") as folder:
        folder.mkdir(mode=0o700)
        yield folder


def locked(path: Path, wait: bool = True) -> AbstractContextManager[object]:
    """A lock between processes, which the system frees when its holder dies."""
    from filelock import FileLock  # It takes long to import.

    return FileLock(path, timeout=-1 if wait else 0)


def remove_abandoned(folder: Path, suffixes: Collection[str] = ()) -> None:
    """Remove the scratch files that killed processes left: each has a lock that nobody holds.

    Those that end in one of `suffixes` are removed even if they have no lock.
    """
    found = [path for path in folder.glob(".*") if _SCRATCH.fullmatch(path.stem)]
    for stem in {path.stem for path in found if path.suffix in (_LOCK, *suffixes)}:
        lock = folder / f"{stem}{_LOCK}"
        with suppress(OSError):  # It is in use, or another user's.
            with locked(lock, wait=False):
                for path in found:
                    if path.stem == stem and path != lock:
                        _remove(path)
            lock.unlink()


_remove_abandoned_once = lru_cache(256)(remove_abandoned)


@contextmanager
def _in_use(stem: Path, suffix: str = "") -> Iterator[Path]:
    """A scratch path, with a lock beside it that tells other processes to leave it alone."""
    _remove_abandoned_once(stem.parent)
    scratch, lock = stem.with_suffix(suffix), stem.with_suffix(_LOCK)
    try:
        with locked(lock):
            try:
                yield scratch
            finally:
                _remove(scratch)
    finally:
        with suppress(OSError):
            lock.unlink()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
