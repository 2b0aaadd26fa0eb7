"""Fluorescence: spots, filaments and cells that glow at several depths, and whose light adds up."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mfif.models.training import shapes
from mfif.models.training.material import Material
from mfif.models.training.optics import Lens
from mfif.models.training.sampler import Sampler

LAYERS = 3


def _emitters(sampler: Sampler, material: Material) -> Tensor:
    """Return one layer's light before the lens: points, or shapes with a photograph's texture."""
    # So many standard deviations leave from a few points in a crop to a few hundred.
    points = sampler.normal(1, sampler.size, sampler.size) > sampler.uniform(2.9, 4)
    points = points * (0.4 * sampler.normal(1, sampler.size, sampler.size)).exp()
    texture = sampler.cut(material.photos, sampler.uniform(0.7, 1.5)).mean(1, keepdim=True)
    bodies = shapes.outline(sampler, material.mattes, sampler.chance(0.7)) * texture.square()
    return torch.cat([points, bodies * (sampler.smooth(120) + 0.5).clamp(0, 1)], 1)


def glow(
    sampler: Sampler, material: Material, focus: Tensor, blur: Tensor, magnify: float
) -> tuple[Tensor, Tensor]:
    """Image the layers with the focus at each of the (N, F, 1, 1) depths `focus`.

    Returns the (N, F + 1, 3, S, S) light of the frames and the truth, and their (N, F, S, S) blur radii.
    """
    resolution = sampler.log_uniform(0.6, 3.5) * magnify ** sampler.uniform()
    axis = torch.fft.fftfreq(sampler.size, device=sampler.device)
    squares = axis[:, None].square() + axis[: sampler.size // 2 + 1].square()
    transfer = (-2 * (torch.pi * resolution).square() * squares).clamp(min=-60).exp()
    spotted, confocal = sampler.chance(0.6), sampler.chance(0.4)
    # A confocal microscope's pinhole makes a layer fade out of focus, and hardly spread.
    section = torch.where(confocal, sampler.log_uniform(0.06, 0.4), 1e3) * blur
    spreading = torch.where(confocal, sampler.uniform(-0.2, 0.5).relu(), 1.0)
    lens, brightness = Lens(sampler, 1.2 * blur), sampler.log_uniform(0.08, 1)
    light, seen, total = sampler.uniform(0, 0.1)[:, None], torch.zeros_like(focus), torch.zeros_like(blur)
    for _ in range(LAYERS):
        points, bodies = _emitters(sampler, material).split(1, 1)
        layer = torch.where(
            spotted ^ sampler.chance(0.15), points * 2 * torch.pi * resolution.square(), bodies
        )
        layer = torch.fft.irfft2(torch.fft.rfft2(layer) * transfer, layer.shape[2:]).relu() * brightness
        radii = (
            (blur * (focus - sampler.uniform(-0.05, 1.05))).abs().expand(-1, -1, sampler.size, sampler.size)
        )
        colour = sampler.sometimes(0.5, sampler.uniform(0, 1, 3), 1.0)[:, None]
        frames = (
            lens.blur(layer, radii * spreading)
            * (-(radii / section).square()).clamp(min=-60).exp()[:, :, None]
        )
        light = light + colour * torch.cat([frames, layer[:, None]], 1)
        presence = F.avg_pool2d(layer, 5, 1, 2) + 1e-3
        seen, total = seen + presence * radii, total + presence
    return light, seen / total
