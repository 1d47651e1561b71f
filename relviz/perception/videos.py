"""A video's tracks, camera and CLIP features, from one pass over its frames."""

import io
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from relviz.analysis import Analysis, Camera, Progress
from relviz.backbones.clip import Clip
from relviz.backbones.detections import Detections
from relviz.backbones.detector import ObjectDetector
from relviz.boxes import within
from relviz.io.media import Video
from relviz.io.media.pictures import box_scale, thumbnail, working_size
from relviz.limits import MAX_RELATED_OBJECTS
from relviz.perception.crops import Cropper
from relviz.perception.naming import Namer
from relviz.perception.pairs import most_prominent, prominence
from relviz.perception.settings import DETECTION, FINDING, MATCHING, TRACKING, VERIFICATION
from relviz.perception.threads import inference_pool, prefetched
from relviz.perception.tracking.motion import Pace, Step, Stretch, picture_size, stretches
from relviz.perception.tracking.tracker import Keyframe, Tracker
from relviz.perception.tracking.tracklet import Thumbnail, Tracklet
from relviz.scene import TIME_SLACK, Array, Track

_CROWDED = f"Only the {MAX_RELATED_OBJECTS} most prominent objects at any one time are related."
_VERIFICATION_BATCH = 64


class _Verified(NamedTuple):
    """A tracklet that becomes a track, with that track's label and score."""

    tracklet: Tracklet
    label: str
    score: float


