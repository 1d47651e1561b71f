"""Photos that are labelled in words, tied to a detector's boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from relviz.analysis import Analysis
from relviz.boxes import iou
from relviz.perception.pairs import ranked_pairs
from relviz.research.corpus import Example
from relviz.research.datasets.caption_grammar import class_names
from relviz.scene import Relation, Track

_SAME_BOX = 0.5
# Whoever drinks from a cup also holds it, and whoever uses a computer also watches it.
_GENERAL_VERBS = ("holding", "using", "watching")


@dataclass(frozen=True)
class DescribedPhoto:
    """A photo with (subject, predicate, object) `triplets`, and the subject's box where that is known."""

    path: Path
    triplets: tuple[tuple[str, str, str], ...]
    subject_box: tuple[float, ...] | None = None

    def ground(self, tracks: Sequence[Track]) -> tuple[Relation, ...]:
        """Each triplet on the closest and surest pair of tracks that its nouns can mean; the predicate has no say."""
        pairs = nearest_pairs(tracks)
        relations = []
        for subject, predicate, object_ in self.triplets:
            subjects = {track.id for track in tracks if track.label in class_names(subject) and self._is_actor(track)}
            objects = {track.id for track in tracks if track.label in class_names(object_)}
            for pair in pairs:
                # Between two of a kind, words cannot tell which acts, so both directions count.
                found = [(one, other) for one, other in (pair, pair[::-1]) if one in subjects and other in objects]
                relations += [Relation(one, predicate, other, 1.0) for one, other in found]
                if found:
                    break
        return tuple(relations)

    def example(self, analysis: Analysis, source: str) -> Example:
        """Its labels on the analysis's tracks. The source's other verbs are false of a subject with a given box.

        But a photo's one label does not deny the verbs that go with many others, nor its own verb on a like object.
        """
        relations = self.ground(analysis.tracks)
        if self.subject_box is None:
            return Example(analysis, relations, source)
        labels = {track.id: track.label for track in analysis.tracks}
        ignored = {(r.subject, verb, id) for r in relations for id in labels for verb in _GENERAL_VERBS}
        ignored |= {(r.subject, r.predicate, id) for r in relations for id in labels if labels[id] == labels[r.object]}
        return Example(analysis, relations, source, frozenset(r.subject for r in relations), frozenset(ignored))

    def _is_actor(self, track: Track) -> bool:
        return self.subject_box is None or bool(iou(track.boxes[0], np.array(self.subject_box)) >= _SAME_BOX)


def nearest_pairs(tracks: Sequence[Track]) -> list[tuple[int, int]]:
    """A photo's unordered pairs of track ids, the likeliest to interact first."""
    if len(tracks) < 2:
        return []
    boxes, scores, labels = zip(*((track.boxes[0], track.score, track.label) for track in tracks), strict=True)
    ranked = ranked_pairs(np.array(boxes), np.array(scores), np.array(labels))[0]
    return [(tracks[one].id, tracks[other].id) for one, other in ranked]
