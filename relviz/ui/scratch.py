"""Temporary folders that are deleted even if their process is killed: by the next process that makes one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "relviz-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private, empty folder. Its process holds a lock beside it, which the system frees when the process dies."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # "files" is made once the lock is held. A lock in use, or another user's folder, raises an OSError.
        with suppress(OSError):
            if not other.is_symlink() and (other / "files").is_dir():
                with FileLock(other / "lock", timeout=0):
                    pass
                shutil.rmtree(other)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as own,
        FileLock(Path(own, "lock")),
    ):
        (folder := Path(own, "files")).mkdir()
        yield folder
