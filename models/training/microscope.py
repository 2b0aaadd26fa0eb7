"""Defocus under a bright-field microscope, whose light is partly coherent.

A translucent body bends light as well as absorbing it. Out of focus it shows rings and coloured fringes,
often with more contrast than in focus, which no blur of the sharp image can imitate.
"""

import math

import torch
from torch import Tensor

from mfif.models.training import shapes
from mfif.models.training.material import Material
from mfif.models.training.sampler import Dice

LAYERS = 3


def _filtered(image: Tensor, transfer: Tensor) -> Tensor:
    return torch.fft.ifft2(torch.fft.fft2(image) * transfer)


def slide(
    dice: Dice, material: Material, focus: Tensor, blur: Tensor, magnify: float
) -> tuple[Tensor, Tensor]:
    """Image thin layers of bodies with the focus at each of the (N, F, 1, 1) depths `focus`.

    Returns the light as `scenes.Scenes` has it, (N, 2F + 1, 3, S, S): the frames, their plain forms and the
    truth; and the (N, F, S, S) blur radius of what each pixel shows.
    """
    axis = torch.fft.fftfreq(dice.size, device=dice.device)
    squares = axis[:, None].square() + axis.square()  # Of the spatial frequency

    def gaussian(sigma: Tensor) -> Tensor:
        return (-2 * math.pi**2 * sigma.square() * squares).clamp(min=-60).exp()

    resolution = dice.log_uniform(0.4, 1.2) * magnify ** dice.uniform()
    colours = torch.linspace(1, -1, 3, device=dice.device).view(1, 3, 1, 1)
    wavelength, fringe = 1 + 0.17 * colours, colours * dice.normal(1, 1, 1) * resolution
    condenser, pupil = dice.log_uniform(0.05, 0.4)[:, None], gaussian(resolution)
    light = (dice.uniform(0.5, 0.95) * dice.uniform(0.85, 1, 3))[:, None]
    seen: Tensor | None = None
    for _ in range(LAYERS):
        body = shapes.outline(dice, material.mattes, dice.chance(0.6)) * (dice.smooth(120) + 0.8).clamp(0, 1)
        photo = dice.cut(material.photos, dice.uniform(0.7, 1.3) * magnify ** dice.uniform())
        grain = photo.mean(1, keepdim=True) + dice.uniform(0, 0.25) * dice.smooth(4 * magnify)
        thickness = _filtered(body, gaussian(dice.log_uniform(1, 5))).real * (0.4 + grain)
        stain = dice.log_uniform(0.15, 1.5) * dice.uniform(0.3, 1.7, 3) * body * (1.1 - photo)
        field = torch.polar((-stain).exp(), dice.log_uniform(0.5, 7) * thickness / wavelength)[:, None]

        defocus = blur * (focus - dice.uniform(-0.05, 1.05))
        radius = defocus.abs().expand(-1, -1, dice.size, dice.size)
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
