"""The domain transform on the CPU: from a guide to the recursive filter's weights.

Three rows of the guide are kept as padded float32 planes, so all dtypes and layouts share one vector loop.
The weights are stored in the order in which `recursive` reads them.
"""

from typing import NamedTuple

import numpy as np

from mfif.kernels.domain_transform.formulas import (
    SEGMENT,
    Sigmas,
    first_decay,
    flush,
    gastal_distance,
    wang_distance,
)
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, inner_kernel
from mfif.kernels.simd.exponential import LOG2_E, SINGLE, exp2
from mfif.kernels.simd.rows import cache_aligned, raw, read_row, row_pitch
from mfif.kernels.simd.vectors import LANES, Vector, load, prefetch, splat, store, transpose

# An image is cut into bands of 32 rows, and those into tiles of 16 pixels across. A strip of a tile has a
# vector for each row, and is transposed as two square blocks.
STRIP, BLOCK = SEGMENT * LANES, LANES * LANES
# A tile's weights are a strip of those to the row above, with one more vector for below the last row, and
# a transposed strip of those to the right. They are 0 at the image's border and beyond it.
VERTICAL, HORIZONTAL, TILE_WEIGHTS = 0, STRIP + LANES, 2 * STRIP + LANES


class Guides(NamedTuple):
    """A batch of guides, and how their differences become weights."""

    guide: Array
    """The rows of all (N, P, H, W, C) guides as one `raw` image."""
    planes: int
    """P, or 0 if there is no guide."""
    maps: Array
    """The (N, 2, H, W) sigmas, or (1, 2, 1, 1) if they are constant. Without a guide, the weights."""
    decay: float
    wang: bool
    scale: float

    @classmethod
    def of(cls, guide: Array, sigmas: Sigmas, iterations: int, wang: bool, scale: float) -> "Guides":
        """Describe the arguments of `edge_aware`."""
        _, planes, _, width, channels = guide.shape
        maps = np.array(sigmas, np.float32).reshape(1, 2, 1, 1) if isinstance(sigmas, tuple) else sigmas
        decay = float32(first_decay(iterations) * LOG2_E)
        return cls(raw(guide.reshape(-1, width, channels)), planes, maps, decay, wang, float32(scale))

    @classmethod
    def given(cls, weights: Array) -> "Guides":
        """Describe (N, 2, H, W) weights that are known already."""
        return cls(raw(np.zeros((1, 1), np.uint8)), 0, weights, float32(0), False, float32(0))

    def new_rows(self) -> Array:
        """Return one thread's scratch space for `weigh_band`."""
        _, width, channels, _ = self.guide.shape
        return cache_aligned((3, self.planes * channels, row_pitch(width + 2)))


@inner_kernel
def weigh_band(guides: Guides, rows: Array, weights: Array, band: int, height: int, width: int) -> None:
    """Write the first iteration's weights to ``weights[band]``. Bands are numbered through the batch."""
    guide, planes, maps, decay, wang, scale = guides
    bands, tiles = -(-height // SEGMENT), weights.shape[1]
    n, top, corner = band // bands, band % bands * SEGMENT, band * tiles * TILE_WEIGHTS
    pitch, area = rows.size // 3, height * width
    sigma_s, sigma_r = splat(maps[0, 0, 0, 0]), splat(maps[0, 1, 0, 0])
    for y in range(top - 3, top + SEGMENT):
        if y >= -2:
            _read(guide, n, height, y + 2, rows)
        here, first = y % 3 * pitch, 2 * n * area + y * width
        for axis in range(min(max(top - y, 0), 2), 2):  # Of the row above the band, only the vertical ones
            near, far = ((y + 1) % 3 * pitch, (y + 2) % 3 * pitch) if axis else (here + 1, here + 2)
            count = width - 1 + axis if 0 <= y < height - axis else 0
            to = corner + (VERTICAL + LANES if axis else HORIZONTAL) + (y - top) * LANES
            for x in range(0, width, LANES):
                prefetch(weights, to + LANES)
                if count - x < LANES:
                    store(weights, to, 0, LANES)
                if count > x and planes:
                    if maps.size > 2:
                        sigma_s = load(maps, first + x, width - x)
                        sigma_r = load(maps, first + area + x, width - x)
                    distance = _distance(rows, here + x, near + x, far + x, scale, sigma_s, sigma_r, wang)
                    store(weights, to, flush(exp2(decay / sigma_s * distance, SINGLE)), count - x)
                elif count > x:
                    store(weights, to, load(maps, first + axis * area + x, count - x), count - x)
                to += TILE_WEIGHTS
    for block in range(2 * tiles):
        at = corner + block // 2 * TILE_WEIGHTS + HORIZONTAL + block % 2 * BLOCK
        transpose(weights, at, LANES, weights, at, LANES)


@inner_kernel
def _read(guide: Array, n: int, height: int, y: int, rows: Array) -> None:
    """Put row `y` of each of guide `n`'s planes into ``rows[y % 3]``. The last row and column repeat."""
    _, width, channels, _ = guide.shape
    _, guides, step = rows.shape
    planes = guides // channels
    for plane in range(planes):
        row, to = (n * planes + plane) * height + min(y, height - 1), y % 3 * guides + plane * channels
        read_row(guide, row, 0, width, rows, to * step, step)
    for c in range(guides):
        rows[y % 3, c, width] = rows[y % 3, c, width + 1] = rows[y % 3, c, width - 1]


@inner_kernel
def _distance(
    rows: Array, here: int, near: int, far: int, scale: float, sigma_s: Vector, sigma_r: Vector, wang: bool
) -> Vector:
    slopes = bends = steps = splat(0)
    for channel in range(rows.shape[1]):
        offset = channel * rows.shape[2]
        middle = load(rows, near + offset, LANES)
        slope = (middle - load(rows, here + offset, LANES)) * scale
        if wang:
            slopes += slope * slope
            bends += abs((load(rows, far + offset, LANES) - middle) * scale - slope)
        else:
            steps += abs(slope)
    if wang:
        return wang_distance(slopes, bends, sigma_s, sigma_r)
    return gastal_distance(steps, sigma_s, sigma_r)
