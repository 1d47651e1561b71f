"""Training data of any format as one list of examples."""

from dataclasses import dataclass

from relviz.analysis import Analysis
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
