"""Make the user's own boxes ready to stand in for the detector's: checked, trimmed, linked and named."""

import os
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from relviz.analysis import Progress
from relviz.backbones.detector import ObjectDetector
from relviz.boxes import area
from relviz.errors import RelvizError
from relviz.io.box_files import UNNAMED, Unlinked, check_fit, read_tracks
from relviz.io.media import Photo, Source, Video, pictures_at
from relviz.io.media.pictures import box_scale, working_size
from relviz.perception.naming import Namer
from relviz.perception.pairs import most_prominent
from relviz.perception.settings import DETECTION, VERIFICATION
from relviz.perception.tracking.linking import link
from relviz.scene import TIME_SLACK, Track, checked_track


def given_tracks(
    tracks: str | Path | Iterable[Track],
    opened: Photo | Video,
    source: Source,
    start: float | None,
    end: float | None,
    progress: Progress,
) -> list[Track]:
    """The tracks in a file, a folder or a sequence, as far as they lie between `start` and `end`."""
    if isinstance(tracks, str | os.PathLike):
        place = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
        given = read_tracks(Path(tracks).expanduser(), opened, place)
    else:
        given = [*_checked(tracks)]
        check_fit(given, "The list of tracks", opened.media)
    if isinstance(opened, Photo):
        return [track for track in given if isinstance(track, Track)]
    first, last = opened.times_between(start, end)[[0, -1]]
    next_id = max((track.id + 1 for track in given if isinstance(track, Track)), default=0)
    ready = []
    for item in given:
        rows = slice(*np.searchsorted(item.times, [first - TIME_SLACK, last + TIME_SLACK]))
        times, boxes = item.times[rows], item.boxes[rows]
        if len(times) and isinstance(item, Track):
            ready.append(replace(item, times=times, boxes=boxes))
        elif len(times) and isinstance(item, Unlinked):
            ready += link(opened, Unlinked(times, boxes, item.labels[rows], item.scores[rows]), next_id, progress)
    return ready


def with_names(
    tracks: list[Track], opened: Photo | Video, detector: ObjectDetector, namer: Namer, progress: Progress
) -> tuple[list[Track], tuple[str, ...]]:
    """The tracks, with a label from the pixels for those that have none, and a note that says so."""
    unnamed = [track for track in most_prominent(tracks) if track.label == UNNAMED]
    if not unnamed:
        return tracks, ()
    namer.prepare(progress)
    size = working_size(opened.media.width, opened.media.height)
    scale = box_scale((opened.media.width, opened.media.height), size)
    pixels = DETECTION.max_photo_pixels if isinstance(opened, Photo) else DETECTION.video_pixels
    tracks_at = _frames_to_classify(unnamed)
    pictures = pictures_at(opened, np.array(list(tracks_at)), size)
    votes: defaultdict[Track, Counter[str]] = defaultdict(Counter)
    for number, (time, picture) in enumerate(zip(tracks_at, pictures, strict=False)):
        progress("Naming objects", number / len(tracks_at))
        found = detector.detect([picture], pixels=pixels, names=namer.names)[0]
        boxes = np.array([track.interpolated(time) for track in tracks_at[time]]) * scale
        for track, label, agreement in zip(tracks_at[time], *namer.label_boxes(picture, boxes, found), strict=True):
            if agreement >= VERIFICATION.min_label_agreement:
                votes[track][label] += agreement
    unknown = len(unnamed) - len(votes)
    note = "Boxes that came with no class name were named from the pixels"
    note += (
        f", but for {unknown} that could not be recognised: try typing the names of the objects." if unknown else "."
    )
    named = [replace(one, label=votes[one].most_common()[0][0]) if one in votes else one for one in tracks]
    return named, (note, *namer.notes(track.label for track in named))


def _checked(tracks: Iterable[Track]) -> Iterator[Track]:
    """The tracks with the checks of a file, and without boxes that have no area, which are placeholders."""
    if not isinstance(tracks, Iterable):
        raise RelvizError(f"Give a path or a list of tracks, not a {type(tracks).__name__}.")
    ids = set()
    for track in map(checked_track, tracks):
        if track.id in ids:
            raise RelvizError(f"Two tracks have the id {track.id}.")
        ids.add(track.id)
        if (real := area(track.boxes) > 0).any():
            yield replace(track, times=track.times[real], boxes=track.boxes[real])


def _frames_to_classify(tracks: Sequence[Track]) -> dict[float, list[Track]]:
    """Rising times, each with the tracks to classify then. Tracks share a time where they can, to save detections.

    A track gets one in each of `frames_per_track` equal parts, or just one if it lasts a second or less.
    """
    times: list[float] = []
    tracks_at = defaultdict(list)
    for track in sorted(tracks, key=lambda track: np.ptp(track.times)):
        count = VERIFICATION.frames_per_track if np.ptp(track.times) > 1 else 1
        for part in np.array_split(track.times, min(len(track.times), count)):
            chosen = np.array(times[bisect_left(times, part[0]) : bisect_left(times, part[-1] + 1e-6)])
            chosen = chosen[np.isfinite(track.boxes_at(chosen)[:, 0])]
            time = float(chosen[0] if len(chosen) else part[len(part) // 2])
            if not len(chosen):
                insort(times, time)
            tracks_at[time].append(track)
    return {time: tracks_at[time] for time in times}
