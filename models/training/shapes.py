"""Random outlines for the layers of a scene: blobs, polygons, silhouettes, wires, hair and specks."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mfif.models.training.sampler import Sampler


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


def _blobs(sampler: Sampler) -> Tensor:
    field = sampler.pick((1, sampler.smooth(260)), (2, sampler.smooth(130)), (1, sampler.smooth(60)))
    field = (
        field
        + sampler.uniform(0, 0.35) * sampler.smooth(36)
        + sampler.uniform(0, 0.4).square() * sampler.smooth(9)
    )
    return _distance(field - field.mean((2, 3), keepdim=True) - sampler.uniform(-0.3, 0.7))


def _polygon(sampler: Sampler) -> Tensor:
    sides = [sampler.turned()[0] + sampler.uniform(-0.05, 0.4) * sampler.size for _ in range(4)]
    return torch.stack(sides).amin(0) * sampler.sometimes(0.25, -1.0, 1.0)


def _wires(sampler: Sampler) -> Tensor:
    """Stems and cables, or with two families of lines, a fence."""
    bend, spacing = sampler.smooth(110) * sampler.uniform(0, 6).square(), sampler.log_uniform(30, 300)
    width = torch.minimum(sampler.log_uniform(1, 16), spacing / 5)
    first, second = (_lines((axis + bend) / spacing + sampler.uniform(), width) for axis in sampler.turned())
    return torch.maximum(first, second * sampler.chance(0.4))


def _hair(sampler: Sampler, body: Tensor) -> Tensor:
    """Strands that reach out from a body's outline."""
    reach = F.interpolate(F.avg_pool2d(F.avg_pool2d(body, 8), 5, 1, 2), sampler.size, mode="bilinear")
    strands = [
        _lines(
            (sampler.turned()[0] + 9 * sampler.smooth(50)) / sampler.log_uniform(6, 24),
            sampler.uniform(0.4, 1.8),
        )
        * (12 * (reach - 0.1 + 0.1 * sampler.smooth(14))).clamp(0, 1)
        for _ in range(2)
    ]
    return torch.maximum(*strands)


def _specks(sampler: Sampler) -> Tensor:
    field = sampler.pick((1, sampler.smooth(12)), (1, sampler.smooth(30)))
    return _inside(_distance(field - sampler.uniform(0.9, 1.7)))


def strands(sampler: Sampler, width: Tensor, bend: Tensor) -> Tensor:
    """Return a few loose fibres or bristles about `width` pixels wide, which stray by `bend` pixels."""
    families = []
    for _ in range(2):
        spacing = torch.maximum(sampler.log_uniform(25, 220), 4 * width)
        path = sampler.turned()[0] + bend * (sampler.smooth(130) + 0.1 * sampler.smooth(35))
        taper = (1 + sampler.uniform(0, 0.8) * sampler.smooth(110)).clamp(0, 1.5)
        families.append(_lines(path / spacing + sampler.uniform(), width * taper))
    return torch.maximum(families[0], families[1] * sampler.chance(0.5))


def region_of(sampler: Sampler, photo: Tensor) -> Tensor:
    """Return a region of like colour in `photo`, whose outline follows the photograph's own edges."""
    colour = (photo * sampler.normal(3, 1, 1)).sum(1, keepdim=True)
    colour = F.avg_pool2d(colour, 5, 1, 2, count_include_pad=False)
    colour = (colour - colour.mean((2, 3), keepdim=True)) / (colour.std((2, 3), keepdim=True) + 1e-4)
    broad = F.interpolate(F.avg_pool2d(colour, 16), sampler.size, mode="bicubic")
    return _inside(_distance(colour + broad + 0.7 * sampler.smooth(120)))


def outline(sampler: Sampler, mattes: Tensor | None, specks: Tensor) -> Tensor:
    """Return each scene's opacity for one layer. Where `specks`, it is mostly small bodies."""
    bodies = [(3.0, _inside(_blobs(sampler))), (1.5, _inside(_polygon(sampler)))]
    if mattes is not None:
        bodies.append((3.5, sampler.cut(mattes, sampler.log_uniform(0.5, 1.6), padding="zeros")))
    body, wires = sampler.pick(*bodies), _wires(sampler)
    hairy, wired = torch.maximum(body, _hair(sampler, body)), torch.maximum(body, wires)
    shape = sampler.pick((60, body), (10, hairy), (12, wired), (13, wires))
    return torch.where(sampler.chance(0.04) | specks & sampler.chance(0.65), _specks(sampler), shape)
