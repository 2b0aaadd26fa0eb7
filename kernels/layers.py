"""Weighted means of the base layers and the detail layers of several images."""

from mfif.kernels.jit import Array, kernel
from mfif.kernels.threads import parallel


def add_layers(planes: Array, bases: Array, weights: Array, totals: Array) -> None:
    """Add an image's (C, H, W) `bases` and its details, ``planes - bases``, under (2, H, W) `weights`.

    `totals` is (2, C + 1, H, W): for each layer the weighted sums, then the sum of the weights.
    """
    parallel(_add_layers, planes.shape[1], planes, bases, weights, totals, cost=planes[:, 0].size / 2)


def merge_layers(totals: Array, out: Array) -> Array:
    """Fill (C, H, W) `out` with the mean base plus the mean detail."""
    parallel(_merge_layers, out.shape[1], totals, out, cost=out[:, 0].size / 2)
    return out


@kernel
def _add_layers(planes: Array, bases: Array, weights: Array, totals: Array, start: int, stop: int) -> None:
    channels, _, width = planes.shape
    for y in range(start, stop):
        for c in range(channels):
            for x in range(width):
                totals[0, c, y, x] += weights[0, y, x] * bases[c, y, x]
            for x in range(width):
                totals[1, c, y, x] += weights[1, y, x] * (planes[c, y, x] - bases[c, y, x])
        for layer in range(2):
            for x in range(width):
                totals[layer, channels, y, x] += weights[layer, y, x]


@kernel
def _merge_layers(totals: Array, out: Array, start: int, stop: int) -> None:
    channels, _, width = out.shape
    base, detail = totals[0], totals[1]
    for y in range(start, stop):
        for c in range(channels):
            for x in range(width):
                out[c, y, x] = base[c, y, x] / base[channels, y, x] + detail[c, y, x] / detail[channels, y, x]
