"""A video's tracks, camera and CLIP features, from one pass over its frames."""

import io
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
from PIL import Image

from relviz.analysis import Analysis, Camera, Progress
from relviz.backbones.clip import Clip
from relviz.backbones.detections import Detections
from relviz.backbones.detector import ObjectDetector
from relviz.backbones.runtime import ahead, inference_pool
from relviz.boxes import within
from relviz.io.media import Video
from relviz.io.media.pictures import thumbnail, working_size
from relviz.limits import MAX_RELATED_OBJECTS
from relviz.perception.crops import Cropper
from relviz.perception.naming import PLAUSIBLE, Namer
from relviz.perception.pairs import most_prominent, prominence
from relviz.perception.tracking.matching import BIRTH
from relviz.perception.tracking.motion import Pace, Step, Stretch, picture_size, stretches
from relviz.perception.tracking.tracker import Sighting, Tracker
from relviz.perception.tracking.tracklet import Tracklet
from relviz.scene import Array, Track

DETECTOR_PIXELS = 576 * 320
_NAMING_SECONDS = 3.0
_ONE_LOOK = 0.93  # the score that a thing needs if its name found it only once
_CROWDED = f"Only the {MAX_RELATED_OBJECTS} most prominent objects at any one time are related."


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
        self._moves: list[Array] = []
        # Three sizes of one frame: as shown, as tracked, and as cropped.
        self._shown = video.media.width, video.media.height
        self._small, self._large = picture_size(video.media), working_size(*self._shown)

    def track(self, detector: ObjectDetector, namer: Namer) -> Analysis:
        """Find and follow the objects. Decoding, detection and linking overlap, each in its own thread."""
        enlarge, named = _ratio(self._large, self._small), -np.inf
        sought = len(namer.names) + len(namer.everyday)

        def detect(steps: Sequence[Step]) -> list[Sighting]:
            found = detector.detect([step.picture for step in steps], pixels=DETECTOR_PIXELS, names=namer.names)
            return [Sighting(_with_columns(one, len(detector.classes) + sought)) for one in found]

        def batches() -> Generator[tuple[list[Stretch], Future[list[Sighting]]], None, None]:
            with closing(self._stretches()) as stream:
                while batch := list(islice(stream, detector.batch_size)):
                    yield batch, inference_pool().submit(detect, [stretch.steps[-1] for stretch in batch])

        def link(stretch: Stretch, sighting: Sighting) -> None:
            time, picture = stretch.frame.time, stretch.frame.rgb(self._large)
            tracker.advance(stretch.steps, sighting)
            for tracklet in tracker.active:
                _portray(tracklet, time, picture, tracklet.box * enlarge)
            seen = [one for one in tracker.active if one.in_view and one.score > (0.65 if one.hits > 1 else 0.95)]
            self._offer(stretch, picture, seen, [one.box * enlarge for one in seen])

        tracker = Tracker(lambda step: detect([step])[0], self._pace.extra)
        self._report(self._times[0])
        with closing(ahead(batches(), 3 if detector.batch_size == 1 else 1)) as stream:
            for batch, sightings in stream:
                for stretch, sighting in zip(batch, sightings.result(), strict=True):
                    newcomer = any(one.proven and not one.names for one in tracker.active)
                    due = stretch.frame.time - named >= (_NAMING_SECONDS / 2 if newcomer else _NAMING_SECONDS)
                    if sought and (due or len(stretch.steps) == 1):  # Here, and not in the pool, it has every core.
                        sighting = _named(sighting, namer, stretch.frame.rgb(self._large), enlarge)
                        named = stretch.frame.time
                    inference_pool().submit(link, stretch, sighting).result()
                    self._report(stretch.frame.time)
        tracker.finish()
        kept = _believed(tracker.tracklets, namer)
        tracks = [self._track(id, *judged) for id, judged in enumerate(kept)]
        ids = {old: id for id, (tracklet, _, _) in enumerate(kept) for old in (tracklet.id, *tracklet.absorbed)}
        thumbnails = {id: tracklet.portrait[1] for id, (tracklet, _, _) in enumerate(kept) if tracklet.portrait[1]}
        return self._analysis(tracks, ids, thumbnails, tracker.crowded)

    def follow(self, given: Sequence[Track]) -> Analysis:
        """Take the user's tracks, which lie between the start and the end, in place of detection."""
        tracks = most_prominent(given)
        lives = np.reshape([track.times[[0, -1]] for track in tracks], (-1, 2))
        thumbnails: dict[int, bytes] = {}
        with closing(ahead(self._stretches())) as stream:
            for stretch in stream:
                self._report(stretch.frame.time)
                time, picture = stretch.frame.time, stretch.frame.rgb(self._large)
                alive = np.flatnonzero((lives[:, 0] - 1e-3 <= time) & (time <= lives[:, 1] + 1e-3))
                boxes = {
                    tracks[index]: tracks[index].boxes_at([time])[0] * _ratio(self._large, self._shown)
                    for index in alive
                }
                seen = [track for track, box in boxes.items() if np.isfinite(box).all()]
                thumbnails |= {
                    track.id: thumbnail(picture, boxes[track]) for track in seen if track.id not in thumbnails
                }
                self._offer(stretch, picture, seen, [boxes[track] for track in seen])
        return self._analysis(tracks, {track.id: track.id for track in tracks}, thumbnails, len(tracks) < len(given))

    def _stretches(self) -> Generator[Stretch, None, None]:
        """Going through these also notes the camera."""
        with closing(self._video.frames(*self._span)) as frames:
            for stretch in stretches(frames, self._small, self._times, self._pace):
                self._note_camera(stretch.steps)
                yield stretch

    def _report(self, time: float) -> None:
        self._progress("Tracking objects", float(np.searchsorted(self._times, time) / max(1, len(self._times) - 1)))

    def _note_camera(self, steps: Sequence[Step]) -> None:
        if len(steps) == 1:
            self._moves.append(np.array([[steps[0].time, 1.0, 0.0, 0.0]]))
            return
        rows = [self._moves[-1][-1]]
        for step in steps[1:]:
            scale = rows[-1][1] / step.camera[0]
            rows.append(
                np.r_[step.time, scale, rows[-1][2:] - scale * step.camera[1:] * _ratio(self._shown, self._small)[:2]]
            )
        self._moves.append(np.array(rows[1:]))

    def _offer(self, stretch: Stretch, picture: Array, seen: Sequence[Track | Tracklet], boxes: list[Array]) -> None:
        scores, labels = np.array([one.score for one in seen]), np.array([one.label for one in seen], object)
        self._cropper.offer(
            stretch.steps, picture, [one.id for one in seen], np.reshape(boxes, (-1, 4)), scores, labels
        )

    def _track(self, id: int, tracklet: Tracklet, label: str, score: float) -> Track:
        """The tracklet in pixels as shown, with a box for every frame in which it is in view."""
        rows = np.vstack(tracklet.rows)
        outline = tracklet.thing.outline if tracklet.thing and tracklet.thing.label == label else None
        sparse = Track(id, label, score, rows[:, 0], rows[:, 1:] * _ratio(self._shown, self._small), outline=outline)
        times = self._times[(self._times >= rows[0, 0]) & (self._times <= rows[-1, 0])]
        boxes = sparse.boxes_at(times)
        shown = np.isfinite(boxes[:, 0])
        return replace(sparse, times=times[shown], boxes=within(boxes[shown], self._shown))

    def _analysis(
        self, tracks: Iterable[Track], ids: dict[int, int], thumbnails: dict[int, bytes], crowded: bool
    ) -> Analysis:
        object_embeddings, union_embeddings = self._cropper.features(ids)
        moves = np.vstack(self._moves)
        notes = self._video.notes + (_CROWDED,) * crowded
        camera = Camera(moves[:, 0], moves[:, 1:])
        return Analysis(
            self._video.media,
            tuple(tracks),
            self._clip.name,
            object_embeddings,
            union_embeddings,
            camera,
            thumbnails,
            notes,
        )


