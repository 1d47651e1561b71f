"""A typed entry read as a triplet: "a dog chases the ball" has a subject, a predicate and an object."""

import re
from collections.abc import Sequence
from typing import NoReturn, Protocol

from relviz.errors import RelvizError
from relviz.language.phrases import PREPOSITIONS, parse, plain
from relviz.language.spatial import SPATIAL_RELATIONS
from relviz.language.verbs import gerund, is_participle
from relviz.scene import Reading

_CONJUNCTION = re.compile(r"(?<!\bup)(?<!\bback)\s+(?:and|or|&|and/or)\s+", re.IGNORECASE)
# Words that only make a request or a question of the triplet that follows them.
_OPENING = re.compile(
    r"((please )?(find|show|list)( me| (?=all |every |any |an? \w+ \w+ \w))|search for) ?"
    r"|(all |every |any |the )*(moment|time|clip|scene|photo|picture|video)s? (where|when|in which|of) "
    r"|(when|where|what|whom?)(?:'s| (is|are|was|were|does|do|did)) (?!\w+ing\b)"
    r"|(is|are|was|were) there |there (is|are) |(does|did) (?=\w+ \w+ \w)|(is|are|was|were) (?=(an?|the|\w+one) )"
    r"|(when|where) "
)
_DETERMINERS = set("a an the some any another his her its their my our your this these those two three".split())
_AUXILIARIES = {"is", "are", "was", "were", "being"}
_PEOPLE = {"who", "whom", "someone", "somebody", "anyone", "anybody", "people", "he", "she", "him", "human", "humans"}
_ANYTHING = {"what", "something", "anything", "thing", "things", "object", "it", "them"}
_CLAUSE_WORDS = set("why how when where which whose while because if whether that then but does did can will".split())
# These end a predicate, though most are nouns too: "walking left", "shaking hands".
_ENDINGS = PREPOSITIONS | set(
    "than left right front back top bottom side part next away apart together forward forwards backward backwards "
    "forth ahead close upright still hands photos pictures selfies five teeth hair as".split()
)
_LONGEST_NOUN = 3
# A word that is so many times more often a noun than a verb is read as a noun even with no verb beside it.
_CLEARLY = 30


class Dictionary(Protocol):
    def is_noun(self, text: str) -> bool: ...

    def uses(self, text: str) -> tuple[float, float]:
        """How often the text was counted as a noun, and as a verb in any form."""


def read_entry(entry: str, dictionary: Dictionary) -> list[Reading]:
    """A reading for each predicate in an entry. Parts joined by "and" or "or" share the nouns that they leave out."""
    parts = _CONJUNCTION.split(entry)
    found: list[Reading] = []
    subjects: list[str] = []
    for part in parts:
        words = _words(part)
        if len(parts) > 1 and _is_thing(words, dictionary):
            if not found:
                subjects.append(_noun(words))
                continue
            if found[-1].object:
                found.append(found[-1]._replace(object=_noun(words)))
                continue
        subject, predicate, object_ = _triplet(part, words, dictionary) or _refuse(entry)
        if found and not subject:
            found = [one._replace(object=one.object or object_) for one in found]
            subject = found[-1].subject
        found.append(Reading(entry, subject, predicate, object_))
    if not found or (subjects and not found[0].subject):
        _refuse(entry)
    others = [one._replace(subject=subject) for subject in subjects for one in found if one.subject == found[0].subject]
    return list(dict.fromkeys(others + found))


def _words(text: str) -> list[str]:
    text = re.sub(r"\b(who|what)'s\b", r"\1 is", plain(text))
    while opening := _OPENING.match(text):
        text = text[opening.end() :]
    return re.sub(r"(?<=\w) (that|who|which) (?=is |are |\w+s )", " ", text).split()


def _triplet(typed: str, words: list[str], dictionary: Dictionary) -> tuple[str, str, str] | None:
    """The subject, the predicate and the object, or None for a sentence of another shape."""
    if re.fullmatch(r"\w+-\w+|.*\(.*", typed) or parse(typed).text in SPATIAL_RELATIONS:
        return "", typed, ""  # Such as "high-fiving", and VidOR's "play(instrument)".
    if not words or _CLAUSE_WORDS.intersection(words):
        return None
    if len(words) > 1 and dictionary.uses(" ".join(words))[0] and not dictionary.uses(words[0])[1]:
        return None  # It only names a thing, as "tennis racket" does.
    first = _predicate_start(words, dictionary)
    last = first + _object_start(words[first:], bool(first), dictionary)
    predicate, object_ = words[first:last], [word for word in words[last:] if word not in _DETERMINERS]
    while len(predicate) > 1 and predicate[0] in _AUXILIARIES:
        predicate = predicate[1:]
    if predicate[0] in _DETERMINERS or len(object_) > _LONGEST_NOUN:
        return None
    if last - first == len(plain(typed).split()):
        return "", typed, ""
    # A second verb starts a second clause: "a man in a hat riding a horse".
    after_noun = [word for at, word in enumerate(predicate) if not _DETERMINERS.isdisjoint(predicate[:at])]
    if any(word.isdecimal() for word in words):  # "Person 2" is a name in one result, and no kind of object.
        return None
    if any(_is_gerund(word, dictionary) for word in after_noun + object_[1:]) or _AUXILIARIES & {*predicate, *object_}:
        return None
    return _noun(words[:first]), " ".join(predicate), _noun(object_)


