"""The strongest detail of any frame, in the three finest bands of a Laplacian pyramid of the reduced frames.

It holds what choosing one frame for each pixel must lose, such as the texture on both sides of a hair.
Levels are (3, h, w) float32, and each pixel of one lies at the centre of four of the next finer.
"""

import itertools

import numpy as np

from mfif.kernels.runtime.backend import Backend
from mfif.kernels.runtime.jit import Constant, DeviceArray, float32, uint32
from mfif.kernels.runtime.pixelwise import pixel_step, pixelwise

BANDS = 3


class StrongestDetail:
    """The largest coefficients so far of (H, W, C) frames of `shape`."""

    def __init__(self, backend: Backend, shape: tuple[int, ...], reduction: int) -> None:
        self._backend, self._constants = backend, ((0,) * reduction, (0,) * shape[2])
        sizes = [(3, *(-(-length // (reduction << k)) for length in shape[:2])) for k in range(BANDS + 1)]
        self._levels = [backend.empty(size) for size in sizes]
        self._kept = [backend.put(np.zeros(size, np.float32)) for size in sizes]

    def add(self, frame: DeviceArray) -> None:
        """Keep a frame's coefficients where they are larger."""
        self._analyse(frame)
        for (fine, coarse), kept in zip(itertools.pairwise(self._levels), self._kept, strict=False):
            keep_larger(self._backend, coarse.shape[1:], fine, coarse, kept)

    def missing_from(self, image: DeviceArray) -> DeviceArray:
        """Return what would give the reduced `image` the kept coefficients. This uses them up."""
        self._analyse(image)
        for k in reversed(range(BANDS)):
            add_missing(
                self._backend, self._kept[k].shape[1:], *self._levels[k : k + 2], *self._kept[k : k + 2]
            )
        return self._kept[0]

    def _analyse(self, image: DeviceArray) -> None:
        first = self._levels[0]
        block_colours(self._backend, first.shape[1:], image.reshape(len(image), -1), first, *self._constants)
        for fine, coarse in itertools.pairwise(self._levels):
            halve(self._backend, coarse.shape[1:], fine, coarse)


@pixelwise
def block_colours(
    y: int, x: int, frame: DeviceArray, out: DeviceArray, side: Constant, depth: Constant
) -> None:
    """Average a block of an (H, W·C) frame, whose edges repeat. Grey serves for all three colours."""
    last = frame.shape[1] // len(depth) - 1
    for colour in range(3):
        total = float32(0)
        for i in range(len(side)):
            row = uint32(min(y * len(side) + i, frame.shape[0] - 1))
            for j in range(len(side)):
                column = min(x * len(side) + j, last) if len(side) > 1 else x
                total += float32(frame[row, column * len(depth) + min(colour, len(depth) - 1)])
        out[colour, y, x] = total / float32(len(side) * len(side))


@pixel_step
def _within(index: int, length: int) -> int:
    return uint32(min(max(index, 0), length - 1))


@pixelwise
def halve(y: int, x: int, fine: DeviceArray, coarse: DeviceArray) -> None:
    """Reduce a level under the filter (1, 3, 3, 1) / 8."""
    _, height, width = fine.shape
    a, b, c, d = _within(2 * x - 1, width), 2 * x, _within(2 * x + 1, width), _within(2 * x + 2, width)
    for colour in range(3):
        total = float32(0)
        for i in range(4):
            v = _within(2 * y - 1 + i, height)
            row = (
                fine[colour, v, a]
                + fine[colour, v, d]
                + float32(3) * (fine[colour, v, b] + fine[colour, v, c])
            )
            total += row * (float32(3) if 0 < i < 3 else float32(1))
        coarse[colour, y, x] = total * float32(1 / 64)


@pixel_step
def _expanded(coarse: DeviceArray, colour: int, y: int, x: int, down: int, across: int) -> float:
    """Interpolate the finer pixel at (2y + `down`, 2x + `across`)."""
    v, u = _within(y + 2 * down - 1, coarse.shape[1]), _within(x + 2 * across - 1, coarse.shape[2])
    sides = coarse[colour, v, x] + coarse[colour, y, u]
    return (
        float32(9 / 16) * coarse[colour, y, x]
        + float32(3 / 16) * sides
        + float32(1 / 16) * coarse[colour, v, u]
    )


@pixelwise
def keep_larger(y: int, x: int, fine: DeviceArray, coarse: DeviceArray, kept: DeviceArray) -> None:
    """Update the four coefficients under a pixel of `coarse`. All colours of one come from the same frame."""
    for down in range(2):
        for across in range(2):
            v, u = _within(2 * y + down, fine.shape[1]), _within(2 * x + across, fine.shape[2])
            red = fine[0, v, u] - _expanded(coarse, 0, y, x, down, across)
            green = fine[1, v, u] - _expanded(coarse, 1, y, x, down, across)
            blue = fine[2, v, u] - _expanded(coarse, 2, y, x, down, across)
            old = kept[0, v, u], kept[1, v, u], kept[2, v, u]
            inside = (v == 2 * y + down) & (u == 2 * x + across)
            larger = inside & (abs(red) + abs(green) + abs(blue) > abs(old[0]) + abs(old[1]) + abs(old[2]))
            kept[0, v, u] = red if larger else old[0]
            kept[1, v, u] = green if larger else old[1]
            kept[2, v, u] = blue if larger else old[2]


@pixelwise
def add_missing(
    y: int, x: int, fine: DeviceArray, coarse: DeviceArray, kept: DeviceArray, coarser_missing: DeviceArray
) -> None:
    """Take an image's own coefficient from the kept one, and add what the coarser bands miss."""
    for colour in range(3):
        own = fine[colour, y, x] - _expanded(coarse, colour, y >> 1, x >> 1, y & 1, x & 1)
        kept[colour, y, x] += _expanded(coarser_missing, colour, y >> 1, x >> 1, y & 1, x & 1) - own
