"""The recursive filter on the CPU.

The image is cut into bands of 32 rows. One visit to a band, while it is in cache, finishes the last
iteration's columns, filters the next one's rows on transposed blocks, and summarises its columns (see
`formulas.absorb`). So N iterations cost N + 1 trips through memory, and the bands run in parallel.

Each step of the filter waits for the one before. That time is put to use: channels advance together, and
every read or write of the image is part of a loop that filters.
"""

import math
from collections import defaultdict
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
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import Array, Constant, inner_kernel, lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.cross_lane import registers
from mfif.kernels.simd.rows import cache_aligned, load_raw, raw, store_raw
from mfif.kernels.simd.vectors import LANES, Vector, load, prefetch, repeat, splat, store, store_as, transpose

BLOCK = LANES * LANES
STRIP = SEGMENT * LANES
AHEAD = 2 * LANES  # The processor cannot follow 96 rows at once, so pixels this far on are prefetched.

# A thread copies its band as tiles of 16 pixels across, each made of strips with a vector for each row: the
# weights to the row above (and one more, below the last), those to the right, and the interleaved pixels.
VERTICAL, HORIZONTAL, PIXELS = 0, STRIP + LANES, 2 * STRIP + LANES


class _Visit(NamedTuple):
    source: Array
    target: Array
    weights: Array
    summaries: Array
    band: Array
    """The tiles, after one for the left border. Its weights stay 0, and its pixels pass from tile to tile."""
    channels: Constant
    done: int
    """How many iterations have begun."""
    more: bool


class _Tile(NamedTuple):
    at: int
    """The flat index in the band."""
    pixel: int
    weight: int
    summary: int
    top: int
    rows: int
    room: int
    """The pixels from here to the image's right edge."""


