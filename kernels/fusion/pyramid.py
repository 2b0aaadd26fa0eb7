"""Burt and Adelson's pyramid. Edges repeat.

A Laplacian is never stored for a pair: rows of both are rebuilt, compared and added to the result while they
are in cache. Each coarse row is widened once, and serves the five or six fine rows around it.

A level is either an (H, W, C) image of any dtype or, from `new_level`, rows of planes.
"""

from typing import NamedTuple

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, inner_kernel, kernel, lean_kernel
from mfif.kernels.runtime.threads import GRAIN, parallel
from mfif.kernels.simd.cross_lane import evens, odds, zip_high, zip_low
from mfif.kernels.simd.rows import cache_aligned, load_raw, raw, read_row, row_pitch, store_raw, write_row
from mfif.kernels.simd.vectors import LANES, Vector, load, splat, store, where_less

ZERO = np.empty((0, 0, 0, 1), np.float32)
"""Stands for a coarser level of zeros, under which a finer one is a Laplacian already."""

# The scratch rows. Before these come three rings of three rows, one ring for each coarse level.
_FIRST, _SECOND, _LINE = 9, 10, 11


def new_level(height: int, width: int, channels: int) -> Array:
    """Allocate a level as (H, C, W, 1) float32, in which each channel's row is a grey image's."""
    return np.empty((height, channels, width, 1), np.float32)


