"""A user's own pairs or stacks with their truth, cut into batches as if they had been rendered."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from mfif.kernels.runtime.arrays import Array
from mfif.models.training.batches import Batch
from mfif.models.training.material import HELD_OUT, mirrored


class Examples:
    """Scenes as (1 + F, 3, H, W) float16 tensors within about 0..1: the truth, then the registered frames."""

    def __init__(self, scenes: list[Tensor]) -> None:
        self.scenes = scenes

    @classmethod
    def of(cls, scenes: Iterable[tuple[str, Sequence[Array], Array]]) -> "Examples":
        """Take each scene's name, frames and truth, which are grey or RGB and of one shape and dtype."""
        tensors = [_tensor(name, [truth, *frames]) for name, frames, truth in scenes]
        if not tensors:
            raise ValueError("there are no pairs to learn from")
        return cls(tensors)

    def part(self, held_out: bool) -> "Examples":
        """Return the scenes for training or for validation. Fewer than ten serve as both."""
        kept = [x for k, x in enumerate(self.scenes) if (k % HELD_OUT == HELD_OUT - 1) == held_out]
        return Examples(kept or self.scenes)

    def truths(self) -> list[Array]:
        """Return the sharp images, as (H, W, 3) floats."""
        return [scene[0].movedim(0, 2).numpy() for scene in self.scenes]

    def crops(self, generator: torch.Generator, count: int, size: int) -> Batch:
        """Cut the same random square from the truth and two frames, `count` times."""
        pieces = []
        draws = torch.randint(2**31, (count, 5), generator=generator, device=generator.device)
        for choice, top, left, first, gap in draws.tolist():
            scene = self.scenes[choice % len(self.scenes)]
            frames, (height, width) = len(scene) - 1, scene.shape[2:]
            top, left = top % max(height - size + 1, 1), left % max(width - size + 1, 1)
            chosen = [0, 1 + first % frames, 1 + (first + 1 + gap % (frames - 1)) % frames]
            pieces.append(mirrored(scene[chosen, :, top : top + size, left : left + size], size))
        images = torch.stack(pieces).to(generator.device).float()
        # The blur is unknown. Equal radii make the loss ignore differences of about a level, as noise.
        ones, pair = torch.ones_like(images[:, :, :1]), images[:, 1:]
        return Batch(torch.cat([pair, pair, ones[:, 1:]], 2), torch.cat([images[:, 0], ones[:, 0]], 1))


def _tensor(name: str, images: list[Array]) -> Tensor:
    if len(images) < 3:
        raise ValueError(f"scene {name} has one frame; it needs two or more")
    if len(kinds := {f"{image.shape} {image.dtype}" for image in images}) > 1:
        raise ValueError(f"scene {name} mixes {' and '.join(sorted(kinds))}; its frames and truth must agree")
    values = torch.from_numpy(np.array([np.atleast_3d(image) for image in images], np.float32)).movedim(3, 1)
    if values.shape[1] not in (1, 3):
        raise ValueError(f"scene {name} has {values.shape[1]} channels; pass grey or RGB images")
    if not values.isfinite().all():
        raise ValueError(f"scene {name} holds NaN or infinity; replace those values")
    # Wider types are seldom full: a 12-bit camera writes uint16.
    white = 255 if images[0].dtype == np.uint8 else values.abs().max().item() or 1
    return (values / white).half().expand(-1, 3, -1, -1)
