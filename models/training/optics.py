"""Defocus by a thin lens."""

import torch
from torch import Tensor

from mfif.models.training.sampler import Dice

LEVELS = 8
CROWDING = 1.8  # Levels lie closer together at small radii, where blur changes fastest.


class Lens:
    """Blurs each scene by any radius up to its `largest`, with that scene's shape of aperture."""

    def __init__(self, dice: Dice, largest: Tensor) -> None:
        self.largest = largest
        steps = torch.arange(1, LEVELS, device=dice.device).view(1, -1, 1, 1) / (LEVELS - 1)
        radius = largest * steps**CROWDING
        offset = torch.fft.fftfreq(dice.size, 1 / dice.size, device=dice.device)
        # Away from the optical axis, or with breathing, a point drifts as it blurs.
        down, across = (dice.sometimes(0.2, 0.4, 0.0) * dice.normal(2, 1, 1)).clamp(-0.8, 0.8).split(1, 1)
        oval = dice.sometimes(0.2, dice.uniform(0.75, 1.3), 1.0)
        distance = torch.hypot(
            offset[:, None] - down * (radius - 1).relu(), (offset - across * (radius - 1).relu()) * oval
        )
        # A rim brighter or darker than the middle is what spherical aberration does to the disc.
        rim = dice.sometimes(0.4, dice.uniform(-0.7, 1.5), 0.0) * (distance / (radius + 0.5)).square()
        disc = (radius + 0.5 - distance).clamp(0, 1) * (1 + rim)
        spread = dice.sometimes(0.3, (-2 * (distance / (radius + 0.1)).square()).clamp(min=-60).exp(), disc)
        self.transfer = torch.fft.rfft2(spread / spread.sum((2, 3), keepdim=True))

    def blur(self, layer: Tensor, radii: Tensor) -> Tensor:
        """Blur a periodic (N, C, H, W) layer by each of its (N, F, H, W) radii, giving (N, F, C, H, W)."""
        blurred = torch.fft.irfft2(
            torch.fft.rfft2(layer)[:, None] * self.transfer[:, :, None], layer.shape[2:]
        )
        bank = torch.cat([layer[:, None], blurred], 1)
        level = ((radii / self.largest).clamp(max=1) ** (1 / CROWDING) * (LEVELS - 1))[:, :, None]
        lower = level.floor().clamp(max=LEVELS - 2)
        index = lower.long()
        near, far = (bank.gather(1, i.expand(-1, -1, layer.shape[1], -1, -1)) for i in (index, index + 1))
        return torch.lerp(near, far, level - lower)
