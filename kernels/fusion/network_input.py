"""From a frame to Y-Net's input planes, in one pass on the CPU.

Rows are mixed into planar sums that stay in cache. The channel count and the reduction are tuples'
lengths, so they are constants and the loops vectorise.
"""

import numpy as np

from mfif.kernels.fusion.decision import PLANES, compress, detail
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import Constant, float32, lean_kernel, uint32
from mfif.kernels.runtime.threads import parallel


@has_cuda_form
def network_input(
    backend: Backend, frame: Array, mix: Array, reduction: int, origin: tuple[int, int], planes: Array
) -> None:
    """Fill (1, 4, h, w) `planes` from an (H, W, C) frame, whose last row and column repeat past its end.

    `mix` is (4, C): what each channel adds to red, green and blue, and then each channel's mean.
    `origin` is the first block's row and column, counted in blocks of `reduction` pixels.
    """
    rows, width = frame.reshape(len(frame), -1), planes.shape[3]
    weights = tuple(map(tuple, mix.T))  # Unlike an array's, a tuple's values stay in registers.

    def band(start: int, stop: int) -> None:
        sums = tuple(np.empty((PLANES, width * reduction), np.float32))
        _network_input(rows, weights, *origin, planes[0], sums, (0,) * reduction, start, stop)

    parallel(band, planes.shape[2], cost=width * reduction**2 * 3)


@lean_kernel
def _network_input(
    frame: Array,
    weights: tuple[tuple[float, ...], ...],
    top: int,
    left: int,
    planes: Array,
    sums: tuple[Array, ...],
    block: Constant,
    start: int,
    stop: int,
) -> None:
    depth, side, width = len(weights), len(block), planes.shape[2]
    real = min(frame.shape[1] // depth - left * side, width * side)
    reds, greens, blues, squares = sums
    average, zero = float32(1 / (side * side)), float32(0)
    for y in range(uint32(start), uint32(stop)):
        for x in range(uint32(real)):
            reds[x] = greens[x] = blues[x] = squares[x] = zero
        for k in range(side):
            row, first = uint32(min((top + y) * side + k, len(frame) - 1)), np.uint64(left * side * depth)
            for x in range(uint32(real)):
                red = green = blue = zero
                for c in range(depth):
                    to_red, to_green, to_blue, mean = weights[c]
                    value = float32(frame[row, first + np.uint64(x * depth + c)] - mean)
                    red, green, blue = red + value * to_red, green + value * to_green, blue + value * to_blue
                reds[x] += red
                greens[x] += green
                blues[x] += blue
                squares[x] += red * red + green * green + blue * blue
        for plane, line in enumerate(sums):
            for x in range(real, width * side):
                line[x] = line[real - 1]
            for x in range(uint32(width)):
                total = zero
                for k in range(side):
                    total += line[np.uint64(x * side + k)]
                planes[plane, y, x] = total * average
        for x in range(uint32(width)):
            red, green, blue = planes[0, y, x], planes[1, y, x], planes[2, y, x]
            planes[3, y, x] = detail(red, green, blue, planes[3, y, x]) if side > 1 else zero
        for plane in range(3):
            for x in range(uint32(width)):
                planes[plane, y, x] = compress(planes[plane, y, x])
