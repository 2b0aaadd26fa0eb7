"""The recursive filter on the GPU.

A block takes a 32×32 tile through shared memory, so access is coalesced along rows and columns alike. One
visit finishes the pass along one axis and summarises the other (see `domain.absorb`), and a short scan then
connects the tiles. A 4K image gives 780,000 threads.
"""

import functools
from typing import Any

import numpy as np

from mfif.kernels.cuda.backend import Gpu
from mfif.kernels.cuda.jit import cuda, device_function, gpu_kernel, rounded
from mfif.kernels.domain import (
    CROSS,
    DOWN,
    HEAD,
    ONE,
    SEGMENT,
    SUMMARY,
    TAIL,
    UP,
    ZERO,
    absorb,
    squared,
    step,
)

PATCH = SEGMENT + 1  # A tile's weights, with those that link it to the tiles above and on the left
PATCH_SIZE = PATCH * PATCH
BATCH = 8


def smooth(gpu: Gpu, image: Any, weights: Any, iterations: int, out: Any = None) -> Any:
    """See `mfif.kernels.recursive.smooth`."""
    count, planes, height, width, channels = image.shape
    out = gpu.empty(image.shape, image.dtype) if out is None else out
    work = out if out.dtype == np.float32 else gpu.empty(image.shape)
    depth = min(channels, 4)
    layers, threads = count * planes * -(-channels // depth), (SEGMENT * depth,)
    tiles = -(-width // SEGMENT), -(-height // SEGMENT)
    summaries = gpu.empty((2, layers, tiles[0] * tiles[1], SUMMARY, SEGMENT * depth))
    visitor, last = visit_kernel(depth), 2 * iterations
    for visit in range(last + 1):
        source, target = image if visit < 2 else work, out if visit == last else work
        settings = visit, last, gpu.top(target)
        gpu.launch(visitor, (*tiles, layers), threads, source, target, weights, summaries, *settings)
        if visit < last:
            axis = visit % 2
            gpu.launch(_connect, (tiles[1 - axis], layers), threads, summaries, axis, tiles[axis])
    return out


@gpu_kernel
def _connect(summaries: Any, axis: int, length: int) -> None:
    """Replace each tile's tail and head by the values that enter it from both ends of its lines."""
    first, t = cuda.blockIdx.x * length, cuda.threadIdx.x
    if first >= summaries.shape[2]:
        return
    line = summaries[axis, cuda.blockIdx.y]
    # Reading a batch before writing any of it lets the reads overlap.
    offsets, gains = cuda.local.array(BATCH, np.float32), cuda.local.array(BATCH, np.float32)
    left = right = ZERO
    for start in range(0, length, BATCH):
        for i in range(BATCH):
            tile = first + min(start + i, length - 1)
            offsets[i], gains[i] = line[tile, TAIL, t], line[tile, DOWN, t]
        for i in range(BATCH):
            if start + i < length:
                line[first + start + i, TAIL, t] = left
                left = offsets[i] + gains[i] * left
    for start in range(length - 1, -1, -BATCH):
        for i in range(BATCH):
            tile = first + max(start - i, 0)
            offsets[i] = line[tile, HEAD, t] + line[tile, CROSS, t] * line[tile, TAIL, t]
            gains[i] = line[tile, UP, t]
        for i in range(BATCH):
            if start - i >= 0:
                line[first + start - i, HEAD, t] = right
                right = offsets[i] + gains[i] * right


@device_function
def _load_links(weights: Any, top: int, left: int, times: int, links: Any, threads: int) -> None:
    height, width = weights.shape
    for turn in range(-(-PATCH_SIZE // threads)):
        k = np.uint32(turn * threads + cuda.threadIdx.x)
        row = k // np.uint32(PATCH)
        y, x = top - 1 + np.int64(row), left - 1 + np.int64(k) - np.int64(row) * PATCH
        weight = weights[y, x] if 0 <= y < height and 0 <= x < width else ZERO
        if k < PATCH_SIZE:
            links[k] = weight
    for _ in range(times):
        for k in range(cuda.threadIdx.x, PATCH_SIZE, threads):
            links[k] = squared(links[k], 1)


@device_function
def _line(axis: int, lane: int, c: int, depth: int) -> Any:
    """Return the start and stride of this thread's row (axis 0) or column in the tile, and in its links."""
    if axis == 0:
        return lane * PATCH * depth + c, depth, (lane + 1) * PATCH, 1
    return lane * depth + c, PATCH * depth, lane + 1, PATCH


@device_function
def _finish(tile: Any, links: Any, line: Any, left: float, right: float) -> None:
    at, stride, to, skip = line
    values = cuda.local.array(SEGMENT, np.float32)
    for i in range(SEGMENT):
        left = step(tile[np.uint32(at + i * stride)], left, links[np.uint32(to + i * skip)])
        values[i] = left
    for k in range(SEGMENT):
        i = SEGMENT - 1 - k
        right = step(values[i], right, links[np.uint32(to + (i + 1) * skip)])
        tile[np.uint32(at + i * stride)] = right


@device_function
def _summarise(tile: Any, links: Any, line: Any) -> Any:
    at, stride, to, skip = line
    summary, after = (ZERO, ZERO, ONE, ZERO, ONE), links[np.uint32(to)]
    for i in range(SEGMENT):
        before, after = after, links[np.uint32(to + (i + 1) * skip)]
        summary = absorb(summary, tile[np.uint32(at + i * stride)], before, after)
    return summary


@functools.cache
def visit_kernel(depth: int) -> Any:
    """Return the kernel for tiles of `depth` interleaved channels."""
    # Rows of 33 pixels keep a column's values in different banks.
    threads, pitch, size = SEGMENT * depth, PATCH * depth, SEGMENT * PATCH * depth

    @gpu_kernel
    def _visit(
        source: Any, target: Any, weights: Any, summaries: Any, visit: int, last: int, limit: float
    ) -> None:
        tile = cuda.shared.array(size, np.float32)
        old_links = cuda.shared.array(PATCH_SIZE, np.float32)
        new_links = cuda.shared.array(PATCH_SIZE, np.float32)
        _, planes, height, width, channels = source.shape
        t, column, row, layer = cuda.threadIdx.x, cuda.blockIdx.x, cuda.blockIdx.y, cuda.blockIdx.z
        top, left = row * SEGMENT, column * SEGMENT
        if left >= width:
            return
        groups = (channels + depth - 1) // depth
        n, plane = layer // groups // planes, layer // groups % planes
        lane, c = t // depth, t % depth
        x, channel = left + lane, layer % groups * depth + c
        rows = min(SEGMENT, height - top) if x < width and channel < channels else 0
        # Tiles are numbered along the axis that is being filtered.
        numbers = row * ((width + SEGMENT - 1) // SEGMENT) + column, column * cuda.gridDim.y + row
        new, old = visit % 2, 1 - visit % 2

        for i in range(SEGMENT):
            tile[i * pitch + t] = np.float32(source[n, plane, top + i, x, channel]) if i < rows else ZERO
        if visit > 0:
            _load_links(weights[n, old], top, left, (visit - 1) // 2, old_links, threads)
        if visit < last:
            _load_links(weights[n, new], top, left, visit // 2, new_links, threads)
        cuda.syncthreads()
        if visit > 0:
            entering = summaries[old, layer, numbers[old]]
            _finish(tile, old_links, _line(old, lane, c, depth), entering[TAIL, t], entering[HEAD, t])
            cuda.syncthreads()
            for i in range(SEGMENT):
                if i < rows:
                    target[n, plane, top + i, x, channel] = rounded(tile[i * pitch + t], limit)
        if visit < last:
            summary = _summarise(tile, new_links, _line(new, lane, c, depth))
            leaving = summaries[new, layer, numbers[new]]
            leaving[TAIL, t], leaving[HEAD, t], leaving[DOWN, t], leaving[CROSS, t], leaving[UP, t] = summary

    return _visit
