"""From how likely people are to name a predicate to how likely it is to hold.

Annotators name one relation of the many that hold, so "left of" is seldom named even where it is plainly true. As in
Elkan and Noto (KDD 2008), the mean probability on a predicate's own training pairs says what "true" looks like for it.
"""

import torch
from torch import Tensor

_SHARPNESS = 1.5
# A pair with this share of the typical probability is as likely to be true as not.
_EVEN = 0.3


def holds(ratio: Tensor) -> Tensor:
    """The probability of a relation that is `ratio` times as likely to be named as a typical true one."""
    return torch.sigmoid(_SHARPNESS * (ratio / _EVEN).log())
