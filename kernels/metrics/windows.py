"""Separable windows over a tile, at the positions where the whole window fits."""

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import intp, kernel


@kernel
def _correlate(source: Array, at: int, stride: int, taps: Array, target: Array, to: int, count: int) -> None:
    # Four taps a pass keep stores rare for a window of any length. Unsigned indices let LLVM vectorise.
    last = taps.size - 1
    out = np.uintp(to)
    for k in range(0, taps.size, 4):
        w0, i0 = taps[k], np.uintp(at + k * stride)
        w1, i1 = taps[k + 1] if k + 1 <= last else 0.0, np.uintp(at + min(k + 1, last) * stride)
        w2, i2 = taps[k + 2] if k + 2 <= last else 0.0, np.uintp(at + min(k + 2, last) * stride)
        w3, i3 = taps[k + 3] if k + 3 <= last else 0.0, np.uintp(at + min(k + 3, last) * stride)
        for j in range(np.uintp(count)):
            total = w0 * source[i0 + j] + w1 * source[i1 + j] + w2 * source[i2 + j] + w3 * source[i3 + j]
            target[out + j] = total + target[out + j] if k else total


@kernel
def _blur_plane(plane: Array, width: int, taps: Array, line: Array, out: Array) -> None:
    columns = width - taps.size + 1
    for row in range(out.size // columns):
        _correlate(plane, row * width, width, taps, line, intp(0), width)
        _correlate(line, intp(0), intp(1), taps, out, row * columns, columns)


@kernel
def blur(tile: Array, taps: Array) -> Array:
    """Return the means of each plane under the window ``outer(taps, taps)``."""
    count, height, width = tile.shape
    out = np.empty((count, height - taps.size + 1, width - taps.size + 1))
    line = np.empty(width)
    for x in range(count):
        _blur_plane(tile[x].reshape(-1), width, taps, line, out[x].reshape(-1))
    return out


@kernel
def moments(tile: Array, taps: Array, flat: float) -> Array:
    """Return local means, variances and covariances; for three planes a, b, f, aa, bb, ff, ab, af, bf.

    A variance of at most `flat` times the squared mean becomes exactly 0, and so do its covariances.
    """
    count, height, width = tile.shape
    rows, columns = height - taps.size + 1, width - taps.size + 1
    planes, out = tile.reshape(count, -1), np.empty((count * (count + 3) // 2, rows * columns))
    line, product = np.empty(width), np.empty(height * width)

    for x in range(count):
        for i in range(product.size):
            product[i] = planes[x, i] * planes[x, i]
        mean, variance = out[x], out[count + x]
        _blur_plane(planes[x], width, taps, line, mean)
        _blur_plane(product, width, taps, line, variance)
        for i in range(mean.size):
            square = mean[i] * mean[i]
            variance[i] = variance[i] - square if variance[i] - square > flat * square else 0.0

    slot = 2 * count
    for x in range(count):
        for y in range(x + 1, count):
            for i in range(product.size):
                product[i] = planes[x, i] * planes[y, i]
            covariance = out[slot]
            _blur_plane(product, width, taps, line, covariance)
            for i in range(covariance.size):
                centred = covariance[i] - out[x, i] * out[y, i]
                covariance[i] = centred if out[count + x, i] * out[count + y, i] > 0 else 0.0
            slot += 1
    return out.reshape(-1, rows, columns)
