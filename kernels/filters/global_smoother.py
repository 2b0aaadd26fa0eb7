"""The fast global smoother: a tridiagonal least-squares system along each row, then along each column.

Memory traffic sets the pace. So a band of rows is linked, solved and merged into the columns' elimination
while it is in the cache, and links are computed again rather than stored. The image's halves are eliminated
towards each other, and their threads share only the two rows where they meet.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mfif.kernels.filters.tridiagonal import begin, eliminate, join, substitute
from mfif.kernels.runtime.jit import Array, float32, lean_kernel
from mfif.kernels.runtime.threads import parallel, thread_count
from mfif.kernels.simd.rows import cache_aligned, raw, read_row, write_row
from mfif.kernels.simd.transposed import Edges, new_buffer, transpose_plane, weigh_links
from mfif.kernels.simd.vectors import LANES

BAND = 48

# The stages of a sweep over one half, in order. The first finishes the columns of the pass before.
SUBSTITUTE, READ, ROWS, WRITE, ELIMINATE = (1 << bit for bit in range(5))

Span = tuple[int, int]


class _Job(NamedTuple):
    image: Array
    edges: Edges
    buffer: Array
    shares: Array
    out: Array


class _Band(NamedTuple):
    rows: Array
    links: Array
    """Those of the band's rows, after those of the row above it."""
    transposed: Array
    transposed_links: Array
    shares: Array


def smooth(image: Array, guide: Array, sigma: float, strengths: Iterable[float]) -> Array:
    """Return an (H, W, C) image after a pass for each of `strengths`, with `sigma` in the guide's units."""
    height, width, channels = image.shape
    edges = Edges.of(guide, 1 / sigma, decaying=True)
    buffer, out = new_buffer(height, channels, width), np.empty_like(image)
    job = _Job(raw(image), edges, buffer, cache_aligned((height, buffer.shape[2]), make=np.empty), raw(out))
    middle, vectors = (height + LANES - 1) // (2 * LANES) * LANES, -(-width // LANES)
    # A half runs from the image's border to the middle.
    halves = [(0, middle - 1)] * (middle > 0) + [(height - 1, middle)]

    @functools.cache
    def band(owner: Span) -> _Band:
        transposed = new_buffer(width, channels, BAND), new_buffer(width, 1, BAND)
        return _Band(
            edges.new_rows(),
            new_buffer(BAND + 1, 2, width),
            *transposed,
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
        parallel(
            by_rows, -((top - bottom) // LANES), stages & (READ | ROWS | WRITE), cost=buffer[:LANES].size
        )
        parallel(by_columns, vectors if stages & ELIMINATE else 0, stages & ELIMINATE, cost=cost)

    seam, upper, stages = new_buffer(1, 2, width), halves[0][1], READ
    weigh_links(edges, edges.new_rows(), seam, upper, upper, upper + 1, 0, width)
    for strength in (float32(min(value, 1e20)) for value in strengths):
        parallel(sweep, len(halves), stages | ROWS | ELIMINATE, strength, cost=image.size)
        join(buffer, job.shares, seam, strength, upper, middle, vectors)
        stages = SUBSTITUTE
    parallel(sweep, len(halves), SUBSTITUTE | WRITE, strength, cost=image.size)
    return out


@lean_kernel
def _sweep(
    job: _Job, band: _Band, stages: int, strength: float, ends: Span, rows: Span, columns: Span
) -> None:
    """Run `stages` on part of the half between `ends`. `columns` are counted in vectors."""
    image, edges, buffer, shares, out = job
    (first, last), (top, bottom), width = ends, rows, image.shape[1]
    left, right = columns[0] * LANES, min(columns[1] * LANES, width)
    _, channels, pitch = buffer.shape
    if stages & SUBSTITUTE:
        substitute(buffer, shares, first, last, *columns)
    if stages & ELIMINATE:
        begin(shares, first, *columns)
    bands, reached = -((top - bottom) // BAND), first
    for number in range(bands):
        start = top + BAND * (number if first <= last else bands - 1 - number)
        stop = min(start + BAND, bottom)
        for y in range(start, stop):
            if stages & READ:
                read_row(image, y, 0, width, buffer, y * channels * pitch, pitch)
            if stages & WRITE:
                write_row(out, y, 0, width, buffer, y * channels * pitch, pitch)
        if stages & (ROWS | ELIMINATE):
            weigh_links(edges, band.rows, band.links, start - 1, max(start - 1, 0), stop, left, right)
        if stages & ROWS:
            _solve_rows(buffer, band, strength, start, stop - start, width)
        if stages & ELIMINATE:
            goal = stop - 1 if first <= last else start
            eliminate(buffer, shares, band.links, start - 1, strength, reached, goal, *columns)
            reached = goal


@lean_kernel
def _solve_rows(buffer: Array, band: _Band, strength: float, y: int, count: int, width: int) -> None:
    """Solve `count` rows from `y` on, by transposing them into columns."""
    _, channels, pitch = buffer.shape
    _, links, transposed, transposed_links, shares = band
    step, last, vectors = transposed.shape[2], width - 1, -(-count // LANES)
    transpose_plane(links, 2 * pitch, count, width, transposed_links, 0)
    for channel in range(channels):
        transpose_plane(buffer, (y * channels + channel) * pitch, count, width, transposed, channel * step)
    begin(shares, 0, 0, vectors)
    eliminate(transposed, shares, transposed_links, 0, strength, 0, last, 0, vectors)
    join(transposed, shares, transposed_links, strength, last, last, vectors)
    substitute(transposed, shares, 0, last, 0, vectors)
    for channel in range(channels):
        transpose_plane(transposed, channel * step, width, count, buffer, (y * channels + channel) * pitch)
