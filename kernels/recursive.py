"""The recursive filter on the CPU.

The image is cut into bands of 32 rows. One visit to a band, while it is in cache, finishes the last
iteration's columns, filters the next one's rows on transposed blocks, and summarises its columns (see
`domain.absorb`). So N iterations cost N + 1 trips through memory, and the bands run in parallel.
"""

from typing import Any

import numpy as np

from mfif.kernels.backend import Backend
from mfif.kernels.domain import CROSS, DOWN, HEAD, SEGMENT, SUMMARY, TAIL, UP, absorb, squared, step
from mfif.kernels.jit import Array, formula, kernel
from mfif.kernels.simd import LANES, load, prefetch, repeat, splat, store, transpose
from mfif.kernels.threads import parallel

STRIP = SEGMENT * LANES  # A band is held as strips of 16 columns, each contiguous.
BLOCK = LANES * LANES
AHEAD = 2 * LANES  # The processor cannot follow 96 rows at once, so pixels this far on are prefetched.


def smooth(backend: Backend, image: Array, weights: Array, iterations: int, out: Any = None) -> Array:
    """Filter `image`, (N, P, H, W, C), with the (N, 2, H, W) result of `weights.weights`."""
    count, planes, height, width, channels = image.shape
    out = backend.empty(image.shape, image.dtype) if out is None else out
    if channels > 4:  # Every interleaved count compiles anew, so rare ones go as planes.
        planar = np.ascontiguousarray(np.moveaxis(image, 4, 2)).reshape(count, -1, height, width, 1)
        planar = smooth(backend, planar, weights, iterations, planar)
        out[...] = np.moveaxis(planar.reshape(count, planes, channels, height, width), 2, 4)
        return out
    work = out if out.dtype == np.float32 else backend.empty(image.shape)
    bands, padded = -(-height // SEGMENT), -(-width // LANES) * LANES
    summaries = backend.empty((count * planes, bands, SUMMARY, padded * channels))
    for visit in range(iterations + 1):
        arrays = work if visit else image, work if visit < iterations else out, weights, summaries
        settings = (0,) * channels, visit, visit < iterations
        parallel(_visit, count * planes * bands, *arrays, *settings, cost=SEGMENT * width * channels)
        if visit < iterations:
            parallel(_connect, count * planes * padded * channels // LANES, summaries, cost=LANES * bands)
    return out


@kernel
def _connect(summaries: Array, start: int, stop: int) -> None:
    """Replace each band's tail and head by the values that enter it from above and from below."""
    _, bands, _, pitch = summaries.shape
    for item in range(start, stop):
        plane, x = divmod(item * LANES, pitch)
        first = plane * bands * SUMMARY * pitch + x
        left = right = splat(0)
        for band in range(bands):
            at = first + band * SUMMARY * pitch
            tail = load(summaries, at + TAIL * pitch, LANES)
            store(summaries, at + TAIL * pitch, left, LANES)
            left = tail + load(summaries, at + DOWN * pitch, LANES) * left
        for band in range(bands - 1, -1, -1):
            at = first + band * SUMMARY * pitch
            head = load(summaries, at + HEAD * pitch, LANES)
            head += load(summaries, at + CROSS * pitch, LANES) * load(summaries, at + TAIL * pitch, LANES)
            store(summaries, at + HEAD * pitch, right, LANES)
            right = head + load(summaries, at + UP * pitch, LANES) * right


@formula
def _gather_weights(weights: Array, at: int, rows: int, count: int, times: int, tile: Array, to: int) -> None:
    width = weights.shape[3]
    for row in range(rows):
        prefetch(weights, at + row * width + AHEAD)
        store(tile, to + row * LANES, squared(load(weights, at + row * width, count), times), LANES)


@formula
def _finish_columns(
    strip: Array, at: int, links: Array, to: int, above: Any, below: Any, channels: Any, part: int
) -> None:
    for row in range(0, STRIP, LANES):
        above = step(
            load(strip, at + row, LANES), above, repeat(load(links, to + row, LANES), channels, part)
        )
        store(strip, at + row, above, LANES)
    for row in range(STRIP - LANES, -1, -LANES):
        weight = repeat(load(links, to + row + LANES, LANES), channels, part)
        below = step(load(strip, at + row, LANES), below, weight)
        store(strip, at + row, below, LANES)


@formula
def _transpose_strips(strips: Array, at: int, count: int) -> None:
    for block in range(at, at + count * STRIP, BLOCK):
        transpose(strips, block, LANES, strips, block, LANES)


@formula
def _filter_rows(
    band: Array, at: int, links: Array, to: int, carried: Array, channels: Any, forward: bool
) -> None:
    """Run along 16 pixels of transposed strips. `carried` holds each row's last values."""
    for c in range(len(channels)):
        upper, lower = load(carried, 2 * c * LANES, LANES), load(carried, (2 * c + 1) * LANES, LANES)
        for i in range(LANES):
            x = i if forward else LANES - 1 - i
            column, link = x * len(channels) + c, x - 1 if forward else x
            here = at + (column >> 4) * STRIP + (column & 15) * LANES
            there = to + (link >> 4) * STRIP + (link & 15) * LANES
            upper = step(load(band, here, LANES), upper, load(links, there, LANES))
            lower = step(load(band, here + BLOCK, LANES), lower, load(links, there + BLOCK, LANES))
            store(band, here, upper, LANES)
            store(band, here + BLOCK, lower, LANES)
        store(carried, 2 * c * LANES, upper, LANES)
        store(carried, (2 * c + 1) * LANES, lower, LANES)


@formula
def _aligned_zeros(size: int) -> Array:
    """Allocate on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + LANES, np.float32)
    return memory[-np.intp(memory.ctypes.data // 4) % LANES :]


@kernel
def _visit(
    source: Array,
    target: Array,
    weights: Array,
    summaries: Array,
    channels: Any,
    visit: int,
    more: bool,
    start: int,
    stop: int,
) -> None:
    _, planes, height, width, _ = source.shape
    _, bands, _, padded = summaries.shape
    depth, groups = len(channels), -(-width // LANES)
    pitch, tall = width * depth, STRIP + LANES
    band = _aligned_zeros((groups if more else 1) * depth * STRIP)
    across = _aligned_zeros((groups + 1) * STRIP if more else 0)  # The first strip stays zero: the border.
    down = _aligned_zeros((groups if more else 1) * tall)
    carried = _aligned_zeros(depth * SEGMENT)
    for item in range(start, stop):
        plane, top = item // bands, item % bands * SEGMENT
        rows, outside = min(SEGMENT, height - top), int(top == 0)
        first = (plane * height + top) * pitch
        row_weights = (plane // planes * 2 * height + top) * width
        column_weights = row_weights + (height - 1 + outside) * width
        if outside or rows < SEGMENT:  # Rows past the image must not keep an earlier band's weights.
            down[:] = 0
        for group in range(groups):
            x = group * LANES
            at, to = (group * depth * STRIP, group * tall) if more else (0, 0)
            links = rows + 1 - outside
            _gather_weights(weights, column_weights + x, links, width - x, max(visit - 1, 0), down, to + outside * LANES)  # fmt: skip
            for part in range(depth):
                column, strip = x * depth + part * LANES, at + part * STRIP
                for row in range(rows):
                    prefetch(source, first + row * pitch + column + AHEAD * depth)
                    store(band, strip + row * LANES, load(source, first + row * pitch + column, pitch - column), LANES)  # fmt: skip
                if visit:
                    above = load(summaries, (item * SUMMARY + TAIL) * padded + column, LANES)
                    below = load(summaries, (item * SUMMARY + HEAD) * padded + column, LANES)
                    _finish_columns(band, strip, down, to, above, below, channels, part)
                if not more:
                    for row in range(rows):
                        store(target, first + row * pitch + column, load(band, strip + row * LANES, LANES), pitch - column)  # fmt: skip
            if more:
                _gather_weights(weights, row_weights + x, rows, width - x, visit, across, (group + 1) * STRIP)
                _transpose_strips(across, (group + 1) * STRIP, 1)
                _transpose_strips(band, at, depth)
                _filter_rows(band, at, across, (group + 1) * STRIP, carried, channels, True)
        if not more:
            continue
        for group in range(groups - 1, -1, -1):
            at, to = group * depth * STRIP, group * tall
            _filter_rows(band, at, across, (group + 1) * STRIP, carried, channels, False)
            _transpose_strips(band, at, depth)
            for row in range(to, to + tall, LANES):
                store(down, row, squared(load(down, row, LANES), min(visit, 1)), LANES)
            for part in range(depth):
                column, strip = (group * depth + part) * LANES, at + part * STRIP
                summary = splat(0), splat(0), splat(1), splat(0), splat(1)
                after = repeat(load(down, to, LANES), channels, part)
                for row in range(rows):
                    value = load(band, strip + row * LANES, LANES)
                    prefetch(target, first + row * pitch + column - AHEAD * depth)
                    store(target, first + row * pitch + column, value, pitch - column)
                    before, after = after, repeat(load(down, to + (row + 1) * LANES, LANES), channels, part)
                    summary = absorb(summary, value, before, after)
                for slot in range(SUMMARY):
                    store(summaries, (item * SUMMARY + slot) * padded + column, summary[slot], LANES)
