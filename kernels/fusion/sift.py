"""Matching of dense SIFT descriptors between two images.

A descriptor is 128 values a pixel, too many to store. Each is built when a match first needs it, and kept
only while the search window can reach its row.
"""

import math

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, kernel
from mfif.kernels.runtime.threads import parallel

CELLS = 4
ANGLES = 8
_LENGTH = CELLS * CELLS * ANGLES


def match(cells: Array, spacing: int, wanted: Array, radius: int) -> Array:
    """Find, for each wanted pixel of either image, the most similar pixel within `radius` in the other.

    `cells` is (2, H + 3 * spacing, W + 3 * spacing, 8): the histograms of which those at (y, x) and every
    `spacing` on make the descriptor of pixel (y, x). `wanted` is an (H, W) mask. The result is (2, H, W)
    positions in the flattened other image, with a pixel's own position where it is not wanted.
    """
    found = np.tile(np.arange(wanted.size).reshape(wanted.shape), (2, 1, 1))
    parallel(_match, len(wanted), cells, spacing, wanted, radius, found, cost=100 * wanted.shape[1])
    return found


@kernel
def _describe(cells: Array, spacing: int, y: int, x: int, out: Array) -> None:
    for cell in range(CELLS * CELLS):
        histogram = cells[y + cell // CELLS * spacing, x + cell % CELLS * spacing]
        for angle in range(ANGLES):
            out[cell * ANGLES + angle] = histogram[angle]
    # Only descriptors with contrast are normalised, and no one gradient may then dominate (Lowe 2004).
    for limit in float32(0.2), float32(1):
        squares = float32(0)
        for i in range(_LENGTH):
            squares += out[i] * out[i]
        if squares <= 1 and limit < 1:
            return
        scale = float32(1) / float32(math.sqrt(squares))
        for i in range(_LENGTH):
            out[i] = min(out[i] * scale, limit)


@kernel
def _match(
    cells: Array, spacing: int, wanted: Array, radius: int, found: Array, start: int, stop: int
) -> None:
    height, width = wanted.shape
    span = 2 * radius + 1
    descriptors, held = np.empty((2, span, width, _LENGTH), np.float32), np.full((span, width), -1)
    for y in range(start, stop):
        rows = range(max(y - radius, 0), min(y + radius + 1, height))
        for x in range(width):
            if not wanted[y, x]:
                continue
            columns = range(max(x - radius, 0), min(x + radius + 1, width))
            for v in rows:
                for u in columns:
                    if held[v % span, u] != v:
                        held[v % span, u] = v
                        for image in range(2):
                            _describe(cells[image], spacing, v, u, descriptors[image, v % span, u])
            for image in range(2):
                own, least = descriptors[image, y % span, x], float32(np.inf)
                for v in rows:
                    others = descriptors[1 - image, v % span]
                    for u in columns:
                        distance = float32(0)
                        for i in range(_LENGTH):
                            difference = own[i] - others[np.uintp(u), i]
                            distance += difference * difference
                        if distance < least:
                            least, found[image, y, x] = distance, v * width + u
