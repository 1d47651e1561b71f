"""What paths show by definition, once the camera's movement is taken out.

The training videos come without their camera's movement, so the network cannot tell a walk from a pan, and it has few
examples of directions. These rules bound what it says holds. They never touch the score that benchmarks rank by.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from relviz.language.phrases import Phrase
from relviz.language.spatial import ATTACHED, DIRECTIONS, PURSUITS, RESTING, TRAVELLING
from relviz.models.dcran.motion import slope
from relviz.models.geometry import centre_and_size

# In an object's own sizes a second: the speed that parts rest from travel.
_TRAVEL = 0.2
# In the pair's mean size: how close a passer-by or a companion is, and how far behind a follower.
_CLOSE, _BEHIND = 1.8, 4.0
# In the smaller object's sizes a second: how far it can shift on the other and still be attached to it.
_LOOSE = 3.0


def holding(manner: Tensor, rest: Tensor, phrases: Sequence[Phrase], subjects: Tensor, objects: Tensor) -> Tensor:
    """(E, P) chances that phrases hold, from the network's for the verb and for the `rest`, and boxes (E, T, 4)."""
    moving, other_moving, rules = _rules(subjects, objects)
    columns = []
    for phrase, verb, other in zip(phrases, manner.T, rest.T, strict=True):
        travels = phrase.spatial and phrase.verb in TRAVELLING
        if phrase.spatial in DIRECTIONS:
            other = rules[phrase.spatial]
        elif phrase.text == "following" or (travels and phrase.spatial == "with"):
            other = other.maximum(rules[phrase.spatial or phrase.text])
        elif phrase.verb in ATTACHED:
            other = other * rules["attached"]
        if phrase.verb in PURSUITS or (travels and phrase.spatial == "with"):
            verb = verb * moving * other_moving
        elif travels or phrase.spatial in DIRECTIONS:
            verb = verb * moving
        elif phrase.verb in RESTING and phrase.spatial not in ("", "on", "inside"):  # a passenger rests, and yet moves
            verb = verb * (1 - moving)
        columns.append(verb * other)
    return torch.stack(columns, dim=1)


def _rules(subjects: Tensor, objects: Tensor) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    """(E,) each: how surely the subject and the object travel, and how surely each way of travelling fits."""
    (here, velocity, size, moving), (there, other_velocity, other_size, other_moving) = map(
        _travel, (subjects, objects)
    )
    reach = (size + other_size) / 2
    offset, relative = (there - here) / reach, (velocity - other_velocity) / reach
    distance, speed = offset.norm(dim=-1), relative.norm(dim=-1)
    ahead, closing = _cosine(velocity, offset), _cosine(relative, offset)
    differently, apart = _above(speed * (reach / size)[:, 0], _TRAVEL), _above(distance, 0.7)
    keeps_pace = 1 - _above(speed / (velocity / reach).norm(dim=-1).clamp(min=1e-3), 0.6)
    alike = keeps_pace * _above(_cosine(velocity, other_velocity), 0.7)
    overtakes = _above(velocity.norm(dim=-1) / other_velocity.norm(dim=-1).clamp(min=1e-4), 0.5)
    # The pair is at its closest within a second of now, or within half its size.
    abreast = 1 - _above(distance * closing.abs() / speed.clamp(min=0.5), 0.8)
    level = 1 - _above((subjects - objects)[..., 3].mean(dim=1).abs() / reach[:, 0], 0.35)
    return (
        moving,
        other_moving,
        {
            "attached": 1 - _above(_drift(subjects, objects), _LOOSE),
            "toward": differently * apart * _above(torch.minimum(ahead, closing), 0.7),
            "away from": differently * apart * _above(-torch.maximum(ahead, closing), 0.7),
            "past": differently * overtakes * abreast * (1 - _above(distance, _CLOSE)),
            "with": alike * (1 - _above(distance, _CLOSE)) * level,
            "following": alike * apart * _above(ahead, 0.7) * (1 - _above(distance, _BEHIND)),
        },
    )


def _travel(boxes: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The centre, its velocity, the size (E, 1), and how surely it travels, which growing or shrinking shows too."""
    centres, sides = centre_and_size(boxes)
    sizes = sides.prod(dim=-1, keepdim=True).sqrt()
    velocity, size = slope(centres), sizes.mean(dim=1)
    speed = torch.cat([velocity / size, 2 * slope(sizes.log())], dim=-1).norm(dim=-1)
    return centres.mean(dim=1), velocity, size, _above(speed, _TRAVEL)


def _drift(subjects: Tensor, objects: Tensor) -> Tensor:
    """The length of the one's path as seen from the other, in sizes of the smaller."""
    (here, sides), (there, other_sides) = map(centre_and_size, (subjects, objects))
    size = torch.minimum(sides.prod(dim=-1), other_sides.prod(dim=-1)).sqrt().mean(dim=1)
    return (there - here).diff(dim=1).norm(dim=-1).sum(dim=1) / size


def _cosine(one: Tensor, other: Tensor) -> Tensor:
    return torch.cosine_similarity(one, other, dim=-1)


def _above(value: Tensor, threshold: float) -> Tensor:
    """A soft step, which is a half at the threshold."""
    return torch.sigmoid(7 * (value / threshold - 1))
