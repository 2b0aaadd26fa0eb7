"""Defocus by a thin lens."""

import functools

import torch
from torch import Tensor

from mfif.models.training.sampler import Sampler

LEVELS = 8
CROWDING = 1.8  # Levels lie closer together at small radii, where blur changes fastest.


def convolve(layer: Tensor, transfer: Tensor) -> Tensor:
    """Apply (N, K, 1 or C, H, W // 2 + 1) spectra to a periodic (N, C, H, W) layer: (N, K, C, H, W)."""
    return torch.fft.irfft2(torch.fft.rfft2(layer)[:, None] * transfer, layer.shape[2:])


class Lens:
    """Blurs each scene by any radius up to its `largest`, with that scene's shape of aperture."""

    def __init__(self, sampler: Sampler, largest: Tensor) -> None:
        self.largest = largest
        offset = torch.fft.fftfreq(sampler.size, 1 / sampler.size, device=sampler.device)
        self.rows, self.columns = offset[:, None], offset
        # Away from the optical axis, or with breathing, a point drifts as it blurs.
        self.drift = (sampler.sometimes(0.2, 0.4, 0.0) * sampler.normal(2, 1, 1)).clamp(-0.8, 0.8)
        self.oval = sampler.sometimes(0.2, sampler.uniform(0.75, 1.3), 1.0)
        # A rim brighter or darker than the middle is what spherical aberration does to the disc.
        self.rim = sampler.sometimes(0.4, sampler.uniform(-0.7, 1.5), 0.0)
        self.gaussian = sampler.chance(0.3)

    def transfer(self, radius: Tensor) -> Tensor:
        """Return the spectra of the blur at (N, K, 1, 1) radii, for `torch.fft.rfft2`."""
        down, across = ((radius - 1).relu() * part for part in self.drift.split(1, 1))
        distance = torch.hypot(self.rows - down, (self.columns - across) * self.oval)
        disc = (radius + 0.5 - distance).clamp(0, 1) * (1 + self.rim * (distance / (radius + 0.5)).square())
        bell = (-2 * (distance / (radius + 0.1)).square()).clamp(min=-60).exp()
        spread = torch.where(self.gaussian, bell, disc)
        return torch.fft.rfft2(spread / spread.sum((2, 3), keepdim=True))

    @functools.cached_property
    def _levels(self) -> Tensor:
        steps = torch.arange(1, LEVELS, device=self.largest.device).view(1, -1, 1, 1) / (LEVELS - 1)
        return self.transfer(self.largest * steps**CROWDING)[:, :, None]

    def blur(self, layer: Tensor, radii: Tensor) -> Tensor:
        """Blur a periodic (N, C, H, W) layer by each of its (N, F, H, W) radii, giving (N, F, C, H, W)."""
        bank = torch.cat([layer[:, None], convolve(layer, self._levels)], 1)
        level = ((radii / self.largest).clamp(max=1) ** (1 / CROWDING) * (LEVELS - 1))[:, :, None]
        lower = level.floor().clamp(max=LEVELS - 2)
        index = lower.long()
        near, far = (bank.gather(1, i.expand(-1, -1, layer.shape[1], -1, -1)) for i in (index, index + 1))
        return torch.lerp(near, far, level - lower)