def _ratio(size: tuple[int, int], other: tuple[int, int]) -> Array:
    """What to multiply a box by to take it from `other` to `size`."""
    return np.tile(np.divide(size, other), 2)


def _named(sighting: Sighting, namer: Namer, picture: Array, enlarge: Array) -> Sighting:
    """The sighting with names given out, and with the things that they find in the larger `picture`."""
    found = sighting.found
    sure = np.flatnonzero(found.scores >= BIRTH)
    labels, things = namer.search(picture, replace(found, boxes=found.boxes * enlarge)[sure])
    sought, names = [*namer.names, *namer.everyday], np.full(len(found), "", object)
    names[sure] = [label if label in sought else "" for label in labels]
    new, scores = np.array([thing.label for thing in things], object), np.array([thing.score for thing in things])
    columns = found.chances.shape[1] - len(sought) + np.array([sought.index(name) for name in new], int)
    both = Detections(
        np.vstack([found.boxes, *(thing.box / enlarge for thing in things)]),
        np.r_[found.labels, new],
        np.r_[found.scores, scores],
        np.vstack([found.chances, scores[:, None] * (columns[:, None] == np.arange(found.chances.shape[1]))]),
    )
    return Sighting(both, np.r_[names, new], dict(enumerate(things, len(found))))


def _with_columns(found: Detections, count: int) -> Detections:
    """The detections with `count` columns of chances, of which those that the detector lacks are for names."""
    return replace(found, chances=np.pad(found.chances, [(0, 0), (0, count - found.chances.shape[1])]))


def _portray(tracklet: Tracklet, time: float, picture: Array, box: Array) -> None:
    """Keep a picture of the object from when it was clearly largest."""
    worth = float(prominence(box, np.array(tracklet.score))) * (1.0 if tracklet.seen == time else 0.1)
    if worth > 1.15 * tracklet.portrait[0]:
        tracklet.portrait = worth, thumbnail(picture, box)


def _believed(tracklets: Sequence[Tracklet], namer: Namer) -> list[tuple[Tracklet, str, float]]:
    """The tracklets that are objects, with their labels and scores. CLIP is asked about the brief and the doubtful."""
    verdicts, doubtful = {}, []
    for tracklet in tracklets:
        if not tracklet.detected:
            if tracklet.name and (tracklet.names[tracklet.name] > 1 or tracklet.named_score >= _ONE_LOOK):
                verdicts[tracklet] = tracklet.name, tracklet.named_score
        elif tracklet.name or (tracklet.hits >= 3 and tracklet.score >= 0.8):
            verdicts[tracklet] = tracklet.label, tracklet.score
        elif tracklet.portrait[1] and tracklet.score >= (0.65 if tracklet.hits > 1 else 0.95):
            doubtful.append(tracklet)
    for start in range(0, len(doubtful), 64):
        batch = doubtful[start : start + 64]
        crops = [np.asarray(Image.open(io.BytesIO(one.portrait[1]))) for one in batch]
        chances = np.array([one.chances[: namer.columns] / one.looked for one in batch])
        for tracklet, (label, belief) in zip(batch, namer.opinions(crops, chances), strict=True):
            if belief >= (0.4 if tracklet.hits == 1 else PLAUSIBLE):
                verdicts[tracklet] = label, tracklet.score
    return [(tracklet, *verdicts[tracklet]) for tracklet in tracklets if tracklet in verdicts]
