"""The size of a plane's second derivatives: the focus measure of several methods."""

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import exact_kernel, formula
from mfif.kernels.runtime.threads import parallel


def laplacian_size(plane: Array, modified: bool = False) -> Array:
    """Return ``|xx + yy|`` of a float32 plane whose edge repeats, or the `modified` ``|xx| + |yy|``."""
    out = np.empty_like(plane)
    parallel(_laplacian_size, len(plane), plane, modified, out, cost=plane.shape[1] / 4)
    return out


@formula
def _size(centre: float, left: float, right: float, above: float, below: float, modified: bool) -> float:
    along, down = (left - centre) + (right - centre), (above - centre) + (below - centre)
    return abs(along) + abs(down) if modified else abs(along + down)


@exact_kernel  # A flat area must give exactly zero.
def _laplacian_size(plane: Array, modified: bool, out: Array, start: int, stop: int) -> None:
    height, width = plane.shape
    for y in range(start, stop):
        above, row, below, target = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)], out[y]
        for x in range(width - 2):
            target[x + 1] = _size(row[x + 1], row[x], row[x + 2], above[x + 1], below[x + 1], modified)
        for x in 0, width - 1:
            left, right = row[max(x - 1, 0)], row[min(x + 1, width - 1)]
            target[x] = _size(row[x], left, right, above[x], below[x], modified)