class VideoPass:
    """The state of one analysis of `video` from `start` to `end`. Call `track` or `follow`, once."""

    def __init__(
        self,
        video: Video,
        start: float | None,
        end: float | None,
        clip: Clip,
        pace: Pace,
        embed_objects: bool,
        progress: Progress,
    ) -> None:
        self._video, self._span, self._clip, self._pace, self._progress = video, (start, end), clip, pace, progress
        self._times = video.times_between(start, end)
        self._cropper = Cropper(clip, embed_objects)
        self._camera_moves: list[Array] = []
        self._shown_size = video.media.width, video.media.height
        self._tracking_size, self._cropping_size = picture_size(video.media), working_size(*self._shown_size)
        self._tracking_to_shown = box_scale(self._tracking_size, self._shown_size)

    def track(self, detector: ObjectDetector, namer: Namer) -> Analysis:
        """Find and follow the objects. Decoding, detection and linking overlap, each in its own thread."""
        enlarge, last_search = box_scale(self._tracking_size, self._cropping_size), -np.inf
        name_count = len(namer.names) + len(namer.everyday)

        def detect(steps: Sequence[Step]) -> list[Keyframe]:
            found = detector.detect([step.picture for step in steps], pixels=DETECTION.video_pixels, names=namer.names)
            return [Keyframe(_with_columns(one, len(detector.classes) + name_count)) for one in found]

        def batches() -> Generator[tuple[list[Stretch], Future[list[Keyframe]]], None, None]:
            with closing(self._stretches()) as stream:
                while batch := list(islice(stream, detector.batch_size)):
                    yield batch, inference_pool().submit(detect, [stretch.steps[-1] for stretch in batch])

        def link(stretch: Stretch, keyframe: Keyframe) -> None:
            time, picture = stretch.frame.time, stretch.frame.rgb(self._cropping_size)
            tracker.advance(stretch.steps, keyframe)
            for tracklet in tracker.active:
                _update_thumbnail(tracklet, time, picture, tracklet.box * enlarge)
            seen = [one for one in tracker.active if one.in_view and one.score > _min_plausible_score(one)]
            self._offer(stretch, picture, seen, [one.box * enlarge for one in seen])

        tracker = Tracker(lambda step: detect([step])[0], self._pace.extra)
        self._report(self._times[0])
        with closing(prefetched(batches(), 3 if detector.batch_size == 1 else 1)) as stream:
            for batch, keyframes in stream:
                for stretch, keyframe in zip(batch, keyframes.result(), strict=True):
                    newcomer = any(one.confirmed and not one.name_votes for one in tracker.active)
                    due = stretch.frame.time - last_search >= FINDING.search_interval / (2 if newcomer else 1)
                    if name_count and (due or len(stretch.steps) == 1):
                        # The search is costly, so it runs in this thread, which has every core.
                        keyframe = _searched(keyframe, namer, stretch.frame.rgb(self._cropping_size), enlarge)
                        last_search = stretch.frame.time
                    inference_pool().submit(link, stretch, keyframe).result()
                    self._report(stretch.frame.time)
        tracker.finish()
        kept = _verified(tracker.tracklets, namer)
        tracks = [self._track(id, *one) for id, one in enumerate(kept)]
        ids = {old: id for id, one in enumerate(kept) for old in (one.tracklet.id, *one.tracklet.absorbed)}
        thumbnails = {id: jpeg for id, one in enumerate(kept) if (jpeg := one.tracklet.thumbnail.jpeg)}
        return self._analysis(tracks, ids, thumbnails, tracker.crowded)

    def follow(self, given: Sequence[Track]) -> Analysis:
        """Take the user's tracks, which lie between the start and the end, in place of detection."""
        tracks = most_prominent(given)
        lives = np.reshape([track.times[[0, -1]] for track in tracks], (-1, 2))
        scale = box_scale(self._shown_size, self._cropping_size)
        thumbnails: dict[int, bytes] = {}
        with closing(prefetched(self._stretches())) as stream:
            for stretch in stream:
                self._report(stretch.frame.time)
                time, picture = stretch.frame.time, stretch.frame.rgb(self._cropping_size)
                alive = np.flatnonzero((lives[:, 0] - TIME_SLACK <= time) & (time <= lives[:, 1] + TIME_SLACK))
                boxes = {tracks[index]: tracks[index].boxes_at([time])[0] * scale for index in alive}
                seen = [track for track, box in boxes.items() if np.isfinite(box).all()]
                thumbnails |= {
                    track.id: thumbnail(picture, boxes[track]) for track in seen if track.id not in thumbnails
                }
                self._offer(stretch, picture, seen, [boxes[track] for track in seen])
        return self._analysis(tracks, {track.id: track.id for track in tracks}, thumbnails, len(tracks) < len(given))

    def _stretches(self) -> Generator[Stretch, None, None]:
        """The video's stretches. The camera's moves are recorded as they pass."""
        with closing(self._video.frames(*self._span)) as frames:
            for stretch in stretches(frames, self._tracking_size, self._times, self._pace):
                self._record_camera(stretch.steps)
                yield stretch

    def _report(self, time: float) -> None:
        self._progress("Tracking objects", float(np.searchsorted(self._times, time) / max(1, len(self._times) - 1)))

    def _record_camera(self, steps: Sequence[Step]) -> None:
        """Add the steps' rows of `Camera`, by chaining each one's move onto those since the shot began."""
        if len(steps) == 1:
            self._camera_moves.append(np.array([[steps[0].time, 1.0, 0.0, 0.0]]))
            return
        rows = [self._camera_moves[-1][-1]]
        for step in steps[1:]:
            scale = rows[-1][1] / step.camera[0]
            rows.append(np.r_[step.time, scale, rows[-1][2:] - scale * step.camera[1:] * self._tracking_to_shown[:2]])
        self._camera_moves.append(np.array(rows[1:]))

    def _offer(self, stretch: Stretch, picture: Array, seen: Sequence[Track | Tracklet], boxes: list[Array]) -> None:
        scores, labels = np.array([one.score for one in seen]), np.array([one.label for one in seen], object)
        self._cropper.offer(
            stretch.steps, picture, [one.id for one in seen], np.reshape(boxes, (-1, 4)), scores, labels
        )

    def _track(self, id: int, tracklet: Tracklet, label: str, score: float) -> Track:
        """The tracklet in pixels as shown, with a box for every frame in which it is in view."""
        rows = np.vstack(tracklet.rows)
        outline = tracklet.thing.outline if tracklet.thing and tracklet.thing.label == label else None
        sparse = Track(id, label, score, rows[:, 0], rows[:, 1:] * self._tracking_to_shown, outline=outline)
        times = self._times[(self._times >= rows[0, 0]) & (self._times <= rows[-1, 0])]
        boxes = sparse.boxes_at(times)
        shown = np.isfinite(boxes[:, 0])
        return replace(sparse, times=times[shown], boxes=within(boxes[shown], self._shown_size))

    def _analysis(
        self, tracks: Iterable[Track], ids: dict[int, int], thumbnails: dict[int, bytes], crowded: bool
    ) -> Analysis:
        """`ids` maps the ids that the cropper was given to those of the `tracks`."""
        moves = np.vstack(self._camera_moves)
        notes = self._video.notes + (_CROWDED,) * crowded
        camera = Camera(moves[:, 0], moves[:, 1:])
        media, backbone = self._video.media, self._clip.name
        analysis = Analysis(media, tuple(tracks), backbone, camera=camera, thumbnails=thumbnails, notes=notes)
        return analysis.with_crops(self._cropper.features(ids))


