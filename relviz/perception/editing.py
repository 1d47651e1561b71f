"""Add an object to an analysis, move a box, or merge two tracks. Each gives a new analysis."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from relviz.analysis import Analysis, CropKey, Features, Progress, no_progress
from relviz.backbones.clip import Clip
from relviz.boxes import union, within
from relviz.errors import RelvizError
from relviz.io.box_files import UNNAMED
from relviz.io.media import Photo, Source, Video, open_media, pictures_at
from relviz.io.media.pictures import box_scale, thumbnail, working_size
from relviz.limits import MAX_RELATED_OBJECTS
from relviz.perception.crops import embed_crops
from relviz.perception.naming import not_found
from relviz.perception.pairs import ranked_track_pairs
from relviz.perception.perceiver import Perceiver
from relviz.perception.regions import Thing
from relviz.perception.settings import CROPS
from relviz.perception.tracking.following import follow
from relviz.scene import TIME_SLACK, Array, Media, Track

_FADE = 2.0  # seconds before and after a moved box over which the correction fades out
_OBJECT_CROP_STRIDE = round(CROPS.object_interval / CROPS.edit_interval)  # crops of pairs to one of the object


def add_object(
    analysis: Analysis,
    source: Source,
    perceiver: Perceiver,
    point: ArrayLike | None,
    box: ArrayLike | None,
    time: float | None,
    label: str | None,
    progress: Progress | None,
) -> Analysis:
    """The analysis with one more track, its last: the thing at `point` or in `box` at `time`."""
    if (point is None) == (box is None):
        raise RelvizError("Give either a point or a box to add an object.")
    prompt = _point(point, analysis.media) if box is None else _box(box, analysis.media)
    opened, frames = _opened(analysis, source)
    time = _frame_time(analysis, frames, time)
    if len(_in_view(analysis.tracks, time)) >= MAX_RELATED_OBJECTS:
        raise RelvizError(f"The limit of {MAX_RELATED_OBJECTS} objects at one time is reached: remove one first.")
    finder, progress = perceiver.finder, progress or no_progress
    label = " ".join((label or "").split())
    progress("Outlining the object", 0.0)
    size, scale = _working(analysis.media)
    [picture] = pictures_at(opened, np.array([time]), size)
    notes, refine = analysis.notes, finder.refine
    try:
        finder.load()
    except RelvizError as error:
        if box is None:
            raise RelvizError(f"{error} Draw a box around the object instead.") from error
        thing, refine = Thing(label or UNNAMED, 1.0, prompt * scale), lambda picture, boxes: boxes[:0]
        notes = (*dict.fromkeys((*notes, f"{error} Added objects have no outline or suggested name.")),)
    else:
        thing = finder.pick(picture, prompt * scale[: len(prompt)], label)
    if isinstance(opened, Video):
        times, boxes = follow(opened, frames, time, thing.box / scale, refine, progress)
    else:
        times, boxes = np.array([time]), thing.box[None] / scale
    # A removed track leaves its crops behind, so its id is not free.
    used = [*(track.id for track in analysis.tracks), *analysis.thumbnails, *map(max, analysis.crops)]
    boxes = within(boxes, (analysis.media.width, analysis.media.height))
    track = Track(max(used, default=-1) + 1, thing.label, 1.0, times, boxes, outline=thing.outline)
    added = replace(
        analysis,
        tracks=(*analysis.tracks, track),
        thumbnails={**analysis.thumbnails, track.id: thumbnail(picture, thing.box)},
        notes=tuple(note for note in notes if note.casefold() != not_found(track.label).casefold()),
    )
    return _recropped(added, track, track.times, opened, perceiver.clip, progress)


def move_box(
    analysis: Analysis,
    source: Source,
    clip: Clip,
    track_id: int,
    box: ArrayLike,
    time: float | None,
    progress: Progress | None,
) -> Analysis:
    """The analysis with a track's box at `time` replaced. The outline no longer fits, and is dropped."""
    old, corners = _track(analysis, track_id), _box(box, analysis.media)
    opened, frames = _opened(analysis, source)
    time = _frame_time(analysis, frames, time)
    if not _in_view([old], time):
        raise RelvizError(f"Object {track_id} is not in view at {time:g} s.")
    near = frames[np.abs(frames - time) <= _FADE]
    near = near[np.isfinite(old.boxes_at(near)[:, 0])]
    times = np.union1d(old.times[(old.times < near[0] - TIME_SLACK) | (old.times > near[-1] + TIME_SLACK)], near)
    share = (1 - np.abs(times - time) / _FADE).clip(0)[:, None]
    boxes = old.interpolated(times) + share * (corners - old.interpolated(time))
    track = replace(old, times=times, boxes=within(boxes, (analysis.media.width, analysis.media.height)), outline=None)
    size, scale = _working(analysis.media)
    [picture] = pictures_at(opened, np.array([time]), size)
    moved = replace(
        analysis,
        tracks=tuple(track if one is old else one for one in analysis.tracks),
        thumbnails={**analysis.thumbnails, track.id: thumbnail(picture, corners * scale)},
    )
    return _recropped(moved, track, near, opened, clip, progress or no_progress)


