"""Defocus under a bright-field microscope, whose light is partly coherent.

A translucent body bends light as well as absorbing it. Out of focus it shows rings and coloured fringes,
often with more contrast than in focus, which no blur of the sharp image can imitate.
"""

import math

import torch
from torch import Tensor

from mfif.models.training import shapes
from mfif.models.training.material import Material
from mfif.models.training.sampler import Sampler

LAYERS = 3


def _filtered(image: Tensor, transfer: Tensor) -> Tensor:
    return torch.fft.ifft2(torch.fft.fft2(image) * transfer)


def slide(
    sampler: Sampler, material: Material, focus: Tensor, blur: Tensor, magnify: float
) -> tuple[Tensor, Tensor]:
    """Image thin layers of bodies with the focus at each of the (N, F, 1, 1) depths `focus`.

    Returns the light as `scenes.Scenes` has it, (N, 2F + 1, 3, S, S): the frames, their plain forms and the
    truth; and the (N, F, S, S) blur radius of what each pixel shows.
    """
    axis = torch.fft.fftfreq(sampler.size, device=sampler.device)
    squares = axis[:, None].square() + axis.square()  # Of the spatial frequency

    def gaussian(sigma: Tensor) -> Tensor:
        return (-2 * math.pi**2 * sigma.square() * squares).clamp(min=-60).exp()

    resolution = sampler.log_uniform(0.4, 1.2) * magnify ** sampler.uniform()
    colours = torch.linspace(1, -1, 3, device=sampler.device).view(1, 3, 1, 1)
    wavelength, fringe = 1 + 0.17 * colours, colours * sampler.normal(1, 1, 1) * resolution
    condenser, pupil = sampler.log_uniform(0.05, 0.4)[:, None], gaussian(resolution)
    light = (sampler.uniform(0.5, 0.95) * sampler.uniform(0.85, 1, 3))[:, None]
    seen: Tensor | None = None
    for _ in range(LAYERS):
        body = shapes.outline(sampler, material.mattes, sampler.chance(0.6)) * (
            sampler.smooth(120) + 0.8
        ).clamp(0, 1)
        photo = sampler.cut(material.photos, sampler.uniform(0.7, 1.3) * magnify ** sampler.uniform())
        grain = photo.mean(1, keepdim=True) + sampler.uniform(0, 0.25) * sampler.smooth(4 * magnify)
        thickness = _filtered(body, gaussian(sampler.log_uniform(1, 5))).real * (0.4 + grain)
        stain = sampler.log_uniform(0.15, 1.5) * sampler.uniform(0.3, 1.7, 3) * body * (1.1 - photo)
        field = torch.polar((-stain).exp(), sampler.log_uniform(0.5, 7) * thickness / wavelength)[:, None]

        defocus = blur * (focus - sampler.uniform(-0.05, 1.05))
        radius = defocus.abs().expand(-1, -1, sampler.size, sampler.size)
        seen = radius if seen is None else torch.lerp(seen, radius, body)
        # Fresnel's propagator, scaled so that the finest detail spreads by about the radius
        shift = defocus[:, :, None] + fringe[:, None]
        angle = math.pi * shift * (4 * resolution * wavelength)[:, None] * squares
        intensity = _filtered(field, torch.polar(pupil[:, None].expand_as(angle), angle)).abs().square()
        frames = _filtered(intensity, gaussian(condenser * shift)).real
        sharp = _filtered(field, pupil[:, None]).abs().square()
        light = light * torch.cat(
            [frames, _filtered(sharp, gaussian(defocus[:, :, None] / 2)).real, sharp], 1
        )
    assert seen is not None
    return light, seen
