"""Seeded random numbers and fields for a batch of scenes."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


class Sampler:
    """Draws values shaped (count, 1, 1, 1), or fields shaped (count, 1, size, size)."""

    def __init__(self, generator: torch.Generator, count: int, size: int) -> None:
        self.generator, self.device, self.count, self.size = generator, generator.device, count, size
        axis = torch.arange(size, device=self.device) - (size - 1) / 2
        self.x, self.y = axis.view(1, 1, 1, size), axis.view(1, 1, size, 1)

    def uniform(self, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        unit = torch.rand(self.count, channels, 1, 1, generator=self.generator, device=self.device)
        return low + (high - low) * unit

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def chance(self, probability: float) -> Tensor:
        return self.uniform() < probability

    def sign(self) -> Tensor:
        return self.chance(0.5) * 2.0 - 1

    def sometimes(self, probability: float, then: Tensor | float, otherwise: Tensor | float) -> Tensor:
        return torch.where(self.chance(probability), then, otherwise)

    def pick(self, *options: tuple[float, Tensor]) -> Tensor:
        """Choose one option for each scene, in proportion to the numbers beside them."""
        total, chosen = options[0]
        for share, option in options[1:]:
            total += share
            chosen = self.sometimes(share / total, option, chosen)
        return chosen

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(self.count, *shape, generator=self.generator, device=self.device)

    def turned(self) -> tuple[Tensor, Tensor]:
        """Return pixel coordinates about the centre, along two random perpendicular directions."""
        angle = self.uniform(0, 2 * math.pi)
        return angle.cos() * self.x + angle.sin() * self.y, angle.cos() * self.y - angle.sin() * self.x

    def smooth(self, cell: float, channels: int = 1) -> Tensor:
        """Return smooth noise of about unit variance, with features about `cell` pixels wide."""
        cells = math.ceil(self.size / cell) + 1
        coarse = F.interpolate(self.normal(channels, cells, cells), scale_factor=4.0, mode="bicubic")
        return F.interpolate(coarse, self.size, mode="bilinear", align_corners=True)

    def cut(self, atlas: Tensor, zoom: Tensor, *, upright: float = 0, padding: str = "reflection") -> Tensor:
        """Cut a magnified, turned piece from a random uint8 picture of `atlas`, as values in 0..1.

        With probability `upright` its pixels are copied as they are, and keep all their sharpness.
        """
        side = atlas.shape[-1]
        choice = torch.randint(len(atlas), (self.count,), generator=self.generator, device=self.device)
        exact, slack = self.chance(upright), max(side - self.size, side // 4) / 2
        grid = []
        for turned, straight in zip(self.turned(), (self.x * self.sign(), self.y * self.sign()), strict=True):
            shift = self.uniform(-slack, slack).round() + (side - self.size) % 2 / 2
            grid.append((torch.where(exact, straight, turned / zoom) + shift)[:, 0] * (2 / side))
        piece = F.grid_sample(
            atlas[choice] / 255, torch.stack(grid, -1), "bicubic", padding, align_corners=False
        )
        return piece.clamp(0, 1)
