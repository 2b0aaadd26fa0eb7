"""Per-pixel steps of fusion, on (H, W, C) images of any dtype and the (H, W) planes that decide on them."""

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.rows import cache_aligned, raw, read_row, row_pitch, store_raw, write_row
from mfif.kernels.simd.vectors import LANES, load, splat, store, where_less


def mix_channels(pixels: Array, weights: Array) -> Array:
    """Return the sum of the channels under float32 `weights`, as a float32 plane."""
    height, width, channels = pixels.shape
    plane = np.empty((height, width), np.float32)

    def band(start: int, stop: int) -> None:
        _mix_channels(raw(pixels), weights, plane, cache_aligned((channels, row_pitch(width))), start, stop)

    parallel(band, height, cost=width * channels / 8)
    return plane


@lean_kernel
def _mix_channels(image: Array, weights: Array, plane: Array, rows: Array, start: int, stop: int) -> None:
    width, step = plane.shape[1], rows.shape[1]
    for y in range(start, stop):
        read_row(image, y, 0, width, rows, 0, step)
        for x in range(0, width, LANES):
            total = splat(0)
            for c in range(weights.size):
                total += weights[c] * load(rows, c * step + x, LANES)
            store(plane, y * width + x, total, width - x)


def blend(first: Array, second: Array, weight: Array, out: Array) -> Array:
    """Fill `out` with `first` where the plane `weight` is 0 or less, `second` from 1 up, or a mixture.

    `out` may be `first`.
    """
    if out.dtype == np.float64:  # The kernel would cut copied pixels to float32.
        share = weight.clip(0, 1).astype(float)[..., None]
        return np.add(first * (1 - share), second * share, out=out)
    height, width, channels = out.shape

    def band(start: int, stop: int) -> None:
        rows = cache_aligned((2 * channels + 1, row_pitch(width)))
        _blend(raw(first), raw(second), raw(weight), raw(out), rows, start, stop)

    parallel(band, height, cost=width * channels / 4)
    return out


@lean_kernel
def _blend(
    first: Array, second: Array, weight: Array, out: Array, rows: Array, start: int, stop: int
) -> None:
    width, step = out.shape[1], rows.shape[1]
    size = out.shape[2] * step
    for y in range(start, stop):
        read_row(first, y, 0, width, rows, 0, step)
        read_row(second, y, 0, width, rows, size, step)
        read_row(weight, y, 0, width, rows, 2 * size, step)
        for x in range(0, width, LANES):
            share = min(max(load(rows, 2 * size + x, LANES), 0), 1)
            for i in range(x, size, step):
                store(
                    rows, i, load(rows, i, LANES) * (1 - share) + load(rows, size + i, LANES) * share, LANES
                )
        write_row(out, y, 0, width, rows, 0, step)


def rank(score: Array, number: int, best: Array, worst: Array, index: Array) -> None:
    """Update the extreme scores, and put `number` where `best` rises."""
    parallel(_rank, len(score), score, number, best, worst, index, cost=score.shape[1] / 4)


@lean_kernel
def _rank(score: Array, number: int, best: Array, worst: Array, index: Array, start: int, stop: int) -> None:
    width = score.shape[1]
    for y in range(start, stop):
        end = (y + 1) * width
        for i in range(y * width, end, LANES):
            count = end - i
            new, high = load(score, i, count), load(best, i, count)
            store(index, i, where_less(high, new, number, load(index, i, count)), count)
            store(best, i, max(high, new), count)
            store(worst, i, min(load(worst, i, count), new), count)


def mark_equal(index: Array, number: int, mark: np.generic) -> Array:
    """Return a plane of the type of `mark`, with that where the float32 `index` is `number`, and else 0."""
    out = np.empty(index.shape, mark.dtype)
    parallel(_mark_equal, len(out), index, number, float(mark.item()), raw(out), cost=out.shape[1] / 8)
    return out


@lean_kernel
def _mark_equal(index: Array, number: int, mark: float, out: Array, start: int, stop: int) -> None:
    end = stop * index.shape[1]
    for i in range(start * index.shape[1], end, LANES):
        store_raw(out, i, where_less(abs(load(index, i, end - i) - number), 0.5, mark, 0), end - i)
