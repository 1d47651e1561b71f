"""From a photo or a video to an `Analysis`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from relviz.analysis import Analysis, Progress, no_progress
from relviz.backbones.clip import Clip
from relviz.backbones.detector import ObjectDetector
from relviz.io.media import Photo, Source, Video, open_media
from relviz.perception.finder import shared_finder
from relviz.perception.given import given_tracks, with_names
from relviz.perception.naming import Namer
from relviz.perception.photos import Propose, analyze_photo
from relviz.perception.tracking.motion import Pace
from relviz.perception.videos import VideoPass
from relviz.scene import Track


class Perceiver:
    """The costly half of relviz. It holds no user state, and is safe to share between threads."""

    def __init__(self, detector: ObjectDetector, clip: Clip, pace: Pace | None = None) -> None:
        self.detector, self.clip, self.pace = detector, clip, pace or Pace()
        self.finder = shared_finder(clip.device)

    def analyze(
        self,
        source: Source,
        *,
        objects: Sequence[str] = (),
        more_objects: bool = False,
        tracks: str | Path | Sequence[Track] | None = None,
        start: float | None = None,
        end: float | None = None,
        propose: Propose | None = None,
        embed_objects: bool = False,
        progress: Progress | None = None,
    ) -> Analysis:
        """Find the objects in `source`, or take them from `tracks`, and embed the pairs that deserve it.

        `objects` are names of things to find, and `more_objects` adds the built-in ones. `start` and `end` trim a
        video, in seconds. `propose` chooses a photo's pairs, and `embed_objects` embeds each of their objects too.
        """
        opened = open_media(source)
        namer = Namer(self.clip.fast, self.detector.classes, self.finder, objects, more_objects and tracks is None)
        progress = progress or no_progress
        given = None
        notes: tuple[str, ...] = ()
        if tracks is not None:
            given = given_tracks(tracks, opened, source, start, end, progress)
            given, notes = with_names(given, opened, self.detector, namer, progress)
        else:
            namer.prepare(progress)
        if isinstance(opened, Video) and len(opened.times) == 1:  # With nothing to track, it is judged as a photo is.
            opened = Photo(opened.media, next(opened.frames(start, end)).rgb(), opened.notes)
        if isinstance(opened, Photo):
            analysis = analyze_photo(opened, self.detector, self.clip, namer, given, propose, embed_objects, progress)
        else:
            video = VideoPass(opened, start, end, self.clip, self.pace, embed_objects, progress)
            analysis = video.track(self.detector, namer) if given is None else video.follow(given)
        if given is None:
            notes = namer.notes(track.label for track in analysis.tracks)
        return replace(analysis, notes=analysis.notes + notes)
