"""The feature cache: analyses of training media, kept on disk so that pixels are read once."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from relviz.analysis import Analysis
from relviz.io.files import cache_folder

_VERSION = 3


def cached(media: Path, settings: str, analyze: Callable[[], Analysis]) -> Analysis:
    """What `analyze` returns, computed once for these bytes of `media` and these `settings`."""
    with media.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(f"{_VERSION} {settings}".encode())
    path = cache_folder() / "features" / f"{digest.hexdigest()}.npz"
    if not path.exists():
        analyze().save(path)
    return Analysis.load(path)
