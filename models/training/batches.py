"""The scenes of one round of training, photographed and ready for the network."""

from typing import NamedTuple

import torch
from torch import Tensor

from mfif.models.training.camera import capture
from mfif.models.training.staging import Scenes


class Batch(NamedTuple):
    """N photographed scenes of F frames."""

    frames: Tensor
    """(N, F, 7, S, S): each frame as captured, then its plain form and its blur radius."""
    target: Tensor
    """(N, 4, S, S): the truth, and each pixel's weight in the loss."""

    @classmethod
    def of(cls, generator: torch.Generator, scenes: Scenes) -> "Batch":
        frames = torch.cat([capture(generator, scenes.ideal), scenes.plain, scenes.radii], 2)
        return cls(frames, torch.cat([scenes.truth, scenes.emphasis], 1))

    def in_four_orientations(self) -> "Batch":
        """Rendering is the slow part, so a pair serves four times."""
        return Batch(*(torch.cat([x, x.mT, x.flip(-1), x.mT.flip(-2)]) for x in self))

    def varied(self, turn: int) -> "Batch":
        """Return the scenes mirrored and in another order of frames, for their use number `turn`."""
        if not turn:
            return self
        count = self.frames.shape[1]
        shuffled = torch.randperm(count, generator=torch.Generator().manual_seed(turn))
        order = (torch.arange(count) if turn % 4 < 2 else shuffled).to(self.frames.device)
        frames = self.frames[:, order.flip(0) if turn % 2 else order]
        axes = [axis for axis, bit in ((-1, 1), (-2, 2)) if turn & bit]
        return Batch(*((x.mT if turn & 4 else x).flip(axes) for x in (frames, self.target)))
