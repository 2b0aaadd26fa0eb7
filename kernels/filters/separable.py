"""Separable correlation of a float32 plane.

Each row is summed down the columns into a buffer that stays in cache, then along it. Four vectors are
summed at once, because one running sum would wait on itself.
"""

import numpy as np
from numpy.typing import ArrayLike

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.vectors import LANES, load, splat, store

_STEP = 4 * LANES


def correlate(plane: Array, down: ArrayLike, along: ArrayLike | None = None) -> Array:
    """Filter an (H, W) plane, whose edge repeats. Tap ``len(taps) // 2`` is the centre.

    `along` is `down` unless it is given.
    """
    plane = np.ascontiguousarray(plane, np.float32)
    first, second = (np.array(taps, np.float32) for taps in (down, down if along is None else along))
    out, width = np.empty_like(plane), plane.shape[1]

    def band(start: int, stop: int) -> None:
        row, rows = np.empty(width + second.size, np.float32), np.empty(first.size, np.intp)
        _correlate(plane, first, second, out, row, rows, np.arange(second.size), start, stop)

    parallel(band, len(plane), cost=width * (first.size + second.size) / 20)
    return out


def box_mean(plane: Array, size: int) -> Array:
    """Return the mean over the `size` × `size` pixels around each pixel."""
    return correlate(plane, np.full(size, 1 / size))


@lean_kernel
def _weighted_sum(source: Array, starts: Array, taps: Array, target: Array, to: int, count: int) -> None:
    for x in range(0, count - _STEP + 1, _STEP):
        a = b = c = d = splat(0)
        for k in range(taps.size):
            at = starts[k] + x
            a += taps[k] * load(source, at, LANES)
            b += taps[k] * load(source, at + LANES, LANES)
            c += taps[k] * load(source, at + 2 * LANES, LANES)
            d += taps[k] * load(source, at + 3 * LANES, LANES)
        store(target, to + x, a, LANES)
        store(target, to + x + LANES, b, LANES)
        store(target, to + x + 2 * LANES, c, LANES)
        store(target, to + x + 3 * LANES, d, LANES)
    for x in range(count - count % _STEP, count, LANES):
        a = splat(0)
        for k in range(taps.size):
            a += taps[k] * load(source, starts[k] + x, count - x)
        store(target, to + x, a, count - x)


@lean_kernel
def _correlate(
    plane: Array,
    down: Array,
    along: Array,
    out: Array,
    row: Array,
    rows: Array,
    columns: Array,
    start: int,
    stop: int,
) -> None:
    height, width = plane.shape
    left = along.size // 2
    for y in range(start, stop):
        for k in range(down.size):
            rows[k] = min(max(y + k - down.size // 2, 0), height - 1) * width
        _weighted_sum(plane, rows, down, row, left, width)
        for k in range(left):
            row[k], row[left + width + k] = row[left], row[left + width - 1]
        _weighted_sum(row, columns, along, out, y * width, width)
