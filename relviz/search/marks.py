"""Marks to teach with, from the verdicts in scene graphs and from a study's ratings."""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean

import numpy as np

from relviz.errors import RelvizError
from relviz.io.media import open_media
from relviz.pipeline import Detector
from relviz.scene import Relation, SceneGraph, Track
from relviz.search.results import results_in
from relviz.search.teaching import Mark
from relviz.study.criteria import CRITERIA
from relviz.study.study import Study

# The mean rating of the predicate's correctness from which a triplet is right, and up to which it is wrong.
_RIGHT, _WRONG = 4, 2


def marks_in(folder: Path, detector: Detector, on_problem: Callable[[str], None]) -> Iterator[Mark]:
    """Of the scene graphs in a folder and below it, the relations that have a verdict."""
    below = {path.parent for path in folder.rglob("*.json") if "/." not in f"/{path.relative_to(folder).as_posix()}"}
    for result in (result for place in sorted(below) for result in results_in(place, on_problem, superseded=True)):
        try:
            if judged := [one for one in SceneGraph.load(result.path).relations if one.verdict is not None]:
                result.check()
                analysis = result.analysis(detector)
                yield from (Mark(analysis, relation, str(result.source)) for relation in judged)
        except RelvizError as error:
            on_problem(f"{result.path.name} was passed over. {error}")


def marks_of_study(study: Study, detector: Detector, on_problem: Callable[[str], None]) -> Iterator[Mark]:
    """The items whose predicate the raters found clearly right or wrong, analysed in the boxes that they saw."""
    for item in study.store.items():
        ratings = [answer["ratings"][CRITERIA[0].key] for answer in item["answers"] if answer["ratings"]]
        if not ratings or _WRONG < mean(ratings) < _RIGHT:
            continue
        file, boxes = study.store.shown(item["id"])
        start, end, source = item["start"], item["end"], study.media(file)
        try:
            media = open_media(source).media
            tracks, times = [], np.linspace(start, end, len(boxes[0]))
            for id, (label, own) in enumerate(zip((item["subject"], item["object"]), boxes, strict=True)):
                if seen := [row for row, box in enumerate(own) if box]:
                    corners = np.array([own[row] for row in seen]) * np.tile([media.width, media.height], 2)
                    tracks.append(Track(id, label, 1.0, times[seen], corners))
            analysis = detector.analyze(source, tracks=tracks, start=start, end=end if end > start else None)
        except RelvizError as error:
            on_problem(f"An item of {item['clip']} was passed over. {error}")
            continue
        yield Mark(analysis, Relation(0, item["predicate"], 1, 1.0, start, end, verdict=mean(ratings) >= _RIGHT), file)
