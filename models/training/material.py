"""The photographs and shapes that scenes are made from."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mfif.kernels.runtime.arrays import Array

SIDE = 512
HELD_OUT = 10  # Every tenth picture is kept for validation.


class Material(NamedTuple):
    """Pictures as uint8 tensors: (N, 3, 512, 512) photographs, and (M, 1, 512, 512) mattes if any."""

    photos: Tensor
    mattes: Tensor | None = None

    @classmethod
    def of(cls, photos: Iterable[Array], mattes: Iterable[Array] = ()) -> "Material":
        """Take (H, W) or (H, W, C) images, as unsigned integers or as floats within 0..1."""
        pictures, shapes = [_square(photo, 3) for photo in photos], [_square(matte, 1) for matte in mattes]
        if not pictures:
            raise ValueError("there are no photographs to make scenes from")
        return cls(torch.stack(pictures), torch.stack(shapes) if shapes else None)

    def part(self, held_out: bool, device: str) -> "Material":
        """Return the pictures for training or for validation. Fewer than ten serve as both."""

        def keep(pictures: Tensor) -> Tensor:
            tenth = torch.arange(len(pictures)) % HELD_OUT == HELD_OUT - 1
            return (pictures[tenth == held_out] if tenth.any() else pictures).to(device)

        return Material(keep(self.photos), None if self.mattes is None else keep(self.mattes))


def _square(image: Array, channels: int) -> Tensor:
    """Reduce an image that is larger than `SIDE` both ways, then crop or mirror it to that square."""
    white = np.iinfo(image.dtype).max if image.dtype.kind == "u" else 1
    image = np.atleast_3d(image)
    planes = torch.from_numpy(image[..., : channels if image.shape[2] >= channels else 1].astype(np.float32))
    planes = planes.permute(2, 0, 1) * (255 / white)
    if min(image.shape[:2]) > SIDE:
        size = [round(length * SIDE / min(image.shape[:2])) for length in image.shape[:2]]
        planes = F.interpolate(planes[None], size, mode="bicubic", antialias=True)[0]
    return mirrored(planes, SIDE).round().clamp(0, 255).byte().expand(channels, -1, -1)


def mirrored(images: Tensor, side: int) -> Tensor:
    """Crop or mirror the last two axes to `side`, about their middle."""
    for axis in -2, -1:
        length = images.shape[axis]
        positions = (torch.arange(side) + (length - side) // 2) % (2 * length)
        images = images.index_select(axis, torch.minimum(positions, 2 * length - 1 - positions))
    return images
