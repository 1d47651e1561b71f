"""The overlay burnt into a photo or a video: boxes, outlines, names, trails, and arrows for the relations that hold."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor

from relviz import boxes
from relviz.analysis import Progress
from relviz.io.files import replacing
from relviz.io.media import Photo, open_media, write_video
from relviz.io.media.pictures import widened
from relviz.scene import Array, Relation, SceneGraph
from relviz.views import style
from relviz.views.labels import Label
from relviz.views.placement import LabelLayout, leader_line

Pair = tuple[int, int]

_TRAIL = np.linspace(0, style.TRAIL_SECONDS, 9)
_ALONG = np.linspace(0, 1, 13)[:, None]
_BEZIER = np.hstack([(1 - _ALONG) ** 2, 2 * _ALONG * (1 - _ALONG), _ALONG**2])
_FRACTION_BITS = 3
_INK, _WHITE = ImageColor.getrgb(style.INK), (255, 255, 255)


class Painter:
    """Draws a scene graph on the frames of its media, which it is given in order."""

    def __init__(self, scene: SceneGraph) -> None:
        self._scene = scene
        self._lives = np.array([track.times[[0, -1]] for track in scene.objects]).reshape(-1, 2)
        self._spans = np.array([(relation.start, relation.end) for relation in scene.relations]).reshape(-1, 2)
        self._label = lru_cache(maxsize=512)(Label)
        self._is_action = [style.is_likely_action(relation) for relation in scene.relations]
        self._places: dict[object, tuple[int, float]] = {}

    def draw(self, canvas: Array, time: float = 0.0) -> Array:
        """Paint the moment `time` on `canvas`, an RGB uint8 frame of any size, in place."""
        height, width = canvas.shape[:2]
        size = max(12, round(max(width, height) / 64))
        stroke = max(2, round(size / 8))
        trails = self._trails(time, np.tile([width / self._scene.media.width, height / self._scene.media.height], 2))
        arrows = self.arrows(time, set(trails))
        related = {track_id for pair in arrows for track_id in pair}

        for track_id, trail in trails.items():
            x1, y1, x2, y2 = trail[0].round().astype(int).tolist()
            cv2.rectangle(canvas, (x1, y1), (x2, y2), _rgb(track_id), stroke if track_id in related else stroke // 2)
            if (outline := self._scene.tracks[track_id].outline) is not None:
                _outline(canvas, trail[0, :2] + outline * (trail[0, 2:] - trail[0, :2]), _rgb(track_id), stroke // 2)
            if len(trail) > 1:
                _line(canvas, boxes.centre(trail), _rgb(track_id), stroke // 2)
        curves = {pair: _curve(trails[pair[0]][0], trails[pair[1]][0], size) for pair in arrows}
        for (subject, target), curve in reversed(curves.items()):
            _arrow(canvas, curve, _rgb(subject), _rgb(target), stroke)

        self._write(canvas, {track_id: trail[0] for track_id, trail in trails.items()}, arrows, curves, size)
        return canvas

    def arrows(self, time: float, in_view: set[int]) -> dict[Pair, list[Relation]]:
        """The relations that hold at `time`, actions first, and no more than can be read at a glance."""
        holding = sorted(_holding(self._spans, time), key=lambda index: not self._is_action[index])
        arrows: dict[Pair, list[Relation]] = {}
        acting: set[Pair] = set()
        for index in holding:
            relation, is_action = self._scene.relations[index], self._is_action[index]
            pair = (relation.subject, relation.object)
            room = style.MAX_ARROWS_BESIDE_ACTIONS if acting and not is_action else style.MAX_ARROWS
            if (
                in_view.issuperset(pair)
                and (is_action or pair not in acting)
                and (pair in arrows or len(arrows) < room)
            ):
                arrows.setdefault(pair, []).append(relation)
                if is_action:
                    acting.add(pair)
        return {pair: relations[: style.MAX_PREDICATES_PER_ARROW] for pair, relations in arrows.items()}

    def _write(
        self,
        canvas: Array,
        now: dict[int, Array],
        arrows: dict[Pair, list[Relation]],
        curves: dict[Pair, Array],
        size: int,
    ) -> None:
        """Label the objects, whose boxes are `now`, and the arrows. A line joins each label to what it names."""
        related = dict.fromkeys(track_id for pair in arrows for track_id in pair)
        others = [] if related and len(now) > style.CROWD else [one for one in now if one not in related]

        def name(track_id: int) -> tuple[object, Label, Array]:
            label = self._label((self._scene.names[track_id],), round(size * 0.85), style.INK, style.colour(track_id))
            return track_id, label, now[track_id]

        def predicates(pair: Pair) -> tuple[object, Label, Array]:
            lines = tuple(f"{relation.predicate} {relation.score:.0%}" for relation in arrows[pair])
            label = self._label(lines, size, "#ffffff", style.INK, style.colour(pair[0]))
            return pair, label, np.tile(curves[pair][len(_ALONG) // 2], 2)

        tips = [np.tile(curve[-1], 2) + np.array([-1, -1, 1, 1]) * size / 2 for curve in curves.values()]
        obstacles = np.array([*now.values(), *tips]).reshape(-1, 4)
        layout = LabelLayout(canvas.shape[1], canvas.shape[0], size, obstacles, self._places)
        placed = []
        for key, label, anchor in [*map(name, related), *map(predicates, arrows), *map(name, others)]:
            if (box := layout.place(key, anchor, label.width, label.height)) is not None:
                if (line := leader_line(box, anchor, size)) is not None:
                    _line(canvas, line, _INK, max(1, size // 14) + 1)
                    _line(canvas, line, _WHITE, max(1, size // 14))
                placed.append((label, box))
        for label, box in placed:
            label.paste(canvas, round(box[0]), round(box[1]))

    def _trails(self, time: float, scale: Array) -> dict[int, Array]:
        """For each object in view, its box now and those of the moments before, as (N, 4) in the canvas's pixels."""
        trails = {}
        for index in _holding(self._lives, time):
            track = self._scene.objects[index]
            trail = track.boxes_at(time - _TRAIL)
            seen = ~np.isnan(trail[:, 0])
            if seen[0]:
                trails[track.id] = trail[np.logical_and.accumulate(seen)] * scale
        return trails


