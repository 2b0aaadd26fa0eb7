"""Random colours for the layers of a scene: photographs, patterns, bare grounds and fine textures."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mfif.models.training.sampler import Sampler


def _pattern(sampler: Sampler) -> Tensor:
    """Return what photographs seldom hold: stripes, a checkerboard or bare grain."""
    period, upright = sampler.log_uniform(4, 40), sampler.chance(0.5)
    axes = (
        torch.where(upright, *pair) for pair in zip((sampler.x, sampler.y), sampler.turned(), strict=True)
    )
    first, second = ((axis * 2 * torch.pi / period).sin().mul(period / 3).clamp(-1, 1) for axis in axes)
    grain = sampler.normal(1, sampler.size, sampler.size) / 2
    return 0.5 + sampler.uniform(0.1, 0.5) * sampler.pick((1, first), (1, first * second), (1, grain))


def surface(sampler: Sampler, photos: Tensor, magnify: float, plain: Tensor) -> Tensor:
    """Return a layer's colours: a photograph, or where `plain` a nearly or wholly bare ground."""
    zoom = sampler.sometimes(0.25, sampler.log_uniform(1.3, 2.5 * magnify), sampler.uniform(0.7, 1.3))
    photo = sampler.cut(photos, zoom, upright=0.5 / magnify)
    photo = sampler.sometimes(0.05, _pattern(sampler), photo)
    luminance = photo.mean(1, keepdim=True)
    photo = sampler.sometimes(0.05, photo - 0.9 * (luminance - 0.5), photo)  # Edges of colour alone
    photo = sampler.sometimes(0.2, photo * sampler.uniform(0.4, 1.2, 3), photo)
    tone = sampler.pick(
        (2, sampler.uniform(0, 0.1)), (1.5, sampler.uniform(0.85, 1.03)), (2, sampler.uniform(0, 1, 3))
    )
    texture = sampler.sometimes(0.5, sampler.log_uniform(0.02, 0.3), 0.0) * (
        photo - photo.mean((2, 3), keepdim=True)
    )
    bare = tone + texture + sampler.sometimes(0.5, 0.03, 0.0) * sampler.smooth(200)
    return torch.where(plain, bare, photo).clamp(0, 1)


def _grain(sampler: Sampler, cell: Tensor) -> Tensor:
    """Return noise of unit variance with features about `cell` pixels wide, often drawn out one way."""
    along, across = (axis / sampler.size for axis in sampler.turned())
    squares = (along * sampler.sometimes(0.5, sampler.uniform(1, 3), 1.0)).square() + across.square()
    band = torch.fft.ifftshift((-squares * cell.square()).clamp(min=-60).exp(), (2, 3))
    field = torch.fft.ifft2(torch.fft.fft2(sampler.normal(1, sampler.size, sampler.size)) * band).real
    return field / field.std((2, 3), keepdim=True)


def fine_texture(sampler: Sampler, photos: Tensor) -> Tensor:
    """Return a softly shaded material whose only detail is fine, and often fainter than a sensor's noise."""
    cell = sampler.log_uniform(1.5, 14)
    grain, finer = _grain(sampler, cell), _grain(sampler, cell / 2.5)
    threads = ((axis * 2 * torch.pi / (cell + 2) + 0.5 * grain).sin() for axis in sampler.turned())
    photo = sampler.cut(photos, sampler.uniform(0.5, 1)).mean(1, keepdim=True)
    detail = sampler.pick(
        (2, grain),  # Paper, plaster
        (2, grain.abs().clamp(max=0.8)),  # The creases of leather
        (1, (grain.roll(1, 2) - grain).mul(2).clamp(max=3).exp()),  # A rough gloss, lit from the side
        (1, (3 * grain).tanh()),  # Gravel
        (1.5, next(threads) * (next(threads) + sampler.uniform(0, 1.5))),  # Fabric
        (1, photo - F.avg_pool2d(photo, 5, 1, 2, count_include_pad=False)),
    )
    deviation, mean = torch.std_mean(detail, (2, 3), keepdim=True)
    detail = (detail - mean) / (deviation + 1e-3) + sampler.uniform(0, 0.7) * finer
    contrast = sampler.log_uniform(0.006, 0.12) * (sampler.uniform(0, 0.6) * sampler.smooth(90)).exp()
    shading = sampler.uniform(0, 0.25) * (sampler.smooth(110) + 0.3 * sampler.smooth(70, 3))
    tone = sampler.uniform(0.12, 0.8) * sampler.uniform(0.7, 1.15, 3) * shading.exp()
    return (tone + contrast * detail * sampler.uniform(0.75, 1.25, 3)).clamp(0, 1)
