"""Triplets out of simple captions, by their shape: a noun, then a verb and its particles, then a noun."""

import re
from collections.abc import Iterator

from relviz.language.phrases import PREPOSITIONS, parse

_PEOPLE = (
    "man woman boy girl child kid person people guy lady baby toddler adult teenager player rider biker cyclist "
    "bicyclist skier surfer skateboarder snowboarder climber hiker racer motorcyclist jockey worker couple male female "
    "skater swimmer runner athlete owner mother father someone youth"
).split()
# Nouns, by the detector's class for them.
_CLASSES = {
    "person": _PEOPLE,
    "dog": ["dog", "puppy", "greyhound", "terrier", "poodle", "retriever", "collie", "labrador", "beagle"],
    "bicycle": ["bicycle", "bike"],
    "motorcycle": ["motorcycle", "motorbike", "dirtbike", "bike"],
    "sports ball": ["ball", "football", "basketball", "baseball", "volleyball", "softball"],
    "frisbee": ["frisbee", "disc", "disk"],
    "boat": ["boat", "canoe", "kayak", "raft", "sailboat"],
    "cell phone": ["cellphone", "phone"],
    "tennis racket": ["racket", "racquet"],
    "baseball bat": ["bat"],
    "dining table": ["table"],
    "horse": ["horse", "pony"],
    "bird": ["bird", "duck", "seagull", "pigeon", "goose"],
    "cow": ["cow", "bull"],
    "cat": ["cat", "kitten"],
    "couch": ["couch", "sofa"],
    "cup": ["cup", "drink", "mug"],
    "wine glass": ["cup", "drink"],
    "handbag": ["bag", "purse"],
    "laptop": ["laptop", "computer"],
    "tv": ["tv", "television"],
    "skis": ["ski"],
}
_SUBJECTS = {*_PEOPLE, *(noun for name in ("dog", "horse", "bird", "cow", "cat") for noun in _CLASSES[name])}
_PLURALS = {"men": "man", "women": "woman", "children": "child", "people": "person", "geese": "goose"}
_DETERMINERS = frozenset("a an the his her its their another some two three four several one".split())
_PARTICLES = PREPOSITIONS | {"next", "away"}
_STOPS = frozenset("and while as that who which is are , . ; but when whilst or has have".split())
_NOT_VERBS = (
    _STOPS
    | _DETERMINERS
    | _PARTICLES
    | set(
        "building clothing ring string thing something ceiling morning evening during wedding living parking swimming "
        "was this hands arms legs".split()
    )
)


def class_names(noun: str) -> set[str]:
    """The detector's classes that a caption's noun can mean."""
    return {noun} | {name for name, nouns in _CLASSES.items() if noun in nouns}


def triplets(caption: str) -> Iterator[tuple[str, str, str]]:
    """(subject, `Phrase.text`, object) for the main verb of the caption's first living subject."""
    words = re.findall(r"[a-z]+(?:-[a-z]+)*|[,.;]", caption.lower())
    start = next((at for at, word in enumerate(words[:7]) if _singular(word) in _SUBJECTS), None)
    if start is None or _PARTICLES.intersection(words[:start]) - {"of"}:
        return
    while start + 1 < len(words) and _singular(words[start + 1]) in _SUBJECTS:
        start += 1
    plural = _singular(words[start]) != words[start]
    for at in range(start + 1, len(words)):
        if not _is_verb(words, at, bare=plural and at == start + 1):
            continue
        end = at + 1
        while end < len(words) and (words[end] in _PARTICLES or words[end] in ("front", "top")):
            end += 1
        if words[end - 1] == "to" and set(words[end + 1 : end + 2]) <= _DETERMINERS:  # "jumps to catch a ball"
            at, end = end, end + 1
        phrase, noun = parse(" ".join(words[at:end])), _head_noun(words[end:])
        if noun and phrase.verb and end - at <= 4:
            yield _singular(words[start]), phrase.text, noun
        if phrase.verb != "wearing":  # clothes come before the main verb
            return


def _is_verb(words: list[str], at: int, bare: bool) -> bool:
    word, before, after = words[at], words[at - 1], words[at + 1 : at + 2]
    if before in _DETERMINERS or before in _PARTICLES or not after or (word in _NOT_VERBS and word != "swimming"):
        return False
    leads_on = after[0] in _DETERMINERS or after[0] in _PARTICLES
    if word.endswith("ing"):
        return leads_on or word not in _NOT_VERBS
    # After a noun of dress ("in blue shorts on ..."), only an article shows that a word in -s is a verb.
    follows_subject = _singular(before) in _SUBJECTS
    return leads_on and (bare or (bool(re.search("[^s]s$", word)) and (follows_subject or after[0] in _DETERMINERS)))


def _head_noun(words: list[str]) -> str:
    """The last word of the noun phrase that `words` starts with."""
    phrase: list[str] = []
    for word, after in zip(words[:6], [*words[1:], ""], strict=False):
        ended = word in _STOPS or word in _PARTICLES or word.endswith("ly")
        ended = ended or bool(phrase and word.endswith("s") and after in _DETERMINERS)  # the next verb
        if ended or (phrase and (word in _DETERMINERS or (word.endswith("ing") and word not in _NOT_VERBS))):
            break
        if word not in _DETERMINERS:
            phrase.append(word)
    return _singular(phrase[-1]) if phrase else ""


def _singular(noun: str) -> str:
    return _PLURALS.get(noun) or re.sub(r"(?<=ch|sh|ss)es$|(?<=..[^su])s$", "", re.sub("(?<=..)ies$", "y", noun))