def _searched(keyframe: Keyframe, namer: Namer, picture: Array, enlarge: Array) -> Keyframe:
    """The keyframe after a search by name in the larger `picture`: its detections' names, and what else was found."""
    found = keyframe.found
    sure = np.flatnonzero(found.scores >= MATCHING.high_score)
    labels, things = namer.apply_names(picture, replace(found, boxes=found.boxes * enlarge)[sure])
    sought, names = [*namer.names, *namer.everyday], np.full(len(found), "", object)
    names[sure] = [label if label in sought else "" for label in labels]
    new, scores = np.array([thing.label for thing in things], object), np.array([thing.score for thing in things])
    columns = found.chances.shape[1] - len(sought) + np.array([sought.index(name) for name in new], int)
    one_hot = columns[:, None] == np.arange(found.chances.shape[1])
    both = Detections(
        np.vstack([found.boxes, *(thing.box / enlarge for thing in things)]),
        np.r_[found.labels, new],
        np.r_[found.scores, scores],
        np.vstack([found.chances, scores[:, None] * one_hot]),
    )
    return Keyframe(both, np.r_[names, new], dict(enumerate(things, len(found))))


def _with_columns(found: Detections, count: int) -> Detections:
    """The detections with their class probabilities padded to `count` columns, so that each name has one too."""
    return replace(found, chances=np.pad(found.chances, [(0, 0), (0, count - found.chances.shape[1])]))


def _update_thumbnail(tracklet: Tracklet, time: float, picture: Array, box: Array) -> None:
    """Take a new one whenever the object is clearly more prominent. A box that was not detected counts for little."""
    current = float(prominence(box, np.array(tracklet.score))) * (1.0 if tracklet.last_seen == time else 0.1)
    if current > 1.15 * tracklet.thumbnail.prominence:
        tracklet.thumbnail = Thumbnail(current, thumbnail(picture, box))


def _min_plausible_score(tracklet: Tracklet) -> float:
    return TRACKING.min_plausible_score if tracklet.hits > 1 else TRACKING.min_single_hit_score


def _verified(tracklets: Sequence[Tracklet], namer: Namer) -> list[_Verified]:
    """The tracklets that are objects. CLIP is asked about those with few hits or a low score."""
    kept, uncertain = {}, []
    for tracklet in tracklets:
        name = tracklet.name
        if not tracklet.detected:
            if name and (tracklet.name_votes[name] > 1 or tracklet.named_score >= TRACKING.min_single_find_score):
                kept[tracklet] = _Verified(tracklet, name, tracklet.named_score)
        elif name or (tracklet.hits >= TRACKING.min_hits and tracklet.score >= TRACKING.min_score):
            kept[tracklet] = _Verified(tracklet, tracklet.label, tracklet.score)
        elif tracklet.thumbnail.jpeg and tracklet.score >= _min_plausible_score(tracklet):
            uncertain.append(tracklet)
    for start in range(0, len(uncertain), _VERIFICATION_BATCH):
        batch = uncertain[start : start + _VERIFICATION_BATCH]
        crops = [np.asarray(Image.open(io.BytesIO(one.thumbnail.jpeg))) for one in batch]
        chances = np.array([one.chances[: namer.label_count] / one.visible_keyframes for one in batch])
        for tracklet, (label, agreement) in zip(batch, namer.classify(crops, chances), strict=True):
            needed = VERIFICATION.min_single_hit_agreement if tracklet.hits == 1 else VERIFICATION.min_label_agreement
            if agreement >= needed:
                kept[tracklet] = _Verified(tracklet, label, tracklet.score)
    return [kept[tracklet] for tracklet in tracklets if tracklet in kept]
