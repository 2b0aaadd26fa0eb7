"""Between rows of interleaved images of any dtype and the float32 rows that the filters compute on.

Images enter kernels as `raw` bytes, so a filter compiles once for all dtypes and channel counts.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import formula, inner_kernel, lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.cross_lane import deinterleave, interleave, registers
from mfif.kernels.simd.vectors import LANES, Vector, load, load_as, store, store_as


def raw(image: Array) -> Array:
    """View a contiguous (H, W) or (H, W, C) image as (H, W, C, itemsize) bytes."""
    return image.reshape(*image.shape[:2], -1, 1).view(np.uint8)


def row_pitch(length: int) -> int:
    """Round up to an odd number of vectors: rows that far apart do not compete for the same cache sets."""
    return (-(-length // LANES) | 1) * LANES


def cache_aligned(
    shape: tuple[int, ...], dtype: DTypeLike = np.float32, make: Callable[[int, DTypeLike], Array] = np.zeros
) -> Array:
    """Return an array that starts on a cache line. A vector that is read at its very end stays in memory."""
    size = math.prod(shape)
    memory = make(size + 2 * LANES, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)


def to_planes(image: Array) -> Array:
    """Return an (H, W, C) image as (C, H, W) float32."""
    height, width, channels = image.shape
    planes = np.empty((channels, height, width), np.float32)
    read_rows(image, planes, 0, width, height * width)
    return planes


def from_planes(planes: Array, like: Array) -> Array:
    """Return (C, H, W) float32 planes with the shape and dtype of `like`."""
    return written_rows(like, planes, planes.shape[2], planes[0].size)


def read_rows(image: Array, planes: Array, at: int, stride: int, step: int) -> None:
    """Copy an (H, W, C) image to ``planes.flat[at + y*stride + channel*step + x]``."""
    parallel(_read_rows, len(image), raw(image), planes, at, stride, step, cost=image[0].size / 4)


def written_rows(like: Array, planes: Array, stride: int, step: int) -> Array:
    """Return a new image with the shape and dtype of `like`, by the reverse of `read_rows`."""
    out = np.empty_like(like)
    parallel(_write_rows, len(out), raw(out), planes, stride, step, cost=out[0].size / 4)
    return out


@formula
def mirror(index: int, size: int) -> int:
    """Reflect any index into ``range(size)`` as in ``b a | a b c | c b``."""
    if 0 <= index < size:
        return index
    folded = index % (2 * size)
    return min(folded, 2 * size - 1 - folded)


@inner_kernel
def load_raw(image: Array, index: int, count: int) -> Vector:
    """Do as `load` on a `raw` image. `index` counts values, not bytes."""
    if image.shape[3] == 1:
        return load(image, index, count)
    if image.shape[3] == 2:
        return load_as(image, np.uint16, index, count)
    if image.shape[3] == 4:
        return load_as(image, np.float32, index, count)
    return load_as(image, np.float64, index, count)


@inner_kernel
def store_raw(image: Array, index: int, value: Vector, count: int) -> None:
    """Do as `store` on a `raw` image."""
    if image.shape[3] == 1:
        store(image, index, value, count)
    elif image.shape[3] == 2:
        store_as(image, np.uint16, index, value, count)
    elif image.shape[3] == 4:
        store_as(image, np.float32, index, value, count)
    else:
        store_as(image, np.float64, index, value, count)


@lean_kernel
def read_row(image: Array, y: int, x: int, count: int, planes: Array, at: int, step: int) -> None:
    """Copy `count` pixels of a `raw` image, from (y, x) on, to ``planes.flat[at + channel*step:]``."""
    channels = image.shape[2]
    first, rgb, parts = (y * image.shape[1] + x) * channels, registers(), registers()
    done = count - count % LANES if channels == 3 else 0
    for i in range(0, done, LANES):  # Written out, this is a third faster than the general loop.
        rgb[0] = load_raw(image, first + 3 * i, LANES)
        rgb[1] = load_raw(image, first + 3 * i + LANES, LANES)
        rgb[2] = load_raw(image, first + 3 * i + 2 * LANES, LANES)
        deinterleave(rgb, 3)
        for c in range(3):
            store(planes, at + i + c * step, rgb[c], LANES)
    if 1 < channels <= 4:
        for i in range(done, count, LANES):
            for c in range(channels):
                offset = i * channels + c * LANES
                parts[c] = load_raw(image, first + offset, count * channels - offset)
            deinterleave(parts, channels)
            for c in range(channels):
                store(planes, at + i + c * step, parts[c], count - i)
        return
    run = LANES if channels == 1 else 1
    for c in range(channels):
        for i in range(0, count, run):
            n = min(run, count - i)
            store(planes, at + i + c * step, load_raw(image, first + i * channels + c, n), n)


@lean_kernel
def write_row(image: Array, y: int, x: int, count: int, planes: Array, at: int, step: int) -> None:
    """Do the reverse of `read_row`, rounding and clipping for an integer image."""
    channels = image.shape[2]
    first, rgb, parts = (y * image.shape[1] + x) * channels, registers(), registers()
    done = count - count % LANES if channels == 3 else 0
    for i in range(0, done, LANES):
        for c in range(3):
            rgb[c] = load(planes, at + i + c * step, LANES)
        interleave(rgb, 3)
        for c in range(3):
            store_raw(image, first + 3 * i + c * LANES, rgb[c], LANES)
    if 1 < channels <= 4:
        for i in range(done, count, LANES):
            for c in range(channels):
                parts[c] = load(planes, at + i + c * step, count - i)
            interleave(parts, channels)
            for c in range(channels):
                offset = i * channels + c * LANES
                store_raw(image, first + offset, parts[c], count * channels - offset)
        return
    # Not a plain 1: LLVM miscompiles a store that narrows to integers if it knows the mask to be one lane.
    run = LANES if channels == 1 else min(step, 1)
    for c in range(channels):
        for i in range(0, count, run):
            n = min(run, count - i)
            store_raw(image, first + i * channels + c, load(planes, at + i + c * step, n), n)


@lean_kernel
def _read_rows(image: Array, planes: Array, at: int, stride: int, step: int, start: int, stop: int) -> None:
    for y in range(start, stop):
        read_row(image, y, 0, image.shape[1], planes, at + y * stride, step)


@lean_kernel
def _write_rows(image: Array, planes: Array, stride: int, step: int, start: int, stop: int) -> None:
    for y in range(start, stop):
        write_row(image, y, 0, image.shape[1], planes, y * stride, step)


@formula
def contrast(planes: Array, one: int, other: int, step: int, channels: int, squared: bool) -> Vector:
    """Sum the absolute or squared differences between the pixels at two flat indices over the channels."""
    change = load(planes, one, LANES) - load(planes, other, LANES)
    total = change * change if squared else abs(change)
    for channel in range(1, channels):
        change = load(planes, one + channel * step, LANES) - load(planes, other + channel * step, LANES)
        total += change * change if squared else abs(change)
    return total
