"""The trained predicates that speak for a typed one."""

from collections.abc import Sequence

from relviz.language.phrases import Phrase, parse


def stand_ins(phrase: Phrase, vocabulary: Sequence[Phrase]) -> list[list[Phrase]]:
    """One or two groups of predicates that must each hold for `phrase` to hold, within a group on average.

    Synonyms of a place stand together, and an untrained phrase is judged by its verb and its place.
    """
    spatial = [known for known in vocabulary if phrase.spatial and known.spatial == phrase.spatial and not known.verb]
    if not phrase.verb:
        return [spatial or [phrase]]
    if any(known.text == phrase.text for known in vocabulary):
        return [[phrase]]
    verb = [known for known in vocabulary if known.verb == phrase.verb] or [parse(phrase.verb)]
    return [verb, spatial] if spatial else [verb]
