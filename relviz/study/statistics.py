"""Means, intervals, a paired test and agreement for ratings that come in clusters.

Ratings of one clip are alike, so the clip is the unit that is resampled. Every result is repeatable.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from relviz.scene import Array

LEVEL = 0.95
RESAMPLES = 10_000
# Resamples are drawn in this many batches, so that memory stays small with thousands of clips.
_BATCHES = 20

Interval = tuple[float, float]


def mean_interval(sums: Array, counts: Array) -> Interval | None:
    """The interval of `sums.sum() / counts.sum()`, both of shape (clips,). One clip has none."""
    totals = _resampled(np.stack([sums, counts], axis=1))
    return _percentiles(totals[:, 0] / totals[:, 1], len(sums))


def sign_flip_p(differences: Array) -> float:
    """The two-sided p of a paired permutation test that the clips' `differences` (clips,) centre on zero.

    It is exact where there are no more sign patterns than resamples.
    """
    clips = len(differences)
    observed = abs(differences.sum()) - 1e-9
    if 2**clips <= RESAMPLES:
        flips = np.arange(2**clips)[:, None] >> np.arange(clips) & 1
        return float(np.mean(abs((2 * flips - 1) @ differences) >= observed))
    random = np.random.default_rng(0)
    batches = (random.choice([-1.0, 1.0], (RESAMPLES // _BATCHES, clips)) for _ in range(_BATCHES))
    as_large = sum(int((abs(signs @ differences) >= observed).sum()) for signs in batches)
    return (as_large + 1) / (RESAMPLES + 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for making all these tests at once, in the same order."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1).tolist()


def coincidences(tallies: Array) -> Array:
    """Each item's coincidence matrix (items, V, V), from how many raters gave it each value (items, V).

    An item with fewer than two ratings has nothing to pair, and gets zeros.
    """
    pairs = tallies[:, :, None] * (tallies[:, None, :] - np.eye(tallies.shape[1]))
    return pairs / np.maximum(tallies.sum(axis=1) - 1, 1)[:, None, None]


def ordinal_alpha(matrix: Array) -> Array:
    """Krippendorff's alpha with the ordinal metric, for coincidences of shape (..., V, V).

    It is NaN where no disagreement could be expected: with nothing to pair, or with only one value in use.
    """
    totals = matrix.sum(axis=-1)
    midranks = totals.cumsum(axis=-1) - totals / 2
    distances = (midranks[..., :, None] - midranks[..., None, :]) ** 2
    observed = (matrix * distances).sum(axis=(-2, -1))
    expected = (totals[..., :, None] * totals[..., None, :] * distances).sum(axis=(-2, -1))
    return 1 - (totals.sum(axis=-1) - 1) * observed / np.where(expected > 0, expected, np.nan)


def alpha_interval(matrices: Array) -> Interval | None:
    """The interval of alpha, from each clip's coincidences (clips, V, V)."""
    totals = _resampled(matrices.reshape(len(matrices), -1)).reshape(-1, *matrices.shape[1:])
    alphas = ordinal_alpha(totals)
    return _percentiles(alphas[~np.isnan(alphas)], len(matrices))


def _resampled(values: Array) -> Array:
    """Column totals (RESAMPLES, D) of `values` (clips, D), with the clips drawn with replacement."""
    random = np.random.default_rng(0)
    clips, size = len(values), RESAMPLES // _BATCHES
    offsets = clips * np.arange(size)[:, None]
    draws = ((random.integers(clips, size=(size, clips)) + offsets).ravel() for _ in range(_BATCHES))
    return np.concatenate([np.bincount(draw, minlength=size * clips).reshape(size, clips) @ values for draw in draws])


def _percentiles(estimates: Array, clips: int) -> Interval | None:
    """The expanded percentile interval, which widens the plain one as Student's t widens a normal interval."""
    if clips < 2:
        return None
    tail = special.ndtr(np.sqrt(clips / (clips - 1)) * special.stdtrit(clips - 1, (1 - LEVEL) / 2))
    low, high = np.quantile(estimates, [tail, 1 - tail])
    return float(low), float(high)
