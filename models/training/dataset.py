"""The training scenes as plain arrays, for use on their own."""

from collections.abc import Iterator
from typing import NamedTuple

import torch

from mfif.kernels.runtime.arrays import Array
from mfif.models.training.camera import capture
from mfif.models.training.material import Material
from mfif.models.training.scenes import render


class Scene(NamedTuple):
    """One simulated scene, in uint8."""

    frames: Array
    """(F, S, S, 3)."""
    truth: Array
    """(S, S, 3), with everything in focus."""
    index: Array  # type: ignore[assignment]
    """(S, S): the frame in which each pixel's surface is least blurred."""


def simulate(
    material: Material, size: int = 384, frames: int = 2, seed: int = 0, *, kind: str | None = None
) -> Iterator[Scene]:
    """Yield seeded scenes without end, of all `scenes.KINDS` or one. `size` is a multiple of 16."""
    generator = torch.Generator().manual_seed(seed)
    while True:
        scenes = render(generator, material, 1, size, frames, kind=kind)
        images = capture(generator, scenes.ideal)[0], scenes.truth[0]
        captured, truth = ((x.movedim(-3, -1).clamp(0, 1) * 255).round().byte().numpy() for x in images)
        yield Scene(captured, truth, scenes.radii[0, :, 0].argmin(0).byte().numpy())
