"""Burt and Adelson's pyramid. Edges repeat.

A Laplacian is never stored for a pair: rows of both are rebuilt, compared and added to the result while they
are in cache. A level is either an (H, W, C) image of any dtype or, from `new_level`, rows of planes.
"""

import numpy as np

from mfif.kernels.runtime.jit import Array, float32, lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.cross_lane import evens, odds, zip_high, zip_low
from mfif.kernels.simd.rows import cache_aligned, raw, read_row, row_pitch, write_row
from mfif.kernels.simd.vectors import LANES, load, splat, store, where_less

ZERO = np.empty((0, 0, 0, 1), np.float32)
"""Stands for a coarser level of zeros, under which a finer one is a Laplacian already."""


def new_level(height: int, width: int, channels: int) -> Array:
    """Allocate a level as (H, C, W, 1) float32, in which each channel's row is a grey image's."""
    return np.empty((height, channels, width, 1), np.float32)


def reduce(fine: Array) -> Array:
    """Return every second row and column of a level under the filter (1, 4, 6, 4, 1) / 16."""
    height, width, channels = _shape(fine)
    coarse = new_level(-(-height // 2), -(-width // 2), channels)

    def band(start: int, stop: int) -> None:
        _reduce(_raw(fine), coarse, cache_aligned((6, channels, row_pitch(width + 3 * LANES))), start, stop)

    parallel(band, len(coarse), cost=width * channels / 4)
    return coarse


def combine(
    first: tuple[Array, Array], second: tuple[Array, Array], base: Array, weights: Array, out: Array
) -> None:
    """Fill `out` with the expansion of `base` plus the larger of two Laplacians at each pixel.

    `first` and `second` are each a level and the next coarser one. The size of a Laplacian is that of its
    channels' sum under `weights`, and the first wins a tie. `out` may be the finer level of `first`.
    """
    height, width, channels = _shape(out)
    levels = _raw(first[0]), first[1], _raw(second[0]), second[1]

    def band(start: int, stop: int) -> None:
        _combine(
            *levels,
            base,
            weights,
            _raw(out),
            cache_aligned((3, channels, row_pitch(width + 3 * LANES))),
            start,
            stop,
        )

    parallel(band, height, cost=width * channels / 2)


def _shape(level: Array) -> tuple[int, ...]:
    return level.shape if level.ndim == 3 else (len(level), level.shape[2], level.shape[1])


def _raw(level: Array) -> Array:
    return raw(level if level.ndim == 3 else level.reshape(-1, level.shape[2]))


@lean_kernel
def _read(level: Array, y: int, rows: Array, slot: int) -> None:
    _, channels, step = rows.shape
    parts = channels // level.shape[2]
    for part in range(parts):
        read_row(level, y * parts + part, 0, level.shape[1], rows, (slot * channels + part) * step, step)


@lean_kernel
def _reduce(fine: Array, coarse: Array, rows: Array, start: int, stop: int) -> None:
    channels, width = rows.shape[1], fine.shape[1]
    last = len(fine) * fine.shape[2] // channels - 1
    outer, inner, centre = float32(1 / 16), float32(4 / 16), float32(6 / 16)
    line = rows[5, 0]
    for y in range(start, stop):
        for v in range(2 * y - 2 if y == start else 2 * y + 1, 2 * y + 3):
            _read(fine, min(max(v, 0), last), rows, v % 5)
        for channel in range(channels):
            a, b, c = rows[(2 * y - 2) % 5, channel], rows[(2 * y - 1) % 5, channel], rows[2 * y % 5, channel]
            d, e = rows[(2 * y + 1) % 5, channel], rows[(2 * y + 2) % 5, channel]
            for x in range(0, width, LANES):
                total = outer * (load(a, x, LANES) + load(e, x, LANES)) + centre * load(c, x, LANES)
                store(line, x + 2, total + inner * (load(b, x, LANES) + load(d, x, LANES)), LANES)
            line[0] = line[1] = line[2]
            line[width + 2] = line[width + 3] = line[width + 1]
            for x in range(0, width, 2 * LANES):
                left = load(line, x, LANES), load(line, x + LANES, LANES)
                middle = load(line, x + 2, LANES), load(line, x + 2 + LANES, LANES)
                right = load(line, x + 4, LANES), load(line, x + 4 + LANES, LANES)
                ends = evens(left[0] + right[0], left[1] + right[1])
                sides = odds(left[0] + middle[0], left[1] + middle[1])
                total = outer * ends + inner * sides + centre * evens(middle[0], middle[1])
                store(coarse[y, channel], x // 2, total, coarse.shape[2] - x // 2)


@lean_kernel
def _add_expanded(coarse: Array, y: int, sign: float, rows: Array, slot: int) -> None:
    """Add row `y` of the expansion of `coarse`, times `sign`, to ``rows[slot]``."""
    height, channels, width, _ = coarse.shape
    up, here, down = (0.0, sign / 2, sign / 2) if y % 2 else (sign / 8, sign * 3 / 4, sign / 8)
    line = rows[2, 0]
    for channel in range(channels):
        above, middle = coarse[max(y // 2 - 1, 0), channel], coarse[y // 2, channel]
        below, target = coarse[min(y // 2 + 1, height - 1), channel], rows[slot, channel]
        for x in range(0, width, LANES):
            n = width - x
            store(
                line,
                x + 1,
                up * load(above, x, n) + here * load(middle, x, n) + down * load(below, x, n),
                LANES,
            )
        line[0], line[width + 1] = line[1], line[width]
        for x in range(0, width, LANES):
            left, centre, right = load(line, x, LANES), load(line, x + 1, LANES), load(line, x + 2, LANES)
            even, odd = (left + right) * (1 / 8) + centre * (3 / 4), (centre + right) * (1 / 2)
            store(target, 2 * x, load(target, 2 * x, LANES) + zip_low(even, odd), LANES)
            store(target, 2 * x + LANES, load(target, 2 * x + LANES, LANES) + zip_high(even, odd), LANES)


@lean_kernel
def _combine(
    first: Array,
    first_coarse: Array,
    second: Array,
    second_coarse: Array,
    base: Array,
    weights: Array,
    out: Array,
    rows: Array,
    start: int,
    stop: int,
) -> None:
    _, channels, step = rows.shape
    width, size, parts = out.shape[1], channels * step, channels // out.shape[2]
    for y in range(start, stop):
        _read(first, y, rows, 0)
        _add_expanded(first_coarse, y, -1.0, rows, 0)
        _read(second, y, rows, 1)
        _add_expanded(second_coarse, y, -1.0, rows, 1)
        for x in range(0, width, LANES):
            old = new = splat(0)
            for c in range(channels):
                old += weights[c] * load(rows, c * step + x, LANES)
                new += weights[c] * load(rows, size + c * step + x, LANES)
            for i in range(x, size, step):
                larger = where_less(abs(old), abs(new), load(rows, size + i, LANES), load(rows, i, LANES))
                store(rows, i, larger, LANES)
        _add_expanded(base, y, 1.0, rows, 0)
        for part in range(parts):
            write_row(out, y * parts + part, 0, width, rows, part * step, step)
