"""Simulated pairs and stacks with exact ground truth.

A scene is a background and up to two occluding layers, each a photograph with an outline and a depth map.
Every layer is blurred together with its opacity, in linear light, so defocus spreads across outlines.
Depth runs from 0 at the front to 1 at the back, and the blur radius grows with the distance from the focus.
"""

import zlib
from typing import NamedTuple

import torch
from torch import Tensor

from mfif.models.training import shapes
from mfif.models.training.fluorescence import glow
from mfif.models.training.material import Material
from mfif.models.training.microscope import slide
from mfif.models.training.optics import Lens
from mfif.models.training.sampler import Dice

BORDER = 16  # Rendered and cut off, since blur wraps around.
SLIDES = 1 / 24, 1 / 8  # The share of pairs, and of stacks, that are seen through a microscope
FLUORESCENCE = 0.125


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


def _pattern(dice: Dice) -> Tensor:
    """Return what photographs seldom hold: stripes, a checkerboard or bare grain."""
    period, upright = dice.log_uniform(4, 40), dice.chance(0.5)
    axes = (torch.where(upright, *pair) for pair in zip((dice.x, dice.y), dice.turned(), strict=True))
    first, second = ((axis * 2 * torch.pi / period).sin().mul(period / 3).clamp(-1, 1) for axis in axes)
    grain = dice.normal(1, dice.size, dice.size) / 2
    return 0.5 + dice.uniform(0.1, 0.5) * dice.pick((1, first), (1, first * second), (1, grain))


def _surface(dice: Dice, photos: Tensor, magnify: float, plain: Tensor) -> Tensor:
    """Return a layer's colours: a photograph, or where `plain` a nearly or wholly bare ground."""
    zoom = dice.sometimes(0.25, dice.log_uniform(1.3, 2.5 * magnify), dice.uniform(0.7, 1.3))
    photo = dice.cut(photos, zoom, upright=0.5 / magnify)
    photo = dice.sometimes(0.05, _pattern(dice), photo)
    luminance = photo.mean(1, keepdim=True)
    photo = dice.sometimes(0.05, photo - 0.9 * (luminance - 0.5), photo)  # Edges of colour alone
    photo = dice.sometimes(0.2, photo * dice.uniform(0.4, 1.2, 3), photo)
    tone = dice.pick((2, dice.uniform(0, 0.1)), (1.5, dice.uniform(0.85, 1.03)), (2, dice.uniform(0, 1, 3)))
    texture = dice.sometimes(0.5, dice.log_uniform(0.02, 0.3), 0.0) * (
        photo - photo.mean((2, 3), keepdim=True)
    )
    bare = tone + texture + dice.sometimes(0.5, 0.03, 0.0) * dice.smooth(200)
    return torch.where(plain, bare, photo).clamp(0, 1)


def _relief(dice: Dice, sloped: float) -> Tensor:
    """Return depth about zero. With probability `sloped` it spans much of the scene's range."""
    shape = dice.turned()[0] / dice.size + dice.sometimes(0.5, dice.uniform(0, 0.25), 0.0) * dice.smooth(130)
    return shape * dice.sometimes(
        sloped, dice.uniform(0.2, 1.1), dice.sometimes(0.5, dice.uniform(0, 0.12), 0.0)
    )


def _focus(dice: Dice, frames: int) -> Tensor:
    """Return the (N, F, 1, 1) depths that the frames are focused on, in the order that they are fused."""
    places = torch.arange(frames, device=dice.device).view(1, -1, 1, 1)
    middle = frames // 2
    outwards = torch.where(places < frames - middle, places + middle, frames - 1 - places)
    order = dice.pick((1, places), (1, outwards), (1, dice.uniform(channels=frames).argsort(1))) / (
        frames - 1
    )
    order = dice.sometimes(0.5, 1 - order, order)
    if frames == 2:  # Mostly one frame is sharp on the subject and the other on the background.
        return order + dice.sometimes(0.35, dice.uniform(-0.25, 0.25, 2), 0.0)
    span = dice.sometimes(0.3, dice.log_uniform(0.1, 0.9), dice.uniform(0.9, 1.15))  # Part of a long stack
    return order * span + (1 - span) * dice.uniform() + dice.uniform(-0.2, 0.2, frames) * span / frames


def _blur(dice: Dice, pair: bool, magnify: float) -> Tensor:
    """Return the blur radius, in pixels, at a distance of 1 from the focus."""
    blur = dice.pick(
        (1, dice.log_uniform(0.8, 3)), (6, dice.log_uniform(2.5, 13)), (1.5, dice.uniform(12, 30))
    )
    return (blur * (1 if pair else 1.5) * magnify ** dice.uniform(0.3, 1)).clamp(max=dice.size / 7)


def _develop(dice: Dice, light: Tensor, radii: Tensor, gamma: Tensor) -> Scenes:
    """Crop and encode linear light: the F frames, their plain forms if they differ, and the truth."""
    inner = ..., slice(BORDER, -BORDER), slice(BORDER, -BORDER)
    light = torch.where(dice.chance(0.15)[:, None], light[inner].mean(2, keepdim=True), light[inner])
    power = dice.sometimes(0.08, 1.0, 1 / gamma)[:, None]
    # The offset keeps the curve's slope finite at black, where it would magnify the transform's rounding.
    values = (light.clamp(0, 1) + 1e-4) ** power - 1e-4**power
    count = radii.shape[1]
    return Scenes(values[:, :count], values[:, -count - 1 : -1], radii[:, :, None][inner], values[:, -1])


