"""Simulated pairs and stacks with exact ground truth.

A scene is a background and up to two occluding layers, each a photograph with an outline and a depth map.
Every layer is blurred together with its opacity, in linear light, so defocus spreads across outlines.
"""

import collections
import functools
import random
import zlib
from collections.abc import Callable

import torch
from torch import Tensor

from mfif.models.training import close_ups, shapes
from mfif.models.training.fluorescence import glow
from mfif.models.training.material import Material
from mfif.models.training.microscope import slide
from mfif.models.training.optics import Lens
from mfif.models.training.sampler import Sampler
from mfif.models.training.staging import BORDER, Scenes, Shoot, blur_radius, develop, focus_depths, relief
from mfif.models.training.surfaces import surface

SLIDES = 1 / 24, 1 / 8  # The share of pairs, and of stacks, that are seen through a microscope
FLUORESCENCE = 0.125
CLOSE_UPS = 0.4  # Their share of stacks. Among pairs it is half as large.


def _slides(sampler: Sampler, shoot: Shoot) -> Scenes:
    focus, blur = focus_depths(sampler, shoot), 1.5 * blur_radius(sampler, shoot)
    light, radii = slide(sampler, shoot.material, focus, blur, shoot.magnify)
    return develop(sampler, light, radii, sampler.uniform(1, 2.2))


def _photographs(sampler: Sampler, shoot: Shoot) -> Scenes:
    material, magnify = shoot.material, shoot.magnify
    pair, kind = shoot.frames == 2, sampler.uniform()
    haze = (kind >= 0.2) & (kind < (0.23 if pair else 0.27))  # Faint, translucent bodies on a bare ground
    back = surface(sampler, material.photos, magnify, haze | sampler.chance(0.16))
    middle, front = (surface(sampler, material.photos, magnify, sampler.chance(0.1)) for _ in range(2))
    cover, between = (shapes.outline(sampler, material.mattes, haze) for _ in range(2))
    veil = torch.where(haze | sampler.chance(0.04), sampler.uniform(0.15, 0.95), 1.0)
    between = between * torch.where(haze, sampler.uniform(0.1, 0.9), sampler.chance(0.25 if pair else 0.55))
    depths = [
        1 + relief(sampler, 0.3),
        sampler.uniform(0.15, 0.85) + relief(sampler, 0.25),
        relief(sampler, 0.2),
    ]
    depths[0] = sampler.sometimes(0.15, depths[0] + sampler.uniform(0.1, 0.6), depths[0])  # Never in focus

    # Some scenes are one photograph: cut along its own edges, tilted, or blurred within a mask, which is
    # how the paper and the common benchmarks make their pairs.
    own, tilted, masked = kind < 0.1, (kind >= 0.1) & (kind < 0.2), kind > (0.84 if pair else 0.92)
    region = shapes.region_of(sampler, back)
    mask = sampler.sometimes(0.3, region, cover).round()
    front, cover = torch.where(own, back, front), torch.where(own, region, cover)
    cover, between = cover * veil * ~(tilted | masked), between * ~(tilted | masked)
    depths[0] = torch.where(masked, 1 - mask, torch.where(tilted, 0.5 + relief(sampler, 1), depths[0]))

    blur, focus = blur_radius(sampler, shoot), focus_depths(sampler, shoot)
    # No lens is perfectly sharp.
    least = sampler.sometimes(0.35, sampler.uniform(0, 1.3).square() * magnify, 0.0)
    radii = [torch.hypot(blur * (depth - focus), least) for depth in depths]
    lens = Lens(sampler, torch.stack(radii).amax((0, 2, 3, 4)).view_as(blur).clamp(0.1, sampler.size / 5))
    gamma = torch.where(masked, sampler.sometimes(0.8, 1.0, 2.2), sampler.sometimes(0.2, 1.0, 2.2))
    glare = sampler.sometimes(0.25, sampler.log_uniform(1, 12), 0.0) * ~masked  # Clipped highlights bloom.

    def light(colour: Tensor) -> Tensor:
        return colour**gamma * (1 + glare * (12 * (colour - 0.92)).clamp(0, 1))

    images, seen = lens.blur(light(back), shoot.with_truth(radii[0])), radii[0]
    for colour, opacity, radius in (middle, between, radii[1]), (front, cover, radii[2]):
        layer = torch.cat([light(colour) * opacity, opacity], 1)
        blurred = lens.blur(layer, shoot.with_truth(radius))
        images = blurred[:, :, :3] + (1 - blurred[:, :, 3:]) * images
        seen = torch.lerp(seen, radius, opacity)
    return develop(sampler, images, seen, gamma)


def _glowing(sampler: Sampler, shoot: Shoot) -> Scenes:
    focus, blur = focus_depths(sampler, shoot), blur_radius(sampler, shoot)
    light, radii = glow(sampler, shoot.material, focus, blur, shoot.magnify)
    peaks = (light[:, -1] - light[:, :-1].mean(1)).mean(1, keepdim=True).relu()
    emphasis = 1 + 4 * (3 * peaks / (peaks.amax((2, 3), keepdim=True) + 1e-3)).clamp(max=1)
    return develop(sampler, light, radii, sampler.sometimes(0.3, sampler.uniform(1, 2.2), 1.0), emphasis)


KINDS: dict[str, Callable[[Sampler, Shoot], Scenes]] = {
    "photographs": _photographs,
    "slides": _slides,
    "fluorescence": _glowing,
    **{name: functools.partial(close_ups.photograph, kind) for name, kind in close_ups.KINDS.items()},
}


def _shares(frames: int, fluorescence: float, close: float) -> dict[str, float]:
    """Return how often each kind is drawn."""
    close *= (1 if frames > 2 else 0.5) / sum(kind.frequency for kind in close_ups.KINDS.values())
    shares = {"slides": SLIDES[frames > 2], "fluorescence": fluorescence}
    shares |= {name: close * kind.frequency for name, kind in close_ups.KINDS.items()}
    return {"photographs": max(1 - sum(shares.values()), 0)} | shares


def render(
    generator: torch.Generator,
    material: Material,
    count: int,
    size: int,
    frames: int,
    magnify: float = 1,
    fluorescence: float = FLUORESCENCE,
    *,
    close_ups: float = CLOSE_UPS,
    kind: str | None = None,
    attainable: bool = False,
) -> Scenes:
    """Make `count` scenes of one `kind` of `KINDS`, or else of all, with these shares of two families.

    `magnify` scales blur and softness, as a sensor with more pixels does. An `attainable` truth
    has each opaque layer only as sharp as its best frame has it.
    """
    if kind is not None and kind not in KINDS:
        raise ValueError(f"kind is {kind!r}; pass one of {', '.join(KINDS)}")
    shares = {kind: 1.0} if kind else _shares(frames, fluorescence, close_ups)
    # A number drawn on a GPU would have to be waited for, so the generator's state picks the kinds.
    picker = random.Random(zlib.crc32(generator.get_state().numpy().tobytes()))
    drawn = collections.Counter(picker.choices(list(shares), list(shares.values()), k=count))
    parts = [
        KINDS[name](
            Sampler(generator, number, size + 2 * BORDER), Shoot(material, frames, magnify, attainable)
        )
        for name, number in drawn.items()
    ]
    return Scenes(*map(torch.cat, zip(*parts, strict=True)))