@has_cuda_form
def smooth(
    backend: Backend, image: Array, weights: Array, iterations: int, out: Array | None = None
) -> Array:
    """Filter `image`, (N, P, H, W, C), by the (N, 2, H, W) `weights.weights`. `out` may be `image`."""
    count, planes, height, width, channels = image.shape
    out = backend.empty(image.shape, image.dtype) if out is None else out
    if channels > 4:  # Every interleaved count compiles anew, so rare ones go as planes.
        planar = np.ascontiguousarray(np.moveaxis(image, 4, 2)).reshape(count, -1, height, width, 1)
        planar = smooth(backend, planar, weights, iterations, planar)
        out[...] = np.moveaxis(planar.reshape(count, planes, channels, height, width), 2, 4)
        return out
    bands, tiles = -(-height // SEGMENT), -(-width // LANES)
    summaries, work = _scratch((count * planes, bands, tiles * channels, SUMMARY * LANES), out)
    first, between, last = (raw(array.reshape(-1, width, channels)) for array in (image, work, out))
    copies: dict[int, Array] = defaultdict(lambda: cache_aligned((1 + tiles, PIXELS + channels * STRIP)))

    def visit(done: int, start: int, stop: int) -> None:
        more = done < iterations
        images = between if done else first, between if more else last
        _visit(_Visit(*images, weights, summaries, copies[start], (0,) * channels, done, more), start, stop)

    for done in range(iterations + 1):
        if done:
            parallel(_connect, count * planes * tiles * channels, summaries, cost=bands * SUMMARY * LANES)
        parallel(visit, count * planes * bands, done, cost=height / bands * width * channels)
    return out


def _scratch(shape: tuple[int, ...], out: Array) -> tuple[Array, Array]:
    """Return summaries of `shape` and a float32 image, in one block: that takes the fewest page faults."""
    size, own = math.prod(shape), out.dtype != np.float32
    memory = cache_aligned((size + own * out.size,), make=np.empty)
    return memory[:size].reshape(shape), memory[size:] if own else out


@lean_kernel
def _visit(visit: _Visit, start: int, stop: int) -> None:
    tiles = len(visit.band) - 1
    for band in range(start, stop):
        for number in range(tiles):
            tile = _locate(visit, band, number)
            _read_down(visit, tile)
            _finish_up(visit, tile)
            if visit.more:
                _transpose_tile(visit.band, tile, HORIZONTAL)
                _filter_rows(visit, tile, True)
        if visit.more:
            for number in range(tiles - 1, -1, -1):
                tile = _locate(visit, band, number)
                _filter_rows(visit, tile, False)
                _transpose_tile(visit.band, tile, PIXELS)
                _write_and_summarise(visit, tile)


@inner_kernel
def _locate(visit: _Visit, band: int, number: int) -> _Tile:
    count, _, height, width = visit.weights.shape
    planes, bands, strips, size = visit.summaries.shape
    plane, top, x = band // bands, band % bands * SEGMENT, number * LANES
    return _Tile(
        at=(1 + number if visit.more else 1) * visit.band.shape[1],
        pixel=((plane * height + top) * width + x) * len(visit.channels),
        weight=(plane // (planes // count) * 2 * height + top) * width + x,
        summary=(band * strips + number * len(visit.channels)) * size,
        top=top,
        rows=min(SEGMENT, height - top),
        room=width - x,
    )


@inner_kernel
def _read_weights(visit: _Visit, tile: _Tile, row: int, iteration: int, to: int) -> Vector:
    """Copy and return the weights `row` rows below a tile's corner. The vertical ones are a plane below."""
    at = tile.weight + row * visit.weights.shape[3]
    prefetch(visit.weights, at + AHEAD)
    weight = squared(load(visit.weights, at, tile.room), iteration)
    store(visit.band, tile.at + to, weight, LANES)
    return weight


@inner_kernel
def _read_down(visit: _Visit, tile: _Tile) -> None:
    """Copy a tile and its vertical weights into the band, through the last iteration's downward pass."""
    source, _, weights, summaries, band, channels, done, _ = visit
    depth, (height, width), last = len(channels), weights.shape[2:], registers()
    for part in range(depth):
        last[part] = load(summaries, tile.summary + (part * SUMMARY + TAIL) * LANES, LANES)
    weight = splat(0)
    store(band, tile.at + VERTICAL, weight, LANES)
    if tile.top:
        weight = _read_weights(visit, tile, height - 1, done - 1, VERTICAL)
    for row in range(tile.rows):
        for part in range(depth):
            at = tile.pixel + row * width * depth + part * LANES
            prefetch(source, (at + AHEAD * depth) * source.shape[3])
            value = load_raw(source, at, tile.room * depth - part * LANES)
            last[part] = step(value, last[part], repeat(weight, channels, part)) if done else value
            store(band, tile.at + PIXELS + part * STRIP + row * LANES, last[part], LANES)
        weight = _read_weights(visit, tile, height + row, done - 1, VERTICAL + (row + 1) * LANES)


@inner_kernel
def _finish_up(visit: _Visit, tile: _Tile) -> None:
    """Run the last iteration's upward pass. Write its result, or else copy the horizontal weights."""
    _, target, weights, summaries, band, channels, done, more = visit
    depth, width, last = len(channels), weights.shape[3], registers()
    for part in range(depth):
        last[part] = load(summaries, tile.summary + (part * SUMMARY + HEAD) * LANES, LANES)
    for row in range(tile.rows - 1, -1, -1):
        if more:
            _read_weights(visit, tile, row, done, HORIZONTAL + row * LANES)
        if not done:
            continue
        weight = load(band, tile.at + VERTICAL + (row + 1) * LANES, LANES)
        for part in range(depth):
            at = tile.at + PIXELS + part * STRIP + row * LANES
            last[part] = step(load(band, at, LANES), last[part], repeat(weight, channels, part))
            if more:
                store(band, at, last[part], LANES)
            else:
                to = tile.pixel + row * width * depth + part * LANES
                store_raw(target, to, last[part], tile.room * depth - part * LANES)


@inner_kernel
def _transpose_tile(band: Array, tile: _Tile, first: int) -> None:
    """Transpose the blocks of a tile's strips from `first` on. A short band has no lower ones."""
    for at in range(tile.at + first, tile.at + band.shape[1], BLOCK if tile.rows > LANES else STRIP):
        transpose(band, at, LANES, band, at, LANES)


@inner_kernel
def _filter_rows(visit: _Visit, tile: _Tile, forward: bool) -> None:
    """Run along the 16 pixels of a transposed tile, in its upper and its lower blocks at once."""
    band, depth, last = visit.band, len(visit.channels), registers()
    for chain in range(2 * depth):
        last[chain] = load(band, PIXELS + chain * LANES, LANES)
    for i in range(LANES):
        x = i if forward else LANES - 1 - i
        left = x - 1 if forward else x
        link = tile.at + left // LANES * band.shape[1] + HORIZONTAL + left % LANES * LANES
        for chain in range(2 * depth):
            column, half = x * depth + chain // 2, chain % 2 * BLOCK
            at = tile.at + PIXELS + column // LANES * STRIP + column % LANES * LANES + half
            last[chain] = step(load(band, at, LANES), last[chain], load(band, link + half, LANES))
            store(band, at, last[chain], LANES)
    for chain in range(2 * depth):
        store(band, PIXELS + chain * LANES, last[chain], LANES)


@inner_kernel
def _write_and_summarise(visit: _Visit, tile: _Tile) -> None:
    """Write a tile whose rows are filtered, and summarise its columns for the iteration that has begun."""
    _, target, weights, summaries, band, channels, done, _ = visit
    depth, width, links = len(channels), weights.shape[3], tile.at + VERTICAL
    if done:
        for at in range(links, links + (tile.rows + 1) * LANES, LANES):
            store(band, at, squared(load(band, at, LANES), 1), LANES)
    for part in range(depth):
        summary = splat(0), splat(0), splat(1), splat(0), splat(1)
        after = repeat(load(band, links, LANES), channels, part)
        for row in range(tile.rows):
            value = load(band, tile.at + PIXELS + part * STRIP + row * LANES, LANES)
            to = tile.pixel + row * width * depth + part * LANES
            prefetch(target, (to - AHEAD * depth) * 4)
            store_as(target, np.float32, to, value, tile.room * depth - part * LANES)
            before, after = after, repeat(load(band, links + (row + 1) * LANES, LANES), channels, part)
            summary = absorb(summary, value, before, after)
        for slot in range(SUMMARY):
            store(summaries, tile.summary + (part * SUMMARY + slot) * LANES, summary[slot], LANES)


@lean_kernel
def _connect(summaries: Array, start: int, stop: int) -> None:
    """Replace each band's tail and head by the values that enter it from above and from below."""
    _, bands, strips, size = summaries.shape
    for item in range(start, stop):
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
