"""From the probability that a predicate is annotated to the probability that it is true, with no false examples.

Annotators name one relation of the many that hold, so "left of" is seldom named even where it is plainly true. As in
Elkan and Noto (KDD 2008), the mean probability on a predicate's own training pairs says what "true" looks like for it.
Only checkpoints that were trained without false examples need this; the default ones learn `p_true` directly.
"""

import torch
from torch import Tensor

_SHARPNESS = 1.5
# A pair with this share of the typical probability is as likely to be true as not.
_EVEN = 0.3


def p_true(ratio: Tensor) -> Tensor:
    """The probability of a relation that is `ratio` times as likely to be annotated as a typical true one."""
    return torch.sigmoid(_SHARPNESS * (ratio / _EVEN).log())