def _predicate_start(words: list[str], dictionary: Dictionary) -> int:
    """How many words the subject has: up to a word that surely starts a predicate, or else up to one that may."""
    marked = words[0] in _DETERMINERS
    ends = range(1 + marked, min(len(words), 1 + marked + _LONGEST_NOUN))
    for end in (end for end in ends if _starts_predicate(words[end:], dictionary)):
        if words[end] in _ENDINGS and words[-1] in _ENDINGS and not marked:
            # With neither a verb nor an object after it, "cup on" has a subject, but "park next to" has none.
            as_noun, as_verb = dictionary.uses(" ".join(words[:end]))
            spatial = parse(" ".join(words[end:])).text in SPATIAL_RELATIONS
            if spatial and as_noun > _CLEARLY * (as_verb + 1) and gerund(words[0]) != words[0]:
                return end
        elif _is_subject(words[:end], dictionary) or (end == 1 and _is_unknown_subject(words, dictionary)):
            return end
    for end in ends:
        if len(words) - end > 1 - marked and words[-1] not in _ENDINGS and _is_subject(words[:end], dictionary):
            compound = dictionary.is_noun(" ".join(words[marked : end + 1]))
            if words[end] not in _DETERMINERS and not compound:
                return end
    return 0


def _starts_predicate(words: Sequence[str], dictionary: Dictionary) -> bool:
    word, (as_noun, as_verb) = words[0], dictionary.uses(words[0])
    inflected = gerund(word) == word or (is_participle(word) and words[1:2] and words[1] in PREPOSITIONS)
    return (
        word in _AUXILIARIES | PREPOSITIONS | {"has", "have"}
        or any(parse(" ".join(words[:end])).text in SPATIAL_RELATIONS for end in (2, 3))
        or "than" in words[1:2]
        or as_verb > as_noun
        or bool(inflected and as_verb)
        or bool(inflected and not dictionary.is_noun(word))
    )


def _is_subject(words: Sequence[str], dictionary: Dictionary, odds: float = 1) -> bool:
    """Whether the words name a thing. One that is a verb too must be a noun `odds` times as often."""
    bare = [word for word in words if word not in _DETERMINERS]
    if not bare or words[-1] in _DETERMINERS or (_ENDINGS | _AUXILIARIES).intersection(bare):
        return False
    if words[0] in _DETERMINERS or words[0] in _PEOPLE | _ANYTHING:
        return len(bare) == 1 or _is_subject(bare, dictionary)
    if len(bare) > 1 and dictionary.uses(" ".join(bare))[0]:
        return True
    uses = [dictionary.uses(word) for word in bare]
    return dictionary.is_noun(bare[-1]) and all(as_noun >= odds * as_verb for as_noun, as_verb in uses)


def _is_unknown_subject(words: Sequence[str], dictionary: Dictionary) -> bool:
    """Whether the first word can only be a name, as in "roomba pushing ball"."""
    adds_nothing = parse(" ".join(words)).text == parse(" ".join(words[1:])).text
    has_object = len(words) > 2 and words[-1] not in _ENDINGS
    return has_object and _is_gerund(words[1], dictionary) and not (adds_nothing or dictionary.uses(words[0])[1])


def _object_start(words: list[str], has_subject: bool, dictionary: Dictionary) -> int:
    """How many of the words belong to the predicate. The rest name the object."""
    # Words such as "is" and "slowly" come before the verb and add nothing to it.
    whole = parse(" ".join(words)).text
    verb = next(
        at for at in range(len(words)) if at + 1 == len(words) or parse(" ".join(words[at + 1 :])).text != whole
    )
    start = 1 + max(verb, *(at for at, word in enumerate(words) if word in PREPOSITIONS | {"than"} or not at))
    if start < len(words) and words[start - 1] == "to":  # "trying to catch"
        as_noun, as_verb = dictionary.uses(words[start])
        start += as_verb > as_noun
    if words[-1] in _ENDINGS or start == len(words):
        return len(words)
    while words[start] in _ENDINGS and words[start + 1] in _DETERMINERS:
        start += 1
    is_thing = has_subject or words[start] in _DETERMINERS or _is_thing(words[-1:], dictionary, odds=0)
    return start if is_thing else len(words)


def _is_thing(words: Sequence[str], dictionary: Dictionary, odds: float = 1) -> bool:
    """Whether the words are a noun phrase and no more."""
    several = sum(word not in _DETERMINERS for word in words) > 1
    if not words or (several and any(_starts_predicate([word], dictionary) for word in words[1:])):
        return False
    return _is_subject(words, dictionary, odds)


def _is_gerund(word: str, dictionary: Dictionary) -> bool:
    as_noun, as_verb = dictionary.uses(word)
    return gerund(word) == word and as_verb > as_noun


def _noun(words: Sequence[str]) -> str:
    noun = " ".join(word for word in words if word not in _DETERMINERS)
    return "person" if noun in _PEOPLE else "" if noun in _ANYTHING else noun


def _refuse(entry: str) -> NoReturn:
    raise RelvizError(
        f"“{entry}” cannot be read as one relation: type a predicate or a triplet, such as “chasing” or "
        "“a dog chases the ball”."
    )
