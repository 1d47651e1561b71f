"""From a photo or a video to an `Analysis`."""

from collections.abc import Sequence
from pathlib import Path

from relviz.analysis import Analysis, Progress
from relviz.errors import RelvizError
from relviz.media import Photo, Source, open_media
from relviz.perception.clip import Clip
from relviz.perception.detector import ObjectDetector
from relviz.perception.naming import Namer
from relviz.perception.photos import Propose, analyze_photo
from relviz.scene import Track


class Perceiver:
    """The costly half of relviz. It holds no user state, and is safe to share between threads."""

    def __init__(self, detector: ObjectDetector, clip: Clip) -> None:
        self.detector, self.clip = detector, clip

    def analyze(
        self,
        source: Source,
        *,
        objects: Sequence[str] = (),
        tracks: str | Path | Sequence[Track] | None = None,
        start: float | None = None,
        end: float | None = None,
        propose: Propose | None = None,
        progress: Progress | None = None,
    ) -> Analysis:
        """Find the objects in `source`, or take them from `tracks`, and embed the pairs that deserve it.

        `objects` are names for the boxes that they fit. `start` and `end` trim a video, in seconds. `propose` chooses
        a photo's pairs.
        """
        opened = open_media(source)
        namer = Namer(self.clip, self.detector.classes, objects)
        progress = progress or (lambda stage, done: None)
        if isinstance(opened, Photo):
            return analyze_photo(opened, self.detector, self.clip, namer, tracks, propose, progress)
        raise RelvizError("Videos cannot be analysed yet.")
