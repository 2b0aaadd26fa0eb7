"""The working copy for filters that alternate between rows and columns.

A sheet is (rows, C + 2, columns) float32, padded to whole vectors both ways. After a row's channels come the
links from each pixel to its right and to its lower neighbour. Those that leave the image are undefined.
"""

import math

import numpy as np

from mfif.kernels.jit import Array, lean_kernel
from mfif.kernels.lanes import weight_exp2
from mfif.kernels.rows import aligned, contrast, padded, raw, read_row, written_rows
from mfif.kernels.simd import LANES, prefetch, store, transpose


def new_sheet(height: int, channels: int, width: int) -> Array:
    """Allocate a sheet."""
    return aligned((-(-height // LANES) * LANES, channels + 2, padded(width)), make=np.empty)


def fill(
    sheet: Array, image: Array, guide: Array, scale: float, decaying: bool, start: int, stop: int
) -> None:
    """Copy rows of an (H, W, C) image to `sheet`, linked by the differences Δ between the pixels of `guide`.

    A link is ``exp(-scale·‖Δ‖₂)`` if `decaying`, and otherwise the distance ``1 + scale·‖Δ‖₁``.
    """
    rows = aligned((2, guide.shape[2], padded(guide.shape[1] + 1)))
    _fill(raw(image), raw(guide), np.float32(min(scale, 1e20)), decaying, sheet, rows, start, stop)


def from_sheet(sheet: Array, like: Array) -> Array:
    """Return a sheet's pixels with the shape and dtype of `like`."""
    return written_rows(like, sheet, sheet[0].size, sheet.shape[2])


@lean_kernel
def turn(source: Array, at: int, height: int, width: int, target: Array, to: int) -> None:
    """Transpose part of a plane into another sheet. `at` and `to` are the flat indices of the corners."""
    stride, step = source.shape[1] * source.shape[2], target.shape[1] * target.shape[2]
    for y in range(0, height, LANES):
        for x in range(0, width, LANES):
            # The processor does not follow 16 streams by itself.
            ahead = at + (y * stride + x + 4 * LANES if width > LANES else (y + LANES) * stride)
            for row in range(LANES):
                prefetch(source, ahead + row * stride)
            transpose(source, at + y * stride + x, stride, target, to + x * step + y, step)


@lean_kernel
def _fill(
    image: Array, guide: Array, scale: float, decaying: bool, sheet: Array, rows: Array, start: int, stop: int
) -> None:
    height, width, channels, _ = image.shape
    _, guides, step = rows.shape
    _, planes, pitch = sheet.shape
    read_row(guide, start, 0, width, rows, start % 2 * guides * step, step)
    for y in range(start, stop):
        here, below = y % 2 * guides * step, (y + 1) % 2 * guides * step
        read_row(guide, min(y + 1, height - 1), 0, width, rows, below, step)
        read_row(image, y, 0, width, sheet, y * planes * pitch, pitch)
        for plane, neighbour in (channels, here + 1), (channels + 1, below):
            for x in range(0, width, LANES):
                change = contrast(rows, here + x, neighbour + x, step, guides, decaying and guides > 1)
                if decaying:
                    length = math.sqrt(change) if guides > 1 else change
                    link = weight_exp2(length * (scale * np.float32(-1 / math.log(2))))
                else:
                    link = change * scale + 1
                store(sheet, (y * planes + plane) * pitch + x, link, LANES)
