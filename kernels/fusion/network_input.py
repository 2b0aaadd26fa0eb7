"""From a frame to Y-Net's input planes, in one pass on the CPU.

Rows are mixed into planar sums that stay in cache. The channel count and the reduction are tuples'
lengths, so they are constants and the loops vectorise.
"""

from typing import Any

import numpy as np

from mfif.kernels.fusion.decision import PLANES, compress, detail
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import Array, float32, kernel
from mfif.kernels.runtime.threads import parallel


@has_cuda_form
def network_input(
    backend: Backend, frame: Array, mix: Array, reduction: int, origin: tuple[int, int], planes: Array
) -> None:
    """Fill (1, 4, h, w) `planes` from an (H, W, C) frame, whose last row and column repeat past its end.

    `mix` is (4, C): what each channel adds to red, green and blue, and then each channel's mean.
    `origin` is the first block's row and column, counted in blocks of `reduction` pixels.
    """
    constants = (0,) * frame.shape[2], (0,) * reduction
    cost = planes.shape[3] * reduction**2 * 3
    parallel(_network_input, planes.shape[2], frame, mix, *origin, planes[0], *constants, cost=cost)


@kernel
def _network_input(
    frame: Array,
    mix: Array,
    top: int,
    left: int,
    planes: Array,
    channels: Any,
    block: Any,
    start: int,
    stop: int,
) -> None:
    depth, side, width = len(channels), len(block), planes.shape[2]
    real = min(frame.shape[1] - left * side, width * side)
    sums = np.empty((PLANES, width * side), np.float32)
    reds, greens, blues, squares = sums[0], sums[1], sums[2], sums[3]
    mix = mix.copy()  # A new array cannot overlap the sums, so its values stay in registers.
    average = float32(1 / side**2)
    for y in range(start, stop):
        sums[:] = 0
        for k in range(side):
            row = frame[min((top + y) * side + k, len(frame) - 1), left * side :].reshape(-1)
            for x in range(real):
                red = green = blue = float32(0)
                for c in range(depth):
                    value = float32(row[x * depth + c] - mix[3, c])
                    red, green, blue = (
                        red + value * mix[0, c],
                        green + value * mix[1, c],
                        blue + value * mix[2, c],
                    )
                reds[x] += red
                greens[x] += green
                blues[x] += blue
                squares[x] += red * red + green * green + blue * blue
        for plane in range(PLANES):
            line, means = sums[plane], planes[plane, y]
            line[real:] = line[real - 1]
            for x in range(width):
                total = float32(0)
                for k in range(side):
                    total += line[x * side + k]
                means[x] = total * average
        r, g, b, details = planes[0, y], planes[1, y], planes[2, y], planes[3, y]
        for x in range(width):
            details[x] = detail(r[x], g[x], b[x], details[x]) if side > 1 else 0
        for plane in range(3):
            means = planes[plane, y]
            for x in range(width):
                means[x] = compress(means[x])
