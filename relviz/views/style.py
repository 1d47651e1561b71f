"""What every view agrees on: colours, what comes first, and how much fits on a picture."""

from functools import cache

import cv2
import numpy as np
from PIL import ImageColor

from relviz.language.phrases import parse
from relviz.language.spatial import ANY_MOVEMENT
from relviz.scene import DEFAULT_MIN_SCORE, Relation

# Light enough for dark text, and far enough apart that neighbouring ids never look alike.
PALETTE = (
    "#38bdf8", "#fb923c", "#4ade80", "#f472b6", "#facc15", "#a78bfa",
    "#2dd4bf", "#f87171", "#bef264", "#818cf8", "#d6a77a", "#e879f9",
)  # fmt: skip
INK = "#0f172a"

MAX_ARROWS = 6
MAX_ARROWS_BESIDE_ACTIONS = 3  # While an action is drawn, spatial relations only fill the picture up to this many.
MAX_PREDICATES_PER_ARROW = 2
CROWD = 8  # With more objects than this in view, only those with an arrow are named.
TRAIL_SECONDS = 0.8
TINT = 0.25  # The opacity of an object's colour inside its outline.
NOVEL_MARK = "✦"

_COLOURS = 1000


def colour(track_id: int) -> str:
    """An object's colour. It follows the id, so it survives filtering, renaming and saving."""
    return PALETTE[track_id] if 0 <= track_id < len(PALETTE) else _long_palette()[track_id % _COLOURS]


def is_likely_action(relation: Relation) -> bool:
    """Whether a relation is a likely action, which views show before the rest. "Moving past" is spatial."""
    return bool(relation.score >= DEFAULT_MIN_SCORE) and parse(relation.predicate).verb not in ("", *ANY_MOVEMENT)


@cache
def _long_palette() -> list[str]:
    """`PALETTE`, and then each time the light colour that is farthest in CIELAB from all before it."""
    grid = np.mgrid[15:256:15, 15:256:15, 15:256:15].reshape(3, -1).T
    rgb = np.vstack([[ImageColor.getrgb(known) for known in PALETTE], grid])
    lab = cv2.cvtColor(rgb[None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0]
    distances = np.where((lab[:, 0] > 60) & (np.hypot(lab[:, 1], lab[:, 2]) > 20), np.inf, 0)
    colours: list[str] = []
    for place in range(_COLOURS):
        chosen = place if place < len(PALETTE) else distances.argmax()
        distances = np.minimum(distances, np.linalg.norm(lab - lab[chosen], axis=1))
        colours.append("#{:02x}{:02x}{:02x}".format(*rgb[chosen]))
    return colours
