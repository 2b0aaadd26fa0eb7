"""Filtering through the unpadded DFT."""

from collections.abc import Callable

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import parallel

STRIP = 32


def _in_strips(function: Callable[[slice], None], count: int, cost: int) -> None:
    def strips(start: int, stop: int) -> None:
        for first in range(start, stop, STRIP):
            function(slice(first, min(first + STRIP, stop)))

    parallel(strips, count, cost=cost)


def filter_spectrum(stack: Array, response: Callable[[Array, Array], Array], band: int) -> Array:
    """Multiply the spectrum of each plane of (N, H, W) by ``response(down, across)``, and invert it.

    Frequencies are in cycles per image. From `band` on the response must be lost in rounding, so that those
    columns can be left out. Each strip of columns goes there and back while it is in the cache.
    """
    count, height, width = stack.shape
    across = np.arange(min(width // 2 + 1, band))
    down = np.minimum(np.arange(height), np.arange(height, 0, -1))
    spectrum, out = np.empty((count, height, len(across)), np.complex128), np.empty(stack.shape)

    def forward(rows: slice) -> None:
        spectrum[:, rows] = np.fft.rfft(stack[:, rows].astype(np.float64))[..., :band]

    def multiply(columns: slice) -> None:
        strip = np.fft.fft(spectrum[..., columns], axis=1)
        with np.errstate(under="ignore"):
            strip *= response(np.arange(height // 2 + 1)[:, None], across[columns])[down]
        spectrum[..., columns] = np.fft.ifft(strip, axis=1, out=strip)

    def back(rows: slice) -> None:
        np.fft.irfft(spectrum[:, rows], width, out=out[:, rows])

    _in_strips(forward, height, count * width)
    _in_strips(multiply, len(across), 2 * count * height)
    _in_strips(back, height, count * width)
    return out
