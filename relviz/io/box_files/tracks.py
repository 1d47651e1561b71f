"""From the entry of a photo or a video to its tracks, in its pixels and seconds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from relviz.errors import RelvizError
from relviz.io.box_files.entries import FRACTIONS, UNNAMED, Entry
from relviz.io.box_files.lookup import find_entry
from relviz.io.media import Photo, Video
from relviz.limits import MAX_GIVEN_TRACKS, MAX_PHRASE_CHARACTERS
from relviz.scene import Array, Media, Track

_MAX_OVERRUN = 0.5  # seconds by which boxes may outlast the media
_MAX_STRETCH = 0.02  # by how much a file's aspect ratio may differ from the media's


@dataclass(frozen=True, eq=False)
class Unlinked:
    """A video's detections that have no track ids: rising `times` (N,), `boxes` (N, 4), `labels` and `scores` (N,)."""

    times: Array
    boxes: Array
    labels: Array
    scores: Array


def read_tracks(path: Path, opened: Photo | Video, source: Path | None = None) -> list[Track | Unlinked]:
    """The tracks that a file or a folder holds for `opened`, and after them any detections that need linking.

    `source` is the media's path, which is needed only where entries have the same file name.
    """
    media = opened.media
    entry, name = find_entry(path, media, source)
    scale = _scale(entry, name, media)
    tracks: list[Track | Unlinked]
    if entry.scene:
        tracks = [replace(track, boxes=track.boxes * scale) for track in entry.scene.objects]
    else:
        tracks = _tracks_of(entry, scale, opened.times if isinstance(opened, Video) else np.zeros(1), name, media)
    check_fit(tracks, name, media)
    return tracks


def check_fit(tracks: Sequence[Track | Unlinked], name: str, media: Media) -> None:
    """Refuse tracks that cannot be those of `media`. `name` is what the error calls them."""
    inside = total = 0
    for track in tracks:
        if track.times[-1] > media.duration + _MAX_OVERRUN:
            raise RelvizError(f"{name} has boxes after the end of {media.name}, which lasts {media.duration:.1f} s.")
        if media.kind == "image" and len(track.times) > 1:
            raise RelvizError(f"{name} has an object with several boxes, but {media.name} is a photo.")
        if max(map(len, [track.label] if isinstance(track, Track) else track.labels)) > MAX_PHRASE_CHARACTERS:
            raise RelvizError(f"{name} has a label of over {MAX_PHRASE_CHARACTERS} characters.")
        x1, y1, x2, y2 = track.boxes.T
        pixels = (x2 > 0) & (y2 > 0) & (x2 + y2 > 3)  # Fractions of the picture stay below 2 or so.
        inside += int(np.count_nonzero((x1 < media.width) & (y1 < media.height) & pixels))
        total += len(track.times)
    if inside < total / 2:
        raise RelvizError(
            f"{name} has few or no boxes, in pixels, within the {media.width}x{media.height} of {media.name}."
        )


def _scale(entry: Entry, name: str, media: Media) -> Array:
    """A file that states its picture's size also fits a larger or a smaller copy, but not one of another shape."""
    width, height = entry.size or (media.width, media.height)
    scale = np.array([media.width / width, media.height / height] * 2)
    reshaped = entry.size != FRACTIONS and abs(scale[0] / scale[1] - 1) > _MAX_STRETCH
    if reshaped or (entry.scene and entry.scene.media.kind != media.kind):
        raise RelvizError(
            f"{name} is for a {width:g}x{height:g} {'video' if entry.sequence else 'image'}, "
            f"but {media.name} is a {media.width}x{media.height} {media.kind}."
        )
    return scale