def save_overlay(
    scene: SceneGraph,
    source: str | Path,
    path: Path,
    start: float | None = None,
    end: float | None = None,
    progress: Progress | None = None,
) -> None:
    """Write `source` with `scene` drawn on it: a PNG of a photo, or an MP4 of a video from `start` to `end`."""
    media = open_media(source)
    painter = Painter(scene)
    if isinstance(media, Photo):
        with replacing(path) as scratch:
            Image.fromarray(painter.draw(media.pixels.copy())).save(scratch, "PNG", compress_level=1)
        return

    def frames() -> Iterator[tuple[float, Array]]:
        first = start or 0.0
        length = max((end or scene.media.duration) - first, 1e-3)
        for frame in media.frames(start, end):
            if progress:
                progress("Drawing the overlay", min(1.0, (frame.time - first) / length))
            yield frame.time, painter.draw(frame.rgb(), frame.time)

    write_video(path, frames(), fps=media.media.fps)


def _holding(spans: Array, time: float) -> list[int]:
    """The rows of `spans` (N, 2) that hold `time`, to the millisecond that saved times have."""
    return np.flatnonzero((spans[:, 0] <= time + 1e-3) & (spans[:, 1] >= time - 1e-3)).tolist()


def _rgb(track_id: int) -> tuple[int, ...]:
    return ImageColor.getrgb(style.colour(track_id))


def _anchor(box: Array, other: Array, size: float) -> Array:
    """Where an arrow meets `box`: its centre, or beside a smaller `other` that covers that, as a cup does a table's."""
    own, theirs = boxes.centre(box), boxes.centre(other)
    if boxes.area(box) <= boxes.area(other):
        return own
    away = own - theirs + 1e-3
    clear = ((other[2:] - other[:2]) / 2 / np.abs(away).clip(1e-6)).min() + 3 * size / np.hypot(*away).clip(1e-6)
    inner = widened(box, -0.08)
    return np.clip(theirs + away * max(1.0, clear), inner[:2], inner[2:])


def _curve(subject: Array, target: Array, size: float) -> Array:
    """Points (13, 2) on a bow between two boxes, stopping short of their centres so that it hides neither object.

    A short one bows further, which keeps it from shrinking to its tip.
    """
    tail, head = _anchor(subject, target, size), _anchor(target, subject, size)
    length = float(np.hypot(*(head - tail)))
    along = (head - tail) / length if length else np.array([1.0, 0.0])
    first, last = (min(0.4 * (box[2:] - box[:2]).min(), 0.2 * length) for box in (subject, target))
    tail, head, length = tail + along * first, head - along * last, length - first - last
    bow = max(0.2 * length, min(2 * size, 5 * size - length))
    aside = along[::-1] * (1, -1)  # The ends move that way too, which parts the arrows of opposite directions.
    return _BEZIER @ np.array([tail, (tail + head) / 2 + aside * bow, head]) + aside * size / 2


def _fixed(points: Array) -> Array:
    return (points * 2**_FRACTION_BITS).round().astype(np.int32)


def _line(canvas: Array, points: Array, colour: tuple[int, ...], stroke: int, closed: bool = False) -> None:
    cv2.polylines(canvas, [_fixed(points)], closed, colour, stroke, cv2.LINE_AA, _FRACTION_BITS)


def _outline(canvas: Array, points: Array, colour: tuple[int, ...], stroke: int) -> None:
    (left, top), (right, bottom) = points.min(axis=0).clip(0).astype(int), (points.max(axis=0) + 1).clip(0).astype(int)
    if (part := canvas[top:bottom, left:right]).size:
        filled = cv2.fillPoly(part.copy(), [_fixed(points - (left, top))], colour, shift=_FRACTION_BITS)
        part[:] = cv2.addWeighted(filled, style.TINT, part, 1 - style.TINT, 0)
    _line(canvas, points, colour, stroke, closed=True)


def _arrow(canvas: Array, curve: Array, colour: tuple[int, ...], tip: tuple[int, ...], stroke: int) -> None:
    """The line has the subject's `colour` and the `tip` the object's, which tells what is meant where boxes overlap."""
    heading = curve[-1] - curve[-2]
    x, y = heading / np.hypot(*heading) * stroke
    head = curve[-1] + np.array(
        [(2 * x, 2 * y), (-4 * x - 2.5 * y, -4 * y + 2.5 * x), (-4 * x + 2.5 * y, -4 * y - 2.5 * x)]
    )
    _line(canvas, curve, _INK, stroke + 2)
    _line(canvas, head, _INK, 2, closed=True)
    _line(canvas, curve, colour, stroke)
    cv2.fillConvexPoly(canvas, _fixed(head), tip, cv2.LINE_AA, _FRACTION_BITS)
    cv2.circle(
        canvas,
        _fixed(curve[0]).tolist(),
        round(1.5 * stroke) << _FRACTION_BITS,
        colour,
        -1,
        cv2.LINE_AA,
        _FRACTION_BITS,
    )
