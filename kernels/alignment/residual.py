"""How much of one image, tile by tile, no blur of another can explain."""

import numpy as np

from mfif.kernels.alignment.tiles import TILE, dot, eliminate, smooth
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import intp, lean_kernel
from mfif.kernels.simd.vectors import LANES, load, splat, store

BLURS = 4
RESIDUAL, VARIANCE, SHARED = range(3)
"""The columns of `residuals`: what is left over, what there was to explain, and the finest shared detail."""


def blurs(image: Array) -> Array:
    """Return an image and copies of it blurred by a σ of 1, 3.2 and 7.7 pixels, as (4, h, w)."""
    copies = [image]
    for step in 1, 3, 7:
        copies.append(smooth(copies[-1], step))
    return np.array(copies)


def residuals(a: Array, b: Array, corners: Array) -> Array:
    """Explain each image's tiles from the other's `blurs`, and return the better way round, as (T, 3).

    The weights may have either sign, so a change of gain and a reversal of contrast are explained too.
    """
    out, terms = np.empty((len(corners), 3)), np.empty((2 * BLURS + 1, TILE * TILE), np.float32)
    _residuals(a, b, corners, terms, np.empty((2 * BLURS + 1,) * 2), np.empty((BLURS + 1,) * 2), out)
    return out


@lean_kernel
def _residuals(
    a: Array, b: Array, corners: Array, terms: Array, products: Array, system: Array, out: Array
) -> None:
    _, height, width = a.shape
    for n in range(len(corners)):
        left, top = corners[n, 0], corners[n, 1]
        # The terms are a constant, then for each image its own values and the detail that each blur removes.
        for side in range(2):
            images, first = (b if side else a), 1 + side * BLURS
            for row in range(TILE):
                at = (top + row) * width + left
                value = load(images, at, LANES)
                store(terms, row * TILE, splat(1), LANES)
                store(terms, (first * TILE + row) * TILE, value - images[BLURS - 1, top + 8, left + 8], LANES)
                for k in range(1, BLURS):
                    softer = load(images, k * height * width + at, LANES)
                    store(terms, ((first + k) * TILE + row) * TILE, value - softer, LANES)
                    value = softer
        for i in range(2 * BLURS + 1):
            for j in range(i + 1):
                products[i, j] = products[j, i] = dot(terms, i, j)
        eliminate(products, intp(0), intp(1))
        out[n, RESIDUAL], out[n, SHARED] = np.inf, abs(products[2, 2 + BLURS])
        for side in range(2):
            first, target = 1 + side * BLURS, 1 + BLURS - side * BLURS
            for i in range(BLURS + 1):
                for j in range(BLURS + 1):
                    system[i, j] = products[
                        first + i if i < BLURS else target, first + j if j < BLURS else target
                    ]
                system[i, i] += 1e-6 * products[first, first] * (i < BLURS) + 1e-12  # Beyond rounding errors
            eliminate(system, intp(0), intp(BLURS))
            if system[BLURS, BLURS] < out[n, RESIDUAL]:
                out[n, RESIDUAL], out[n, VARIANCE] = max(system[BLURS, BLURS], 0.0), products[target, target]
