"""Labelled data of any format as one list of examples."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relviz.analysis import Analysis, Features
from relviz.language.phrases import parse
from relviz.models.base import ModelConfig
from relviz.models.windows import LENGTH, Moment, moments
from relviz.scene import Relation, SceneGraph

Triplet = tuple[int, str, int]
"""A subject's id, a `Phrase.text` and an object's id."""

EXHAUSTIVE = frozenset({"vcoco", "vsr", "actions", "interactions", "motions"})
"""The sources that have false examples. In the others, a triplet that is missing may well be true."""

# A relation holds in a window that it fills to this share, and does not in one that it fills to the rest at most.
_FILLS = 0.7


@dataclass(frozen=True)
class Example:
    """A photo or a video with its true `relations`. `source` is the format that it came in.

    Of the subjects in `labelled`, or of all if it is None, any other predicate of the source went unlabelled, but for
    the `ignored` triplets. `false` relations were labelled as such, and `absent` predicates are taken to be false.
    Examples of one `group` are never parted between training and validation,
    and `weight` scales the loss on their verdicts.
    """

    analysis: Analysis
    relations: tuple[Relation, ...]
    source: str
    labelled: frozenset[int] | None = None
    ignored: frozenset[Triplet] = frozenset()
    false: tuple[Relation, ...] = ()
    absent: tuple[str, ...] = ()
    group: str = ""
    weight: float = 1.0

    @classmethod
    def without_pixels(cls, scene: SceneGraph, source: str) -> "Example":
        return cls(Analysis(scene.media, scene.objects), scene.relations, source)

    def on_tracks(self, analysis: Analysis, ids: Mapping[int, int] | None = None) -> "Example":
        """The labels carried over to `analysis`, where `ids` are the new ids of the tracks that it has."""
        new = {track.id: track.id for track in analysis.tracks} if ids is None else ids

        def moved(relations: Sequence[Relation]) -> tuple[Relation, ...]:
            kept = (r for r in relations if r.subject in new and r.object in new)
            return tuple(replace(r, subject=new[r.subject], object=new[r.object]) for r in kept)

        return replace(
            self,
            analysis=analysis,
            relations=moved(self.relations),
            labelled=self.labelled and frozenset(new[id] for id in self.labelled if id in new),
            ignored=frozenset((new[s], text, new[o]) for s, text, o in self.ignored if s in new and o in new),
            false=moved(self.false),
        )

    def read_by(self, config: ModelConfig) -> "Example":
        """With the labels as that model reads them."""
        tracks = tuple(replace(track, label=config.general_label(track.label)) for track in self.analysis.tracks)
        return replace(self, analysis=replace(self.analysis, tracks=tracks))

    def labelled_moments(self) -> Iterator[tuple[Moment, tuple[Relation, ...]]]:
        """A video's windows in which it is known what holds, each with those relations."""
        for moment in moments(self.analysis):
            shares = [
                (min(r.end, moment.end) - max(r.start, moment.start)) / min(LENGTH, (r.end - r.start) / _FILLS + 1e-9)
                for r in self.relations
            ]
            holding = tuple(r for r, share in zip(self.relations, shares, strict=True) if share >= _FILLS - 1e-6)
            if holding or (self.source in EXHAUSTIVE and max(shares, default=0) <= 1 - _FILLS):
                yield moment, holding

    def stills(self, most: int) -> list["Example"]:
        """Up to `most` evenly spaced moments of a video as photos, without the relations that only motion shows."""
        analysis, found = self.analysis, list(self.labelled_moments())
        chosen = sorted({int((part + 0.5) / most * len(found)) for part in range(most)}) if found else []
        made = []
        for moment, relations in (found[index] for index in chosen):
            still = Analysis(
                replace(analysis.media, kind="image"),
                tuple(replace(t, times=np.zeros(1), boxes=t.interpolated([moment.middle])) for t in moment.tracks),
                analysis.backbone,
                _nearest(analysis.object_embeddings, moment.middle),
                _nearest(analysis.union_embeddings, moment.middle),
            )
            visible = tuple(relation for relation in relations if not parse(relation.predicate).needs_motion)
            made.append(replace(self, relations=visible).on_tracks(still))
        return made


def active(relation: Relation) -> Triplet:
    """The relation in the active voice."""
    phrase = parse(relation.predicate)
    subject, object_ = phrase.ends(relation.subject, relation.object)
    return subject, phrase.text, object_


def vocabulary_of(examples: Sequence[Example], fewest: int) -> tuple[str, ...]:
    """The predicates that are labelled `fewest` times or more, and their mirror images."""
    counts = Counter(active(relation)[1] for example in examples for relation in example.relations)
    kept = {text for text, count in counts.items() if text and count >= fewest}
    return tuple(sorted(kept | {parse(text).mirrored().text for text in kept}))


def verified_among(vocabulary: Collection[str], examples: Sequence[Example], fewest: int) -> tuple[str, ...]:
    """The predicates that are labelled `fewest` times or more in the sources that have false examples.

    Beside those, any comparison is verified, as it is false the other way round.
    """
    labelled = vocabulary_of([example for example in examples if example.source in EXHAUSTIVE], fewest)
    return tuple(text for text in vocabulary if text in labelled or (labelled and parse(text).is_comparison))


def without_verbs(
    examples: Sequence[Example], verbs: Collection[str], sources: Collection[str] | None = None
) -> list[Example]:
    """The examples as if nobody had labelled these verbs, in all sources or in the given ones.

    Where missing labels count as false, an example goes altogether if one of its pairs would be left with no label.
    """
    kept = []
    for example in examples:
        if sources is None or example.source in sources:
            true, false = (
                tuple(relation for relation in relations if parse(relation.predicate).verb not in verbs)
                for relations in (example.relations, example.false)
            )
            before, after = ({(r.subject, r.object) for r in relations} for relations in (example.relations, true))
            if not true + false or (example.source in EXHAUSTIVE and after != before):
                continue
            example = replace(example, relations=true, false=false)
        kept.append(example)
    return kept


def _nearest[Key](regions: Mapping[Key, Features], time: float) -> dict[Key, Features]:
    return {key: Features(np.zeros(1), found.vectors[found.nearest([time])]) for key, found in regions.items()}
