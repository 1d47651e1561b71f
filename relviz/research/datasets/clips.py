"""Short clips of one action each, with no boxes: a folder with `labels.tsv` and `videos/`.

UT-Interaction's labels name the `actor`'s side, and its action takes the middle half of a clip. JHMDB's may name the
`object`, and its action takes the whole clip.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from relviz.analysis import Analysis
from relviz.boxes import centre
from relviz.errors import RelvizError
from relviz.io.tables import read_table
from relviz.language.phrases import parse
from relviz.language.spatial import REVERSED_ACTIONS
from relviz.research.corpus import Example
from relviz.research.datasets.caption_grammar import class_names
from relviz.research.datasets.grounding import nearest_pairs
from relviz.scene import Relation, Track


@dataclass(frozen=True)
class LabelledClip:
    """`actor` is "left", "right" or "both" where two people act. Clips of one `group` share their footage."""

    path: Path
    predicate: str
    group: str
    actor: str = ""
    object: str = ""

    def pairs(self, analysis: Analysis) -> list[tuple[int, int]]:
        """The subject's and the object's id: the likeliest pair that the label can mean, both ways if both act."""
        middle = analysis.media.duration / 2
        stills = {
            track.id: replace(track, boxes=track.interpolated([middle]), score=track.score * _presence(track, analysis))
            for track in analysis.tracks
        }
        wanted = class_names("person" if self.actor else self.object)
        pairs = [
            (one, other)
            for pair in nearest_pairs(list(stills.values()))
            for one, other in (pair, pair[::-1])
            if stills[one].label == "person" and (stills[other].label in wanted or wanted == {""})
        ]
        if not (self.actor and pairs):
            return [pair for pair in pairs if stills[pair[1]].label != "person"][:1]
        left, right = sorted(pairs[0], key=lambda id: centre(stills[id].boxes[0])[0])
        return {"left": [(left, right)], "right": [(right, left)]}.get(self.actor, [(left, right), (right, left)])

    def examples(self, analysis: Analysis, source: str) -> list[Example]:
        """The clip on the analysis's tracks and, if its action has an opposite, the clip played backwards."""
        duration, pairs = analysis.media.duration, self.pairs(analysis)
        span = (duration / 4, 3 * duration / 4) if self.actor else (0.0, duration)
        # The label's object is often a guess, so nothing is said of the subject's other objects.
        others = [track.id for track in analysis.tracks if not self.actor and all(track.id not in p for p in pairs)]
        versions = {self.predicate: analysis}
        if opposite := REVERSED_ACTIONS.get(parse(self.predicate).text):
            versions[opposite] = analysis.backwards()
        return [
            Example(
                version,
                tuple(Relation(subject, predicate, target, 1.0, *span) for subject, target in pairs),
                source,
                frozenset(id for pair in pairs for id in pair),
                frozenset((subject, parse(predicate).text, other) for subject, _ in pairs for other in others),
                group=self.group,
            )
            for predicate, version in versions.items()
        ]


def read_clips(folder: Path, split: str) -> list[LabelledClip]:
    path = folder / "labels.tsv"
    header, *rows = read_table(path) or [[]]
    table = [dict(zip(map(str.lower, header), row, strict=False)) for row in rows]
    if not all({"file", "split", "predicate"} <= row.keys() for row in table):
        raise RelvizError(f"Each row of {path.name} needs a file, a split and a predicate.")
    clips = [
        LabelledClip(
            folder / "videos" / row["file"],
            row["predicate"],
            row.get("scene") or row.get("source") or row["file"],
            row.get("actor", ""),
            row.get("object", ""),
        )
        for row in table
        if row["split"] == split
    ]
    if not clips:
        raise RelvizError(f"{path.name} lists no clip of the {split} split.")
    return clips


def _presence(track: Track, analysis: Analysis) -> float:
    """The share of the clip for which the track is in view."""
    return float(np.ptp(track.times) / analysis.media.duration + 0.05) / 1.05
