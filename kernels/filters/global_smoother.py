"""The fast global smoother: a tridiagonal least-squares system along each row, then along each column.

Memory traffic sets the pace. So a band of rows is linked, solved and folded into the columns' elimination
while it is in the cache, and links are computed again rather than stored. The image's halves are eliminated
towards each other, and their threads share only the two rows where they meet.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mfif.kernels.filters.tridiagonal import begin, eliminate, join, substitute
from mfif.kernels.runtime.jit import Array, float32, intp, lean_kernel
from mfif.kernels.runtime.threads import parallel, thread_count
from mfif.kernels.simd.rows import cache_aligned, raw, read_row, write_row
from mfif.kernels.simd.transposed import Edges, link, new_sheet, turn
from mfif.kernels.simd.vectors import LANES

BAND = 48

# The stages of a sweep over one half, in order. The first finishes the columns of the pass before.
SUBSTITUTE, READ, ROWS, WRITE, ELIMINATE = (1 << bit for bit in range(5))

Span = tuple[int, int]


class _Job(NamedTuple):
    image: Array
    edges: Edges
    sheet: Array
    shares: Array
    out: Array


class _Band(NamedTuple):
    rows: Array
    links: Array
    """Those of the band's rows, after those of the row above it."""
    turned: Array
    turned_links: Array
    shares: Array


def smooth(image: Array, guide: Array, sigma: float, strengths: Iterable[float]) -> Array:
    """Return an (H, W, C) image after a pass for each of `strengths`, with `sigma` in the guide's units."""
    height, width, channels = image.shape
    edges = Edges.of(guide, 1 / sigma, decaying=True)
    sheet, out = new_sheet(height, channels, width), np.empty_like(image)
    job = _Job(raw(image), edges, sheet, cache_aligned((height, sheet.shape[2]), make=np.empty), raw(out))
    middle, vectors = (height + LANES - 1) // (2 * LANES) * LANES, -(-width // LANES)
    # A half runs from the image's border to the middle.
    halves = [(0, middle - 1)] * (middle > 0) + [(height - 1, middle)]

    @functools.cache
    def band(owner: Span) -> _Band:
        turned = new_sheet(width, channels, BAND), new_sheet(width, 1, BAND)
        return _Band(
            edges.new_rows(),
            new_sheet(BAND + 1, 2, width),
            *turned,
            cache_aligned((width, BAND), make=np.empty),
        )

    def sweep(stages: int, strength: float, start: int, stop: int) -> None:
        for ends in halves[start:stop]:
            sweep_half(stages, strength, ends)

    def sweep_half(stages: int, strength: float, ends: Span) -> None:
        top, bottom = min(ends), max(ends) + 1

        def by_columns(stages: int, start: int, stop: int) -> None:
            _sweep(job, band((top, start)), stages, strength, ends, (top, bottom), (start, stop))

        def by_rows(stages: int, start: int, stop: int) -> None:
            rows = top + start * LANES, min(top + stop * LANES, bottom)
            _sweep(job, band((rows[0], 0)), stages, strength, ends, rows, (0, vectors))

        if thread_count() <= len(halves):
            by_columns(stages, 0, vectors)
            return
        # More threads must take the stages one at a time.
        cost = LANES * height * channels / 4
        parallel(by_columns, vectors if stages & SUBSTITUTE else 0, SUBSTITUTE, cost=cost)
        parallel(by_rows, -((top - bottom) // LANES), stages & (READ | ROWS | WRITE), cost=sheet[:LANES].size)
        parallel(by_columns, vectors if stages & ELIMINATE else 0, stages & ELIMINATE, cost=cost)

    seam, upper, stages = new_sheet(1, 2, width), halves[0][1], READ
    link(edges, edges.new_rows(), seam, upper, upper, upper + 1, 0, width)
    for strength in (float32(min(value, 1e20)) for value in strengths):
        parallel(sweep, len(halves), stages | ROWS | ELIMINATE, strength, cost=image.size)
        join(sheet, job.shares, seam, strength, upper, middle, vectors)
        stages = SUBSTITUTE
    parallel(sweep, len(halves), SUBSTITUTE | WRITE, strength, cost=image.size)
    return out


@lean_kernel
def _sweep(
    job: _Job, band: _Band, stages: int, strength: float, ends: Span, rows: Span, columns: Span
) -> None:
    """Run `stages` on part of the half between `ends`. `columns` are counted in vectors."""
    image, edges, sheet, shares, out = job
    (first, last), (top, bottom), width = ends, rows, image.shape[1]
    left, right = columns[0] * LANES, min(columns[1] * LANES, width)
    _, channels, pitch = sheet.shape
    if stages & SUBSTITUTE:
        substitute(sheet, shares, first, last, *columns)
    if stages & ELIMINATE:
        begin(shares, first, *columns)
    bands, reached = -((top - bottom) // BAND), first
    for number in range(bands):
        start = top + BAND * (number if first <= last else bands - 1 - number)
        stop = min(start + BAND, bottom)
        for y in range(start, stop):
            if stages & READ:
                read_row(image, y, 0, width, sheet, y * channels * pitch, pitch)
            if stages & WRITE:
                write_row(out, y, 0, width, sheet, y * channels * pitch, pitch)
        if stages & (ROWS | ELIMINATE):
            link(edges, band.rows, band.links, start - 1, max(start - 1, 0), stop, left, right)
        if stages & ROWS:
            _solve_rows(sheet, band, strength, start, stop - start, width)
        if stages & ELIMINATE:
            goal = stop - 1 if first <= last else start
            eliminate(sheet, shares, band.links, start - 1, strength, reached, goal, *columns)
            reached = goal


@lean_kernel
def _solve_rows(sheet: Array, band: _Band, strength: float, y: int, count: int, width: int) -> None:
    """Solve `count` rows from `y` on, by turning them into columns."""
    _, channels, pitch = sheet.shape
    _, links, turned, turned_links, shares = band
    # A literal 0 would have Numba compile each of these functions a second time.
    step, zero, last, vectors = turned.shape[2], intp(0), width - 1, -(-count // LANES)
    turn(links, 2 * pitch, count, width, turned_links, zero)
    for channel in range(channels):
        turn(sheet, (y * channels + channel) * pitch, count, width, turned, channel * step)
    begin(shares, zero, zero, vectors)
    eliminate(turned, shares, turned_links, zero, strength, zero, last, zero, vectors)
    join(turned, shares, turned_links, strength, last, last, vectors)
    substitute(turned, shares, zero, last, zero, vectors)
    for channel in range(channels):
        turn(turned, channel * step, width, count, sheet, (y * channels + channel) * pitch)
