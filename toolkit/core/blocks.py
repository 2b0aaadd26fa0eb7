"""Between a plane and its square blocks, of which the last row and column may be smaller."""

import numpy as np

from mfif.kernels.runtime.arrays import Array


def block_means(plane: Array, block: int) -> Array:
    """Return the mean of each block of a float32 plane."""
    for axis, size in enumerate(plane.shape):
        starts = np.arange(0, size, block)
        lengths = np.diff(starts, append=size).astype(np.float32)
        plane = np.add.reduceat(plane, starts, axis) / np.expand_dims(lengths, 1 - axis)
    return plane


def spread_blocks(values: Array, block: int, shape: tuple[int, ...]) -> Array:
    """Return a plane of `shape` in which each pixel has its block's value."""
    rows, columns = (np.arange(size) // block for size in shape)
    return values.take(columns, axis=1)[rows]
