"""Scores in overlapping windows, merged into spans with a start and an end."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from relviz.scene import Array

# A span lasts while its score stays above this share of its peak; scores are first smoothed over this many windows.
KEEP = 0.3
SMOOTHING = 0.7
# The power of a span's share of its predicate's whole score, by which fragments of a wavering relation rank lower.
_SHARE = 0.25


class Spans(NamedTuple):
    """N spans: the predicate's column, the first and last window, and the score; and the smoothed scores (W, P)."""

    columns: Array
    firsts: Array
    lasts: Array
    scores: Array
    curves: Array


def merge(windows: Array, scores: Array) -> Spans:
    """The spans of `scores` (W, P) in `windows` (W, 2). They never overlap, nor cross a gap between windows.

    A span's score is its mean, discounted by its share. Every column gets a span in each unbroken stretch.
    """
    edges = np.r_[0, np.flatnonzero(windows[1:, 0] > windows[:-1, 1] - 1e-6) + 1, len(windows)]
    parts = [_stretch(scores[begin:end], begin) for begin, end in pairwise(edges)]
    return Spans(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _stretch(scores: Array, offset: int) -> Spans:
    count, width = scores.shape
    if count == 1:
        return Spans(np.arange(width), np.full(width, offset), np.full(width, offset), scores[0], scores)
    curves = gaussian_filter1d(scores, SMOOTHING, axis=0, mode="reflect")
    held = curves >= KEEP * curves.max(axis=0)
    changes = np.diff(held.astype(np.int8), axis=0, prepend=0, append=0).T
    (columns, firsts), (_, stops) = np.nonzero(changes == 1), np.nonzero(changes == -1)
    sums = np.vstack([np.zeros(width), curves.cumsum(axis=0, dtype=float)])
    mass = sums[stops, columns] - sums[firsts, columns]
    means = mass / (stops - firsts) * (mass / sums[-1, columns].clip(1e-30)) ** _SHARE
    return Spans(columns, offset + firsts, offset + stops - 1, means.clip(0, 1), curves)
