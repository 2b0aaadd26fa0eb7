"""What a camera adds to an ideal frame: movement, flicker, noise, sharpening and compression."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from mfif.models.training.sampler import Sampler


def _soften(image: Tensor) -> Tensor:
    return F.avg_pool2d(F.avg_pool2d(F.pad(image, (1, 1, 1, 1), "replicate"), 2, 1), 2, 1)


def _jpeg(image: Tensor, coarseness: Tensor) -> Tensor:
    """Quantise 8×8 cosine blocks as JPEG does: high frequencies and colour the most."""
    size = image.shape[-1]
    k = torch.arange(8.0, device=image.device)
    basis = torch.cos((2 * k + 1) * k[:, None] * math.pi / 16) * torch.where(k == 0, 8**-0.5, 0.5)[:, None]
    basis = torch.block_diag(*[basis] * (size // 8))
    quantum = (10 + 9 * (k + k[:, None])).repeat(size // 8, size // 8) * coarseness / 255
    red, green, blue = image.split(1, 1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    chroma = F.interpolate(F.avg_pool2d(torch.cat([red, blue], 1) - luma, 2), size, mode="bilinear")
    luma, chroma = (
        basis.T @ ((basis @ planes @ basis.T / step).round() * step) @ basis
        for planes, step in ((luma, quantum), (chroma, 3 * quantum))
    )
    to_red, to_blue = chroma.split(1, 1)
    return luma + torch.cat([to_red, -(0.299 * to_red + 0.114 * to_blue) / 0.587, to_blue], 1)


def _moved(frame: Sampler, image: Tensor, shake: Tensor, stir: Tensor) -> Tensor:
    """Move each frame by about `shake` pixels. `stir` is the local part, as of leaves or water."""
    moves = shake * (0.7 * frame.normal(2, 1, 1) + 0.4 * frame.smooth(200, 2) + stir * frame.smooth(24, 2))
    grid = torch.stack([frame.x[0] + moves[:, 0], frame.y[0] + moves[:, 1]], -1) * (2 / frame.size)
    return torch.where(shake > 0, F.grid_sample(image, grid, "bicubic", "border", align_corners=False), image)


def capture(generator: torch.Generator, ideal: Tensor, *, steady: bool = False) -> Tensor:
    """Photograph (N, F, 3, S, S) ideal frames, with one camera for each scene. S is a multiple of 8.

    A `steady` camera neither moves nor sharpens.
    """
    count, length, _, size, _ = ideal.shape
    scene, frame = Sampler(generator, count, size), Sampler(generator, count * length, size)

    def shared(setting: Tensor) -> Tensor:
        return setting.repeat_interleave(length, 0)

    image = ideal.flatten(0, 1)
    grey = shared((ideal[:, 0].diff(dim=1).abs().amax((1, 2, 3), keepdim=True)) < 1e-4)

    pair = length == 2  # Stacks are aligned before they are fused; pairs often are not.
    if not steady:
        shake = scene.sometimes(0.35, scene.log_uniform(0.1, 5 if pair else 1.5), 0.0)
        image = _moved(frame, image, shared(shake), shared(scene.sometimes(0.3, 0.5, 0.0)))
    flicker = shared(scene.sometimes(0.35, scene.log_uniform(0.005, 0.16 if pair else 0.03), 0.0))
    tint = torch.where(grey, 0, 0.25 * frame.normal(3, 1, 1)) + 0.2 * frame.smooth(250)
    image = image * (flicker * (frame.normal(1, 1, 1) + tint)).exp()

    noise = frame.normal(3, size, size)
    noise = torch.where(grey | shared(scene.chance(0.25)), noise[:, :1], noise)
    noise = torch.where(shared(scene.chance(0.3)), 2.5 * _soften(noise), noise)  # As demosaicing leaves it
    # A phone's noise reduction leaves blotches, and seldom quite the same in two shots.
    blotches = F.interpolate(frame.normal(3, size // 4, size // 4), size, mode="bilinear")
    blotches = torch.where(grey, blotches[:, :1], blotches)
    noise = torch.lerp(noise, blotches, shared(scene.sometimes(0.15, scene.uniform(0.2, 0.7), 0.0)))
    noise = noise * (shared(scene.sometimes(0.25, 0.2, 0.0)) * frame.normal(1, 1, 1)).exp()
    shot = shared(scene.uniform())
    level = shared(scene.sometimes(0.8, scene.log_uniform(0.001, 0.035), 0.0))
    image = image + noise * level * (1 - shot + 2 * shot * image.clamp(min=0)).sqrt()

    image = image + shared(scene.sometimes(0 if steady else 0.2, scene.uniform(0, 1.2), 0.0)) * (
        image - _soften(image)
    )
    compressed = _jpeg(image.clamp(0, 1), shared(scene.log_uniform(0.04, 0.6)))
    image = torch.where(shared(scene.chance(0.45)), compressed, image).clamp(0, 1)
    return torch.where(shared(scene.chance(0.85)), (image * 255).round() / 255, image).view_as(ideal)