def _slides(dice: Dice, material: Material, frames: int, magnify: float) -> Scenes:
    light, radii = slide(
        dice, material, _focus(dice, frames), 1.5 * _blur(dice, frames == 2, magnify), magnify
    )
    return _develop(dice, light, radii, dice.uniform(1, 2.2))


def _photographs(dice: Dice, material: Material, frames: int, magnify: float) -> Scenes:
    pair, kind = frames == 2, dice.uniform()
    haze = (kind >= 0.2) & (kind < (0.23 if pair else 0.27))  # Faint, translucent bodies on a bare ground
    back = _surface(dice, material.photos, magnify, haze | dice.chance(0.16))
    middle, front = (_surface(dice, material.photos, magnify, dice.chance(0.1)) for _ in range(2))
    cover, between = (shapes.outline(dice, material.mattes, haze) for _ in range(2))
    veil = torch.where(haze | dice.chance(0.04), dice.uniform(0.15, 0.95), 1.0)
    between = between * torch.where(haze, dice.uniform(0.1, 0.9), dice.chance(0.25 if pair else 0.55))
    depths = [1 + _relief(dice, 0.3), dice.uniform(0.15, 0.85) + _relief(dice, 0.25), _relief(dice, 0.2)]
    depths[0] = dice.sometimes(0.15, depths[0] + dice.uniform(0.1, 0.6), depths[0])  # Never in focus

    # Some scenes are one photograph: cut along its own edges, tilted, or blurred within a mask, which is
    # how the paper and the common benchmarks make their pairs.
    own, tilted, masked = kind < 0.1, (kind >= 0.1) & (kind < 0.2), kind > (0.84 if pair else 0.92)
    region = shapes.region_of(dice, back)
    mask = dice.sometimes(0.3, region, cover).round()
    front, cover = torch.where(own, back, front), torch.where(own, region, cover)
    cover, between = cover * veil * ~(tilted | masked), between * ~(tilted | masked)
    depths[0] = torch.where(masked, 1 - mask, torch.where(tilted, 0.5 + _relief(dice, 1), depths[0]))

    blur, focus = _blur(dice, pair, magnify), _focus(dice, frames)
    least = dice.sometimes(0.35, dice.uniform(0, 1.3).square() * magnify, 0.0)  # No lens is perfectly sharp.
    radii = [torch.hypot(blur * (depth - focus), least) for depth in depths]
    lens = Lens(dice, torch.stack(radii).amax((0, 2, 3, 4)).view_as(blur).clamp(0.1, dice.size / 5))
    gamma = torch.where(masked, dice.sometimes(0.8, 1.0, 2.2), dice.sometimes(0.2, 1.0, 2.2))
    glare = dice.sometimes(0.25, dice.log_uniform(1, 12), 0.0) * ~masked  # Clipped highlights bloom.

    def light(surface: Tensor) -> Tensor:
        return surface**gamma * (1 + glare * (12 * (surface - 0.92)).clamp(0, 1))

    truth, seen = light(back), radii[0]
    ideal = lens.blur(truth, radii[0])
    for surface, opacity, radius in (middle, between, radii[1]), (front, cover, radii[2]):
        layer = torch.cat([light(surface) * opacity, opacity], 1)
        blurred = lens.blur(layer, radius)
        ideal = blurred[:, :, :3] + (1 - blurred[:, :, 3:]) * ideal
        truth, seen = layer[:, :3] + (1 - opacity) * truth, torch.lerp(seen, radius, opacity)
    return _develop(dice, torch.cat([ideal, truth[:, None]], 1), seen, gamma)


def _glowing(dice: Dice, material: Material, frames: int, magnify: float) -> Scenes:
    light, radii = glow(dice, material, _focus(dice, frames), _blur(dice, frames == 2, magnify), magnify)
    return _develop(dice, light, radii, dice.sometimes(0.3, dice.uniform(1, 2.2), 1.0))


def render(
    generator: torch.Generator,
    material: Material,
    count: int,
    size: int,
    frames: int,
    magnify: float = 1,
    fluorescence: float = FLUORESCENCE,
) -> Scenes:
    """Make `count` scenes. `magnify` scales blur and softness, as a sensor with more pixels does."""
    # A number drawn on a GPU would have to be waited for, so the generator's state does the rounding.
    chance = zlib.crc32(generator.get_state().numpy().tobytes()) / 2**32
    slides = int(count * SLIDES[frames > 2] + chance)
    glowing = min(int(count * fluorescence + 0.999 * (1 - chance)), count - slides)
    parts = [
        make(Dice(generator, number, size + 2 * BORDER), material, frames, magnify)
        for make, number in ((_photographs, count - slides - glowing), (_slides, slides), (_glowing, glowing))
        if number
    ]
    return Scenes(*map(torch.cat, zip(*parts, strict=True)))
