"""Examples cut into labelled windows for DCRAN, and varied for each step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from relviz.backbones.text_embedder import TextEmbedder
from relviz.language.phrases import parse
from relviz.models.geometry import mirror
from relviz.models.windows import LENGTH, SAMPLES, Moment, Windows, cut
from relviz.research.corpus import EXHAUSTIVE, Example, active
from relviz.research.training.verdicts import FALSE, TRUE, Verdicts
from relviz.scene import Relation

_CROWD = 3
# How much of the weight of a video is independent of its number of pairs.
_BALANCE = 0.5
_ZOOM, _JITTER, _PAN = 0.08, 0.03, 0.1
# The chance in each step that a tracklet's or a union's CLIP features are hidden.
_HIDDEN_OBJECTS, _HIDDEN_UNIONS = 0.5, 0.25


@dataclass(frozen=True)
class Sample:
    """One window, with a `Verdicts` table for its pairs. `dense` says that it is a video's."""

    windows: Windows
    verdicts: Tensor
    weight: float
    source: str
    dense: bool

    @property
    def truth(self) -> Tensor:
        """(pairs, vocabulary): what was labelled as true."""
        return self.verdicts[:, :-1] == TRUE


def samples(examples: Sequence[Example], verdicts: Verdicts, embedder: TextEmbedder, pixels: bool) -> list[Sample]:
    """A video's labelled windows, and a photo's labelled pairs in small groups, as motionless clips."""
    needs_motion = torch.tensor([*(parse(text).needs_motion for text in verdicts.columns), False])
    made = []
    for example in examples:
        dense = example.analysis.media.kind == "video"
        known = [relation for relation in example.relations if active(relation)[1] in verdicts.columns]
        found = list(replace(example, relations=tuple(known)).labelled_moments() if dense else _groups(example, known))
        weight = example.weight * sum(len(moment.pairs()) for moment, _ in found) ** -_BALANCE if found else 0.0
        for moment, relations in found:
            table = verdicts.table(example, moment.pairs(), relations)
            if not dense and example.source in EXHAUSTIVE:
                table[:, needs_motion] = FALSE
            made.append(Sample(cut(example.analysis, [moment], embedder, pixels), table, weight, example.source, dense))
    return made


def _groups(example: Example, relations: list[Relation]) -> Iterator[tuple[Moment, Sequence[Relation]]]:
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
    with_pixels = torch.rand(len(windows.union_embeddings), 1) > _HIDDEN_UNIONS
    return replace(
        windows,
        boxes=boxes,
        frame=windows.frame * zoom[:, 0],
        object_embeddings=windows.object_embeddings * (torch.rand(len(boxes), 1) > _HIDDEN_OBJECTS),
        union_embeddings=windows.union_embeddings * with_pixels,
        union_changes=windows.union_changes * with_pixels[..., None],
    ), mirrored
