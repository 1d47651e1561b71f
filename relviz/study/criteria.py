"""What raters are asked, after section 4.8 of the DCRAN paper."""

from typing import NamedTuple

SCALE = (1, 2, 3, 4, 5)


class Criterion(NamedTuple):
    """A question on the scale. `low` and `high` say what its two ends mean."""

    key: str
    title: str
    question: str
    low: str
    high: str
    novel_only: bool = False


CRITERIA = (
    Criterion(
        "predicate_correctness",
        "Predicate correctness",
        "Do the words describe what goes on between the two marked objects?",
        "Wrong",
        "Exactly right",
    ),
    Criterion(
        "contextual_relevance",
        "Contextual relevance",
        "How well does it fit the scene as a whole and what happens in it?",
        "Beside the point",
        "Central",
    ),
    Criterion(
        "novelty_identification",
        "Novelty identification",
        "This relation counts as a new one. How apt and specific is its wording here?",
        "Not apt",
        "Apt and specific",
        novel_only=True,
    ),
)
TITLES = {criterion.key: criterion.title for criterion in CRITERIA}


def asked(novel: bool) -> list[str]:
    """The keys of the criteria that an item is rated on."""
    return [criterion.key for criterion in CRITERIA if novel or not criterion.novel_only]
