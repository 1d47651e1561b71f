"""How tracklets move within a window: the paper's M_i and P_ij."""

import torch
from torch import Tensor

from relviz.models.geometry import BOX_FEATURES, PAIR_FEATURES, box_geometry, centre_and_size, pair_geometry

MOTION_FEATURES = BOX_FEATURES + 30
PAIR_MOTION_FEATURES = 2 * PAIR_FEATURES + 17
COURSE_FEATURES = 10


def motion(boxes: Tensor, frame: Tensor) -> Tensor:
    """(M, MOTION_FEATURES) from boxes (M, T, 4) and the picture's half size (M, 2)."""
    mean = boxes.mean(dim=1)
    size = centre_and_size(mean)[1]
    scale = size.prod(dim=-1, keepdim=True).sqrt()
    centres, sizes = centre_and_size(boxes)
    path = torch.cat([centres / scale[:, None], sizes.log()], dim=-1)
    ramp = torch.linspace(-0.5, 0.5, boxes.shape[1], device=boxes.device)[:, None]
    drift = slope(path)
    wobble = path - path.mean(dim=1, keepdim=True) - drift[:, None] * ramp
    velocity = slope(centres)
    margins = torch.cat([frame + mean[:, :2], frame - mean[:, 2:]], dim=-1)
    changes = [
        5 * drift,
        10 * drift.abs(),
        10 * drift[:, :2].norm(dim=-1, keepdim=True),
        30 * wobble.square().mean(dim=1).sqrt(),
        60 * (wobble * ramp.square()).sum(dim=1)[:, 1:2],
        5 * path.diff(dim=1).abs().sum(dim=1),
        20 * velocity,
        40 * velocity.norm(dim=-1, keepdim=True),
        5 * slope(boxes) / size.tile(2),
        10 * drift[:, 2:].mean(dim=-1, keepdim=True),
    ]
    return torch.cat([box_geometry(mean), torch.cat(changes, dim=-1).asinh(), (-30 * margins.clamp(min=0)).exp()], -1)


def pair_motion(subjects: Tensor, objects: Tensor) -> Tensor:
    """(E, PAIR_MOTION_FEATURES) from two sets of boxes (E, T, 4): how the pair lies, and how that changes."""
    early, middle, late = pair_geometry(_thirds(subjects), _thirds(objects)).unbind(dim=1)
    (subject_centres, subject_sizes), (object_centres, object_sizes) = map(centre_and_size, (subjects, objects))
    reach = ((subject_sizes + object_sizes).mean(dim=1) / 2).prod(dim=-1, keepdim=True).sqrt()
    offset = (object_centres - subject_centres).mean(dim=1) / reach
    bearing = offset / (offset.norm(dim=-1, keepdim=True) + 0.05)
    subject_velocity, object_velocity = slope(subject_centres) / reach, slope(object_centres) / reach
    relative = subject_velocity - object_velocity
    speeds = [velocity.norm(dim=-1, keepdim=True) for velocity in (subject_velocity, object_velocity, relative)]
    features = [8 * relative, 8 * speeds[2], 8 * (speeds[0] - speeds[1])]
    for velocity, speed in zip((subject_velocity, object_velocity, relative), speeds, strict=True):
        closing = (velocity * bearing).sum(dim=-1, keepdim=True)
        crossing = (velocity[:, :1] * bearing[:, 1:] - velocity[:, 1:] * bearing[:, :1]).abs()
        features += [8 * closing, 8 * crossing, 2 * closing / (speed + 0.05), 2 * crossing / (speed + 0.05)]
    together = (subject_velocity * object_velocity).sum(dim=-1, keepdim=True) / (speeds[0] * speeds[1] + 0.01)
    return torch.cat([middle, (3 * (late - early)).asinh(), torch.cat(features, dim=-1).asinh(), 2 * together], -1)


def course(subjects: Tensor, objects: Tensor) -> Tensor:
    """(E, COURSE_FEATURES) from two sets of boxes (E, T, 4): speeds, distance and headings, in the pair's own size."""
    (here, sizes), (there, other_sizes) = map(centre_and_size, (subjects, objects))
    reach = ((sizes + other_sizes).mean(dim=1) / 2).prod(dim=-1, keepdim=True).sqrt()
    offsets, own, other = (there - here) / reach[:, None], slope(here) / reach, slope(there) / reach
    bearing, distances, relative = offsets.mean(dim=1), offsets.norm(dim=-1), own - other

    def cosine(one: Tensor, two: Tensor) -> Tensor:
        return (one * two).sum(dim=-1) / (one.norm(dim=-1) * two.norm(dim=-1) + 0.05)

    features = [
        *((velocity.norm(dim=-1) + 0.2).log() + 0.7 for velocity in (relative, own, other)),
        distances.amin(dim=1).asinh() - 1,
        2 * cosine(relative, bearing).abs() - 1,
        cosine(own, bearing),
        cosine(relative, bearing),
        (distances[:, 0] - distances[:, -1]).asinh(),
        cosine(own, relative),
        cosine(offsets[:, 0], offsets[:, -1]) - 1,
    ]
    return torch.stack(features, dim=-1)


def drift(subjects: Tensor, objects: Tensor) -> Tensor:
    """(E, 1): the length of the one's path as seen from the other, in sizes of the smaller. What is held has none."""
    (here, sides), (there, other_sides) = map(centre_and_size, (subjects, objects))
    size = torch.minimum(sides.prod(dim=-1), other_sides.prod(dim=-1)).sqrt().mean(dim=1)
    return ((there - here).diff(dim=1).norm(dim=-1).sum(dim=1) / size).asinh()[:, None]


def slope(series: Tensor) -> Tensor:
    """The least-squares change of (N, T, C) over the window, as (N, C)."""
    ramp = torch.linspace(-0.5, 0.5, series.shape[1], device=series.device)[:, None]
    return ((series - series[:, :1]) * ramp).sum(dim=1) / ramp.square().sum()


def _thirds(boxes: Tensor) -> Tensor:
    return boxes.unflatten(1, (3, -1)).mean(dim=2)
