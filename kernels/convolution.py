"""Box filters in the transformed domain: normalised and interpolated convolution.

A box is the difference of a running integral at its two ends. Both the samples and the boxes' ends are in
order, so blocks of 16 of each are merged, and an end finds its sample by a binary search within one vector.
Integrals start afresh in each block, on a float64 base, so a long line loses no precision.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mfif.kernels.jit import Array
from mfif.kernels.lanes import pick, sums_before
from mfif.kernels.lean import lean_kernel
from mfif.kernels.rows import aligned, padded
from mfif.kernels.sheets import from_sheet, new_sheet, to_sheet, turn
from mfif.kernels.simd import LANES, load, splat, store, where_less
from mfif.kernels.threads import parallel

# Distances are in box radii. No box crosses a gap this long, so longer ones are cut to it.
FAR = np.float32(1.25)
VALUE, BEFORE, SLOPE, INTEGRAL = range(4)


class _Line(NamedTuple):
    """One row or column, with a block of unreachable samples at each end."""

    gaps: Array
    places: Array
    """Each sample's distance from the first of its block."""
    tables: Array
    """(C, 4, length), for the gap after each sample: the value at its start, the same as extrapolated back
    from its end if it was cut, half the slope, and the integral from the start of the block."""
    bases: Array
    """(blocks, C + 1) float64: each channel's integral, and the distance, up to the start of a block."""
    ends: Array
    """(2, C + 1, length): each channel's integral, and the count of samples, up to the ends of each box."""


