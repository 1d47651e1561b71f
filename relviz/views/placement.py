"""Where labels go: inside the picture, clear of each other, off the objects, and near what they name.

static/placement.js does the same in the browser.
"""

import numpy as np

from relviz import boxes
from relviz.scene import Array

# A label lies before, at the start of, in the middle of, at the end of or after its anchor, along each axis.
# Each is (share of the anchor's side, share of the label's side, direction of the gap).
_ALIGNMENTS = np.array([(0, -1, -1), (0, 0, 0), (0.5, -0.5, 0), (1, -1, 0), (1, 0, 1)])
_GAPS = (0.15, 1, 2, 3.5, 5, 7, 10, 14)  # In font sizes, as all costs are.
# Rows of (gap, alignment across, alignment down). Of equally good places the first is taken: above, at the left.
_PLACES = np.array([(gap, across, down) for gap in _GAPS for down in (0, 4, 1, 3, 2) for across in (1, 3, 2, 4, 0)])
_COVERING = 40  # The cost of lying wholly on a small object.
_TOLERANCE = 3  # How much its cost may rise before a label in a video moves.


class LabelLayout:
    """Places the labels of one frame of `width` by `height`, among `obstacles` of shape (N, 4).

    `size` is the font's. `memory` carries each label's place and cost to the next frame, so that labels hold still.
    """

    def __init__(
        self, width: int, height: int, size: float, obstacles: Array, memory: dict[object, tuple[int, float]]
    ) -> None:
        self._corner, self._size, self._obstacles, self._memory = np.array([width, height]), size, obstacles, memory
        # A box that fills the picture, such as a table's, is mostly background.
        free = 1 - boxes.overlap(obstacles, np.array([0, 0, width, height])) / (width * height)
        self._weights = _COVERING * free**2
        self._taken = np.empty((0, 4))

    def place(self, key: object, anchor: Array, width: int, height: int) -> Array | None:
        """The box for a label of the box `anchor`, which may be a point, or None if other labels leave no room."""
        sides = np.array([width, height])
        if key in self._memory:
            choice, before = self._memory[key]
            [box], [cost] = self._candidates(anchor, sides, _PLACES[choice, None])
        if key not in self._memory or cost > before + _TOLERANCE:
            candidates, costs = self._candidates(anchor, sides, _PLACES)
            choice = int(costs.round(3).argmin())
            if np.isinf(costs[choice]):
                return None
            box, self._memory[key] = candidates[choice], (choice, costs[choice])
        self._taken = np.vstack([self._taken, box])
        return box

    def _candidates(self, anchor: Array, sides: Array, places: Array) -> tuple[Array, Array]:
        of_anchor, of_label, away = np.moveaxis(_ALIGNMENTS[places[:, 1:].astype(int)], -1, 0)
        corners = anchor[:2] + of_anchor * (anchor[2:] - anchor[:2]) + of_label * sides
        corners = np.minimum(corners + away * places[:, :1] * self._size, self._corner - sides).clip(0)
        candidates = np.hstack([corners, corners + sides])
        room = np.minimum(sides.prod(), boxes.area(self._obstacles)).clip(1)
        covering = boxes.overlap(candidates[:, None], self._obstacles) / room @ self._weights
        # The gaps across and down are added, since a slanting line from label to anchor crosses more.
        gaps = boxes.gaps(anchor, candidates).clip(0)
        collides = boxes.overlap(candidates[:, None], self._taken).any(axis=1)
        return candidates, np.where(collides, np.inf, covering + gaps.sum(axis=1) / self._size)


def leader_line(label: Array, anchor: Array, size: float) -> Array | None:
    """The ends (2, 2) of a short line from a label's box to its anchor, or None if the two all but touch."""
    end = boxes.centre(label).clip(anchor[:2], anchor[2:])
    start = end.clip(label[:2], label[2:])
    return np.array([start, end]) if np.abs(end - start).max() > size / 3 else None
