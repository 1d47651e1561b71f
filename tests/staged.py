"""Analyses of boxes that move as a test tells them to."""

import numpy as np

from relviz.analysis import Analysis
from relviz.scene import Media, Track


def clip(*objects, fps=30, seconds=2):
    """A 1280x720 clip of (label, first box, pixels a second to the right)."""
    times = np.arange(seconds * fps) / fps
    tracks = (
        Track(index, label, 1.0, times, np.array(box, float) + np.outer(times, [speed, 0, speed, 0]))
        for index, (label, box, speed) in enumerate(objects)
    )
    return Analysis(Media("staged.mp4", "video", 1280, 720, seconds, fps), tuple(tracks))


def scores(scene):
    """The best score of each (subject, predicate, object)."""
    return {(r.subject, r.predicate, r.object): r.score for r in reversed(scene.relations)}