def convolve(image: Array, guide: Array, ratio: float, radii: Iterable[float], interpolate: bool) -> Array:
    """Return an (H, W, C) image after a pass for each of `radii`. `ratio` is σs/σr in the guide's units."""
    height, width, channels = image.shape
    sheet = to_sheet(image, guide, ratio, decaying=False)

    def new_line(length: int) -> _Line:
        size = padded(length + 3 * LANES)
        gaps, places = aligned((2, size))
        bases = np.zeros((size // LANES, channels + 1))
        return _Line(gaps, places, aligned((channels, 4, size)), bases, aligned((2, channels + 1, size)))

    def rows(scale: float, start: int, stop: int) -> None:
        _rows(sheet, width, channels, scale, interpolate, new_line(width), start, stop)

    def columns(scale: float, start: int, stop: int) -> None:
        strip = new_sheet(LANES, channels, height)
        _columns(sheet, height, width, scale, interpolate, new_line(height), strip, start, stop)

    for radius in radii:
        scale = np.float32(1 / min(max(radius, 1e-10), 1e10))
        parallel(rows, height, scale, cost=4 * width * channels)
        parallel(columns, -(-width // LANES), scale, cost=4 * LANES * height * channels)
    return from_sheet(sheet, image)


@lean_kernel
def _columns(
    sheet: Array,
    height: int,
    width: int,
    scale: float,
    interpolate: bool,
    line: _Line,
    strip: Array,
    start: int,
    stop: int,
) -> None:
    channels, pitch, step = sheet.shape[1] - 2, sheet.shape[2], strip.shape[2]
    for x in range(start * LANES, stop * LANES, LANES):
        for plane in range(channels + 1):
            turn(sheet, (plane + (plane == channels)) * pitch + x, height, LANES, strip, plane * step)
        _rows(strip, height, channels, scale, interpolate, line, np.intp(0), min(LANES, width - x))
        for plane in range(channels):
            turn(strip, plane * step, LANES, height, sheet, plane * pitch + x)


@lean_kernel
def _rows(
    sheet: Array,
    width: int,
    channels: int,
    scale: float,
    interpolate: bool,
    line: _Line,
    start: int,
    stop: int,
) -> None:
    _, planes, pitch = sheet.shape
    size = line.gaps.size
    for at in range(start * planes * pitch, stop * planes * pitch, planes * pitch):
        _integrate(sheet, at, width, scale, interpolate, line)
        for side in range(2):
            _find_ends(line, width, side, interpolate)
        upper = (channels + 1) * size
        for x in range(0, width, LANES):
            i = channels * size + LANES + x
            inverse = (
                splat(0.5)
                if interpolate
                else 1 / (load(line.ends, upper + i, LANES) - load(line.ends, i, LANES))
            )
            for channel in range(channels):
                i = channel * size + LANES + x
                box = load(line.ends, upper + i, LANES) - load(line.ends, i, LANES)
                store(sheet, at + channel * pitch + x, box * inverse, LANES)


@lean_kernel
def _integrate(sheet: Array, at: int, width: int, scale: float, interpolate: bool, line: _Line) -> None:
    """Fill `line`, but for its `ends`, from the row of `sheet` at flat index `at`."""
    gaps, places, tables, bases, _ = line
    channels, size, pitch = len(tables), gaps.size, sheet.shape[2]
    blocks = -(-width // LANES) + 2
    store(gaps, 0, splat(FAR), LANES)
    for x in range(0, width, LANES):
        store(gaps, LANES + x, load(sheet, at + channels * pitch + x, LANES) * scale, LANES)
    for x in range(LANES + width - 1, blocks * LANES, LANES):
        store(gaps, x, splat(FAR), LANES)
    distance = 0.0
    for block in range(blocks):
        before, total = sums_before(min(load(gaps, block * LANES, LANES), FAR))
        store(places, block * LANES, before, LANES)
        distance += total
        bases[block + 1, channels] = distance
    for channel in range(channels):
        source, to = at + channel * pitch, channel * 4 * size
        store(tables, to, pick(load(sheet, source, 1), splat(0)), LANES)
        for x in range(0, width, LANES):
            store(tables, to + LANES + x, load(sheet, source + x, LANES), LANES)
        for x in range(LANES + width, blocks * LANES + 1, LANES):
            store(tables, to + x, pick(load(sheet, source + width - 1, 1), splat(0)), LANES)
        integral = 0.0
        for block in range(blocks):
            i = to + block * LANES
            area = following = load(tables, i + 1, LANES)
            if interpolate:
                gap = load(gaps, block * LANES, LANES)
                half_slope = (following - load(tables, i, LANES)) / (gap + gap)
                half_rise = half_slope * min(gap, FAR)
                area = (following - half_rise) * min(gap, FAR)
                store(tables, i + BEFORE * size, following - half_rise - half_rise, LANES)
                store(tables, i + SLOPE * size, half_slope, LANES)
            before, total = sums_before(area)
            store(tables, i + INTEGRAL * size, before, LANES)
            integral += total
            bases[block + 1, channel] = integral


@lean_kernel
def _find_ends(line: _Line, width: int, side: int, interpolate: bool) -> None:
    """Fill ``line.ends[side]``, with 0 for the lower end. Integrals count from the box's own block."""
    _, places, tables, bases, ends = line
    channels, size = len(tables), places.size
    reach, start = 2 * side - 1, (VALUE if side else BEFORE) * size
    own, block, last = 1, 0, -(-width // LANES)
    while own <= last:
        wanted = load(places, own * LANES, LANES) + (bases[own, channels] + reach - bases[block, channels])
        known = load(places, block * LANES, LANES)
        lane = where_less(wanted, places[block * LANES + 8], 0, 8)
        for step in 4, 2, 1:
            lane = where_less(wanted, pick(known, lane + step), lane, lane + step)
        beyond = wanted - pick(known, lane)
        to = side * (channels + 1) * size + own * LANES
        for channel in range(channels):
            i = channel * 4 * size + block * LANES
            integral = pick(load(tables, i + INTEGRAL * size, LANES), lane)
            if interpolate:
                half_slope = pick(load(tables, i + SLOPE * size, LANES), lane)
                integral += beyond * (pick(load(tables, i + start, LANES), lane) + beyond * half_slope)
            integral += bases[block, channel] - bases[own, channel]
            # An end that lies before this block keeps what an earlier block gave it.
            store(ends, to, where_less(wanted, 0, load(ends, to, LANES), integral), LANES)
            to += size
        if not interpolate:
            count = lane + (block - own) * LANES
            store(ends, to, where_less(wanted, 0, load(ends, to, LANES), count), LANES)
        advance = bases[block + 1, channels] <= bases[own + 1, channels] + reach
        block += advance
        own += 1 - advance
