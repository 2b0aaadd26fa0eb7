"""The guided filter in one sweep, with no image-sized temporary.

A tile streams down the image. Each row's window means are fitted at once, and the models wait in a ring
until their own window is complete. Tiles are narrow enough for all of that to stay in the cache.
"""

import itertools
from typing import NamedTuple

import numpy as np

from mfif.kernels.filters.box import mean_across, new_line, radii
from mfif.kernels.filters.linear_model import fit, plan
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import float32, formula, lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.cross_lane import accumulate, vectors
from mfif.kernels.simd.rows import cache_aligned, mirror, raw, read_row, row_pitch, write_row
from mfif.kernels.simd.vectors import LANES, load, splat, store

TILE = 704


class _Job(NamedTuple):
    image: Array
    guide: Array
    out: Array
    down: int
    across: int
    eps: float
    origin: Array
    factors: Array
    entries: Array


class _Scratch(NamedTuple):
    rows: Array
    """The channels of the row that enters the window, and of the row that leaves it."""
    sums: Array
    """Column sums of the products, then of the models."""
    means: Array
    """Window means of the products, and later of the models."""
    ring: Array
    line: Array
    table: Array


@has_cuda_form
def guided(backend: Backend, image: Array, guide: Array, radius: int, eps: float, out: Array) -> None:
    """Filter `image` into `out`, with `eps` in the guide's own units, squared.

    All are contiguous (H, W) or (H, W, C) arrays, of any image dtypes. `out` overlaps neither input.
    """
    source, edges = raw(image), raw(guide)
    height, width, channels, _ = source.shape
    guides = edges.shape[2]
    down, across = radii(radius, height, width)
    origin, factors, entries = plan(backend, image, guide)
    job = _Job(source, edges, raw(out), down, across, float32(eps), origin, factors, entries)
    tiles = -(-width // max(TILE, 32 * across))
    widest = min(width, -(-width // tiles) + 4 * across)
    step, models = row_pitch(widest + 2 * across), (1 + guides) * channels
    lines = min(height, 2 * down + 2)

    def bands(start: int, stop: int) -> None:
        scratch = _Scratch(
            cache_aligned((2, origin.size, step)),
            cache_aligned((len(factors) + models, step), np.float64),
            cache_aligned((max(len(factors), models), step)),
            cache_aligned((lines, models, row_pitch(widest))),
            new_line(widest, across),
            cache_aligned((entries.size, LANES)),
        )
        for left, right in itertools.pairwise(width * tile // tiles for tile in range(tiles + 1)):
            _tile(job, scratch, start * height // parts, stop * height // parts, left, right)

    parts = max(1, height // (2 * down))  # A band repeats the work of `down` rows on each side.
    parallel(bands, parts, cost=height * width * models / parts)


@lean_kernel
def _tile(job: _Job, scratch: _Scratch, top: int, bottom: int, left: int, right: int) -> None:
    height, width = job.image.shape[:2]
    down = job.down
    first = max(left - 2 * job.across, 0)
    count = min(right + 2 * job.across, width) - first
    scratch.sums[:] = 0
    for plane in range(job.origin.size - 1):
        scratch.rows[:, plane] = job.origin[plane]  # so that no row leaves until the window is full
    start = max(top - down, 0)
    fitted = start - 2 * down
    for y in range(top - 2 * down, bottom):
        while fitted <= mirror(y + down, height):
            _read(job, scratch.rows, 0, mirror(fitted + down, height), first, count)
            if fitted > start:
                _read(job, scratch.rows, 1, mirror(fitted - down - 1, height), first, count)
            _fit_row(job, scratch, count, fitted, fitted >= start)
            fitted += 1
        _average_models(job, scratch, count, y, top)
        if y >= top:
            _apply_models(job, scratch, y, left, right - left, left - first)


@lean_kernel
def _read(job: _Job, rows: Array, side: int, y: int, x: int, count: int) -> None:
    """Put part of row `y` into ``rows[side]``."""
    _, planes, step = rows.shape
    at, guides = side * planes * step, job.guide.shape[2]
    read_row(job.guide, y, x, count, rows, at, step)
    if planes > guides + 1:
        read_row(job.image, y, x, count, rows, at + guides * step, step)


@lean_kernel
def _fit_row(job: _Job, scratch: _Scratch, count: int, y: int, complete: bool) -> None:
    """Slide the products' window down to row `y` and, if it is complete, put the row's models in the ring."""
    rows, sums, means, _, line, _ = scratch
    step, leaving = rows.shape[2], rows.size // 2
    area = (2 * job.down + 1) * (2 * job.across + 1)
    for k in range(len(job.factors)):
        i, j = job.factors[k, 0], job.factors[k, 1]
        one, other = job.origin[i], job.origin[j]
        for x in range(0, count, LANES):
            at, to = i * step + x, j * step + x
            plus = (load(rows, at, LANES) - one) * (load(rows, to, LANES) - other)
            minus = (load(rows, leaving + at, LANES) - one) * (load(rows, leaving + to, LANES) - other)
            store(line, job.across + x, accumulate(sums, k * step + x, plus, minus), LANES)
        if complete:
            mean_across(line, count, job.across, area, means, k * step)
    guides, channels = job.guide.shape[2], job.image.shape[2]
    if complete and guides == channels == 1:
        _fit_models(job, scratch, count, y, 1, 1)  # Constants unroll every loop.
    elif complete:
        _fit_models(job, scratch, count, y, guides, channels)


@formula
def _fit_models(job: _Job, scratch: _Scratch, count: int, y: int, guides: int, channels: int) -> None:
    table, columns, step = vectors(scratch.table), guides + channels, scratch.means.shape[1]
    lines, models, pitch = scratch.ring.shape
    at = y % lines * models * pitch
    for x in range(0, count, LANES):
        for entry in range((1 + guides) * columns):
            table[entry] = load(scratch.means, job.entries[entry] * step + x, LANES)
        fit(table, guides, columns, job.eps)
        for row in range(1 + guides):
            for channel in range(channels):
                value = table[row * columns + guides + channel]
                store(scratch.ring, at + (row * channels + channel) * pitch + x, value, LANES)


@lean_kernel
def _average_models(job: _Job, scratch: _Scratch, count: int, y: int, top: int) -> None:
    """Slide the models' window down to row `y`, and from `top` on leave their means in `means`."""
    _, sums, means, ring, line, _ = scratch
    lines, models, pitch = ring.shape
    height, step = len(job.image), sums.shape[1]
    area = (2 * job.down + 1) * (2 * job.across + 1)
    entering = mirror(y + job.down, height) % lines * models
    leaving = mirror(y - job.down - 1, height) % lines * models
    for k in range(models):
        at = (len(job.factors) + k) * step
        for x in range(0, count, LANES):
            plus = load(ring, (entering + k) * pitch + x, LANES)
            minus = load(ring, (leaving + k) * pitch + x, LANES) if y > top else splat(0)
            store(line, job.across + x, accumulate(sums, at + x, plus, minus), LANES)
        if y >= top:
            mean_across(line, count, job.across, area, means, k * step)


@lean_kernel
def _apply_models(job: _Job, scratch: _Scratch, y: int, x: int, count: int, offset: int) -> None:
    """Write `count` pixels of the result from (y, x) on. Their models start at `offset` in `means`."""
    rows, means = scratch.rows, scratch.means
    step, guides, channels = rows.shape[2], job.guide.shape[2], job.image.shape[2]
    read_row(job.guide, y, x, count, rows, 0, step)
    for channel in range(channels):
        at = channel * step + offset
        origin = job.origin[job.origin.size - 1 - channels + channel]
        for i in range(0, count, LANES):
            value = load(means, at + i, LANES)
            for k in range(guides):
                slope = load(means, at + (1 + k) * channels * step + i, LANES)
                value += slope * (load(rows, k * step + i, LANES) - job.origin[k])
            store(means, at + i, value + origin, LANES)
    write_row(job.out, y, x, count, means, offset, step)