def reduce(fine: Array) -> Array:
    """Return every second row and column of a level under the filter (1, 4, 6, 4, 1) / 16."""
    height, width, channels = _shape(fine)
    coarse = new_level(-(-height // 2), -(-width // 2), channels)

    def band(start: int, stop: int) -> None:
        _reduce(_raw(fine), coarse, _scratch(width, channels), start, stop)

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
        _combine(*levels, base, weights, _raw(out), _scratch(width, channels), start, stop)

    parallel(band, height, cost=width * channels / 2)


def fuse_pair(first: Array, second: Array, levels: int, weights: Array) -> Array:
    """Return two levels fused, as `reduce` and `combine` would with the mean of the coarsest levels.

    Levels too small for threads all go through one kernel, since calling one for each would take longer.
    """
    height, width, channels = _shape(first)
    if not levels:
        return first * 0.5 + second * 0.5
    if height * width * channels < 4 * GRAIN:
        out = np.empty(first.shape, first.dtype)
        _fuse_pair(_raw(first), _raw(second), levels, weights, _raw(out), _scratch(width, channels))
        return out
    one, other = reduce(first), reduce(second)
    base, out = fuse_pair(one, other, levels - 1, weights), np.empty(first.shape, first.dtype)
    combine((first, one), (second, other), base, weights, out)
    return out


def _scratch(width: int, channels: int) -> Array:
    return cache_aligned((_LINE + 1, channels, row_pitch(width + 4 * LANES)))


def _shape(level: Array) -> tuple[int, ...]:
    return level.shape if level.ndim == 3 else (len(level), level.shape[2], level.shape[1])


def _raw(level: Array) -> Array:
    return raw(level) if level.ndim == 3 else level.reshape(-1, level.shape[2], 1, 1).view(np.uint8)


@lean_kernel
def _read(level: Array, y: int, rows: Array, slot: int) -> None:
    _, channels, step = rows.shape
    parts = channels // level.shape[2]
    for part in range(parts):
        read_row(level, y * parts + part, 0, level.shape[1], rows, (slot * channels + part) * step, step)


@inner_kernel
def _binomial(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector) -> Vector:
    return (a + e) * (1 / 16) + (b + d) * (4 / 16) + c * (6 / 16)


@inner_kernel
def _down_grey(fine: Array, at: tuple[int, int, int, int, int], x: int, count: int) -> Vector:
    """Filter down one vector of a single channel, read straight from the five rows that start `at`."""
    a, b, c = (
        load_raw(fine, at[0] + x, count),
        load_raw(fine, at[1] + x, count),
        load_raw(fine, at[2] + x, count),
    )
    return _binomial(a, b, c, load_raw(fine, at[3] + x, count), load_raw(fine, at[4] + x, count))


@lean_kernel
def _reduce(fine: Array, coarse: Array, rows: Array, start: int, stop: int) -> None:
    (_, channels, step), width, half = rows.shape, fine.shape[1], coarse.shape[2]
    last, size = len(fine) * fine.shape[2] // channels - 1, channels * step
    line, whole = 5 * size + LANES, width - width % LANES
    for y in range(start, stop):
        v = 2 * y
        if channels == 1:
            above, below = max(v - 1, 0) * width, min(v + 1, last) * width
            at = max(v - 2, 0) * width, above, v * width, below, min(v + 2, last) * width
            for x in range(0, whole, LANES):
                store(rows, line + x, _down_grey(fine, at, x, LANES), LANES)
            store(rows, line + whole, _down_grey(fine, at, whole, width - whole), LANES)
            _halve(rows, line, width, coarse, y * half)
            continue
        for row in range(v - 2 if y == start else v + 1, v + 3):
            _read(fine, min(max(row, 0), last), rows, row % 5)
        at = (v - 2) % 5 * size, (v - 1) % 5 * size, v % 5 * size, (v + 1) % 5 * size, (v + 2) % 5 * size
        for channel in range(channels):
            for x in range(0, width, LANES):
                i = channel * step + x
                a, b, c = (
                    load(rows, at[0] + i, LANES),
                    load(rows, at[1] + i, LANES),
                    load(rows, at[2] + i, LANES),
                )
                total = _binomial(a, b, c, load(rows, at[3] + i, LANES), load(rows, at[4] + i, LANES))
                store(rows, line + x, total, LANES)
            _halve(rows, line, width, coarse, (y * channels + channel) * half)


@lean_kernel
def _halve(rows: Array, line: int, width: int, coarse: Array, to: int) -> None:
    """Filter the `width` values from `line` on, and write every second one to `coarse`."""
    values = rows.flat
    values[line - 2] = values[line - 1] = values[line]
    values[line + width] = values[line + width + 1] = values[line + width - 1]
    for x in range(0, width, 2 * LANES):
        at = line + x
        left = load(rows, at - 2, LANES), load(rows, at - 2 + LANES, LANES)
        middle = load(rows, at, LANES), load(rows, at + LANES, LANES)
        right = load(rows, at + 2, LANES), load(rows, at + 2 + LANES, LANES)
        ends = evens(left[0] + right[0], left[1] + right[1])
        sides = odds(left[0] + middle[0], left[1] + middle[1])
        total = ends * (1 / 16) + sides * (4 / 16) + evens(middle[0], middle[1]) * (6 / 16)
        store(coarse, to + x // 2, total, coarse.shape[2] - x // 2)


@lean_kernel
def _widen(coarse: Array, y: int, rows: Array, slot: int) -> None:
    """Expand row `y` of `coarse`, whose edges repeat, along the row into ``rows[slot]``."""
    height, channels, width, _ = coarse.shape
    step = rows.shape[2]
    line = _LINE * channels * step
    for channel in range(channels):
        at, to = (min(max(y, 0), height - 1) * channels + channel) * width, (slot * channels + channel) * step
        store(rows, line, splat(coarse.flat[at]), LANES)
        for x in range(0, width, LANES):
            store(rows, line + LANES + x, load(coarse, at + x, width - x), LANES)
        store(rows, line + LANES + width, splat(coarse.flat[at + width - 1]), LANES)
        for x in range(0, width, LANES):
            here = line + LANES + x
            left, centre, right = (
                load(rows, here - 1, LANES),
                load(rows, here, LANES),
                load(rows, here + 1, LANES),
            )
            even, odd = (left + right) * (1 / 8) + centre * (3 / 4), (centre + right) * (1 / 2)
            store(rows, to + 2 * x, zip_low(even, odd), LANES)
            store(rows, to + 2 * x + LANES, zip_high(even, odd), LANES)


class _Taps(NamedTuple):
    """Where the three widened rows around a fine row start, and their weights."""

    above: int
    middle: int
    below: int
    up: float
    here: float
    down: float


@inner_kernel
def _expanded(rows: Array, at: int, taps: _Taps) -> Vector:
    outer = taps.up * load(rows, at + taps.above, LANES) + taps.down * load(rows, at + taps.below, LANES)
    return outer + taps.here * load(rows, at + taps.middle, LANES)


@inner_kernel
def _combine_grey(
    first: Array, second: Array, out: Array, rows: Array, taps: _Taps, row: int, x: int, count: int
) -> None:
    """Do all of `_combine` for one vector of a single channel, which then never leaves the registers."""
    ring = 3 * rows.shape[2]
    old = load_raw(first, row + x, count) - _expanded(rows, x, taps)
    new = load_raw(second, row + x, count) - _expanded(rows, ring + x, taps)
    larger = where_less(abs(old), abs(new), new, old)
    store_raw(out, row + x, larger + _expanded(rows, 2 * ring + x, taps), count)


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
    one, other, widened = _FIRST * size, _SECOND * size, start // 2 - 2
    for y in range(start, stop):
        while widened <= y // 2:
            widened += 1
            _widen(first_coarse, widened, rows, widened % 3)
            _widen(second_coarse, widened, rows, 3 + widened % 3)
            _widen(base, widened, rows, 6 + widened % 3)
        up, here, down = (0.0, 1 / 2, 1 / 2) if y % 2 else (1 / 8, 3 / 4, 1 / 8)
        # An odd row gives the row above no weight, and reads the middle one again, which is in cache.
        slots = (widened + 1 + y % 2) % 3 * size, (widened + 2) % 3 * size, widened % 3 * size
        taps = _Taps(slots[0], slots[1], slots[2], float32(up), float32(here), float32(down))
        if channels == 1:
            whole = width - width % LANES
            for x in range(0, whole, LANES):
                _combine_grey(first, second, out, rows, taps, y * width, x, LANES)
            _combine_grey(first, second, out, rows, taps, y * width, whole, width - whole)
            continue
        _read(first, y, rows, _FIRST)
        _read(second, y, rows, _SECOND)
        for x in range(0, width, LANES):
            old = new = splat(0)
            for c in range(channels):
                i = c * step + x
                a = load(rows, one + i, LANES) - _expanded(rows, i, taps)
                b = load(rows, other + i, LANES) - _expanded(rows, 3 * size + i, taps)
                store(rows, one + i, a, LANES)
                store(rows, other + i, b, LANES)
                old, new = old + weights[c] * a, new + weights[c] * b
            for i in range(x, size, step):
                larger = where_less(
                    abs(old), abs(new), load(rows, other + i, LANES), load(rows, one + i, LANES)
                )
                store(rows, one + i, larger + _expanded(rows, 6 * size + i, taps), LANES)
        for part in range(parts):
            write_row(out, y * parts + part, 0, width, rows, one + part * step, step)


@kernel
def _bytes(level: Array) -> Array:
    """Do as `_raw` on a level from `new_level`."""
    return level.reshape(-1, level.shape[2], 1, 1).view(np.uint8)


@kernel
def _fuse_pair(first: Array, second: Array, levels: int, weights: Array, out: Array, rows: Array) -> None:
    channels, width = rows.shape[1], out.shape[1]
    full = height = len(out) * out.shape[2] // channels
    pyramid: list[Array] = []  # Each coarser level of the first, of the second and of the result
    for level in range(levels):
        height, width = (height + 1) // 2, (width + 1) // 2
        coarse = np.empty((3, height, channels, width, 1), np.float32)
        if level:
            _reduce(_bytes(pyramid[-1][0]), coarse[0], rows, 0, height)
            _reduce(_bytes(pyramid[-1][1]), coarse[1], rows, 0, height)
        else:
            _reduce(first, coarse[0], rows, 0, height)
            _reduce(second, coarse[1], rows, 0, height)
        pyramid.append(coarse)
    coarse = pyramid.pop()
    size = coarse.size // 3
    for i in range(0, size, LANES):
        mean = load(coarse, i, size - i) * 0.5 + load(coarse, size + i, size - i) * 0.5
        store(coarse, 2 * size + i, mean, size - i)
    while pyramid:
        fine = pyramid.pop()
        one, other, result = _bytes(fine[0]), _bytes(fine[1]), _bytes(fine[2])
        _combine(one, coarse[0], other, coarse[1], coarse[2], weights, result, rows, 0, fine.shape[1])
        coarse = fine
    _combine(first, coarse[0], second, coarse[1], coarse[2], weights, out, rows, 0, full)
