"""Frames reduced for measuring, and warped once along a mesh with their exposure matched.

The warp is separable: between two nodes of the mesh an output row is a straight line through the source, so
the source's columns are first interpolated where that line crosses them, and those values then along the
line. In either pass the taps of neighbouring values are neighbours too, over long runs, so vectors load them
without a gather.
"""

import math
from typing import NamedTuple

import numpy as np

from mfif.kernels.runtime.arrays import Array, DeviceArray
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import Value, float32, formula, lean_kernel, uint32
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.vectors import LANES, load, splat, store, where_less

SHARP, EXACT = float32(0.2), float32(1 / 12)
"""Kernels: one that keeps as much detail as Lanczos-3, and Keys's, which moves smooth images most exactly."""
HALF, TWO = float32(0.5), float32(2)
LEAST_STEP, MOST_STEP = 0.25, 4.0
"""How many source columns an output column may span. The limits only keep the buffers in bounds."""


class Mesh(NamedTuple):
    """Values at the nodes of a grid that starts at an image's first pixel, and reaches beyond its last."""

    nodes: Array
    """(rows, columns, ...). Between them the values are bilinear."""
    down: int
    across: int
    """The pixels from one node to the next."""


@formula
def interpolate(
    t: Value, sharpness: float, a: Value, b: Value, c: Value, d: Value, e: Value, f: Value
) -> Value:
    """Return the value `t` of the way from `c` to `d`, on a cubic that keeps constants and ramps exact."""
    near = HALF + TWO * sharpness
    start, end = near * (d - b) - sharpness * (e - a), near * (e - c) - sharpness * (f - b)
    cubic = start + end - TWO * (d - c)
    return c + t * (start + t * (d - c - start - cubic + t * cubic))


@formula
def lerp(t: float, start: float, end: float) -> float:
    """Return the value `t` of the way from `start` to `end`."""
    return start + t * (end - start)


@formula
def _straight_line(
    u: float, v: float, next_u: float, next_v: float, across: int
) -> tuple[float, float, float]:
    """Return the source columns per output column from node to node, and the line's slope and intercept."""
    step = min(max((next_u - u) / across, LEAST_STEP), MOST_STEP)
    slope = (next_v - v) / (step * across)
    return step, slope, v - slope * u


@formula
def eased(opacity: float) -> float:
    """Return a weight that rises from 0 to 1 with `opacity`, without a kink at either end."""
    t = min(max(opacity, float32(0)), float32(1))
    return t * t * (float32(3) - TWO * t)


