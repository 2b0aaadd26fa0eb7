"""Box filters in the transformed domain: normalised and interpolated convolution.

A box is the difference of a running integral at its two ends. Both the samples and the boxes' ends are in
order, so blocks of 16 of each are merged, and an end finds its sample by a binary search within one vector.
Integrals start afresh in each block, on a float64 base, so a long line loses no precision.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, formula, lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.cross_lane import pick, sums_before, vectors
from mfif.kernels.simd.rows import cache_aligned, read_rows, written_rows
from mfif.kernels.simd.transposed import Edges, new_buffer, transpose_plane, weigh_links
from mfif.kernels.simd.vectors import LANES, Vector, load, prefetch, splat, store, where_less

# Distances are in box radii. No box crosses a gap this long, so longer ones are cut to it.
FAR = float32(1.25)

# A channel's table has four vectors a block. For the gap after each sample they hold: the value at its start
# as extrapolated back from its end, which differs only if the gap was cut; the value itself; half the slope;
# and the integral from the start of the block.
EXTRAPOLATED, VALUE, HALF_SLOPE, INTEGRAL = range(4)


class _Line(NamedTuple):
    """Room for one row or column, with a block of unreachable samples at each end."""

    gaps: Array
    places: Array
    """Each sample's distance from the first of its block."""
    table: Array
    bases: Array
    """The float64 distance, and later a channel's integral, up to the start of each block."""
    pairs: Array
    """(pairs, 2): a block of boxes, and a block of samples among which some of their ends lie."""
    found: Array
    """Two vectors for each pair: the last sample before each end, and how far the end lies beyond it."""
    ends: Array
    """Four vectors a block: a channel's integral up to the lower and upper ends, and the count of samples."""


