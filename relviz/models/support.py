"""What boxes show of "on" and "in" by definition.

Labellers also write "man in shirt" and "hat on man", so the relation models say both of almost any boxes that overlap.
These rules bound what is reported to hold. They never touch the chances that benchmarks rank by.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from relviz.boxes import area, overlap
from relviz.language.phrases import Phrase
from relviz.scene import Array

# The share of its box that the subject has within what it is in; and how far, in its own heights, it must stop short
# of the foot of what it is on, or else rise above it.
_WITHIN, _CLEAR, _RISES = 0.35, 0.03, 0.12


def borne(phrases: Sequence[Phrase], subjects: Array, objects: Array) -> Array:
    """(R, P): how far boxes (R, 4) allow each phrase, from 0 to 1."""
    heights = (subjects[:, 3] - subjects[:, 1]).clip(1e-6)
    rises, clear = ((objects[:, side] - subjects[:, side]) / heights for side in (1, 3))
    rules = {
        "inside": expit(20 * (overlap(subjects, objects) / area(subjects).clip(1e-6) - _WITHIN)),
        "on": expit(4 * (np.maximum(clear / _CLEAR, rises / _RISES) - 1)),
    }
    return np.stack([rules.get(phrase.spatial, np.ones(len(subjects))) for phrase in phrases], axis=1).astype(
        np.float32
    )
