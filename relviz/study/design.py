"""What a study asks, and who rates what in which order."""

from __future__ import annotations

import random
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from unicodedata import normalize

from relviz import limits
from relviz.errors import RelvizError
from relviz.language.lists import split_list
from relviz.study.items import Item
from relviz.study.wording import counted


@dataclass(frozen=True)
class Plan:
    """The owner's choices.

    `raters_per_item` of None is everyone, and `clips` of None is the whole folder in place of a sample. Without
    `predicates`, each system uses its own vocabulary. Only `novel` predicates are rated for novelty.
    """

    top: int = 5
    raters: Sequence[str] = ("rater 1", "rater 2", "rater 3")
    raters_per_item: int | None = None
    clips: int | None = None
    seed: int = 0
    predicates: Sequence[str] = ()
    novel: Sequence[str] = ()
    objects: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_count("The number of triplets for each clip", self.top, limits.MAX_STUDY_TOP)
        check_raters(self.raters)
        check_count("The number of raters for each item", self.raters_per_item, len(self.raters))
        check_count("The number of clips", self.clips, limits.MAX_STUDY_CLIPS)

    @property
    def panel_size(self) -> int:
        """How many people rate each item."""
        return self.raters_per_item or len(self.raters)


class Clip(NamedTuple):
    """`name` is the path within the owner's folder, and `file` the random name of the copy that raters see."""

    name: str
    kind: str
    file: str


class Rater(NamedTuple):
    """`token` is the secret in their link, and `order` lists the ids of their items."""

    name: str
    token: str
    order: list[str]


class Coverage(NamedTuple):
    """A clip's `items` by id, how many `raters` they went to, and how many `answers` they have in all."""

    items: list[str]
    raters: int
    answers: int


@dataclass(frozen=True)
class Design:
    settings: Mapping[str, Any]
    clips: Sequence[Clip]
    items: Mapping[str, Item]
    raters: Sequence[Rater]


def check_count(what: str, count: int | None, most: int) -> None:
    if count is not None and not 1 <= count <= most:
        raise RelvizError(f"{what} must be from 1 to {most}, not {count}.")


def name_key(name: str) -> str:
    """What two spellings of one name have in common: all but their capitals and their Unicode form."""
    return normalize("NFKC", name).casefold()


def check_raters(names: Sequence[str]) -> None:
    """Refuse too many raters, and two with one name."""
    check_count("The number of raters", len(names), limits.MAX_STUDY_RATERS)
    seen: dict[str, str] = {}
    for name in names:
        key = name_key(name)
        if key in seen:
            raise RelvizError(f"Two raters would be named “{seen[key]}” and “{name}”: give each a name of their own.")
        seen[key] = name


def split_names(text: str) -> list[str]:
    """The names in a typed list. A repeat is kept, since it may be a second person."""
    return [name for piece in re.split(r"[,;\t\r\n，；、]", text) for name in split_list(piece)]


def rater_names(text: str) -> list[str]:
    """Names from what the owner typed: a number, or a list of names."""
    text = text.strip()
    if text.isdecimal() and len(text) < 10:
        check_count("The number of raters", int(text), limits.MAX_STUDY_RATERS)
        return [f"rater {number + 1}" for number in range(int(text))]
    check_raters(names := split_names(text))
    return names


def describe_raters(names: Sequence[str]) -> str:
    """A line by which the owner can see that the names were read as meant."""
    listed = ", ".join(f"“{name}”" for name in names)
    may_be_several = len(names) == 1 and sum(word.isalpha() for word in names[0].split()) > 1
    hint = " If these are several people, put commas between them." if may_be_several else ""
    return f"{counted(len(names), 'rater')}: {listed}.{hint}"


def check_enough(clips: int, plan: Plan) -> None:
    if clips * plan.panel_size < len(plan.raters):
        raise RelvizError(
            f"With {counted(clips, 'clip')} and {counted(plan.panel_size, 'rater')} for each item, not all of the "
            f"{len(plan.raters)} raters would have something to rate: add clips, or have more raters for each item."
        )


def new_token() -> str:
    return secrets.token_urlsafe(18)


def assign(items: Sequence[Item], plan: Plan) -> tuple[dict[str, Item], list[Rater]]:
    """Number the items in a random order, and share them out evenly.

    All items of a clip go to the same raters, so a strict or a mild rater weighs on every system alike.
    The seed fixes everything but the tokens.
    """
    rng = random.Random(plan.seed)
    numbered = {f"item-{number:05}": item for number, item in enumerate(rng.sample(items, len(items)), 1)}
    by_clip: dict[str, list[str]] = {}
    for key, item in numbered.items():
        by_clip.setdefault(item.clip, []).append(key)
    check_enough(len(by_clip), plan)
    raters = [Rater(name, new_token(), []) for name in plan.raters]
    for keys in sorted(by_clip.values(), key=len, reverse=True):
        for rater in sorted(raters, key=lambda rater: (len(rater.order), rng.random()))[: plan.panel_size]:
            rater.order.extend(keys)
    for rater in raters:
        rng.shuffle(rater.order)
    return numbered, raters


def assign_new_rater(clips: Sequence[Coverage], raters: int, seed: int) -> list[str]:
    """An order for someone who joins `raters` others: whole clips, and as many items as the others have on average.

    The clips with the fewest raters come first, and of those the least answered, such as a dropout's.
    """
    rng = random.Random(f"{seed} {raters}")
    share = sum(len(clip.items) * clip.raters for clip in clips) / raters
    order: list[str] = []
    for clip in sorted(clips, key=lambda clip: (clip.raters, clip.answers / len(clip.items), rng.random())):
        if len(order) < share:
            order += clip.items
    rng.shuffle(order)
    return order
