"""Random outlines for the layers of a scene: blobs, polygons, silhouettes, wires, hair and specks."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mfif.models.training.sampler import Dice


def _distance(field: Tensor) -> Tensor:
    """Return the approximate signed distance in pixels to where a smooth field is zero."""
    return field / torch.hypot(*torch.gradient(field, dim=(2, 3))).clamp(min=1e-6)


def _inside(distance: Tensor) -> Tensor:
    return (distance + 0.5).clamp(0, 1)


def _lines(field: Tensor, width: Tensor) -> Tensor:
    """Draw a line `width` pixels wide wherever a smooth field is a whole number."""
    slope = torch.hypot(*torch.gradient(field, dim=(2, 3))).clamp(min=1e-6)
    distance = (field - field.round()).abs() / slope
    return _inside(width / 2 - distance) - _inside(-width / 2 - distance)


def _blobs(dice: Dice) -> Tensor:
    field = dice.pick((1, dice.smooth(260)), (2, dice.smooth(130)), (1, dice.smooth(60)))
    field = field + dice.uniform(0, 0.35) * dice.smooth(36) + dice.uniform(0, 0.4).square() * dice.smooth(9)
    return _distance(field - field.mean((2, 3), keepdim=True) - dice.uniform(-0.3, 0.7))


def _polygon(dice: Dice) -> Tensor:
    sides = [dice.turned()[0] + dice.uniform(-0.05, 0.4) * dice.size for _ in range(4)]
    return torch.stack(sides).amin(0) * dice.sometimes(0.25, -1.0, 1.0)


def _wires(dice: Dice) -> Tensor:
    """Stems and cables, or with two families of lines, a fence."""
    bend, spacing = dice.smooth(110) * dice.uniform(0, 6).square(), dice.log_uniform(30, 300)
    width = torch.minimum(dice.log_uniform(1, 16), spacing / 5)
    first, second = (_lines((axis + bend) / spacing + dice.uniform(), width) for axis in dice.turned())
    return torch.maximum(first, second * dice.chance(0.4))


def _hair(dice: Dice, body: Tensor) -> Tensor:
    """Strands that reach out from a body's outline."""
    reach = F.interpolate(F.avg_pool2d(F.avg_pool2d(body, 8), 5, 1, 2), dice.size, mode="bilinear")
    strands = [
        _lines((dice.turned()[0] + 9 * dice.smooth(50)) / dice.log_uniform(6, 24), dice.uniform(0.4, 1.8))
        * (12 * (reach - 0.1 + 0.1 * dice.smooth(14))).clamp(0, 1)
        for _ in range(2)
    ]
    return torch.maximum(*strands)


def _specks(dice: Dice) -> Tensor:
    field = dice.pick((1, dice.smooth(12)), (1, dice.smooth(30)))
    return _inside(_distance(field - dice.uniform(0.9, 1.7)))


def region_of(dice: Dice, photo: Tensor) -> Tensor:
    """Return a region of like colour in `photo`, whose outline follows the photograph's own edges."""
    colour = (photo * dice.normal(3, 1, 1)).sum(1, keepdim=True)
    colour = F.avg_pool2d(colour, 5, 1, 2, count_include_pad=False)
    colour = (colour - colour.mean((2, 3), keepdim=True)) / (colour.std((2, 3), keepdim=True) + 1e-4)
    broad = F.interpolate(F.avg_pool2d(colour, 16), dice.size, mode="bicubic")
    return _inside(_distance(colour + broad + 0.7 * dice.smooth(120)))


def outline(dice: Dice, mattes: Tensor | None, specks: Tensor) -> Tensor:
    """Return each scene's opacity for one layer. Where `specks`, it is mostly small bodies."""
    bodies = [(3.0, _inside(_blobs(dice))), (1.5, _inside(_polygon(dice)))]
    if mattes is not None:
        bodies.append((3.5, dice.cut(mattes, dice.log_uniform(0.5, 1.6), padding="zeros")))
    body, wires = dice.pick(*bodies), _wires(dice)
    hairy, wired = torch.maximum(body, _hair(dice, body)), torch.maximum(body, wires)
    shape = dice.pick((60, body), (10, hairy), (12, wired), (13, wires))
    return torch.where(dice.chance(0.04) | specks & dice.chance(0.65), _specks(dice), shape)
