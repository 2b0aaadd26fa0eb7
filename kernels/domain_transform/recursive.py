"""The recursive filter on the CPU.

One visit to a band of 32 rows, while it is in cache, finishes the last iteration's columns, filters the next
one's rows on transposed blocks, and summarises its columns (see `formulas.absorb`). A short scan over the
bands follows. So N iterations cost N + 1 trips through memory, and the bands run in parallel.

Between visits the pixels stay in tiles, as `weights` describes, with a strip for each interleaved channel.
Each step of the filter waits for the one before, so channels advance together, and the loops prefetch
the next tile meanwhile.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mfif.kernels.domain_transform.formulas import (
    CROSS,
    DOWN,
    HEAD,
    SEGMENT,
    SUMMARY,
    TAIL,
    UP,
    absorb,
    squared,
    step,
)
from mfif.kernels.domain_transform.weights import (
    BLOCK,
    HORIZONTAL,
    STRIP,
    TILE_WEIGHTS,
    VERTICAL,
    Guides,
    weigh_band,
)
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import Constant, inner_kernel, lean_kernel
from mfif.kernels.runtime.scratch import scratch
from mfif.kernels.runtime.tasks import NO_MORE, finish, in_stages, take
from mfif.kernels.simd.cross_lane import registers
from mfif.kernels.simd.emitter import Vectors
from mfif.kernels.simd.rows import cache_aligned, load_raw, raw, store_raw
from mfif.kernels.simd.vectors import LANES, load, prefetch, repeat, splat, store, store_as, transpose

STRIPS_A_TASK = 32  # Of the scan over the bands
AHEAD = 2 * LANES  # The processor cannot follow 32 rows at once, so pixels this far on are prefetched.
# In values. A larger float32 result is itself the store between visits. Memory of its size would come fresh
# from the system for each call, which takes longer than the tiles save.
LARGEST_COPY = 8_000_000
LINK = 8  # The `registers` before this carry pixels along a row, and the next two their weights.


class _Job(NamedTuple):
    image: Array
    out: Array
    """Like `image`, a `raw` image of all planes' rows."""
    weights: Array
    """(N·bands, tiles, `TILE_WEIGHTS`)"""
    summaries: Array
    """(N·P, bands, tiles·C, `SUMMARY` vectors)"""
    channels: Constant
    height: int
    iterations: int
    in_out: bool
    """Whether the pixels wait in `out` between visits. Then each thread has tiles for just one band."""
    weighing: int
    """The stage that computes the weights."""


class _Tile(NamedTuple):
    at: int
    """The flat index among the tiles."""
    pixel: int
    weight: int
    summary: int
    rows: int
    room: int
    """The values from here to the end of the image's row."""
    stride: int
    """The values in a row of the image."""


@has_cuda_form
def smooth(
    backend: Backend, image: Array, weights: Array, iterations: int, out: Array | None = None
) -> Array:
    """Filter `image`, (N, P, H, W, C), into `out`, which may be `image`.

    The first iteration's `weights` are (N, 2, H, W): to the next pixel in the row, and in the column, or 0
    where there is none.
    """
    return filter_in_stages(image, Guides.given(weights), iterations, out)


