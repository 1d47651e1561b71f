"""Analysis on ZeroGPU, which lends a Space a GPU for one call at a time, out of the visitor's daily quota."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relviz.analysis import Analysis, Progress
from relviz.errors import RelvizError
from relviz.io.media import Video, open_media
from relviz.limits import MAX_ZERO_GPU_SECONDS

if TYPE_CHECKING:
    from relviz.pipeline import Detector

# Allowances, since nothing was timed on ZeroGPU. The first is for starting CUDA, moving the weights and one picture.
_START_SECONDS = 10
_MODEL_SECONDS_PER_SECOND = 0.25
# Decoding and optical flow run on the CPU, and grow with the frames and their size.
_SECONDS_PER_FRAME, _SECONDS_PER_MEGAPIXEL = 0.005, 0.005
_NAMING_FACTOR = 1.5


class ZeroGpu:
    """The methods of `Detector` that need a GPU. They run in another process, which `progress` cannot reach.

    It loads the models at once, as ZeroGPU wants them before the app starts.
    """

    def __init__(self, load: Callable[[], Detector]) -> None:
        import spaces  # ZeroGPU installs it. It must come before any use of CUDA, which it emulates while models load.

        self.detector = load()
        self._on_gpu = spaces.GPU(self._work, duration=lambda seconds, *_: seconds)

    def analyze(self, source: Path, *, progress: Progress, **options: Any) -> Analysis:
        naming = bool(options.get("objects") or options.get("more_objects"))
        seconds = gpu_seconds(source, options.get("start"), options.get("end"), naming)
        if naming:
            _download_finder()
        return self._call(seconds, type(self.detector).analyze, source, **options)

    def add_object(self, analysis: Analysis, source: Path, *, progress: Progress, **options: Any) -> Analysis:
        seconds = gpu_seconds(source, *analysis.trim, naming=True)  # The object may be followed through all of it.
        _download_finder()
        return self._call(seconds, type(self.detector).add_object, analysis, source, **options)

    def move_box(self, *arguments: Any, progress: Progress, **options: Any) -> Analysis:
        return self._call(_START_SECONDS, type(self.detector).move_box, *arguments, **options)

    def _call(self, seconds: int, method: Callable[..., Analysis], *arguments: Any, **options: Any) -> Analysis:
        """This must run within a Gradio event, whose request tells ZeroGPU whose quota to spend.

        `method` is unbound, since all that goes to the worker is pickled, and the worker has the models already.
        """
        from spaces.zero.errors import ZeroGPUClientError, ZeroGPUTaskAborted

        try:
            result = self._on_gpu(seconds, method, arguments, options)
        except (ZeroGPUClientError, ZeroGPUTaskAborted) as error:
            raise RelvizError(f"{error.detail['title']}: {_as_text(error.detail['message'])}") from error
        if isinstance(result, RelvizError):
            raise result
        return result

    def _work(
        self, seconds: int, method: Callable[..., Analysis], arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> Analysis | RelvizError:
        """A `RelvizError` is returned, since ZeroGPU passes on only the class of one that is raised."""
        try:
            return method(self.detector, *arguments, **options)
        except RelvizError as error:
            return error


def gpu_seconds(source: Path, start: float | None, end: float | None, naming: bool) -> int:
    """The time to ask for. A video that needs more than a visitor with no account has in a day is refused."""
    factor, opened = _NAMING_FACTOR if naming else 1, open_media(source)
    if not isinstance(opened, Video):
        return math.ceil(_START_SECONDS * factor)
    media, times = opened.media, opened.times_between(start, end)
    length = float(times[-1] - times[0])
    per_frame = _SECONDS_PER_FRAME + _SECONDS_PER_MEGAPIXEL * media.width * media.height / 1e6
    work = len(times) * per_frame + length * _MODEL_SECONDS_PER_SECOND * factor
    if work > (most := MAX_ZERO_GPU_SECONDS - _START_SECONDS):
        raise RelvizError(
            f"This Space can analyse about {math.floor(length * most / work)} s of {media.name} at a time: "
            "set a start and an end, or run relviz on your own machine."
        )
    return math.ceil(_START_SECONDS + work)


def _download_finder() -> None:
    """Fetch the models that find objects before the visitor's time on the GPU begins. The finder reports a failure."""
    from relviz.backbones.runtime import fetch
    from relviz.backbones.sam import SAM, SAM_FILES
    from relviz.backbones.siglip import SIGLIP, SIGLIP_FILES

    with suppress(RelvizError):
        fetch(SAM, SAM_FILES)
        fetch(SIGLIP, SIGLIP_FILES)


def _as_text(message: str) -> str:
    """One of ZeroGPU's messages without its HTML, and with each link's address in brackets."""
    linked = re.sub(r'<a\b[^>]*\bhref="([^"]*)"[^>]*>(.*?)</a>', r"\2 (\1)", message)
    return html.unescape(re.sub(r"<[^>]*>", "", linked)).strip()
