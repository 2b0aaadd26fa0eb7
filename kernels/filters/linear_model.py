"""The guided filter's local linear model, for the CPU and for CUDA alike.

A window's statistics form a table with a column for each channel, the guide's first. Row 0 holds their means.
Row ``1 + i`` holds the means of their products with the guide's channel i, from column i on.
"""

import functools

import numpy as np

from mfif.kernels.runtime.arrays import Array, DeviceArray
from mfif.kernels.runtime.backend import Backend
from mfif.kernels.runtime.jit import float32, formula


def plan(backend: Backend, image: DeviceArray, guide: DeviceArray) -> tuple[Array, Array, Array]:
    """Return the `origin`, `factors` and `entries` from which the tables for an image are made.

    `origin` is subtracted from each distinct channel, the guide's first, to keep its variance precise. One
    more channel, of zeros less −1, stands for 1. `factors` holds the two channels of each distinct product,
    and `entries` says which product's mean belongs in each entry of a table.
    """
    samples = [backend.sample(array) for array in ([guide] if guide is image else [guide, image])]
    least = [np.atleast_1d(s[:: len(s) // 8 + 1, :: s.shape[1] // 8 + 1].min((0, 1))) for s in samples]
    origin = np.concatenate([*least, [-1]], dtype=np.float32)
    return origin, *_products(least[0].size, least[-1].size, origin.size - 1)


@functools.cache
def _products(guides: int, channels: int, distinct: int) -> tuple[Array, Array]:
    columns = [*range(guides), *range(distinct - channels, distinct)]
    pairs = np.sort([(row, column) for row in (distinct, *range(guides)) for column in columns])
    factors, entries = np.unique(pairs, axis=0, return_inverse=True)
    return np.ascontiguousarray(factors, np.int32), entries.ravel().astype(np.int32)


@formula
def fit(table: Array, guides: int, columns: int, eps: float) -> None:
    """Solve a window's ridge regression in place, by an LDL factorisation of the guide's covariance.

    The column of each of the image's channels then holds its offset, and its slope along each guide channel.
    """
    for i in range(guides):
        row = (1 + i) * columns
        # A variance below the rounding error of its terms is noise, and must not be divided by.
        noise = table[row + i] * float32(1e-7)
        for j in range(i, columns):
            value = table[row + j] - table[i] * table[j]
            for k in range(i):
                above = (1 + k) * columns
                value -= table[above + i] * table[above + k] * table[above + j]
            table[row + j] = value
        table[row + i] = float32(1) / (max(table[row + i], noise) + eps)
    for j in range(guides, columns):
        for i in range(guides - 1, -1, -1):
            row = (1 + i) * columns
            slope = table[row + j]
            for k in range(i + 1, guides):
                slope -= table[row + k] * table[(1 + k) * columns + j]
            slope *= table[row + i]
            table[row + j] = slope
            table[j] -= slope * table[i]
