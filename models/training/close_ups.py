"""Close-ups: the scenes in which the frame with the most local contrast is the wrong one, or hard to find.

Each kind arranges a ground and flat layers in front of it. Flat layers are blurred at their exact radius
in every frame, so that a glint's disc has a single, sharp rim.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from mfif.models.training import shapes
from mfif.models.training.material import Material
from mfif.models.training.optics import Lens, convolve
from mfif.models.training.sampler import Sampler
from mfif.models.training.staging import Scenes, Shoot, blur_radius, develop, focus_depths, relief
from mfif.models.training.surfaces import fine_texture, surface

GAMMA = 2.2


class Layer(NamedTuple):
    """A flat layer of N scenes."""

    light: Tensor
    """(N, 3, S, S) linear light, already multiplied by the opacity."""
    opacity: Tensor
    depth: Tensor
    """(N, 1, 1, 1)."""
    emphasis: float = 1
    """The weight in the loss of what it covers."""
    twitch: Tensor | None = None
    """How far it moves between frames, in pixels."""


class Stage(NamedTuple):
    """What a kind may build on."""

    sampler: Sampler
    material: Material
    magnify: float
    focus: Tensor

    def colours(self, photo: float, texture: float, bare: float) -> Tensor:
        """Return the linear light of a photograph, a fine texture or a bare ground, in these proportions."""
        sampler, photos = self.sampler, self.material.photos
        other = surface(sampler, photos, self.magnify, sampler.chance(bare / (photo + bare)))
        return sampler.pick((photo + bare, other), (texture, fine_texture(sampler, photos))) ** GAMMA

    def depth(self, low: float, high: float) -> Tensor:
        """Return a depth in this range, which is mostly one that some frame is focused on."""
        depth = self.sampler.uniform(low, high)
        nearest = self.focus.gather(1, (self.focus - depth).abs().argmin(1, keepdim=True))
        return self.sampler.sometimes(0.7, nearest + self.sampler.uniform(-0.02, 0.02), depth)

    def body(self, probability: float) -> Layer:
        """Return a subject with an outline, in that share of the scenes."""
        sampler = self.sampler
        opacity = shapes.outline(sampler, self.material.mattes, sampler.chance(0)) * sampler.chance(
            probability
        )
        return Layer(self.colours(3, 2, 0.5) * opacity, opacity, self.depth(0, 0.5))

    def strands(self, width: Tensor, bend: float, depth: Tensor, emphasis: float) -> Layer:
        """Return opaque strands, most of them with little texture of their own."""
        opacity = shapes.strands(self.sampler, width, self.sampler.uniform(0, bend))
        return Layer(self.colours(1, 1.5, 3) * opacity, opacity, depth, emphasis)

    def slope(self, probability: float) -> Tensor:
        """Return the depth of a ground that runs through the focus with that probability, or lies behind."""
        through, behind = self.depth(0, 1), self.depth(0.8, 1)
        return self.sampler.sometimes(
            probability, through + 0.7 * relief(self.sampler, 0.8), behind + relief(self.sampler, 0)
        )


class Arrangement(NamedTuple):
    """A ground with a depth map, the layers before it from the back, and the blur at a distance of 1."""

    ground: Tensor
    depth: Tensor
    layers: list[Layer]
    blur: Tensor | None = None
    by_focus: bool = False
    """Whether focus alone tells the better frame. The one nearer the truth may be that with a wider disc."""


class Kind(NamedTuple):
    """A kind of close-up."""

    arrange: Callable[[Stage], Arrangement]
    frequency: float
    drift: float = 0.1
    """The share of its scenes in which colour drifts with focus."""


def _textures(stage: Stage) -> Arrangement:
    return Arrangement(stage.colours(0.01, 1, 0), stage.slope(0.6), [stage.body(0.4)])


def _glints(stage: Stage) -> Arrangement:
    sampler, depth = stage.sampler, stage.slope(1)
    ground = stage.colours(2, 3, 0.3)
    ground = torch.lerp(ground.mean((2, 3), keepdim=True), ground, sampler.log_uniform(0.25, 1))
    ground = ground * sampler.sometimes(0.7, sampler.log_uniform(0.08, 0.7), 1.0)
    width, brightness = sampler.log_uniform(0.5, 2.2), sampler.log_uniform(6, 120)
    oval = torch.hypot(*(axis * sampler.uniform(0.6, 1.2) for axis in sampler.turned()))
    spot = torch.fft.rfft2(torch.fft.ifftshift((width + 0.7 - oval).clamp(0, 1), (2, 3)))[:, None]
    layers = []
    for _ in range(3):  # Each group lies on a contour of the ground's depth.
        level = torch.lerp(
            depth.amin((2, 3), keepdim=True), depth.amax((2, 3), keepdim=True), sampler.uniform()
        )
        contour = (depth - level).abs() < 0.025
        density = sampler.log_uniform(1, 7) / contour.sum((2, 3), keepdim=True).clamp(min=100)
        points = contour & (torch.special.ndtr(sampler.normal(1, sampler.size, sampler.size)) < density)
        light = convolve(points * (0.4 * sampler.smooth(30)).exp(), spot)[:, 0].relu() * brightness
        layers.append(Layer(light * sampler.uniform(0.6, 1, 3), torch.zeros_like(depth), level))
    return Arrangement(ground, depth, layers, sampler.uniform(8, 36), by_focus=True)


def _fibres(stage: Stage) -> Arrangement:
    sampler = stage.sampler
    layers = [
        stage.strands(sampler.log_uniform(1, 4), 25, stage.depth(near, near + 0.3), 5) for near in (0.3, 0)
    ]
    return Arrangement(stage.colours(3, 2, 0.3), stage.slope(0.15), layers)


def _filaments(stage: Stage) -> Arrangement:
    sampler, layers = stage.sampler, []
    for near in 0.5, 0:
        width = sampler.log_uniform(1, 7) * stage.magnify**0.5
        layer = stage.strands(width, 30, stage.depth(near, near + 0.5), 3)
        pale = sampler.log_uniform(0.07, 0.6)
        layers.append(layer._replace(light=pale * layer.light, opacity=pale * layer.opacity))
    return Arrangement(stage.colours(0, 0.15, 1), stage.slope(0), layers)


def _bristles(stage: Stage) -> Arrangement:
    sampler = stage.sampler
    bristles = stage.strands(sampler.log_uniform(4, 28), 12, stage.depth(0, 0.1), 4)
    return Arrangement(stage.colours(3, 2.5, 0.2), stage.slope(0), [bristles], sampler.uniform(14, 50))


def _limbs(stage: Stage) -> Arrangement:
    limbs = stage.strands(stage.sampler.log_uniform(2, 16), 25, stage.depth(0, 1), 2)
    return Arrangement(stage.colours(0.15, 0.15, 1), stage.slope(0), [stage.body(0.5), limbs])


def _twitching(stage: Stage) -> Arrangement:
    ground, depth, (body, limbs), *_ = _limbs(stage)
    return Arrangement(ground, depth, [body, limbs._replace(twitch=stage.sampler.log_uniform(1.5, 8))])


def _cut_outs(stage: Stage) -> Arrangement:
    """Crisp photographs before one another, with many outlines: what restoration has most to learn from."""
    sampler = stage.sampler

    def photograph() -> Tensor:
        return sampler.cut(stage.material.photos, sampler.uniform(0.7, 1.2), upright=0.8) ** GAMMA

    body = shapes.outline(sampler, stage.material.mattes, sampler.chance(0))
    wires = shapes.strands(sampler, sampler.log_uniform(1.5, 10), sampler.uniform(0, 12)) * sampler.chance(
        0.5
    )
    layers = [Layer(photograph() * x, x, stage.depth(0, far)) for x, far in ((body, 0.45), (wires, 0.1))]
    blur = sampler.uniform(2, 14) * stage.magnify * (1 if stage.focus.shape[1] == 2 else 1.4)
    return Arrangement(photograph(), stage.slope(0), layers, blur)


KINDS = {
    "textures": Kind(_textures, 2),
    "glints": Kind(_glints, 5),
    "fibres": Kind(_fibres, 2),
    "filaments": Kind(_filaments, 0.7),
    "bristles": Kind(_bristles, 4),
    "drift": Kind(_limbs, 0.5, drift=1),
    "twitch": Kind(_twitching, 0.5),
    "cut-outs": Kind(_cut_outs, 0, drift=0),  # Only restoration asks for these.
}


def _twitches(sampler: Sampler, distance: Tensor, radius: Tensor) -> Tensor:
    """Return spectra that move a layer in each frame. The truth has it where its sharpest frame does."""
    moves = sampler.normal(radius.shape[1], 2, 1) * distance
    moves[:, -1:] = moves.gather(1, radius[:, :-1].argmin(1, keepdim=True).expand(-1, -1, 2, -1))
    moves = moves - moves[:, -1:]
    down, across = moves.round().split(1, 2)
    axis = torch.fft.fftfreq(sampler.size, device=sampler.device)
    phase = -2 * torch.pi * (down * axis[:, None] + across * axis[: sampler.size // 2 + 1])
    return torch.polar(torch.ones_like(phase), phase)[:, :, None]


def _drifted(sampler: Sampler, frames: Tensor, focus: Tensor, strength: Tensor) -> Tensor:
    """Tint and veil (N, F, 3, S, S) frames the more, the further their focus is from the stack's middle."""
    away = ((focus - focus.mean(1, keepdim=True)) * strength)[:, :, None]
    tint = 0.12 * (sampler.normal(3, 1, 1) + sampler.normal(1, 1, 1)) + 0.08 * sampler.smooth(200, 3)
    veil = (away * sampler.uniform(-0.2, 0.2)[:, None]).relu()
    return torch.lerp(frames, frames.mean((3, 4), keepdim=True), veil) * (away * tint[:, None]).exp()


