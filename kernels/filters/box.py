"""Means over square windows, streamed row by row, with the image mirrored at its border.

Down the columns, callers slide sums in float64 with `accumulate`, so they do not drift. Along a row,
windows grow fourfold at each step from four shifted copies, which vectorises and never subtracts.
"""

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, lean_kernel
from mfif.kernels.simd.cross_lane import pick, sums_before
from mfif.kernels.simd.rows import cache_aligned, mirror
from mfif.kernels.simd.vectors import LANES, load, splat, store


def radii(radius: int, height: int, width: int) -> tuple[int, int]:
    """Return the radius down and across. Beyond eight mirror images, a wider window only costs time."""
    return min(radius, 8 * height), min(radius, 8 * width)


def new_line(width: int, radius: int) -> Array:
    """Return scratch space for `mean_across`."""
    return cache_aligned((width + 8 * radius + 4 * LANES,))


@lean_kernel
def mean_across(line: Array, width: int, radius: int, area: int, out: Array, to: int) -> None:
    """Write window sums of ``line[radius : radius + width]``, over `area`, to ``out.flat[to:]``.

    This overwrites `line`, and up to ``2*radius + 15`` values past the end of the result.
    """
    if radius <= width:  # One reflection fills each margin, a vector at a time.
        end = radius + width
        for i in range(0, radius, LANES):
            count = min(radius - i, LANES)
            backwards = max(count - 1 - sums_before(splat(1))[0], 0)
            store(line, i, pick(load(line, 2 * radius - i - count, LANES), backwards), count)
            store(line, end + i, pick(load(line, end - i - count, LANES), backwards), count)
    else:
        for i in range(radius):
            line[radius - 1 - i] = line[radius + mirror(i, width)]
            line[radius + width + i] = line[radius + mirror(width + i, width)]
    scale = float32(1 / area)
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
