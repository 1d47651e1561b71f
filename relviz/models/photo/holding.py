"""From how likely people are to name a predicate to how likely it is to hold.

Annotators name one relation of the many that hold, so "left of" is seldom named even where it is plainly true. As in
Elkan and Noto (KDD 2008), the mean probability on a predicate's own training pairs says what "true" looks like for it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from relviz.language.phrases import Phrase, parse

_SHARPNESS = 1.5
# A pair with this share of the typical probability is as likely to be true as not.
_EVEN = 0.3


def holds(ratio: Tensor) -> Tensor:
    """The probability of a relation that is `ratio` times as likely to be named as a typical true one."""
    return torch.sigmoid(_SHARPNESS * (ratio / _EVEN).log())


def stand_ins(phrase: Phrase, vocabulary: Sequence[Phrase]) -> list[list[Phrase]]:
    """One or two groups of predicates that must each hold for `phrase` to hold, within a group on average.

    Synonyms of a place stand together, and an untrained phrase is judged by its verb and its place.
    """
    place = [known for known in vocabulary if phrase.place and known.place == phrase.place and not known.verb]
    if not phrase.verb:
        return [place or [phrase]]
    if any(known.text == phrase.text for known in vocabulary):
        return [[phrase]]
    verb = [known for known in vocabulary if known.verb == phrase.verb] or [parse(phrase.verb)]
    return [verb, place] if place else [verb]
