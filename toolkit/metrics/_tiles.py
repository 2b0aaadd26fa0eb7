"""Local computations, tile by tile: float64 intermediates stay in the cache, and tiles spread over cores.

Each function here calls `function` on float64 tiles of an (N, H, W) stack, which overlap by ``window − 1``.
With a `border`, a mode of `numpy.pad`, the window visits every pixel; without, only where it fits.
"""

from collections.abc import Callable
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.spans import Span, with_margins
from mfif.kernels.runtime.threads import parallel

T = TypeVar("T")
Border = Literal["constant", "edge", "reflect"] | None

# Tiles start at multiples of 16, so that no metric's blocks straddle two.
ROWS, COLUMNS = 32, 512


def sum_tiles(
    function: Callable[[Array], ArrayLike], stack: Array, window: int = 1, border: Border = None
) -> Array:
    """Add up the tiles' results, in an order that does not depend on the number of threads."""
    return np.sum(np.array(_visit(function, stack, window, border)), axis=(0, 1))


def map_tiles(
    function: Callable[[Array], Array], stack: Array, window: int = 1, border: Border = None
) -> Array:
    """Join the tiles' results along their last two axes."""
    return np.block(_visit(function, stack, window, border))


def _visit(function: Callable[[Array], T], stack: Array, window: int, border: Border) -> list[list[T]]:
    margin = window // 2 if border else 0
    height, width = (size + 2 * margin - window + 1 for size in stack.shape[1:])
    columns = -(-width // (16 * max(round(width / COLUMNS), 1))) * 16

    def span(start: int, stop: int, axis: int) -> Span:
        return with_margins(start, stop, margin, window - 1 - margin, stack.shape[axis])

    def visit(top: int, left: int) -> T:
        rows, across = span(top, min(top + ROWS, height), 1), span(left, min(left + columns, width), 2)
        tile = stack[:, rows.outer, across.outer]
        if border and any(rows.missing + across.missing):
            tile = np.pad(tile, ((0, 0), rows.missing, across.missing), border)
        return function(np.ascontiguousarray(tile, np.float64))

    @np.errstate(all="ignore")
    def bands(start: int, stop: int) -> list[list[T]]:
        return [
            [visit(band * ROWS, left) for left in range(0, width, columns)] for band in range(start, stop)
        ]

    parts = parallel(bands, -(-height // ROWS), cost=ROWS * width * len(stack))
    return [band for part in parts for band in part]


def gaussian(size: int, sigma: float) -> Array:
    """Return the taps of a Gaussian window, which sum to 1."""
    taps = np.exp(-0.5 * ((np.arange(size) - size // 2) / sigma) ** 2)
    return taps / taps.sum()