def convolve(image: Array, guide: Array, ratio: float, radii: Iterable[float], interpolate: bool) -> Array:
    """Return an (H, W, C) image after a pass for each of `radii`. `ratio` is σs/σr in the guide's units."""
    height, width, channels = image.shape
    # After a row's channels come its distances to the right and downwards.
    buffer, edges = new_buffer(height, channels + 2, width), Edges.of(guide, ratio, decaying=False)
    read_rows(image, buffer, 0, buffer[0].size, buffer.shape[2])

    def distances(start: int, stop: int) -> None:
        weigh_links(edges, edges.new_rows(), buffer, 0, start, stop, 0, width)

    parallel(distances, height, cost=guide[0].size)

    @functools.cache
    def line(length: int, owner: int) -> _Line:
        """Return scratch space, which the part that starts at `owner` keeps from pass to pass."""
        blocks = length // LANES + 4
        gaps, places = cache_aligned((2, blocks * LANES))
        table, ends = cache_aligned((2, 4 * blocks * LANES))
        pairs, found = np.empty((4 * blocks, 2), np.uint32), cache_aligned((8 * blocks * LANES,))
        return _Line(gaps, places, table, np.zeros(blocks), pairs, found, ends)

    def rows(scale: float, start: int, stop: int) -> None:
        _rows(buffer, width, channels, scale, interpolate, line(width, start), start, stop)

    def columns(scale: float, start: int, stop: int) -> None:
        strip = new_buffer(LANES, channels + 1, height)
        _columns(buffer, height, width, scale, interpolate, line(height, start), strip, start, stop)

    for radius in radii:
        scale = float32(1 / min(max(radius, 1e-10), 1e10))
        parallel(rows, height, scale, cost=4 * width * channels)
        parallel(columns, -(-width // LANES), scale, cost=4 * LANES * height * channels)
    return written_rows(image, buffer, buffer[0].size, buffer.shape[2])


@lean_kernel
def _columns(
    buffer: Array,
    height: int,
    width: int,
    scale: float,
    interpolate: bool,
    line: _Line,
    strip: Array,
    start: int,
    stop: int,
) -> None:
    channels, pitch, step = buffer.shape[1] - 2, buffer.shape[2], strip.shape[2]
    for x in range(start * LANES, stop * LANES, LANES):
        for plane in range(channels + 1):
            transpose_plane(
                buffer, (plane + (plane == channels)) * pitch + x, height, LANES, strip, plane * step
            )
        _rows(strip, height, channels, scale, interpolate, line, 0, min(LANES, width - x))
        for plane in range(channels):
            transpose_plane(strip, plane * step, LANES, height, buffer, plane * pitch + x)


@lean_kernel
def _rows(
    buffer: Array,
    width: int,
    channels: int,
    scale: float,
    interpolate: bool,
    line: _Line,
    start: int,
    stop: int,
) -> None:
    _, planes, pitch = buffer.shape
    blocks, ends = -(-width // LANES), vectors(line.ends)
    lower, upper = 0, 1
    for row in range(start * planes * pitch, stop * planes * pitch, planes * pitch):
        _measure(buffer, row + channels * pitch, width, scale, line)
        middle = _search(line, blocks, lower, 0)
        last = _search(line, blocks, upper, middle)
        for at in range(row, row + channels * pitch, pitch):
            _integrate(buffer, at, width, interpolate, line)
            _look_up(line, lower, 0, middle, interpolate)
            _look_up(line, upper, middle, last, interpolate)
            for block in range(blocks):
                i = 4 * (block + 1)
                box = ends[i + 1] - ends[i]
                mean = box * 0.5 if interpolate else box / (ends[i + 3] - ends[i + 2])
                store(buffer, at + block * LANES, mean, LANES)
                prefetch(buffer, at + block * LANES + planes * pitch)


@lean_kernel
def _measure(buffer: Array, at: int, width: int, scale: float, line: _Line) -> None:
    """Fill `gaps`, `places` and `bases` from the distances at flat index `at`."""
    gaps, places, distance = vectors(line.gaps), vectors(line.places), 0.0
    for block in range(-(-width // LANES) + 2):
        x = (block - 1) * LANES
        gap = splat(FAR)
        if 0 <= x < width - 1:
            gap = load(buffer, at + x, width - 1 - x) * scale
            gap = where_less(0, gap, gap, FAR)
        gaps[block] = gap
        places[block], total = sums_before(min(gap, FAR))
        distance += total
        line.bases[block + 1] = distance


@lean_kernel
def _search(line: _Line, blocks: int, side: int, pair: int) -> int:
    """Locate the lower (`side` 0) or upper ends of all boxes, from `pair` on. Return the next free pair."""
    places, found, ends = vectors(line.places), vectors(line.found), vectors(line.ends)
    bases, pairs, reach = line.bases, line.pairs, 2.0 * side - 1
    block, count = 0, splat(0)
    for own in range(1, blocks + 1):
        while True:
            wanted = places[own] + (bases[own] + reach - bases[block])
            known = places[block]
            # Two rounds of three independent comparisons finish sooner than four rounds of one.
            lane = splat(0)
            for quarter in 4, 8, 12:
                lane = where_less(wanted, line.places[block * LANES + quarter], lane, quarter)
            first = lane
            for step in 1, 2, 3:
                lane = where_less(wanted, pick(known, first + step), lane, first + step)
            found[2 * pair], found[2 * pair + 1] = lane, wanted - pick(known, lane)
            # An end that lies before this block keeps what an earlier block gave it.
            count = where_less(wanted, 0, count, lane + (block - own) * LANES)
            pairs[pair, 0], pairs[pair, 1] = own, block
            pair += 1
            if bases[block + 1] > bases[own + 1] + reach:
                break
            block += 1
        ends[4 * own + 2 + side] = count
    return pair


@lean_kernel
def _integrate(buffer: Array, at: int, width: int, interpolate: bool, line: _Line) -> None:
    """Fill `table` and `bases` from the values at flat index `at`."""
    gaps, table, integral = vectors(line.gaps), vectors(line.table), 0.0
    for block in range(-(-width // LANES) + 2):
        x = (block - 1) * LANES
        if 0 <= x < width - LANES:
            value, area = load(buffer, at + x, LANES), load(buffer, at + x + 1, LANES)
        else:
            value, area = _clamped(buffer, at, x, width), _clamped(buffer, at, x + 1, width)
        if interpolate:
            following, length = area, min(gaps[block], FAR)
            half_slope = (following - value) * 0.5 / gaps[block]
            middle = following - half_slope * length
            area = middle * length
            table[4 * block + EXTRAPOLATED] = middle - half_slope * length
            table[4 * block + VALUE] = value
            table[4 * block + HALF_SLOPE] = half_slope
        table[4 * block + INTEGRAL], total = sums_before(area)
        integral += total
        line.bases[block + 1] = integral


@formula
def _clamped(buffer: Array, at: int, x: int, width: int) -> Vector:
    """Return 16 values of a row from `x` on, with its first and last value repeated outside it."""
    first = min(max(x, 0), width - 1)
    lanes = sums_before(splat(1))[0] + (x - first)
    return pick(load(buffer, at + first, width - first), min(max(lanes, 0), width - 1 - first))


@lean_kernel
def _look_up(line: _Line, side: int, start: int, stop: int, interpolate: bool) -> None:
    """Find the integral up to the ends on one side. It counts from the block of the box's own sample."""
    table, found, ends = vectors(line.table), vectors(line.found), vectors(line.ends)
    bases, result = line.bases, splat(0)
    for pair in range(start, stop):
        own, block = line.pairs[pair, 0], line.pairs[pair, 1]
        lane, beyond = found[2 * pair], found[2 * pair + 1]
        integral = pick(table[4 * block + INTEGRAL], lane) + (bases[block] - bases[own])
        if interpolate:
            value = pick(table[4 * block + (VALUE if side else EXTRAPOLATED)], lane)
            integral += beyond * (value + beyond * pick(table[4 * block + HALF_SLOPE], lane))
        ends[4 * own + side] = result = where_less(beyond, 0, result, integral)
