"""Smoothing of small grey images, and least squares on their 16×16 tiles."""

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, lean_kernel
from mfif.kernels.simd.vectors import LANES, load, store

TILE = LANES


def smooth(image: Array, step: int = 1) -> Array:
    """Return a float32 image blurred by a binomial filter whose taps lie `step` apart: its σ is `step`."""
    image = np.ascontiguousarray(image, np.float32)
    out = np.empty_like(image)
    _smooth(image, step, np.zeros(image.shape[1] + 4 * step + LANES, np.float32), out)
    return out


@lean_kernel
def _smooth(image: Array, step: int, line: Array, out: Array) -> None:
    height, width = image.shape
    for y in range(height):
        a, b = max(y - 2 * step, 0) * width, max(y - step, 0) * width
        d, e = min(y + step, height - 1) * width, min(y + 2 * step, height - 1) * width
        for x in range(0, width, LANES):
            n = width - x
            near, far = (
                load(image, b + x, n) + load(image, d + x, n),
                load(image, a + x, n) + load(image, e + x, n),
            )
            store(line, 2 * step + x, load(image, y * width + x, n) * 6 + near * 4 + far, LANES)
        for x in range(2 * step):
            line[x], line[2 * step + width + x] = line[2 * step], line[2 * step + width - 1]
        for x in range(0, width, LANES):
            near = load(line, x + step, LANES) + load(line, x + 3 * step, LANES)
            far = load(line, x, LANES) + load(line, x + 4 * step, LANES)
            store(
                out,
                y * width + x,
                (load(line, x + 2 * step, LANES) * 6 + near * 4 + far) * (1 / 256),
                width - x,
            )


@lean_kernel
def dot(terms: Array, i: int, j: int) -> float:
    """Return the product of two rows that each hold a tile."""
    total = float32(0)
    for k in range(TILE * TILE):
        total += terms[i, k] * terms[j, k]
    return float(total) * 1.0


@lean_kernel
def eliminate(matrix: Array, start: int, stop: int) -> None:
    """Run Gauss-Jordan elimination on columns ``start:stop`` of a table of products.

    The first rows then hold regression coefficients, and the rest the products of what is left over.
    """
    for k in range(start, stop):
        pivot = 1 / max(matrix[k, k], 1e-30)
        for j in range(k, matrix.shape[1]):
            matrix[k, j] *= pivot
        for i in range(matrix.shape[0]):
            factor = matrix[i, k] * (i != k)
            for j in range(k, matrix.shape[1]):
                matrix[i, j] -= factor * matrix[k, j]