def merge_tracks(analysis: Analysis, kept_id: int, other_id: int) -> Analysis:
    """The analysis with one track in place of two. While both are in view, its box is the one around both."""
    kept, other = _track(analysis, kept_id), _track(analysis, other_id)
    if kept is other:
        raise RelvizError("Choose two different objects to merge.")
    times = np.union1d(kept.times, other.times)
    one, two = kept.boxes_at(times), other.boxes_at(times)
    boxes = union(np.where(np.isnan(one), two, one), np.where(np.isnan(two), one, two))
    outline = None if np.isfinite(one + two).any() else kept.outline
    track = replace(kept, score=max(kept.score, other.score), times=times, boxes=boxes, outline=outline)
    crops: defaultdict[CropKey, list[Features]] = defaultdict(list)
    for key, features in analysis.crops.items():
        if len(ids := {kept.id if id == other.id else id for id in key}) == len(key):
            crops[tuple(sorted(ids))].append(features)
    tracks = tuple(track if one is kept else one for one in analysis.tracks if one is not other)
    return _with_joined_crops(replace(analysis, tracks=tracks), crops)


def _recropped(
    analysis: Analysis, track: Track, times: Array, opened: Photo | Video, clip: Clip, progress: Progress
) -> Analysis:
    """The analysis with fresh crops, over the rising `times`, of `track` and of its pairs with its best partners."""
    if analysis.backbone != clip.name:
        raise RelvizError(f"The analysis was made with {analysis.backbone or 'no pixels'}, not with {clip.name}.")
    crops: defaultdict[CropKey, list[Features]] = defaultdict(list)
    for key, old in analysis.crops.items():
        stale = (track.id in key) & (old.times >= times[0] - TIME_SLACK) & (old.times <= times[-1] + TIME_SLACK)
        crops[key].append(old.select(~stale))
    count = min(1 + int(np.ptp(times) / CROPS.edit_interval), CROPS.max_edit_frames, len(times))
    partners = CROPS.photo_partners if analysis.media.kind == "image" else CROPS.video_partners
    moments = np.array([part[len(part) // 2] for part in np.array_split(times, count)])
    size, scale = _working(analysis.media)
    for number, (time, picture) in enumerate(zip(moments, pictures_at(opened, moments, size), strict=False)):
        progress("Looking at pairs", number / count)
        tracks = _in_view(analysis.tracks, time)
        boxes = np.array([one.interpolated(time) for one in tracks]) * scale
        pairs, own = ranked_track_pairs(tracks, boxes), tracks.index(track)
        pairs = pairs[(pairs == own).any(axis=1)][:partners]
        regions: dict[CropKey, Array] = {
            tuple(sorted(tracks[end].id for end in pair)): union(*boxes[pair]) for pair in pairs
        }
        alone = {own, *pairs.flat}
        regions |= {
            (tracks[index].id,): boxes[index]
            for index in sorted(alone)
            if (index == own and number % _OBJECT_CROP_STRIDE == 0) or (tracks[index].id,) not in crops
        }
        embeddings = embed_crops(clip, [clip.crop(picture, box) for box in regions.values()])
        for row, key in enumerate(regions):
            crops[key].append(Features(np.array([time]), *(vectors[row, None] for vectors in embeddings)))
    progress("Looking at pairs", 1.0)
    return _with_joined_crops(analysis, crops)


def _with_joined_crops(analysis: Analysis, crops: Mapping[CropKey, list[Features]]) -> Analysis:
    """The analysis with each region's features joined in the order of time. Of two at one time, the first is kept."""
    joined = {}
    for key, parts in crops.items():
        features = Features(*(np.concatenate(column) for column in zip(*map(_columns, parts), strict=True)))
        if len(features.times):
            joined[key] = features.select(np.unique(features.times, return_index=True)[1])
    return analysis.with_crops(joined)


def _columns(features: Features) -> list[Array]:
    return [column for column in (features.times, features.vectors, features.fast_vectors) if column is not None]


def _opened(analysis: Analysis, source: Source) -> tuple[Photo | Video, Array]:
    """The media, and the times of the frames that were analysed."""
    opened = open_media(source)
    if replace(opened.media, name="") != replace(analysis.media, name=""):
        raise RelvizError(f"{opened.media.name} is not what was analysed: its kind, size or length differs.")
    if isinstance(opened, Photo):
        return opened, np.zeros(1)
    first, last = analysis.camera.times[[0, -1]] if analysis.camera else opened.times[[0, -1]]
    return opened, opened.times_between(first, last + TIME_SLACK)


def _frame_time(analysis: Analysis, times: Array, time: float | None) -> float:
    """The time of the frame that is shown at `time`, or of the first."""
    if time is None:
        return float(times[0])
    if not times[0] - 0.1 <= time <= times[-1] + max(0.1, 1 / (analysis.media.fps or 10)):
        raise RelvizError(f"{time:g} s lies outside the part that was analysed, {times[0]:g} to {times[-1]:g} s.")
    return float(times[max(0, int(np.searchsorted(times, time + TIME_SLACK)) - 1)])


def _in_view(tracks: Iterable[Track], time: float) -> list[Track]:
    return [track for track in tracks if np.isfinite(track.boxes_at([time])).all()]


def _track(analysis: Analysis, track_id: int) -> Track:
    for track in analysis.tracks:
        if track.id == track_id:
            return track
    raise RelvizError(f"There is no object with the id {track_id!r}.")


def _working(media: Media) -> tuple[tuple[int, int], Array]:
    """The size of the picture that is cropped, and what to multiply a box by to get there."""
    size = working_size(media.width, media.height)
    return size, box_scale((media.width, media.height), size)


def _point(point: ArrayLike | None, media: Media) -> Array:
    place = _numbers(point, 2, "A point must be two numbers, x and y.")
    if (place < 0).any() or (place > (media.width, media.height)).any():
        raise RelvizError(f"The point lies outside the picture of {media.width}x{media.height} pixels.")
    return place


def _box(box: ArrayLike, media: Media) -> Array:
    """A box that was dragged from any corner, and perhaps past the picture's edge."""
    corners = _numbers(box, 4, "A box must be four numbers: x1, y1, x2 and y2.").reshape(2, 2)
    inside = np.sort(corners, axis=0).clip(0, (media.width, media.height)).ravel()
    if (inside[2:] - inside[:2]).min() < 1:
        raise RelvizError(f"The box covers no pixel of the picture of {media.width}x{media.height} pixels.")
    return inside


def _numbers(given: ArrayLike | None, count: int, complaint: str) -> Array:
    try:
        numbers = np.asarray(given, float)
    except (TypeError, ValueError) as error:
        raise RelvizError(complaint) from error
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise RelvizError(complaint)
    return numbers
