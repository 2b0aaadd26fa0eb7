"""One level of the Haar transform, scored as in `q_m`."""

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import formula, kernel

# Over two levels, details differ by whole quarters up to 1020, so a table holds every exponential.
DECAY = np.exp(-np.minimum(np.arange(4081) / 4, 600))


@formula
def _block(tile: Array, x: int, i: int, j: int) -> tuple[float, float, float, float]:
    p, q = tile[x, 2 * i, 2 * j], tile[x, 2 * i, 2 * j + 1]
    r, s = tile[x, 2 * i + 1, 2 * j], tile[x, 2 * i + 1, 2 * j + 1]
    return (p + q + r + s) / 2, (p + q - r - s) / 2, (p - q + r - s) / 2, (p - q - r + s) / 2


@kernel
def haar_level(tile: Array, decay: Array) -> tuple[Array, float, float]:
    """Return the approximation, and the preserved and total energy of the sources' details."""
    coarse = np.empty((3, tile.shape[1] // 2, tile.shape[2] // 2))
    kept = total = 0.0
    for i in range(coarse.shape[1]):
        for j in range(coarse.shape[2]):
            coarse[2, i, j], f1, f2, f3 = _block(tile, 2, i, j)
            for x in range(2):
                coarse[x, i, j], d1, d2, d3 = _block(tile, x, i, j)
                energy = d1 * d1 + d2 * d2 + d3 * d3
                kept += energy * (
                    decay[np.uint32(4 * abs(d1 - f1))]
                    + decay[np.uint32(4 * abs(d2 - f2))]
                    + decay[np.uint32(4 * abs(d3 - f3))]
                )
                total += energy
    return coarse, kept, total
