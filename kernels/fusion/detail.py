"""The strongest detail of any frame, in the three finest bands of a Laplacian pyramid of the reduced frames.

It holds what choosing one frame for each pixel must lose, such as the texture on both sides of a hair.
Levels are (3, h, w) float32, and each pixel of one lies at the centre of four of the next finer.
"""

import itertools

import numpy as np

from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.backend import Backend
from mfif.kernels.runtime.jit import Constant, float32, uint32
from mfif.kernels.runtime.pixelwise import pixel_step, pixelwise

BANDS = 3
THREE, SIXTEENTH = float32(3), float32(1 / 16)


class StrongestDetail:
    """The largest coefficients so far of (H, W, C) frames of `shape`, whose values are cut at ±`limit`."""

    def __init__(self, backend: Backend, shape: tuple[int, ...], reduction: int, limit: float) -> None:
        self._backend, self._constants = backend, (float32(limit), (0,) * reduction, (0,) * shape[2])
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
                self._backend, self._kept[k + 1].shape[1:], *self._levels[k : k + 2], *self._kept[k : k + 2]
            )
        return self._kept[0]

    def _analyse(self, image: DeviceArray) -> None:
        first = self._levels[0]
        block_colours(self._backend, first.shape[1:], image.reshape(len(image), -1), first, *self._constants)
        for fine, coarse in itertools.pairwise(self._levels):
            halve(self._backend, coarse.shape[1:], fine, coarse)


@pixelwise
def block_colours(
    y: int, x: int, frame: DeviceArray, out: DeviceArray, limit: float, side: Constant, depth: Constant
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
        out[colour, y, x] = min(max(total / float32(len(side) * len(side)), -limit), limit)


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
def _expanded(coarse: DeviceArray, colour: int, y: int, x: int) -> tuple[float, float, float, float]:
    """Interpolate the four finer pixels under (y, x), row by row."""
    _, height, width = coarse.shape
    up, down = _within(y - 1, height), _within(y + 1, height)
    left, right = _within(x - 1, width), _within(x + 1, width)
    a, b, c = THREE * coarse[colour, y, left], THREE * coarse[colour, y, x], THREE * coarse[colour, y, right]
    upper, lower = THREE * (b + coarse[colour, up, x]), THREE * (b + coarse[colour, down, x])
    return (
        (upper + a + coarse[colour, up, left]) * SIXTEENTH,
        (upper + c + coarse[colour, up, right]) * SIXTEENTH,
        (lower + a + coarse[colour, down, left]) * SIXTEENTH,
        (lower + c + coarse[colour, down, right]) * SIXTEENTH,
    )


@pixel_step
def _keep(
    fine: DeviceArray, kept: DeviceArray, y: int, x: int, red: float, green: float, blue: float
) -> None:
    """Keep a pixel's difference from a smooth colour, if it is larger. All colours come from one frame."""
    if y < fine.shape[1] and x < fine.shape[2]:
        red, green, blue = fine[0, y, x] - red, fine[1, y, x] - green, fine[2, y, x] - blue
        old = kept[0, y, x], kept[1, y, x], kept[2, y, x]
        larger = abs(red) + abs(green) + abs(blue) > abs(old[0]) + abs(old[1]) + abs(old[2])
        kept[0, y, x] = red if larger else old[0]
        kept[1, y, x] = green if larger else old[1]
        kept[2, y, x] = blue if larger else old[2]


@pixelwise
def keep_larger(y: int, x: int, fine: DeviceArray, coarse: DeviceArray, kept: DeviceArray) -> None:
    """Update the four coefficients under a pixel of `coarse`."""
    red, green, blue = _expanded(coarse, 0, y, x), _expanded(coarse, 1, y, x), _expanded(coarse, 2, y, x)
    _keep(fine, kept, 2 * y, 2 * x, red[0], green[0], blue[0])
    _keep(fine, kept, 2 * y, 2 * x + 1, red[1], green[1], blue[1])
    _keep(fine, kept, 2 * y + 1, 2 * x, red[2], green[2], blue[2])
    _keep(fine, kept, 2 * y + 1, 2 * x + 1, red[3], green[3], blue[3])


@pixelwise
def add_missing(
    y: int, x: int, fine: DeviceArray, coarse: DeviceArray, kept: DeviceArray, coarser_missing: DeviceArray
) -> None:
    """Under a pixel of `coarse`, take an image's coefficients from the kept ones, and add coarser ones."""
    for colour in range(3):
        smooth, missing = _expanded(coarse, colour, y, x), _expanded(coarser_missing, colour, y, x)
        for k in range(4):
            v, u = 2 * y + (k >> 1), 2 * x + (k & 1)
            if v < fine.shape[1] and u < fine.shape[2]:
                kept[colour, v, u] += missing[k] - (fine[colour, v, u] - smooth[k])