def filter_in_stages(image: Array, guides: Guides, iterations: int, out: Array | None) -> Array:
    """Do `smooth`, with the weights that `guides` give."""
    count, planes, height, width, channels = image.shape
    out = np.empty(image.shape, image.dtype) if out is None else out
    if channels > 4:  # Every interleaved count compiles anew, so rare ones go as planes.
        planar = np.ascontiguousarray(np.moveaxis(image, 4, 2)).reshape(count, -1, height, width, 1)
        planar = filter_in_stages(planar, guides, iterations, planar)
        out[...] = np.moveaxis(planar.reshape(count, planes, channels, height, width), 2, 4)
        return out
    bands, tiles = -(-height // SEGMENT), -(-width // LANES)
    visits, strips = count * planes * bands, tiles * channels
    in_out = out.size > LARGEST_COPY and out.dtype == np.float32
    # A band's weights can wait for its first visit, and are then still in cache, unless other planes need
    # them too or that visit overwrites the guide.
    weighing = int(planes == 1 and not (in_out and np.may_share_memory(out, guides.guide)))
    source, target = raw(image.reshape(-1, width, channels)), raw(out.reshape(-1, width, channels))
    scans = -(-count * planes * strips // STRIPS_A_TASK)
    sizes = [0 if weighing else count * bands, *[visits, scans] * iterations, visits]
    with scratch(
        (count * bands, tiles, TILE_WEIGHTS),
        (count * planes, bands, strips, SUMMARY * LANES),
        (0 if in_out else visits * strips * STRIP,),
    ) as (weights, summaries, shared):
        job = _Job(source, target, weights, summaries, (0,) * channels, height, iterations, in_out, weighing)

        def prepare() -> Callable[[Array, int], bool]:
            pixels = cache_aligned((strips * STRIP,)) if in_out else shared
            return functools.partial(_run_tasks, job, guides, guides.new_rows(), pixels)

        in_stages(prepare, sizes, cost=image.size * (iterations + 1) / 2)
    return out


@lean_kernel
def _run_tasks(job: _Job, guides: Guides, rows: Array, pixels: Array, queue: Array, limit: int) -> bool:
    """Work through the stages: the weights, and then visits to the bands and scans over them in turn."""
    while True:
        stage, task = take(queue, limit)
        if stage < 0:
            return stage == NO_MORE
        if stage == job.weighing:
            weigh_band(guides, rows, job.weights, task, job.height, job.image.shape[1])
        if stage % 2:
            _visit(job, pixels, task, stage // 2)
        elif stage:
            _connect(job.summaries, task * STRIPS_A_TASK)
        finish(queue)


@inner_kernel
def _visit(job: _Job, pixels: Array, band: int, done: int) -> None:
    """Visit a band, when `done` iterations have begun. Go right through its tiles, and then back."""
    tiles, more, carried = job.weights.shape[1], done < job.iterations, registers()
    for slot in range(LINK + 2):
        carried[slot] = splat(0)
    for turn in range(2 * tiles if more else tiles):
        forward = turn < tiles
        tile = _locate(job, band, turn if forward else 2 * tiles - 1 - turn)
        if forward:
            _run_down(job, pixels, tile, done)
            if done:
                _run_up(job, pixels, tile, done)
            if more:
                _transpose_strips(pixels, tile, len(job.channels))
                _run_along(job, pixels, tile, done, True, carried)
        else:
            _run_along(job, pixels, tile, done, False, carried)
            _transpose_strips(pixels, tile, len(job.channels))
            _summarise(job, pixels, tile, done)


@inner_kernel
def _locate(job: _Job, band: int, number: int) -> _Tile:
    planes, bands, strips, size = job.summaries.shape
    weighed, tiles, _ = job.weights.shape
    depth, width, plane, top = len(job.channels), job.image.shape[1], band // bands, band % bands * SEGMENT
    strip, image = band * strips + number * depth, plane // (planes * bands // weighed)
    return _Tile(
        at=(number * depth if job.in_out else strip) * STRIP,
        pixel=((plane * job.height + top) * width + number * LANES) * depth,
        weight=((image * bands + band % bands) * tiles + number) * TILE_WEIGHTS,
        summary=strip * size,
        rows=min(SEGMENT, job.height - top),
        room=(width - number * LANES) * depth,
        stride=width * depth,
    )


@inner_kernel
def _run_down(job: _Job, pixels: Array, tile: _Tile, done: int) -> None:
    """Run the last iteration's downward pass, or at the first visit only copy the image into the tile."""
    source, channels = job.out if done else job.image, job.channels
    depth, last, resident = len(channels), registers(), done > 0 and not job.in_out
    for part in range(depth):
        last[part] = load(job.summaries, tile.summary + (part * SUMMARY + TAIL) * LANES, LANES)
    for row in range(tile.rows if done else SEGMENT):
        weight = squared(load(job.weights, tile.weight + VERTICAL + row * LANES, LANES), done - 1)
        for part in range(depth):
            at = tile.at + part * STRIP + row * LANES
            prefetch(pixels, at + depth * STRIP)
            if resident:
                value = load(pixels, at, LANES)
            else:
                pixel = tile.pixel + row * tile.stride + part * LANES
                prefetch(source, (pixel + AHEAD * depth) * source.shape[3])
                value = load_raw(source, pixel, tile.room - part * LANES) if row < tile.rows else splat(0)
            last[part] = step(value, last[part], repeat(weight, channels, part)) if done else value
            store(pixels, at, last[part], LANES)


@inner_kernel
def _run_up(job: _Job, pixels: Array, tile: _Tile, done: int) -> None:
    """Run the last iteration's upward pass, at the last visit into the result."""
    out, channels, last = job.out, job.channels, registers()
    for part in range(len(channels)):
        last[part] = load(job.summaries, tile.summary + (part * SUMMARY + HEAD) * LANES, LANES)
    for row in range(tile.rows - 1, -1, -1):
        weight = squared(load(job.weights, tile.weight + VERTICAL + (row + 1) * LANES, LANES), done - 1)
        prefetch(job.weights, tile.weight + TILE_WEIGHTS + (SEGMENT - row) * LANES)
        for part in range(len(channels)):
            at = tile.at + part * STRIP + row * LANES
            last[part] = step(load(pixels, at, LANES), last[part], repeat(weight, channels, part))
            if done < job.iterations:
                store(pixels, at, last[part], LANES)
            else:
                pixel = tile.pixel + row * tile.stride + part * LANES
                prefetch(out, (pixel + AHEAD * len(channels)) * out.shape[3])
                store_raw(out, pixel, last[part], tile.room - part * LANES)


@inner_kernel
def _transpose_strips(pixels: Array, tile: _Tile, depth: int) -> None:
    """Transpose each block of a tile. A short band has no lower ones."""
    for at in range(tile.at, tile.at + depth * STRIP, BLOCK if tile.rows > LANES else STRIP):
        transpose(pixels, at, LANES, pixels, at, LANES)


@inner_kernel
def _run_along(job: _Job, pixels: Array, tile: _Tile, done: int, forward: bool, carried: Vectors) -> None:
    """Run along the 16 pixels of a transposed tile, in its upper and its lower blocks at once."""
    depth = len(job.channels)
    for i in range(LANES):
        x = i if forward else LANES - 1 - i
        for half in range(2):
            prefetch(job.weights, tile.weight + TILE_WEIGHTS + HORIZONTAL + half * BLOCK + x * LANES)
            right = squared(
                load(job.weights, tile.weight + HORIZONTAL + half * BLOCK + x * LANES, LANES), done
            )
            weight, carried[LINK + half] = carried[LINK + half] if forward else right, right
            for channel in range(depth):
                column, chain = x * depth + channel, 2 * channel + half
                at = tile.at + column // LANES * STRIP + column % LANES * LANES + half * BLOCK
                carried[chain] = step(load(pixels, at, LANES), carried[chain], weight)
                store(pixels, at, carried[chain], LANES)


@inner_kernel
def _summarise(job: _Job, pixels: Array, tile: _Tile, done: int) -> None:
    """Summarise the columns of a tile whose rows are filtered, for the iteration that has begun."""
    out, channels, links = job.out, job.channels, tile.weight + VERTICAL
    for part in range(len(channels)):
        summary, after = (splat(0), splat(0), splat(1), splat(0), splat(1)), splat(0)
        for row in range(-1, tile.rows):
            weight = squared(load(job.weights, links + (row + 1) * LANES, LANES), done)
            before, after = after, repeat(weight, channels, part)
            if row >= 0:
                value = load(pixels, tile.at + part * STRIP + row * LANES, LANES)
                summary = absorb(summary, value, before, after)
                if job.in_out:
                    pixel = tile.pixel + row * tile.stride + part * LANES
                    prefetch(out, (pixel - AHEAD * len(channels)) * 4)
                    store_as(out, np.float32, pixel, value, tile.room - part * LANES)
        for slot in range(SUMMARY):
            store(job.summaries, tile.summary + (part * SUMMARY + slot) * LANES, summary[slot], LANES)


@inner_kernel
def _connect(summaries: Array, start: int) -> None:
    """Replace each band's tail and head by the values that enter it from above and from below."""
    planes, bands, strips, size = summaries.shape
    for item in range(start, min(start + STRIPS_A_TASK, planes * strips)):
        first, left, right = (item // strips * bands * strips + item % strips) * size, splat(0), splat(0)
        for band in range(bands):
            at = first + band * strips * size
            for slot in range(SUMMARY):
                prefetch(summaries, at + size + slot * LANES)
            tail = load(summaries, at + TAIL * LANES, LANES)
            store(summaries, at + TAIL * LANES, left, LANES)
            left = tail + load(summaries, at + DOWN * LANES, LANES) * left
        for band in range(bands - 1, -1, -1):
            at = first + band * strips * size
            head = load(summaries, at + HEAD * LANES, LANES)
            head += load(summaries, at + CROSS * LANES, LANES) * load(summaries, at + TAIL * LANES, LANES)
            store(summaries, at + HEAD * LANES, right, LANES)
            right = head + load(summaries, at + UP * LANES, LANES) * right
