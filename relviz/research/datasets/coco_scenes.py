"""V-COCO and VSR, the two sets of COCO scenes with false examples: a folder with `scenes.jsonl` and `images/`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from relviz.analysis import Analysis
from relviz.boxes import area, iou
from relviz.errors import RelvizError, first_problem
from relviz.io.media import open_media
from relviz.io.tables import read_text
from relviz.language.phrases import parse
from relviz.language.spatial import INVERSES
from relviz.research.corpus import Example
from relviz.scene import Media, Relation, Track
from relviz.scene_schema import Pixels

SAME_BOX = 0.5
"""The IoU from which a detected box counts as a true one."""

# True in plain English, but not labelled under V-COCO's rules: these are neither trained on nor counted.
_LEFT_OUT = {"riding": {"skateboard", "surfboard", "snowboard", "skis"}, "eating": {"bowl"}}
_GENERAL_VERBS = ("using", "watching")
# COCO's classes that can act. No other does any of V-COCO's verbs, except that a cup too can be sitting on a table.
_ANIMATE = frozenset("person bird cat dog horse sheep cow elephant bear zebra giraffe".split())
_RESTING_VERBS = ("sitting on", "lying on")
# Beside `INVERSES`: what holds the other way round just when these do.
_CONVERSES = {"touching": "touching", "far away from": "far away from", "containing": "inside", "inside": "containing"}


class _Object(BaseModel):
    label: str
    box: tuple[Pixels, Pixels, Pixels, Pixels]


class _Scene(BaseModel):
    """VSR's boxes are shares of a picture of unknown size."""

    id: int
    split: str
    photo: str | None = None
    width: PositiveInt | None = None
    height: PositiveInt | None = None
    objects: list[_Object]
    labelled: list[NonNegativeInt] = []
    relations: list[tuple[NonNegativeInt, str, NonNegativeInt]] = []
    statements: list[tuple[str, str, str, bool]] = []


@dataclass(frozen=True)
class Statement:
    """VSR's claim about two classes of object in a scene."""

    subject: str
    predicate: str
    object: str
    true: bool


@dataclass(frozen=True)
class CocoScene:
    """An example with no pixels yet, whose boxes fit its `photo` if it has one. `people` are V-COCO's labelled ones."""

    example: Example
    photo: Path | None
    people: frozenset[int] = frozenset()
    statements: tuple[Statement, ...] = ()


def read_vcoco(folder: Path, split: str) -> list[CocoScene]:
    scenes = []
    for scene, analysis, photo in _scenes(folder, split):
        labels = [track.label for track in analysis.tracks]
        if any(max(subject, target) >= len(labels) for subject, _, target in scene.relations):
            raise RelvizError(f"Scene {scene.id} has a relation with an object that it does not list.")
        ignored = frozenset(
            (person, verb, target)
            for person in scene.labelled
            for verb, classes in _LEFT_OUT.items()
            for target, label in enumerate(labels)
            if label in classes
        )
        # Whoever interacts with a thing at all may be doing what V-COCO has no word for.
        ignored |= {(subject, verb, target) for subject, _, target in scene.relations for verb in _GENERAL_VERBS}
        things = {id for id, label in enumerate(labels) if label not in _ANIMATE}
        ignored |= set(product(things, _RESTING_VERBS, range(len(labels))))
        relations = tuple(Relation(*triplet, 1.0) for triplet in scene.relations if triplet not in ignored)
        example = Example(analysis, relations, "vcoco", frozenset({*scene.labelled, *things}), ignored)
        scenes.append(CocoScene(example, photo, frozenset(scene.labelled)))
    return scenes


def read_vsr(folder: Path, split: str) -> list[CocoScene]:
    """A statement is taken to be about the largest objects of its classes, and is also learned the other way round."""
    scenes = []
    for scene, analysis, photo in _scenes(folder, split):
        largest = {track.label: track.id for track in sorted(analysis.tracks, key=lambda t: area(t.boxes[0]))}
        statements = tuple(Statement(*statement) for statement in scene.statements)
        verdicts: dict[bool, list[Relation]] = {True: [], False: []}
        for statement in statements:
            subject, target = largest.get(statement.subject), largest.get(statement.object)
            if subject is None or target is None or subject == target:
                continue
            verdicts[statement.true].append(Relation(subject, statement.predicate, target, 1.0))
            phrase = parse(statement.predicate)
            if converse := (INVERSES | _CONVERSES).get(phrase.spatial or phrase.text):
                verdicts[statement.true].append(Relation(target, converse, subject, 1.0))
        example = Example(analysis, tuple(verdicts[True]), "vsr", frozenset(), false=tuple(verdicts[False]))
        if scene.id % 2 and not photo:  # Users often give the boxes of only the objects that they ask about.
            named = {label for statement in statements for label in (statement.subject, statement.object)}
            example = example.on_tracks(replace(analysis, tracks=tuple(t for t in analysis.tracks if t.label in named)))
        scenes.append(CocoScene(example, photo, statements=statements))
    return scenes


def matches(true: Sequence[Track], detected: Sequence[Track]) -> dict[int, int]:
    """The id of the detected track that stands for each true one, paired off from the highest IoU down."""
    if not true or not detected:
        return {}
    overlaps = iou(np.stack([track.boxes for track in true]), np.concatenate([track.boxes for track in detected]))
    found: dict[int, int] = {}
    while overlaps.max() >= SAME_BOX:
        row, column = divmod(int(overlaps.argmax()), len(detected))
        found[true[row].id] = detected[column].id
        overlaps[row] = overlaps[:, column] = 0
    return found


def _scenes(folder: Path, split: str) -> Iterator[tuple[_Scene, Analysis, Path | None]]:
    path = folder / "scenes.jsonl"
    try:
        scenes = [_Scene.model_validate_json(line) for line in read_text(path).splitlines() if line.strip()]
    except ValidationError as error:
        raise RelvizError(f"{path.name} is not in the data set's format ({first_problem(error)}).") from error
    if all(scene.split != split for scene in scenes):
        raise RelvizError(f"{path.name} lists no scene of the {split} split.")
    for scene in (scene for scene in scenes if scene.split == split):
        photo = folder / "images" / scene.photo if scene.photo else None
        listed = Media(str(scene.id), "image", scene.width or 640, scene.height or 480)
        media = open_media(photo).media if photo else listed
        scale = np.tile([media.width / (scene.width or 1), media.height / (scene.height or 1)], 2)
        tracks = (
            Track(id, item.label, 1.0, np.zeros(1), (scale * item.box)[None]) for id, item in enumerate(scene.objects)
        )
        yield scene, Analysis(media, tuple(tracks)), photo
