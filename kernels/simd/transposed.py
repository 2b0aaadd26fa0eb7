"""What the filters that alternate between rows and columns share.

They work on buffers: (rows, planes, columns) float32 arrays that are padded to whole vectors both ways.
"""

import math
from typing import NamedTuple

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, lean_kernel
from mfif.kernels.simd.exponential import LOG2_E, ROUGH, exp2
from mfif.kernels.simd.rows import cache_aligned, contrast, raw, read_row, row_pitch
from mfif.kernels.simd.vectors import LANES, prefetch, store, transpose


class Edges(NamedTuple):
    """A `raw` guide, and how the differences Δ between its pixels become links."""

    guide: Array
    scale: float
    decaying: bool
    """Whether a link is ``exp(-scale·‖Δ‖₂)``, or else the distance ``1 + scale·‖Δ‖₁``."""

    @classmethod
    def of(cls, guide: Array, scale: float, decaying: bool) -> "Edges":
        """Describe an (H, W, G) guide."""
        return cls(raw(guide), float32(min(scale, 1e20)), decaying)

    def new_rows(self) -> Array:
        """Return scratch space for `weigh_links`."""
        return cache_aligned((2, self.guide.shape[2], row_pitch(self.guide.shape[1] + 1)))


def buffer_shape(height: int, planes: int, width: int) -> tuple[int, int, int]:
    """Return the shape of the buffer for an image."""
    return -(-height // LANES) * LANES, planes, row_pitch(width)


def new_buffer(height: int, planes: int, width: int) -> Array:
    """Allocate a buffer."""
    return cache_aligned(buffer_shape(height, planes, width), make=np.empty)


@lean_kernel
def transpose_plane(source: Array, at: int, height: int, width: int, target: Array, to: int) -> None:
    """Transpose part of a plane into another buffer. `at` and `to` are the flat indices of the corners."""
    stride, step = source.shape[1] * source.shape[2], target.shape[1] * target.shape[2]
    for y in range(0, height, LANES):
        for x in range(0, width, LANES):
            if width <= LANES:  # The processor does not foresee steps as long as a row.
                for row in range(y + LANES, y + 2 * LANES):
                    prefetch(source, at + row * stride)
            transpose(source, at + y * stride + x, stride, target, to + x * step + y, step)


@lean_kernel
def weigh_links(
    edges: Edges, rows: Array, buffer: Array, top: int, start: int, stop: int, left: int, right: int
) -> None:
    """Weigh the links from pixels ``[start:stop, left:right]`` to their right and lower neighbours.

    The links go to the last two planes of `buffer`, whose first row is row `top` of the guide. Those to the
    right of the last column are undefined.
    """
    guide, scale, decaying = edges
    _, guides, step = rows.shape
    _, planes, pitch = buffer.shape
    read_row(guide, start, left, right - left, rows, start % 2 * guides * step, step)
    for y in range(start, stop):
        here, below = y % 2 * guides * step, (y + 1) % 2 * guides * step
        read_row(guide, min(y + 1, len(guide) - 1), left, right - left, rows, below, step)
        for plane, neighbour in (planes - 2, here + 1), (planes - 1, below):
            to = ((y - top) * planes + plane) * pitch + left
            for x in range(0, right - left, LANES):
                change = contrast(rows, here + x, neighbour + x, step, guides, decaying and guides > 1)
                if decaying:
                    length = math.sqrt(change) if guides > 1 else change
                    store(buffer, to + x, exp2(length * (scale * float32(-LOG2_E)), ROUGH), LANES)
                else:
                    store(buffer, to + x, change * scale + 1, LANES)
