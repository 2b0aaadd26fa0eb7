"""The recursive filter on the GPU.

A block takes a 32×32 tile through shared memory, so access is coalesced along rows and columns alike. One
visit finishes the pass along one axis and summarises the other (see `formulas.absorb`), and a short scan then
connects the tiles. A 4K image gives 780,000 threads.
"""

import functools
from collections.abc import Callable

import numpy as np

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, device_function, gpu_kernel, rounded
from mfif.kernels.domain_transform.formulas import (
    CROSS,
    DOWN,
    HEAD,
    ONE,
    SEGMENT,
    SUMMARY,
    TAIL,
    UP,
    ZERO,
    Summary,
    absorb,
    squared,
    step,
)
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.jit import uint32

PITCH = SEGMENT + 1  # Rows of 33 pixels keep a column's values in different banks of shared memory.
LINKS = SEGMENT * PITCH
BATCH = 16


def smooth(
    gpu: Gpu, image: DeviceArray, weights: DeviceArray, iterations: int, out: DeviceArray | None = None
) -> DeviceArray:
    """See `mfif.kernels.domain_transform.recursive.smooth`."""
    count, planes, height, width, channels = image.shape
    out = gpu.empty(image.shape, image.dtype) if out is None else out
    work = out if out.dtype == np.float32 else gpu.empty(image.shape)
    depth = min(channels, 4)
    layers, threads = count * planes * -(-channels // depth), (SEGMENT * depth,)
    tiles = -(-width // SEGMENT), -(-height // SEGMENT)
    summaries = gpu.empty((2, layers, tiles[0] * tiles[1], SUMMARY, SEGMENT * depth))
    last = 2 * iterations
    for visit in range(last + 1):
        source, target = image if visit < 2 else work, out if visit == last else work
        axis, settings = visit % 2, (visit, last, gpu.top(target))
        visitor = visit_kernel(depth, 1 - axis)
        gpu.launch(visitor, (*tiles, layers), threads, source, target, weights, summaries, *settings)
        if visit < last:
            gpu.launch(_connect, (tiles[1 - axis], layers), threads, summaries, axis, tiles[axis])
    return out


@gpu_kernel
def _connect(summaries: DeviceArray, axis: int, length: int) -> None:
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
def _line(axis: int, lane: int, c: int, depth: int) -> tuple[int, int, int, int]:
    """Return the start and stride of this thread's row (axis 0) or column in the tile, and in its links."""
    if axis == 0:
        return lane * PITCH * depth + c, depth, lane * PITCH, 1
    return lane * depth + c, PITCH * depth, lane, PITCH


@device_function
def _first_link(weights: DeviceArray, axis: int, top: int, left: int, lane: int) -> float:
    """Return the weight between this thread's line and the tile before."""
    y, x = (top + lane, left - 1) if axis == 0 else (top - 1, left + lane)
    weight = weights[_within(max(y, 0), weights.shape[0]), _within(max(x, 0), weights.shape[1])]
    return weight if min(y, x) >= 0 else ZERO


@device_function
def _within(index: int, length: int) -> int:
    # Reading a repeated edge needs no branch, so all of a thread's reads are in flight at once. Weights
    # are zero at the edge, which keeps those values out. Unsigned indices are not checked for wrapping.
    return uint32(min(uint32(index), uint32(length - 1)))


@device_function
def _finish(
    tile: DeviceArray, links: DeviceArray, line: tuple[int, ...], link: float, left: float, right: float
) -> None:
    at, stride, to, skip = line
    values = cuda.local.array(SEGMENT, np.float32)
    for i in range(SEGMENT):
        left = step(tile[np.uint32(at + i * stride)], left, link)
        values[i], link = left, links[np.uint32(to + i * skip)]
    for k in range(SEGMENT):
        i = SEGMENT - 1 - k
        right = step(values[i], right, links[np.uint32(to + i * skip)])
        tile[np.uint32(at + i * stride)] = right


@device_function
def _summarise(tile: DeviceArray, links: DeviceArray, line: tuple[int, ...], after: float) -> Summary:
    at, stride, to, skip = line
    summary = ZERO, ZERO, ONE, ZERO, ONE
    for i in range(SEGMENT):
        before, after = after, links[np.uint32(to + i * skip)]
        summary = absorb(summary, tile[np.uint32(at + i * stride)], before, after)
    return summary


@functools.cache
def visit_kernel(depth: int, old: int) -> Callable[..., None]:
    """Return the kernel that finishes axis `old` (0 for rows) in tiles of `depth` interleaved channels."""
    new, pitch, size, turns = 1 - old, PITCH * depth, LINKS * depth, -(-SEGMENT // depth)

    @gpu_kernel
    def _visit(
        source: DeviceArray,
        target: DeviceArray,
        weights: DeviceArray,
        summaries: DeviceArray,
        visit: int,
        last: int,
        limit: float,
    ) -> None:
        tile = cuda.shared.array(size, np.float32)
        old_links = cuda.shared.array(LINKS, np.float32)
        new_links = cuda.shared.array(LINKS, np.float32)
        _, planes, height, width, channels = source.shape
        t, column, row, layer = cuda.threadIdx.x, cuda.blockIdx.x, cuda.blockIdx.y, cuda.blockIdx.z
        top, left = row * SEGMENT, column * SEGMENT
        if left >= width:
            return
        groups = (channels + depth - 1) // depth
        n, plane = layer // groups // planes, layer // groups % planes
        lane, c = t // depth, t % depth
        x, channel = left + lane, layer % groups * depth + c
        # Tiles are numbered along the axis that is being filtered.
        numbers = row * ((width + SEGMENT - 1) // SEGMENT) + column, column * cuda.gridDim.y + row

        values = cuda.local.array(SEGMENT, np.float32)
        olds, news = cuda.local.array(turns, np.float32), cuda.local.array(turns, np.float32)
        pixels = source[n, plane, :, _within(x, width), _within(channel, channels)]
        for i in range(SEGMENT):
            values[i] = pixels[_within(top + i, height)]
        warp, spot = t // SEGMENT, t % SEGMENT
        patch = weights[n, :, :, _within(left + spot, width)]
        for i in range(turns):
            y = _within(top + i * depth + warp, height)
            olds[i], news[i] = patch[old, y], patch[new, y]
        old_link = _first_link(weights[n, old], old, top, left, lane)
        new_link = _first_link(weights[n, new], new, top, left, lane)
        entering = summaries[old, layer, numbers[old]]
        before, after = entering[TAIL, t], entering[HEAD, t]

        for _ in range((visit - 1) // 2):
            for i in range(turns):
                olds[i] = squared(olds[i], 1)
        for _ in range(visit // 2):
            for i in range(turns):
                news[i] = squared(news[i], 1)
        for i in range(turns):
            if i * depth + warp < SEGMENT:
                at = np.uint32((i * depth + warp) * PITCH + spot)
                old_links[at], new_links[at] = olds[i], news[i]
        for i in range(SEGMENT):
            tile[np.uint32(i * pitch + t)] = values[i]
        cuda.syncthreads()

        if visit > 0:
            old_link = squared(old_link, (visit - 1) // 2)
            _finish(tile, old_links, _line(old, lane, c, depth), old_link, before, after)
            cuda.syncthreads()
            rows = height - top if x < width and channel < channels else 0
            results = target[n, plane, :, x if rows else 0, channel if rows else 0]
            for i in range(SEGMENT):
                value = rounded(tile[np.uint32(i * pitch + t)], limit)
                if i < rows:
                    results[np.uint32(top + i)] = value
        if visit < last:
            summary = _summarise(tile, new_links, _line(new, lane, c, depth), squared(new_link, visit // 2))
            leaving = summaries[new, layer, numbers[new]]
            leaving[TAIL, t], leaving[HEAD, t], leaving[DOWN, t], leaving[CROSS, t], leaving[UP, t] = summary

    return _visit
