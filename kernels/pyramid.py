"""Burt and Adelson's pyramid on (C, H, W) float32 planes, whose edges repeat.

A level's Laplacian is never stored: each row is expanded, compared and kept while it is in cache.
"""

import numpy as np

from mfif.kernels.jit import Array, formula, kernel
from mfif.kernels.threads import parallel


def reduce(fine: Array, coarse: Array) -> None:
    """Fill `coarse` with every second row and column of `fine` under the filter (1, 4, 6, 4, 1) / 16."""
    parallel(_reduce, coarse.shape[1], fine, coarse, cost=fine[:, 0].size / 2)


def keep_larger(fine: Array, coarse: Array, weights: Array, best: Array, activity: Array) -> None:
    """Copy ``fine - expand(coarse)`` to `best` where the size of its grey value exceeds `activity`.

    Grey is the channels' sum under `weights`. `activity` is raised to match. `best` may be `fine`.
    """
    parallel(_keep_larger, fine.shape[1], fine, coarse, weights, best, activity, cost=fine[:, 0].size / 2)


def add_expanded(coarse: Array, fine: Array) -> None:
    """Add the expansion of `coarse` to `fine`."""
    parallel(_add_expanded, fine.shape[1], coarse, fine, cost=fine[:, 0].size / 4)


@formula
def _binomial(a: float, b: float, c: float, d: float, e: float) -> float:
    return (a + e) * np.float32(1 / 16) + (b + d) * np.float32(4 / 16) + c * np.float32(6 / 16)


@kernel
def _reduce(fine: Array, coarse: Array, start: int, stop: int) -> None:
    last, width = fine.shape[1] - 1, fine.shape[2]
    row = np.empty(width + 4, np.float32)
    for channel in range(len(fine)):
        plane = fine[channel]
        for y in range(start, stop):
            a, b, c = plane[max(2 * y - 2, 0)], plane[max(2 * y - 1, 0)], plane[2 * y]
            d, e = plane[min(2 * y + 1, last)], plane[min(2 * y + 2, last)]
            for x in range(width):
                row[x + 2] = _binomial(a[x], b[x], c[x], d[x], e[x])
            row[0] = row[1] = row[2]
            row[width + 2] = row[width + 3] = row[width + 1]
            out = coarse[channel, y]
            for x in range(out.size):
                out[x] = _binomial(row[2 * x], row[2 * x + 1], row[2 * x + 2], row[2 * x + 3], row[2 * x + 4])


@kernel
def _expand_row(plane: Array, y: int, row: Array, out: Array) -> None:
    """Write row `y` of the expansion of `plane` to `out`, which is twice as wide. `row` is scratch space."""
    height, width = plane.shape
    above, middle, below = plane[max(y // 2 - 1, 0)], plane[y // 2], plane[min(y // 2 + 1, height - 1)]
    up, here, down = (0.0, 0.5, 0.5) if y % 2 else (0.125, 0.75, 0.125)
    for x in range(width):
        row[x + 1] = np.float32(up) * above[x] + np.float32(here) * middle[x] + np.float32(down) * below[x]
    row[0], row[width + 1] = row[1], row[width]
    for x in range(width):
        out[2 * x] = np.float32(0.125) * (row[x] + row[x + 2]) + np.float32(0.75) * row[x + 1]
        out[2 * x + 1] = np.float32(0.5) * (row[x + 1] + row[x + 2])


@kernel
def _keep_larger(
    fine: Array, coarse: Array, weights: Array, best: Array, activity: Array, start: int, stop: int
) -> None:
    channels, _, width = fine.shape
    details = np.empty((channels, width + 1), np.float32)
    row, grey = np.empty(width + 2, np.float32), np.empty(width, np.float32)
    for y in range(start, stop):
        grey[:] = 0
        for c in range(channels):
            detail, source, weight = details[c], fine[c, y], weights[c]
            _expand_row(coarse[c], y, row, detail)
            for x in range(width):
                detail[x] = source[x] - detail[x]
                grey[x] += weight * detail[x]
        record = activity[y]
        for c in range(channels):
            detail, kept = details[c], best[c, y]
            for x in range(width):
                kept[x] = detail[x] if abs(grey[x]) > record[x] else kept[x]
        for x in range(width):
            record[x] = max(record[x], abs(grey[x]))


@kernel
def _add_expanded(coarse: Array, fine: Array, start: int, stop: int) -> None:
    channels, _, width = fine.shape
    row, expanded = np.empty(width + 2, np.float32), np.empty(width + 1, np.float32)
    for c in range(channels):
        for y in range(start, stop):
            _expand_row(coarse[c], y, row, expanded)
            target = fine[c, y]
            for x in range(width):
                target[x] += expanded[x]