@has_cuda_form
def block_means(backend: Backend, image: DeviceArray, factor: int, scale: float) -> Array:
    """Return the means of ``scale * image`` over square blocks, and those of its signed squares.

    The result is on the host, and has shape (2, C, H // factor, W // factor).
    """
    height, width, channels = image.shape
    out = np.empty((2, channels, height // factor, width // factor), np.float32)

    def band(start: int, stop: int) -> None:
        sums = np.zeros((2, width * channels + LANES), np.float32)
        _block_means(image, factor, float32(scale), sums, out, start, stop)

    parallel(band, out.shape[2], cost=factor * width * channels / 10)
    return out


def neutral_tone(channels: int) -> Array:
    """Return the `tone` for `warp` that changes nothing."""
    return np.array([[1], [0], [np.inf]], np.float32).repeat(channels, axis=1)


@has_cuda_form
def warp(
    backend: Backend,
    image: DeviceArray,
    mesh: Mesh,
    tone: Array,
    reference: DeviceArray,
    sharpness: float = SHARP,
) -> DeviceArray:
    """Return `image` sampled at the (x, y) of `mesh`, repeating its edges, in the shape of `reference`.

    The rows of `tone` give each channel's gain, its offset, and the level above which the result counts as
    clipped. There the true value can only be brighter, so `reference` takes over where it is.
    """
    out = np.empty_like(reference)
    height, width, channels = out.shape
    # Runs begin on a pixel, so these rows serve them all: a value's pixel number, then `tone` repeated.
    table = np.empty((4, int(MOST_STEP * mesh.across) + 9 + LANES, channels), np.float32)
    table[0], table[1:] = np.arange(table.shape[1], dtype=np.float32)[:, None], tone[:, None]
    clips = bool(tone[2].min() < np.inf)

    def band(start: int, stop: int) -> None:
        line = np.zeros(table[0].size, np.float32)
        _warp(image, *mesh, sharpness, table, clips, reference, line, out, start, stop)

    parallel(band, height, cost=width * channels)
    return out


@has_cuda_form
def fade(
    backend: Backend, image: DeviceArray, opacity: Mesh, reference: DeviceArray, kept: Array
) -> DeviceArray:
    """Fade `image` into `reference` as float32 `opacity` falls from 1 to 0. Return where it is above 0.

    The channels that the boolean `kept` marks stay as they are.
    """
    valid = np.ones(image.shape[:2], bool)
    _fade(image, *opacity, reference, kept, float32(0.5 * (image.dtype.kind == "u")), valid)
    return valid


@lean_kernel
def _block_means(
    image: Array, factor: int, scale: float, sums: Array, out: Array, start: int, stop: int
) -> None:
    _, width, channels = image.shape
    length = width * channels
    for y in range(start, stop):
        for i in range(0, length, LANES):
            plain, squared = splat(0), splat(0)
            for row in range(y * factor, (y + 1) * factor):
                value = load(image, row * length + i, length - i) * scale
                plain += value
                squared += value * abs(value)
            store(sums, i, plain, LANES)
            store(sums, length + LANES + i, squared, LANES)
        # Each lane gathers the pixels to its right, of which only those that begin a block are kept.
        for i in range(0, sums.size, LANES):
            total = splat(0)
            for at in range(i, min(i + factor * channels, sums.size), channels):
                total += load(sums, at, sums.size - at)
            store(sums, i, total * (1 / factor**2), sums.size - i)
        for power in range(2):
            for channel in range(channels):
                for x in range(out.shape[3]):
                    out[power, channel, y, x] = sums[power, uint32(x * factor * channels + channel)]


@formula
def _run(position: float, step: float, limit: int) -> int:
    """Count the pixels, `limit` at most, for which ``position + i * step`` keeps its whole part."""
    room = position - math.floor(position) if step < 0 else math.floor(position) + 1 - position
    return int(min(room / max(abs(step), 1e-12) + 1, limit))


@lean_kernel
def _warp(
    image: Array,
    nodes: Array,
    down: int,
    across: int,
    sharpness: float,
    table: Array,
    clips: bool,
    reference: Array,
    line: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    height, width, channels = image.shape
    length, size, columns = width * channels, line.size, out.shape[1]
    cells = -(-columns // across)
    for piece in range(start * cells, stop * cells):
        y, cell = piece // cells, piece % cells
        begin, above, t = cell * across, y // down, y % down / down
        span = min(across, columns - begin)
        origin = lerp(t, nodes[above, cell, 0], nodes[above + 1, cell, 0])
        step, slope, intercept = _straight_line(
            origin,
            lerp(t, nodes[above, cell, 1], nodes[above + 1, cell, 1]),
            lerp(t, nodes[above, cell + 1, 0], nodes[above + 1, cell + 1, 0]),
            lerp(t, nodes[above, cell + 1, 1], nodes[above + 1, cell + 1, 1]),
            across,
        )
        # `line` starts at source column `first`. Far beyond an edge, it is moved up to touch the frame.
        count = int(step * span) + 8
        origin = min(max(origin, 4.0 - count), width + 1.0)
        first = math.floor(origin) - 2
        left, right = max(first, 0), min(first + count, width)
        x = left
        while x < right:
            position = intercept + slope * x
            row, run = math.floor(position), _run(position, slope, right - x)
            at = x * channels
            r0 = min(max(row - 2, 0), height - 1) * length + at
            r1 = min(max(row - 1, 0), height - 1) * length + at
            r2 = min(max(row, 0), height - 1) * length + at
            r3 = min(max(row + 1, 0), height - 1) * length + at
            r4 = min(max(row + 2, 0), height - 1) * length + at
            r5 = min(max(row + 3, 0), height - 1) * length + at
            for i in range(0, run * channels, LANES):
                n = length - at - i
                value = interpolate(
                    load(table, i, LANES) * slope + (position - row),
                    sharpness,
                    load(image, r0 + i, n),
                    load(image, r1 + i, n),
                    load(image, r2 + i, n),
                    load(image, r3 + i, n),
                    load(image, r4 + i, n),
                    load(image, r5 + i, n),
                )
                store(line, (x - first) * channels + i, value, LANES)
            x += run
        for i in range((left - first) * channels - 1, -1, -1):
            line[i] = line[i + channels]
        for i in range((right - first) * channels, count * channels):
            line[i] = line[i - channels]

        x = 0
        while x < span:
            position = origin + step * x
            column, run = math.floor(position), _run(position, step - 1, span - x)
            at = (column - 2 - first) * channels
            for i in range(0, run * channels, LANES):
                value = interpolate(
                    load(table, i, LANES) * (step - 1) + (position - column),
                    sharpness,
                    load(line, at + i, LANES),
                    load(line, at + i + channels, LANES),
                    load(line, at + i + 2 * channels, LANES),
                    load(line, at + i + 3 * channels, LANES),
                    load(line, at + i + 4 * channels, LANES),
                    load(line, at + i + 5 * channels, LANES),
                )
                n = (columns - begin - x) * channels - i
                to = (y + 1) * columns * channels - n
                value = value * load(table, size + i, LANES) + load(table, 2 * size + i, LANES)
                if clips:
                    brighter = max(value, load(reference, to, n))
                    value = where_less(value, load(table, 3 * size + i, LANES), value, brighter)
                store(out, to, value, n)
            x += run


@lean_kernel
def _fade(
    image: Array,
    nodes: Array,
    down: int,
    across: int,
    reference: Array,
    kept: Array,
    rounding: float,
    valid: Array,
) -> None:
    height, width, channels = image.shape
    for i in range(-(-height // down)):
        for j in range(-(-width // across)):
            a, b, c, d = nodes[i, j], nodes[i, j + 1], nodes[i + 1, j], nodes[i + 1, j + 1]
            if min(a, b, c, d) >= 1:
                continue
            for y in range(uint32(i * down), uint32(min((i + 1) * down, height))):
                t = float32((y - i * down) / down)
                left, right = lerp(t, a, c), lerp(t, b, d)
                for x in range(uint32(j * across), uint32(min((j + 1) * across, width))):
                    weight = eased(lerp(float32((x - j * across) / across), left, right))
                    if weight == 0:
                        valid[y, x] = False
                        for k in range(uint32(channels)):
                            image[y, x, k] = image[y, x, k] if kept[k] else reference[y, x, k]
                    elif weight < 1:
                        for k in range(uint32(channels)):
                            mixed = lerp(weight, float32(reference[y, x, k]), float32(image[y, x, k]))
                            if not kept[k]:
                                image[y, x, k] = mixed + rounding
