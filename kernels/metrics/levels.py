"""Passes over flat 8-bit images."""

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import kernel


@kernel
def to_grey(rgb: Array, grey: Array, start: int, stop: int) -> None:
    """Convert interleaved RGB with the weights and rounding of MATLAB's `rgb2gray`."""
    rgb, grey = rgb[3 * start : 3 * stop], grey[start:stop]
    for i in range(grey.size):
        red, green, blue = rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]
        grey[i] = np.int32(
            0.298936021293775 * red + 0.587043074451121 * green + 0.114020904255103 * blue + 0.5
        )


@kernel
def count_pairs(x: Array, y: Array, counts: Array) -> None:
    """Add the pairs of levels in two images to a 256×256 table."""
    for i in range(x.size):
        counts[x[i], y[i]] += 1
