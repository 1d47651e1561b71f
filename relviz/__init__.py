"""Who does what to whom, where and when, in videos and photos.

Importing relviz is quick: torch is imported by the first `load` or `detect`.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relviz.analysis import Analysis
from relviz.errors import RelvizError
from relviz.language.lists import name_list, predicate_list
from relviz.scene import DEFAULT_MIN_SCORE, Relation, SceneGraph, Track

if TYPE_CHECKING:
    from relviz.io.media import Source
    from relviz.pipeline import Detector, Names
    from relviz.search.library import Library

__all__ = [
    "DEFAULT_MIN_SCORE",
    "Analysis",
    "Relation",
    "RelvizError",
    "SceneGraph",
    "Track",
    "detect",
    "load",
    "open_library",
]


def load(**options: Any) -> Detector:
    """Load the models. The options are `device`, `backbone`, `detector`, `checkpoints` and `facts`."""
    from relviz import pipeline

    return pipeline.load(**options)


def detect(
    source: Source,
    predicates: Names = None,
    *,
    objects: Names = None,
    more_objects: bool = False,
    min_score: float = DEFAULT_MIN_SCORE,
    top: int | None = None,
) -> SceneGraph:
    """The scene graph of a path, a PIL image or an RGB array, from the default models, which are loaded once."""
    predicates, objects = predicate_list(predicates), name_list(objects)
    detector = _default()
    objects = detector.objects_for(predicates, objects)
    analysis = detector.analyze(source, objects=objects, more_objects=more_objects)
    return detector.score(analysis, predicates, min_score=min_score, top=top)


def open_library(folder: str | Path, **options: Any) -> Library:
    """The `--out` folder of `relviz detect`, ready to `search`. The options are those of `load`."""
    if not (path := Path(folder).expanduser().resolve()).is_dir():
        raise RelvizError(f"{folder} is not a folder of results.")
    from relviz.search.library import Library

    return Library(path, load(**options, lazy=True))


_default = cache(load)
