"""Where relviz keeps things, and how it writes them."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel holds these folders inside the package, a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent
WEIGHTS = _ROOT / "weights"
ASSETS = _ROOT / "assets"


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
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.filename == str(scratch):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)
