"""Scores in overlapping windows, merged into spans with a start and an end."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from relviz.scene import DEFAULT_MIN_SCORE, Array

SMOOTHING = 0.7
"""The standard deviation, in windows, with which scores are smoothed."""

# A span lasts while its score stays above this share of the peak among so many windows around it.
_KEEP, _NEIGHBOURHOOD = 0.5, 7


class Spans(NamedTuple):
    """N spans: the predicate's column, the first and last window, the start and end in seconds, and the score.

    `curves` (W, P) are the smoothed scores.
    """

    columns: Array
    firsts: Array
    lasts: Array
    starts: Array
    ends: Array
    scores: Array
    curves: Array


def events(windows: Array, curves: Array) -> Spans:
    """The spans of one unbroken stretch. Each scores its own mean, whatever happens in the rest of the video.

    A span never crosses the default threshold, so a clear event is not watered down by a long, doubtful tail.
    """
    near_peak = curves >= _KEEP * maximum_filter1d(curves, _NEIGHBOURHOOD, axis=0, mode="nearest")
    likely = curves >= DEFAULT_MIN_SCORE
    found = (runs_of(near_peak & level, curves) for level in (likely, ~likely))
    columns, firsts, lasts, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    # Where two windows overlap, each stands for its half of the overlap.
    edges = np.r_[windows[0, 0], (windows[1:, 0] + windows[:-1, 1]) / 2, windows[-1, 1]]
    return Spans(columns, firsts, lasts, edges[firsts], edges[lasts + 1], scores, curves)


def runs_of(mask: Array, curves: Array) -> tuple[Array, Array, Array, Array]:
    """Each run of true windows in `mask` (W, P): its column, its first and last window, and its mean of `curves`."""
    changes = np.diff(mask.astype(np.int8), axis=0, prepend=0, append=0).T
    (columns, firsts), (_, stops) = np.nonzero(changes == 1), np.nonzero(changes == -1)
    sums = np.vstack([np.zeros(curves.shape[1]), curves.cumsum(axis=0, dtype=float)])
    return columns, firsts, stops - 1, ((sums[stops, columns] - sums[firsts, columns]) / (stops - firsts)).clip(0, 1)


def merge(windows: Array, scores: Array, find: Callable[[Array, Array], Spans] = events) -> Spans:
    """The spans of `scores` (W, P) in `windows` (W, 2). They never overlap, nor cross a gap between windows.

    Every column gets a span in each unbroken stretch, which `find` is given with its smoothed scores.
    """
    if len(windows) == 1:
        only = np.zeros(scores.shape[1], int)
        return Spans(np.arange(len(only)), only, only, windows[only, 0], windows[only, 1], scores[0], scores)
    edges = np.r_[0, np.flatnonzero(windows[1:, 0] > windows[:-1, 1] - 1e-6) + 1, len(windows)]
    parts = []
    for begin, end in pairwise(edges):
        spans = find(windows[begin:end], gaussian_filter1d(scores[begin:end], SMOOTHING, axis=0, mode="reflect"))
        parts.append(spans._replace(firsts=spans.firsts + begin, lasts=spans.lasts + begin))
    return Spans(*(np.concatenate(field) for field in zip(*parts, strict=True)))
