"""Training data of any format as one list of examples."""

from dataclasses import dataclass

from relviz.analysis import Analysis
from relviz.language.phrases import parse
from relviz.scene import Relation, SceneGraph


@dataclass(frozen=True)
class Example:
    """A photo or a video with its true relations. `source` is the format that it came in."""

    analysis: Analysis
    relations: tuple[Relation, ...]
    source: str

    @classmethod
    def without_pixels(cls, scene: SceneGraph, source: str) -> "Example":
        return cls(Analysis(scene.media, scene.objects), scene.relations, source)


def active(relation: Relation) -> tuple[int, str, int]:
    """The relation's (subject, `Phrase.text`, object) in the active voice."""
    phrase = parse(relation.predicate)
    subject, object_ = phrase.ends(relation.subject, relation.object)
    return subject, phrase.text, object_
