"""Predicates as people type them, brought to one wording."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache

from relviz.errors import RelvizError
from relviz.language.spatial import DIRECTIONS, MIRRORED, PARTICLES, RESTING, SPATIAL_RELATIONS, SPELLINGS, TRAVELLING
from relviz.language.verbs import gerund, is_participle

_ARTICLES = {"a", "an", "the"}
_AUXILIARIES = {"is", "are", "am", "was", "were", "be", "being", "been"}
_NEGATION = re.compile(r"\b(not|no|non|never|without|cannot|neither|nor|\w+n't|(is|are|was|do|does|did|ca)nt)\b")
_COMPARATIVES = {"larger", "bigger", "smaller", "taller", "shorter", "faster", "slower", "higher", "wider"}
PREPOSITIONS = frozenset(
    "about above across after against along alongside amid among around at atop before behind below beneath beside "
    "between beyond by down during for from in inside into near of off on onto opposite out outside over past through "
    "to toward towards under underneath up upon with within".split()
)
_NO_VERBS = PREPOSITIONS | {"and", "away", "far", "full", "next", "part", "same", "side", "similar"}
# Wordings that say nothing more than a shorter one.
_SAME = {
    "riding on": "riding",
    "holding on": "holding",
    "holding onto": "holding",
    "holding on to": "holding",
    "chasing after": "chasing",
    "following after": "following",
    "following behind": "following",
    "falling off of": "falling off",
    "running after": "chasing",
    "covered in": "covered by",
    "covered with": "covered by",
    "filled with": "filled by",
}
_SAME_WITHOUT_VERB = {"bigger than": "larger than", "far from": "far away from", "far": "far away from"}
# Comparisons that are another one with the roles swapped.
_OPPOSITE_COMPARISONS = {"smaller than": "larger than", "shorter than": "taller than", "slower than": "faster than"}
# Verbs that are a direction.
_MOVEMENTS = {
    "approaching": "moving toward",
    "passing": "moving past",
    "passing by": "moving past",
    "overtaking": "moving past",
    "leaving": "moving away from",
}


@dataclass(frozen=True)
class Phrase:
    """A predicate. `text` is its one wording, in the active voice: "is ridden by" and "ride_on" both have "riding".

    `verb` (in -ing form) and `spatial` (a value of `SPATIAL_RELATIONS`) are its parts, and either may be empty.
    `swapped` says that the typed subject is the object of `text`.
    """

    typed: str
    text: str
    verb: str = ""
    spatial: str = ""
    swapped: bool = False

    @property
    def is_action(self) -> bool:
        """Whether the subject acts on the object, as in "feeding" or "sitting on" but not "sitting behind"."""
        return bool(self.verb) and self.spatial in ("", "on", "inside")

    @property
    def is_comparison(self) -> bool:
        return self.text.endswith(" than")

    @property
    def needs_motion(self) -> bool:
        """Whether only movement can show it, as with "walking past" or "faster than"."""
        return self.spatial in DIRECTIONS or self.text == "faster than"

    def ends[End](self, subject: End, object_: End) -> tuple[End, End]:
        """The subject and the object of `text`, from those of `typed`."""
        return (object_, subject) if self.swapped else (subject, object_)

    def mirrored(self) -> "Phrase":
        """What holds in the mirror image."""
        return parse(self.text.replace(self.spatial, MIRRORED[self.spatial])) if self.spatial in MIRRORED else self


@lru_cache(maxsize=8192)
def plain(text: str) -> str:
    """Lower-case words with single spaces, free of accents, underscores and punctuation."""
    letters = unicodedata.normalize("NFKD", text.replace("’", "'")).casefold()
    kept = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    return " ".join(re.findall(r"[^\W_]+(?:'[^\W_]+)?", kept))


@lru_cache(maxsize=8192)
def parse(typed: str) -> Phrase:
    """Any text gives a phrase; `check` says whether it can be scored."""
    words = [word for word in plain(typed).split() if word not in _ARTICLES]
    while len(words) > 1 and _is_preamble(words[0], words[1]):
        words.pop(0)
    text = _respelled(words)
    if not words or text in SPATIAL_RELATIONS or words[0] in _NO_VERBS or "than" in words[1:2]:
        if text in _OPPOSITE_COMPARISONS:
            return Phrase(typed, _OPPOSITE_COMPARISONS[text], swapped=True)
        return Phrase(typed, _SAME_WITHOUT_VERB.get(text, text), spatial=SPATIAL_RELATIONS.get(text, ""))
    if text in _COMPARATIVES:
        return replace(parse(f"{text} than"), typed=typed)

    first, *rest = _SAME.get(text, text).split()
    verb = gerund(first)
    swapped = rest[-1:] == ["by"] and is_participle(first) and (verb not in RESTING or len(rest) > 1)
    tail = _respelled(rest[:-1] if swapped else rest)
    if verb in TRAVELLING:
        spatial = {"by": "past", "to": "toward"}.get(tail) or SPATIAL_RELATIONS.get(tail, "")
    else:
        spatial = SPATIAL_RELATIONS.get(tail, "") if verb in RESTING or tail not in PARTICLES else ""
    text = f"{verb} {tail}".strip()
    if shorter := _SAME.get(text) or _MOVEMENTS.get(text):
        return replace(parse(shorter), typed=typed, swapped=swapped)
    return Phrase(typed, text, verb, spatial, swapped)


def check(phrase: Phrase) -> None:
    """Refuse a phrase that would get a confident wrong answer."""
    if _NEGATION.search(plain(phrase.typed)):
        raise RelvizError(f"“{phrase.typed}” is a negation, which CLIP cannot read: type what does hold.")
    check_script(phrase.typed)


def check_script(typed: str) -> None:
    """Refuse text that is not in the Latin letters that CLIP reads."""
    if not (plain(typed).isascii() and re.search("[a-z]", plain(typed))):
        raise unreadable(typed)


def unreadable(typed: str) -> RelvizError:
    return RelvizError(f"“{typed}” cannot be read by CLIP, which knows only English words.")


def _is_preamble(word: str, following: str) -> bool:
    """Whether a leading word adds nothing: "is riding", "has been fed by", "slowly passing", "to ride"."""
    return (
        word in _AUXILIARIES
        or (word in ("has", "have", "had") and following == "been")
        or (word in ("get", "gets", "got", "getting", "located", "positioned") and is_participle(following))
        or (word in ("located", "positioned", "situated", "just") and following in _NO_VERBS)
        or (word == "to" and following not in ("left", "right", "side"))
        or bool(re.fullmatch(r".{3,}(?<!p)ly", word) and word not in ("bully", "rally"))
    )


def _respelled(words: list[str]) -> str:
    text = " ".join(words)
    return SPELLINGS.get(text, text)