def photograph(kind: Kind, sampler: Sampler, shoot: Shoot) -> Scenes:
    """Render a batch of close-ups of one kind."""
    focus = focus_depths(sampler, shoot)
    ground, depth, layers, blur, by_focus = kind.arrange(Stage(sampler, shoot.material, shoot.magnify, focus))
    if blur is None:
        blur = blur_radius(sampler, shoot).clamp(min=2.5)
    least = sampler.sometimes(0.3, sampler.uniform(0, 1).square() * shoot.magnify, 0.0)

    def radius_at(depth: Tensor) -> Tensor:
        """Return the radius in each frame, and then in the truth."""
        return shoot.with_truth(torch.hypot(blur * (depth - focus), least).clamp(max=sampler.size / 3))

    seen = radius_at(depth)
    lens = Lens(sampler, seen.amax((1, 2, 3), keepdim=True).clamp(min=0.1))
    drift = sampler.sometimes(kind.drift, sampler.uniform(0.3, 1.5), 0.0)
    # Longitudinal chromatic aberration: red, green and blue come into focus one after another.
    fringes = [0.0] if kind.drift < 1 else [k * drift * 0.04 for k in (-1, 0, 1)]
    images, emphasis, swept = lens.blur(ground, seen), torch.ones_like(depth), None
    if by_focus:
        emphasis, swept = 3 * emphasis, emphasis
    for layer in layers:
        radius = radius_at(layer.depth)
        transfer = torch.stack([lens.transfer(radius_at(layer.depth + fringe)) for fringe in fringes], 2)
        cover = (layer.opacity / layer.opacity.amax((2, 3), keepdim=True).clamp(min=1e-3)).clamp(0, 1)
        if layer.twitch is not None:
            moves = _twitches(sampler, layer.twitch, radius)
            transfer = transfer * moves
            cover = swept = F.max_pool2d(convolve(cover, moves).amax(1).clamp(0, 1), 7, 1, 3)
        images = convolve(layer.light, transfer) + (1 - convolve(layer.opacity, transfer)) * images
        seen = torch.lerp(seen, radius, cover)
        emphasis = torch.maximum(emphasis, layer.emphasis * F.max_pool2d(cover, 3, 1, 1))
    ideal, truth = images.split([shoot.frames, 1], 1)
    # Wherever a twitching part has been, only its own blur may decide, so that one frame gives all of it.
    plain = ideal if swept is None else torch.lerp(ideal, truth, swept[:, None])
    light = torch.cat([_drifted(sampler, ideal, focus, drift), plain, truth], 1)
    return develop(sampler, light, seen[:, :-1], torch.full_like(blur, GAMMA), emphasis)
