"""Examples cut into labelled windows for DCRAN, and varied for each step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from relviz.models.dcran.windows import LENGTH, SAMPLES, Moment, Windows, cut, moments
from relviz.models.geometry import mirror
from relviz.research.training.corpus import Example, active
from relviz.scene import Relation

_CROWD = 3
# How much of the weight of a video is independent of its number of pairs.
_BALANCE = 0.5
_ZOOM, _JITTER, _PAN = 0.08, 0.03, 0.1


@dataclass(frozen=True)
class Sample:
    """One window. `truth` is (pairs, vocabulary); `dense` says that every pair in it was labelled."""

    windows: Windows
    truth: Tensor
    weight: float
    source: str
    dense: bool


def samples(
    examples: Sequence[Example], vocabulary: Sequence[str], labels: dict[str, Tensor], pixels: bool
) -> list[Sample]:
    """A video's labelled windows, and a photo's labelled pairs in small groups, as motionless clips."""
    columns = {text: column for column, text in enumerate(vocabulary)}
    made = []
    for example in examples:
        dense = example.analysis.media.kind == "video"
        known = [relation for relation in example.relations if active(relation)[1] in columns]
        found = list(_labelled_moments(example, known) if dense else _groups(example, known))
        weight = sum(len(moment.pairs()) for moment, _ in found) ** -_BALANCE if found else 0.0
        for moment, relations in found:
            rows = {pair: row for row, pair in enumerate(moment.pairs())}
            truth = torch.zeros(len(rows), len(columns), dtype=torch.bool)
            for subject, text, object_ in map(active, relations):
                if (subject, object_) in rows:
                    truth[rows[subject, object_], columns[text]] = True
            made.append(Sample(cut(example.analysis, [moment], labels, pixels), truth, weight, example.source, dense))
    return made


def _labelled_moments(example: Example, relations: list[Relation]) -> Iterator[tuple[Moment, list[Relation]]]:
    for moment in moments(example.analysis):
        holding = [
            r
            for r in relations
            if min(r.end, moment.end) - max(r.start, moment.start) >= min(0.7 * LENGTH, r.end - r.start)
        ]
        if holding:
            yield moment, holding


def _groups(example: Example, relations: list[Relation]) -> Iterator[tuple[Moment, list[Relation]]]:
    """Groups of a few objects that between them hold every labelled pair: all pairs of a photo would be too many."""
    tracks = {track.id: track for track in example.analysis.tracks}
    left = dict.fromkeys(frozenset((r.subject, r.object)) for r in relations if r.subject != r.object)
    while left:
        group = set(next(iter(left)))
        while len(group) < min(_CROWD, len(tracks)):
            group.add(max(tracks.keys() - group, key=lambda id: sum(frozenset((id, other)) in left for other in group)))
        left = {pair: None for pair in left if not pair <= group}
        yield Moment(0.0, LENGTH, tuple(tracks[id] for id in sorted(group))), relations


def varied(windows: Windows) -> tuple[Windows, Tensor]:
    """The windows zoomed, shaken, panned, with some pixels hidden; and which of them were also mirrored, (W,)."""
    count, window = len(windows.sizes), torch.repeat_interleave(windows.sizes)
    mirrored = torch.rand(count) < 0.5
    boxes = mirror(windows.boxes).where(mirrored[window, None, None], windows.boxes)
    zoom = (_ZOOM * torch.randn(count, 1, 1)).exp()[window]
    shaky = torch.rand(count, 1, 1)[window]
    noise = torch.randn(len(boxes), 1, 4) + 0.7 * shaky * (shaky > 0.5) * torch.randn_like(boxes)
    pan = _PAN * torch.randn(count, 1, 2) * torch.tensor([1, 0.4]) * (torch.rand(count, 1, 1) < 0.3)
    boxes = zoom * (boxes + _JITTER * noise * (boxes[..., 2:] - boxes[..., :2]).tile(2))
    boxes = boxes + pan.tile(2)[window] * torch.linspace(-0.5, 0.5, SAMPLES)[:, None]
    object_embeddings, union_embeddings = (
        features * (torch.rand(len(features), 1) < 0.5)
        for features in (windows.object_embeddings, windows.union_embeddings)
    )
    return replace(
        windows,
        boxes=boxes,
        frame=windows.frame * zoom[:, 0],
        object_embeddings=object_embeddings,
        union_embeddings=union_embeddings,
    ), mirrored