def _tracks_of(entry: Entry, scale: Array, times: Array, name: str, media: Media) -> list[Track | Unlinked]:
    """Tracks keep their ids if those are all whole numbers, and are numbered in order if not."""
    table = entry.table
    if not len(table):
        return []
    frames, scores, corners = table[:, 0], table[:, 1], table[:, 2:]
    if not entry.sequence and len(times) > 1:
        raise RelvizError(f"{name} has no frame numbers, which {media.name} needs since it is a video.")
    first = entry.first_frame if entry.rate else _first_frame(entry, len(times), name, media)
    sides = corners[:, 2:] - corners[:, :2]
    if (sides < 0).any():
        raise RelvizError(f"{name} has a box of negative size: check the order of its columns.")
    # Tools write empty boxes as placeholders, and ground truth marks what is to be ignored with a score of 0.
    kept = ~(sides == 0).any(axis=1) & ((scores != 0) | ~scores.any())
    del sides
    groups, labels = dict(_groups(entry, kept, len(times) == 1, name)), np.array(entry.labels, object)
    unlinked = groups.pop("", None)
    numbered = all(key.isdecimal() and len(key) < 10 for key in groups)
    tracks = []
    for index, (key, rows) in enumerate(groups.items()):
        rows = _once_a_frame(table, rows, key, name)
        own, boxes = frames[rows].astype(int) - first, (corners[rows] * scale).round(2)
        at, boxes = (
            _between_keyframes(own / entry.rate, boxes, entry.rate, times) if entry.rate else (times[own], boxes)
        )
        label = next((label for label, _ in Counter(labels[rows]).most_common() if label != UNNAMED), UNNAMED)
        score = round(float(scores[rows].mean(dtype=float)), 6)
        if len(at):
            tracks.append(Track(int(key) if numbered else index, label, score if 0 < score <= 1 else 1.0, at, boxes))
    tracks.sort(key=lambda track: track.id)
    if unlinked is None:
        return [*tracks]
    scores = scores[unlinked] if 0 < scores[unlinked].min() <= scores[unlinked].max() <= 1 else np.ones(len(unlinked))
    at, boxes = times[frames[unlinked].astype(int) - first], (corners[unlinked] * scale).round(2)
    return [*tracks, Unlinked(at, boxes, labels[unlinked], scores)]


def _first_frame(entry: Entry, count: int, name: str, media: Media) -> int:
    """The number of the first of the media's `count` frames: 0 or 1, as the format has it or the file shows."""
    lowest, highest = int(entry.table[:, 0].min()), int(entry.table[:, 0].max())
    first = 0 if lowest == 0 else 1 if highest == count else entry.first_frame
    if highest - first >= count:
        raise RelvizError(f"{name} has a box in frame {highest - first + 1}, but {media.name} ends at frame {count}.")
    return first


def _groups(entry: Entry, kept: Array, still: bool, name: str) -> Iterator[tuple[str, Array]]:
    """Each id with its `kept` rows, in the order of their frames. In a `still` picture each box is an object."""
    ids = entry.ids
    if still and ("" in ids or len(set(ids)) < len(ids)):
        ids = [f"box {row}" for row in range(min(len(ids), MAX_GIVEN_TRACKS + 1))]
    codes = {key: code for code, key in enumerate(dict.fromkeys(ids))}
    if len(codes) > MAX_GIVEN_TRACKS:
        raise RelvizError(f"{name} has more objects than the limit of {MAX_GIVEN_TRACKS:,}.")
    coded = np.fromiter(map(codes.__getitem__, ids), np.int32, len(ids))
    order = np.lexsort((entry.table[:, 0], coded)).astype(np.int32)
    groups = np.split(order, np.cumsum(np.bincount(coded))[:-1])
    return ((key, rows[kept[rows]]) for key, rows in zip(codes, groups, strict=True) if kept[rows].any())


def _once_a_frame(table: Array, rows: Array, id: str, name: str) -> Array:
    """A track's rows without those that were written twice."""
    again = np.flatnonzero(np.diff(table[rows, 0]) == 0) + 1
    later, earlier = table[rows[again]], table[rows[again - 1]]
    if len(differing := later[(later != earlier).any(axis=1)]):
        frame = differing[0, 0]
        raise RelvizError(f"{name} has two boxes for object {id} in frame {frame:.0f}: each needs its own id.")
    return np.delete(rows, again)


def _between_keyframes(keys: Array, boxes: Array, rate: float, times: Array) -> tuple[Array, Array]:
    """The times of the video's frames at which the object is in view, and its boxes then. The last keyframe holds."""
    nearest = np.rint(times * rate) / rate
    filled = np.stack([np.interp(nearest, keys, side, left=np.nan) for side in boxes.T], axis=1)
    shown = np.isfinite(filled[:, 0])
    return times[shown], filled[shown]
