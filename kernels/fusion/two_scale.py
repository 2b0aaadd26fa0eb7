"""Weighted means of the base layers and the detail layers of several images, in one sweep.

The base is a box mean whose column sums slide down with the sweep, so neither layer is ever stored.
"""

import numpy as np

from mfif.kernels.filters.box import mean_across, new_line
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.cross_lane import accumulate
from mfif.kernels.simd.rows import cache_aligned, mirror, raw, read_row, row_pitch, write_row
from mfif.kernels.simd.vectors import LANES, load, splat, store

# The images take turns on a strip of this many values, which stays in cache.
_STRIP = 1 << 16
_LEAST = 1e-6  # What a weight of 0 counts as: nothing beside any other, but enough to divide by.


def merge_layers(images: list[Array], weights: Array, radius: int) -> Array:
    """Return the mean of the (H, W, C) images' box means plus the mean of what those leave out.

    `weights` is (N, 2, H, W) uint16: each image's weight in the first mean and in the second.
    Where all are 0, the images count alike.
    """
    out = np.empty_like(images[0])
    height, width, channels = out.shape
    step, sources = row_pitch(width + 2 * radius), [raw(image) for image in images]

    def band(start: int, stop: int) -> None:
        rows, line = cache_aligned((3, channels, step)), new_line(width, radius)
        sums = cache_aligned((len(images), channels, step), np.float64)
        strip = cache_aligned((max(1, _STRIP // (channels * step)), channels, step))
        totals = cache_aligned((2, len(strip), step))
        for top in range(start, stop, len(strip)):
            bottom = min(top + len(strip), stop)
            _begin(weights, strip, totals, top, bottom)
            for source, weight, column_sums in zip(sources, weights, sums, strict=True):
                _add(source, weight, radius, column_sums, rows, line, strip, totals, start, top, bottom)
            _write(raw(out), strip, top, bottom)

    parallel(band, height, cost=width * channels * len(images))
    return out


@lean_kernel
def _begin(weights: Array, strip: Array, totals: Array, top: int, bottom: int) -> None:
    """Clear the strip, and put the reciprocal of each layer's summed weights in `totals`."""
    count, _, height, width = weights.shape
    for i in range(0, strip.size, LANES):
        store(strip, i, splat(0), LANES)
    for layer in range(2):
        for y in range(top, bottom):
            at, to = (layer * height + y) * width, (layer * len(strip) + y - top) * strip.shape[2]
            for x in range(0, width, LANES):
                total = splat(0)
                for image in range(count):
                    total += max(load(weights, 2 * image * height * width + at + x, width - x), _LEAST)
                store(totals, to + x, 1 / total, LANES)


@lean_kernel
def _add(
    image: Array,
    weights: Array,
    radius: int,
    sums: Array,
    rows: Array,
    line: Array,
    strip: Array,
    totals: Array,
    start: int,
    top: int,
    bottom: int,
) -> None:
    height, width = image.shape[:2]
    step, size = sums.shape[1], sums.size
    for y in range(top - 2 * radius if top == start else top, bottom):
        read_row(image, mirror(y + radius, height), 0, width, rows, 0, step)
        if y > start:
            read_row(image, mirror(y - radius - 1, height), 0, width, rows, size, step)
        for at in range(0, size, step):
            for x in range(0, width, LANES):
                leaving = load(rows, size + at + x, LANES) if y > start else splat(0)
                store(line, radius + x, accumulate(sums, at + x, load(rows, at + x, LANES), leaving), LANES)
            if y >= start:
                mean_across(line, width, radius, (2 * radius + 1) ** 2, rows, 2 * size + at)
        if y < start:
            continue
        read_row(image, y, 0, width, rows, 0, step)
        target = strip[y - top]
        for x in range(0, width, LANES):
            coarse = max(load(weights[0, y], x, width - x), _LEAST) * load(totals[0, y - top], x, LANES)
            fine = max(load(weights[1, y], x, width - x), _LEAST) * load(totals[1, y - top], x, LANES)
            for i in range(x, size, step):
                share = fine * load(rows, i, LANES) + (coarse - fine) * load(rows, 2 * size + i, LANES)
                store(target, i, load(target, i, LANES) + share, LANES)


@lean_kernel
def _write(out: Array, strip: Array, top: int, bottom: int) -> None:
    for y in range(top, bottom):
        write_row(out, y, 0, out.shape[1], strip[y - top], 0, strip.shape[2])
