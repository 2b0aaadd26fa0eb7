"""Frames reduced for measuring, and warped once by a similarity with their exposure matched.

The warp is separable: an output row is a straight line through the source, so the source's columns are
first interpolated where that line crosses them, and those values then along the line. In either pass the
taps of neighbouring values are neighbours too, over long runs, so vectors load them without a gather.
"""

import math
from typing import Any

import numpy as np

from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import Array, float32, formula, kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.vectors import LANES, load, splat, store, where_less

SHARP, EXACT = float32(0.2), float32(1 / 12)
"""Kernels: one that keeps as much detail as Lanczos-3, and Keys's, which moves smooth images most exactly."""
HALF, TWO = float32(0.5), float32(2)


@formula
def interpolate(t: Any, sharpness: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    """Return the value `t` of the way from `c` to `d`, on a cubic that keeps constants and ramps exact."""
    near = HALF + TWO * sharpness
    start, end = near * (d - b) - sharpness * (e - a), near * (e - c) - sharpness * (f - b)
    cubic = start + end - TWO * (d - c)
    return c + t * (start + t * (d - c - start - cubic + t * cubic))


def two_passes(matrix: Array) -> Array:
    """Split a warp into the source column of (x, y, 1), and the source row of (that column, y, 1)."""
    slope = matrix[1, 0] / matrix[0, 0]
    return np.array([matrix[0], [slope, *(matrix[1, 1:] - slope * matrix[0, 1:])]])


@has_cuda_form
def block_means(backend: Backend, image: Array, factor: int, scale: float) -> Array:
    """Return the means of ``scale * image`` over square blocks, and those of its signed squares.

    The result is on the host, and has shape (2, C, H // factor, W // factor).
    """
    height, width, channels = image.shape
    out = np.empty((2, channels, height // factor, width // factor), np.float32)
    parallel(
        _block_means, out.shape[2], image, factor, float32(scale), out, cost=factor * width * channels / 10
    )
    return out


def neutral_tone(channels: int) -> Array:
    """Return the `tone` for `warp` that changes nothing."""
    return np.array([[1], [0], [np.inf]], np.float32).repeat(channels, axis=1)


@has_cuda_form
def warp(
    backend: Backend,
    image: Array,
    matrix: Array,
    tone: Array,
    reference: Array,
    sharpness: float = SHARP,
) -> Array:
    """Return `image` sampled at ``matrix @ (x, y, 1)``, repeating its edges.

    The rows of `tone` give each channel's gain, its offset, and the level above which the result counts as
    clipped. There the true value can only be brighter, so `reference` takes over where it is.
    """
    out = np.empty_like(image)
    height, width, channels = image.shape
    parallel(_warp, height, image, two_passes(matrix), sharpness, tone, reference, out, cost=width * channels)
    return out


@has_cuda_form
def fill(backend: Backend, image: Array, cover: Array, reference: Array) -> None:
    """Replace what lies outside each row's columns ``cover[y, 0]:cover[y, 1]`` by `reference`."""
    for row, other, (start, stop) in zip(image, reference, cover, strict=True):
        row[:start], row[stop:] = other[:start], other[stop:]


@kernel
def _block_means(image: Array, factor: int, scale: float, out: Array, start: int, stop: int) -> None:
    _, width, channels = image.shape
    length = width * channels
    sums = np.zeros((2, length + LANES), np.float32)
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
                source, target = sums[power], out[power, channel, y]
                for x in range(target.size):
                    target[x] = source[np.uintp(x * factor * channels + channel)]


@formula
def _run(position: float, step: float, limit: int) -> int:
    """Count the pixels, `limit` at most, for which ``position + i * step`` keeps its whole part."""
    room = position - math.floor(position) if step < 0 else math.floor(position) + 1 - position
    return int(min(room / max(abs(step), 1e-12) + 1, limit))


@kernel
def _warp(
    image: Array,
    passes: Array,
    sharpness: float,
    tone: Array,
    reference: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    height, width, channels = image.shape
    length = width * channels
    step, slope = passes[0, 0], passes[1, 0]
    line = np.zeros((int(step * width) + 9) * channels + LANES, np.float32)
    # Runs begin on a pixel, so these rows serve them all: a value's pixel number, then `tone` repeated.
    size = max(line.size, length + LANES)
    table = np.empty((4, size), np.float32)
    for x in range(-(-size // channels)):
        for channel in range(min(channels, size - x * channels)):
            table[0, x * channels + channel] = x
            for k in range(3):
                table[k + 1, x * channels + channel] = tone[k, channel]
    clips = False
    for channel in range(channels):
        clips |= tone[2, channel] < np.inf

    for y in range(start, stop):
        origin, intercept = passes[0, 1] * y + passes[0, 2], passes[1, 1] * y + passes[1, 2]
        # `line` starts at source column `first`. Far beyond an edge, it is moved up to touch the frame.
        count = int(step * width) + 8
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
        while x < width:
            position = origin + step * x
            column, run = math.floor(position), _run(position, step - 1, width - x)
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
                to, n = y * length + x * channels + i, length - x * channels - i
                value = value * load(table, size + i, LANES) + load(table, 2 * size + i, LANES)
                if clips:
                    brighter = max(value, load(reference, to, n))
                    value = where_less(value, load(table, 3 * size + i, LANES), value, brighter)
                store(out, to, value, n)
            x += run
