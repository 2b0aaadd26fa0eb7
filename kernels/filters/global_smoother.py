"""The fast global smoother: a tridiagonal least-squares system along each row, then along each column.

Memory traffic sets the pace. So a band of rows is linked, solved and merged into the columns' elimination
while it is in the cache, and links are computed again rather than stored. The image's halves are eliminated
towards each other, and their threads share only the two rows where they meet.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mfif.kernels.filters.tridiagonal import begin, eliminate, join, substitute
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import lean_kernel
from mfif.kernels.runtime.scratch import scratch
from mfif.kernels.runtime.tasks import NO_MORE, finish, in_stages, take
from mfif.kernels.runtime.threads import thread_count
from mfif.kernels.simd.rows import cache_aligned, raw, read_row, write_row
from mfif.kernels.simd.transposed import Edges, buffer_shape, new_buffer, transpose_plane, weigh_links
from mfif.kernels.simd.vectors import LANES

BAND = 48

# The steps of a sweep over one half, in order. The first finishes the columns of the pass before.
SUBSTITUTE, READ, ROWS, WRITE, ELIMINATE, JOIN = (1 << bit for bit in range(6))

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


def smooth(image: Array, guide: Array, sigma: float, strengths: Sequence[float]) -> Array:
    """Return an (H, W, C) image after a pass for each of `strengths`, with `sigma` in the guide's units."""
    height, width, channels = image.shape
    edges, out = Edges.of(guide, 1 / sigma, decaying=True), np.empty_like(image)
    tasks, firsts = _plan(height, -(-width // LANES), len(strengths), thread_count())
    weights = np.minimum(strengths, 1e20).astype(np.float32)
    shape = buffer_shape(height, channels, width)
    with scratch(shape, (height, shape[2])) as (buffer, shares):
        job = _Job(raw(image), edges, buffer, shares, raw(out))

        def prepare() -> Callable[[Array, int], bool]:
            transposed = new_buffer(width, channels, BAND), new_buffer(width, 1, BAND)
            links, room = new_buffer(BAND + 1, 2, width), cache_aligned((width, BAND), make=np.empty)
            band = _Band(edges.new_rows(), links, *transposed, room)
            return functools.partial(_run_tasks, job, band, tasks, firsts, weights)

        in_stages(prepare, np.diff(firsts).tolist(), cost=2 * image.size * len(strengths))
    return out


@functools.lru_cache(8)
def _plan(height: int, vectors: int, passes: int, threads: int) -> tuple[Array, Array]:
    """Return a row for each task, as `_run_tasks` unpacks it, and the number of each stage's first task."""
    middle = (height + LANES - 1) // (2 * LANES) * LANES
    # A half runs from the image's border to the middle.
    halves = [(0, middle - 1, 0, middle)] * (middle > 0) + [(height - 1, middle, middle, height)]
    parts = -(-threads // len(halves))

    def by_columns(steps: int, number: int) -> list[tuple[int, ...]]:
        cuts = sorted({vectors * part // parts for part in range(parts + 1)})
        return [(steps, number, *half, *span) for span in itertools.pairwise(cuts) for half in halves]

    def by_rows(steps: int, number: int) -> list[tuple[int, ...]]:
        return [
            (steps, number, first, last, y, min(y + BAND, bottom), 0, vectors)
            for first, last, top, bottom in halves
            for y in range(top, bottom, BAND)
        ]

    stages = []
    for number in range(passes):
        before = SUBSTITUTE if number else READ
        if parts == 1:
            stages.append(by_columns(before | ROWS | ELIMINATE, number))
        else:  # More threads must take the steps one at a time.
            stages += [by_columns(SUBSTITUTE, number)] if number else []
            stages += [by_rows(before & READ | ROWS, number), by_columns(ELIMINATE, number)]
        stages.append([(JOIN, number, halves[0][1], middle, 0, 0, 0, vectors)])
    stages += [by_columns(SUBSTITUTE, 0), by_rows(WRITE, 0)]
    return np.array([*itertools.chain(*stages)]), np.cumsum([0, *map(len, stages)])


@lean_kernel
def _run_tasks(
    job: _Job, band: _Band, tasks: Array, firsts: Array, strengths: Array, queue: Array, limit: int
) -> bool:
    while True:
        stage, task = take(queue, limit)
        if stage < 0:
            return stage == NO_MORE
        steps, number, first, last, top, bottom, start, stop = tasks[firsts[stage] + task]
        if steps == JOIN:
            weigh_links(job.edges, band.rows, band.links, first, first, first + 1, 0, job.image.shape[1])
            join(job.buffer, job.shares, band.links, strengths[number], first, last, stop)
        else:
            _sweep(job, band, steps, strengths[number], (first, last), (top, bottom), (start, stop))
        finish(queue)


@lean_kernel
def _sweep(
    job: _Job, band: _Band, steps: int, strength: float, ends: Span, rows: Span, columns: Span
) -> None:
    """Run `steps` on part of the half between `ends`. `columns` are counted in vectors."""
    image, edges, buffer, shares, out = job
    (first, last), (top, bottom), width = ends, rows, image.shape[1]
    left, right = columns[0] * LANES, min(columns[1] * LANES, width)
    _, channels, pitch = buffer.shape
    if steps & SUBSTITUTE:
        substitute(buffer, shares, first, last, *columns)
    if steps & ELIMINATE:
        begin(shares, first, *columns)
    bands, reached = -((top - bottom) // BAND), first
    for number in range(bands):
        start = top + BAND * (number if first <= last else bands - 1 - number)
        stop = min(start + BAND, bottom)
        for y in range(start, stop):
            if steps & READ:
                read_row(image, y, 0, width, buffer, y * channels * pitch, pitch)
            if steps & WRITE:
                write_row(out, y, 0, width, buffer, y * channels * pitch, pitch)
        if steps & (ROWS | ELIMINATE):
            weigh_links(edges, band.rows, band.links, start - 1, max(start - 1, 0), stop, left, right)
        if steps & ROWS:
            _solve_rows(buffer, band, strength, start, stop - start, width)
        if steps & ELIMINATE:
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
