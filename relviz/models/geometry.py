"""Boxes as features: what both relation models know of where things are."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from relviz.scene import Media

BOX_FEATURES = 9
PAIR_FEATURES = 2 * BOX_FEATURES + 29
_TINY = 2e-3


def normalise(boxes: ArrayLike, media: Media) -> Tensor:
    """Pixel boxes (..., 4) measured from the picture's centre, in units of the root of its area."""
    middle = torch.tensor([media.width, media.height] * 2) / 2
    return (torch.as_tensor(boxes, dtype=torch.float32) - middle) / (media.width * media.height) ** 0.5


def mirror(boxes: Tensor) -> Tensor:
    """Normalised boxes as a mirror shows them."""
    x1, y1, x2, y2 = boxes.unbind(-1)
    return torch.stack([-x2, y1, -x1, y2], dim=-1)


def centre_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]).clamp(min=_TINY)


def box_geometry(boxes: Tensor) -> Tensor:
    """(..., BOX_FEATURES) of order one: the sides, the centre, the log size and the log aspect."""
    centre, size = centre_and_size(boxes)
    log_size = size.log()
    return torch.cat([3 * boxes, 4 * centre, log_size + 1.4, 2 * log_size.diff(dim=-1)], dim=-1)


def pair_geometry(subjects: Tensor, objects: Tensor) -> Tensor:
    """(..., PAIR_FEATURES) of order one for normalised boxes that broadcast: both boxes, then how they lie."""
    subjects, objects = torch.broadcast_tensors(subjects, objects)
    (subject_centre, subject_size), (object_centre, object_size) = map(centre_and_size, (subjects, objects))
    offset = subject_centre - object_centre
    mean_size = (subject_size + object_size) / 2
    # Along each axis, how far the boxes overlap; negative where there is a gap.
    shared = torch.minimum(subjects[..., 2:], objects[..., 2:]) - torch.maximum(subjects[..., :2], objects[..., :2])
    overlap, subject_area, object_area = (
        sides.prod(dim=-1, keepdim=True) for sides in (shared.clamp(min=0), subject_size, object_size)
    )
    distance = offset.norm(dim=-1, keepdim=True)
    reach = mean_size.prod(dim=-1, keepdim=True).sqrt()
    log_ratio = (subject_size / object_size).log()
    return torch.cat(
        [
            box_geometry(subjects),
            box_geometry(objects),
            4 * offset,
            (offset / subject_size).asinh(),
            (offset / object_size).asinh(),
            offset / (distance + _TINY),
            (2 * offset / mean_size).abs().asinh(),
            (2 * (subjects - objects) / mean_size.tile(2)).asinh(),
            (2 * shared / mean_size).asinh(),
            (shared / subject_size).clamp(min=0) * 2 - 1,
            (shared / object_size).clamp(min=0) * 2 - 1,
            log_ratio,
            log_ratio.mean(dim=-1, keepdim=True),
            4 * overlap / (subject_area + object_area - overlap),
            2 * overlap / subject_area,
            2 * overlap / object_area,
            4 * distance - 1,
            (distance / reach).asinh() * 2 - 1.5,
            (4 * (-shared).clamp(min=0).norm(dim=-1, keepdim=True) / reach).asinh(),
        ],
        dim=-1,
    )
