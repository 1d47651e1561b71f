"""Link the user's own detections into tracks with the tracker's matching. Their boxes stay exactly as given."""

from collections.abc import Iterator
from contextlib import closing
from itertools import count, pairwise

import numpy as np

from relviz.analysis import Progress
from relviz.backbones.detections import Detections
from relviz.boxes import centre
from relviz.io.box_files import UNNAMED, Unlinked
from relviz.io.media import Video
from relviz.io.media.pictures import box_scale
from relviz.perception.settings import MATCHING, TRACKING
from relviz.perception.tracking.carry import Carried
from relviz.perception.tracking.matching import match
from relviz.perception.tracking.motion import picture_size
from relviz.perception.tracking.tracklet import Tracklet, colour_histograms
from relviz.scene import Array, Track

_COAST_SECONDS = 1.0  # for which an unseen object is expected to keep its course
_BRIEF = 0.2  # seconds; a low-scoring detection that does not last this long is a false one


def link(video: Video, given: Unlinked, first_id: int, progress: Progress) -> list[Track]:
    """Tracks numbered from `first_id`. Each object is sought where it stood and where its speed would take it."""
    size, ids = picture_size(video.media), count()
    scale = box_scale((video.media.width, video.media.height), size)
    classes, codes = np.unique(given.labels, return_inverse=True)
    members: dict[Tracklet, list[int]] = {}
    recent: list[Tracklet] = []
    before = -np.inf
    for now, picture, rows in _frames(video, given.times, size):
        progress("Linking boxes", rows.start / len(given.times))
        # The user's scores are on no known scale, so every detection counts as sure.
        chances = (codes[rows, None] == np.arange(len(classes))).astype(float)
        found = Detections(given.boxes[rows] * scale, given.labels[rows], chances.max(axis=1), chances)
        histograms = colour_histograms(picture, found.boxes)
        recent = [
            one
            for one in recent
            if one.last_seen == before or (now - one.last_seen < TRACKING.reid_seconds and one.hits > 1)
        ]
        carried = {
            one: _expected(given.times[members[one][-3:]], given.boxes[members[one][-3:]] * scale, now)
            for one in recent
            if one.last_seen == before or now - one.last_seen < _COAST_SECONDS
        }
        matches = match(carried, [one for one in recent if one not in carried], found, histograms, now)
        for index in sorted(set(range(len(found))) - set(matches.values())):
            recent.append(Tracklet.start(next(ids), found, index, histograms[index]))
            matches[recent[-1]] = index
        for tracklet in recent:
            tracklet.missed += 1
        for tracklet, index in matches.items():
            tracklet.observe(now, found, index, histograms[index])
            tracklet.box = found.boxes[index]
            members.setdefault(tracklet, []).append(rows.start + index)
        before = now
    # Only a file with boxes in most frames can show that a detection did not last.
    steps = np.diff(np.unique(given.times))
    dense = len(steps) > 0 and np.median(steps) < _BRIEF <= steps.sum()
    tracks: list[Track] = []
    for tracklet, taken in members.items():
        score = float(given.scores[taken].mean())
        if not dense or score >= MATCHING.high_score or tracklet.duration >= _BRIEF:
            label = next((label for label, _ in tracklet.label_votes.most_common() if label != UNNAMED), UNNAMED)
            tracks.append(Track(first_id + len(tracks), label, score, given.times[taken], given.boxes[taken]))
    return tracks


def _frames(video: Video, times: Array, size: tuple[int, int]) -> Iterator[tuple[float, Array, slice]]:
    """Each distinct one of the rising `times`, the picture then, and the rows that have it."""
    distinct, starts = np.unique(times, return_index=True)
    with closing(video.frames_at(distinct)) as frames:
        for time, frame, (start, stop) in zip(distinct, frames, pairwise([*starts, len(times)]), strict=False):
            yield float(time), frame.rgb(size), slice(start, stop)


def _expected(times: Array, boxes: Array, now: float) -> Carried:
    """Two predictions from a track's last boxes: that it stands still, and that it moves on."""
    shift = (centre(boxes[-1]) - centre(boxes[0])) * (now - times[-1]) / max(times[-1] - times[0], 1e-6)
    return Carried(np.array([[boxes[-1] + np.tile(shift, 2)], [boxes[-1]]]), np.zeros(1))
