"""A validation split of VidVRD's training videos that resembles the open-vocabulary task. No novel label is read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from relviz.language.phrases import parse
from relviz.research.datasets.vidvrd import Splits
from relviz.scene import Relation, SceneGraph

# A video can be held out if one of its relations lasts so many seconds, as most of the test split's do.
_LONG = 2.0
# A verb and a spatial relation that are held out whole, and how many of the commonest predicates never are.
_WHOLE_WORDS, _COMMON = frozenset({"lying", "beneath"}), 35


@dataclass(frozen=True)
class Validation:
    """`training` has no label of the `held_out` predicates, and none of the `videos`, whose relations are whole spans.

    `unused` are the other combinations of the data set's verbs and spatial relations. They have no instance, so they
    stand for the many novel predicates that have next to none.
    """

    training: list[SceneGraph]
    videos: list[SceneGraph]
    trained: tuple[str, ...]
    held_out: tuple[str, ...]
    unused: tuple[str, ...]


def validation_split(scenes: Sequence[SceneGraph], splits: Splits) -> Validation:
    """Holds out every second video with a long relation, two whole words, and every second rare predicate."""
    scenes = [scene for scene in map(splits.base_only, scenes) if scene.relations]
    long = [s for s in map(with_whole_spans, scenes) if max(r.end - r.start for r in s.relations) >= _LONG]
    videos = {scene.media.name: scene for scene in long[::2]}
    ranked = [name for name, _ in Counter(r.predicate for scene in scenes for r in scene.relations).most_common()]
    rare = ranked[_COMMON::2]
    held_out = tuple(name for name in ranked if name in rare or _WHOLE_WORDS & {parse(name).verb, parse(name).spatial})
    training = [
        replace(scene, relations=tuple(r for r in scene.relations if r.predicate not in held_out))
        for scene in scenes
        if scene.media.name not in videos
    ]
    return Validation(
        [scene for scene in training if scene.relations],
        list(videos.values()),
        tuple(name for name in ranked if name not in held_out),
        held_out,
        _unused(splits.predicates.base + splits.predicates.novel),
    )


def with_whole_spans(scene: SceneGraph) -> SceneGraph:
    """The training split's chunks of 30 frames, joined wherever those of one triplet touch."""
    spans: defaultdict[tuple[int, str, int], list[Relation]] = defaultdict(list)
    for chunk in sorted(scene.relations, key=lambda relation: relation.start):
        own = spans[chunk.subject, chunk.predicate, chunk.object]
        if own and chunk.start <= own[-1].end:
            own[-1] = replace(own[-1], end=max(own[-1].end, chunk.end))
        else:
            own.append(chunk)
    return replace(scene, relations=tuple(span for own in spans.values() for span in own))


def _unused(predicates: Sequence[str]) -> tuple[str, ...]:
    used = {(phrase.verb, phrase.spatial) for phrase in map(parse, predicates) if phrase.verb and phrase.spatial}
    verbs, relations = (sorted(set(words)) for words in zip(*used, strict=True))
    return tuple(f"{verb} {relation}" for verb in verbs for relation in relations if (verb, relation) not in used)
