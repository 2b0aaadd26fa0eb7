"""What all kinds of scene share: depth, focus, blur, and the way from linear light to pixel values.

Depth runs from 0 at the front to 1 at the back, and the blur radius grows with the distance from the focus.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from mfif.models.training.material import Material
from mfif.models.training.sampler import Sampler

BORDER = 16  # Rendered and cut off, since blur wraps around.


class Scenes(NamedTuple):
    """A batch of N scenes of F frames, with values in 0..1."""

    ideal: Tensor
    """(N, F, 3, S, S): the frames, before `camera.capture`."""
    plain: Tensor
    """The same, but merely blurred: without a microscope's fringes, which would cancel if blended."""
    radii: Tensor
    """(N, F, 1, S, S): the blur radius, in pixels, of the surface that each pixel shows."""
    truth: Tensor
    """(N, 3, S, S): the scene with everything in focus."""
    emphasis: Tensor
    """(N, 1, S, S): each pixel's weight in the loss; above 1 on things too small to count by their area."""


class Shoot(NamedTuple):
    """What the scenes of a batch have in common. See `scenes.render`."""

    material: Material
    frames: int
    magnify: float = 1
    attainable: bool = False

    def with_truth(self, radii: Tensor) -> Tensor:
        """Follow a layer's (N, F, H, W) blur radii in the frames by its radius in the truth."""
        return torch.cat([radii, radii.amin(1, keepdim=True) * self.attainable], 1)


def relief(sampler: Sampler, sloped: float) -> Tensor:
    """Return depth about zero. With probability `sloped` it spans much of the scene's range."""
    shape = sampler.turned()[0] / sampler.size + sampler.sometimes(
        0.5, sampler.uniform(0, 0.25), 0.0
    ) * sampler.smooth(130)
    return shape * sampler.sometimes(
        sloped, sampler.uniform(0.2, 1.1), sampler.sometimes(0.5, sampler.uniform(0, 0.12), 0.0)
    )


def focus_depths(sampler: Sampler, shoot: Shoot) -> Tensor:
    """Return the (N, F, 1, 1) depths that the frames are focused on, in the order that they are fused."""
    frames = shoot.frames
    places = torch.arange(frames, device=sampler.device).view(1, -1, 1, 1)
    middle = frames // 2
    outwards = torch.where(places < frames - middle, places + middle, frames - 1 - places)
    order = sampler.pick((1, places), (1, outwards), (1, sampler.uniform(channels=frames).argsort(1))) / (
        frames - 1
    )
    order = sampler.sometimes(0.5, 1 - order, order)
    if frames == 2:  # Mostly one frame is sharp on the subject and the other on the background.
        return order + sampler.sometimes(0.35, sampler.uniform(-0.25, 0.25, 2), 0.0)
    span = sampler.sometimes(
        0.3, sampler.log_uniform(0.1, 0.9), sampler.uniform(0.9, 1.15)
    )  # Part of a long stack
    return order * span + (1 - span) * sampler.uniform() + sampler.uniform(-0.2, 0.2, frames) * span / frames


def blur_radius(sampler: Sampler, shoot: Shoot) -> Tensor:
    """Return the blur radius, in pixels, at a distance of 1 from the focus."""
    blur = sampler.pick(
        (1, sampler.log_uniform(0.8, 3)), (6, sampler.log_uniform(2.5, 13)), (1.5, sampler.uniform(12, 30))
    )
    return (blur * (1 if shoot.frames == 2 else 1.5) * shoot.magnify ** sampler.uniform(0.3, 1)).clamp(
        max=sampler.size / 7
    )


def develop(
    sampler: Sampler, light: Tensor, radii: Tensor, gamma: Tensor, emphasis: Tensor | float = 1
) -> Scenes:
    """Crop and encode linear light: the F frames, their plain forms if they differ, and the truth."""
    inner = ..., slice(BORDER, -BORDER), slice(BORDER, -BORDER)
    light = torch.where(sampler.chance(0.15)[:, None], light[inner].mean(2, keepdim=True), light[inner])
    power = sampler.sometimes(0.08, 1.0, 1 / gamma)[:, None]
    # The offset keeps the curve's slope finite at black, where it would magnify the transform's rounding.
    values = (light.clamp(0, 1) + 1e-4) ** power - 1e-4**power
    count = radii.shape[1]
    ideal, plain, truth = values[:, :count], values[:, -count - 1 : -1], values[:, -1]
    weights = torch.ones_like(radii[:, :1]) * emphasis
    return Scenes(ideal, plain, radii[:, :, None][inner], truth, weights[inner])
