"""What to score: the predicates of the typed entries, and the pairs of objects that their nouns allow."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from relviz.analysis import Analysis
from relviz.errors import RelvizError
from relviz.knowledge.dictionary import GraphDictionary
from relviz.language.phrases import Phrase, parse, plain
from relviz.language.questions import read_entry
from relviz.limits import MAX_PREDICATES
from relviz.models.windows import Moment
from relviz.scene import Array, Reading


@dataclass(frozen=True)
class Query:
    """`phrases` are the distinct predicates. The default vocabulary has no `readings`, and allows every pair."""

    phrases: tuple[Phrase, ...]
    readings: tuple[Reading, ...] = ()
    notes: tuple[str, ...] = ()
    dictionary: GraphDictionary | None = None

    @property
    def nouns(self) -> list[str]:
        return list(dict.fromkeys(noun for one in self.readings for noun in (one.subject, one.object) if noun))

    def fits(self, noun: str, label: str, looked_for: Collection[str] = ()) -> bool:
        """Whether a noun allows a label: its own kinds and, unless it was looked for by name, its classes.

        So "animal" allows a dog, and "woman" a person.
        """
        if not noun or not self.dictionary or self.dictionary.is_kind(label, noun):
            return True
        return self.dictionary.is_kind(noun, label) and noun not in map(plain, looked_for)

    def lacking(self, labels: Collection[str]) -> list[str]:
        """The nouns that allow none of the labels."""
        return [noun for noun in self.nouns if not any(self.fits(noun, label) for label in labels)]

    def may_hold(self, labels: Collection[str]) -> bool:
        """Whether there are labels for both nouns of some entry."""
        lacking = set(self.lacking(labels))
        return not self.readings or any(lacking.isdisjoint((one.subject, one.object)) for one in self.readings)

    def notes_on(self, labels: Collection[str], looked_for: Collection[str] = ()) -> list[str]:
        """A sentence for each noun that stands for a wider class among these labels."""
        return [
            f"“{noun}” stands for any {label} here: add it to the objects' names to tell them apart."
            for noun in self.nouns
            for label in dict.fromkeys(labels)
            if self.dictionary and self.fits(noun, label, looked_for) and not self.dictionary.is_kind(label, noun)
        ]

    def allowed(self, analysis: Analysis) -> "AllowedPairs":
        return AllowedPairs(self, analysis)


class AllowedPairs:
    """Which of a query's phrases may hold of each pair of an analysis's tracks, given by their ids."""

    def __init__(self, query: Query, analysis: Analysis) -> None:
        labels = {label: row for row, label in enumerate(dict.fromkeys(track.label for track in analysis.tracks))}
        self._rows = {track.id: labels[track.label] for track in analysis.tracks}
        self._phrases = np.full((len(labels), len(labels), len(query.phrases)), not query.readings)
        columns = {phrase.typed: column for column, phrase in enumerate(query.phrases)}
        for reading in query.readings:
            subjects, objects = (
                np.array([query.fits(noun, label, analysis.looked_for) for label in labels], bool)
                for noun in (reading.subject, reading.object)
            )
            self._phrases[..., columns[reading.predicate]] |= subjects[:, None] & objects
        some = np.asarray(self._phrases.any(axis=2))
        self._either = some | some.T

    def phrases(self, subject: int, object_: int) -> Array:
        """(P,) Booleans."""
        return self._phrases[self._rows[subject], self._rows[object_]]

    def either(self, one: int, other: int) -> bool:
        """Whether any phrase may hold in either order."""
        return self._either[self._rows[one], self._rows[other]]

    def among(self, moments: Sequence[Moment]) -> list[Moment]:
        """The moments that have such a pair. Their other objects stay, since the networks read them as context."""
        return [moment for moment in moments if any(self.either(*pair) for pair in moment.pairs())]


def read_query(entries: Sequence[str], dictionary: GraphDictionary, is_known: Callable[[str], bool]) -> Query:
    """`is_known` says whether a word that the dictionary lacks is known all the same."""
    readings = tuple(reading for entry in entries for reading in read_entry(entry, dictionary))
    phrases = tuple(map(parse, dict.fromkeys(reading.predicate for reading in readings)))
    if len(phrases) > MAX_PREDICATES:
        raise RelvizError(f"{len(phrases)} predicates are more than the limit of {MAX_PREDICATES}.")
    notes = [
        f"relviz does not know “{word}” as an English word, so a low score need not mean that it did not happen."
        for word in dict.fromkeys(word for phrase in phrases for word in plain(phrase.typed).split())
        if not any(dictionary.is_noun(form) or dictionary.uses(form)[1] or is_known(form) for form in _forms(word))
    ]
    notes += [
        f"“{phrase.typed}” was read as a verb. To ask about such a thing, add a predicate, as in “holding {word}”."
        for phrase in phrases
        if (uses := dictionary.uses(word := plain(phrase.typed)))[0] and not uses[1] and phrase.verb not in ("", word)
    ]
    return Query(phrases, readings, tuple(notes), dictionary)


def _forms(word: str) -> set[str]:
    """The word, and what it may be a form of: "tickling" gives "tickle" among others."""
    stem = re.sub("(?<=...)(ing|ed|es|s)$", "", word)
    return {word} if stem == word else {word, stem, f"{stem}e", f"{stem}ed", re.sub(r"(.)\1$", r"\1", stem)}
