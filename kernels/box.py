"""Means over square windows, streamed row by row, with the image mirrored at its border.

Down the columns, sums slide in float64, so they do not drift. Along a row, windows grow fourfold at each
step from four shifted copies, which vectorises and never subtracts.
"""

import numpy as np

from mfif.kernels.jit import Array, lean_kernel
from mfif.kernels.lanes import accumulate
from mfif.kernels.rows import aligned, mirror, padded, raw, read_row, write_row
from mfif.kernels.simd import LANES, load, splat, store
from mfif.kernels.threads import parallel


def box_mean(image: Array, radius: int, out: Array) -> None:
    """Write the mean of each window of ``2*radius + 1`` squared pixels of `image` to `out`.

    Both are contiguous (H, W) or (H, W, C) arrays, of any two image dtypes, and do not overlap.
    """
    source, target = raw(image), raw(out)
    height, width, channels, _ = source.shape
    down, across = radii(radius, height, width)

    def band(start: int, stop: int) -> None:
        rows = aligned((3, channels, padded(width + 2 * across)))
        sums = aligned(rows.shape[1:], np.float64)
        _box_mean(source, down, across, target, rows, sums, new_line(width, across), start, stop)

    parallel(band, height, cost=width * channels)


def radii(radius: int, height: int, width: int) -> tuple[int, int]:
    """Return the radius down and across. Beyond eight mirror images, a wider window only costs time."""
    return min(radius, 8 * height), min(radius, 8 * width)


def new_line(width: int, radius: int) -> Array:
    """Return scratch space for `mean_across`."""
    return aligned((width + 8 * radius + 4 * LANES,))


@lean_kernel
def mean_across(line: Array, width: int, radius: int, area: int, out: Array, to: int) -> None:
    """Write window sums of ``line[radius : radius + width]``, over `area`, to ``out.flat[to:]``.

    This overwrites `line`, and up to ``2*radius + 15`` values past the end of the result.
    """
    for i in range(radius):
        line[radius - 1 - i] = line[radius + mirror(i, width)]
        line[radius + width + i] = line[radius + mirror(width + i, width)]
    scale = np.float32(1 / area)
    # The window is `left` more runs of `step` values, and line[x] is the sum of the run from x on.
    left, step = 2 * radius + 1, 1
    while left:
        taken = left if left <= 4 else left % 4
        left = (left - taken) // 4
        skip = taken * step
        for x in range(0, width + 4 * step * max(left - 1, 0), LANES):
            total = load(out, to + x, LANES) if step > 1 else splat(0)
            if taken > 0:
                total += load(line, x, LANES)
            if taken > 1:
                total += load(line, x + step, LANES)
            if taken > 2:
                total += load(line, x + 2 * step, LANES)
            if taken > 3:
                total += load(line, x + 3 * step, LANES)
            store(out, to + x, total if left else total * scale, LANES)
            if left:
                at = x + skip
                near = load(line, at, LANES) + load(line, at + step, LANES)
                far = load(line, at + 2 * step, LANES) + load(line, at + 3 * step, LANES)
                store(line, x, near + far, LANES)
        step *= 4


@lean_kernel
def _box_mean(
    image: Array,
    down: int,
    across: int,
    out: Array,
    rows: Array,
    sums: Array,
    line: Array,
    start: int,
    stop: int,
) -> None:
    height, width = image.shape[:2]
    step, size = sums.shape[1], sums.size
    area = (2 * down + 1) * (2 * across + 1)
    for y in range(start - 2 * down, stop):
        read_row(image, mirror(y + down, height), 0, width, rows, 0, step)
        if y > start:
            read_row(image, mirror(y - down - 1, height), 0, width, rows, size, step)
        for at in range(0, size, step):
            for x in range(0, width, LANES):
                total = accumulate(sums, at + x, load(rows, at + x, LANES), load(rows, size + at + x, LANES))
                store(line, across + x, total, LANES)
            if y >= start:
                mean_across(line, width, across, area, rows, 2 * size + at)
        if y >= start:
            write_row(out, y, 0, width, rows, 2 * size, step)
