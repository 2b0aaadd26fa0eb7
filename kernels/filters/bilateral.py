"""The bilateral filter, exactly, over a disc.

Sixteen pixels go through the taps together, with their sums in registers and the range weight computed
rather than looked up. The rows within reach wait, mirrored and as float32, in a ring.
"""

import math
from typing import NamedTuple

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, formula, lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.exponential import ROUGH, exp2
from mfif.kernels.simd.rows import cache_aligned, contrast, raw, read_row, row_pitch, write_row
from mfif.kernels.simd.vectors import LANES, load, splat, store


class _Taps(NamedTuple):
    y: Array
    x: Array
    closeness: Array
    """The base-2 logarithm of each spatial weight."""
    decay: float
    """What a squared difference in the guide adds to that."""


def bilateral(image: Array, guide: Array, sigma_s: float, sigma_r: float, radius: int, out: Array) -> None:
    """Filter `image` into `out`. All are (H, W, C), of any dtypes, and `sigma_r` is in the guide's units."""
    height, width, channels = image.shape
    # Past the image's own size, a wider disc would only add more of its mirror images.
    down, across = (min(radius, max(size, 32)) for size in (height, width))
    y, x = np.mgrid[-down : down + 1, -across : across + 1]
    squares = y**2 + x**2
    disc = (squares > 0) & (squares <= min(radius, down + across) ** 2)
    spatial, decay = (-0.5 / math.log(2) / min(max(sigma, 1e-15), 1e30) ** 2 for sigma in (sigma_s, sigma_r))
    taps = _Taps(y[disc], x[disc], np.maximum(spatial * squares[disc], -60, dtype=np.float32), float32(decay))
    planes = channels if guide is image else channels + guide.shape[2]

    def band(start: int, stop: int) -> None:
        ring = cache_aligned((2 * down + 1, planes, row_pitch(width + 2 * across + LANES)))
        result, offsets = cache_aligned((channels, row_pitch(width))), np.empty_like(taps.x)
        _band(raw(image), raw(guide), raw(out), taps, across, ring, result, offsets, start, stop)

    parallel(band, height, cost=width * len(taps.x) / 4)


@formula
def _reflect(index: int, size: int) -> int:
    """Reflect any index into ``range(size)`` as in ``c b | a b c | b a``."""
    period = max(2 * size - 2, 1)
    return min(index % period, period - index % period)


@lean_kernel
def _band(
    image: Array,
    guide: Array,
    out: Array,
    taps: _Taps,
    across: int,
    ring: Array,
    result: Array,
    offsets: Array,
    start: int,
    stop: int,
) -> None:
    height, width, channels, _ = image.shape
    lines, planes, pitch = ring.shape
    down, guides = lines // 2, guide.shape[2]
    margin = -(-across // LANES) * LANES
    for y in range(start - 2 * down, stop):
        newest, row = (y + down) % lines, _reflect(y + down, height)
        read_row(image, row, 0, width, ring, newest * planes * pitch + margin, pitch)
        if planes > channels:
            read_row(guide, row, 0, width, ring, (newest * planes + channels) * pitch + margin, pitch)
        for i in range(1, across + 1):
            for x in -i, width - 1 + i:
                source = margin + _reflect(x, width)
                for plane in range(planes):
                    ring[newest, plane, margin + x] = ring[newest, plane, source]
        if y < start:
            continue
        for tap in range(offsets.size):
            offsets[tap] = ((y + taps.y[tap]) % lines - y % lines) * planes * pitch + taps.x[tap]
        at, to_guide = y % lines * planes * pitch + margin, (planes - guides) * pitch
        # Constants let LLVM unroll the channels, and load an image that guides itself only once.
        if planes == 1:
            _row(ring, at, 0, 1, 1, width, taps, offsets, result)
        elif planes == channels == 3:
            _row(ring, at, 0, 3, 3, width, taps, offsets, result)
        else:
            _row(ring, at, to_guide, guides, channels, width, taps, offsets, result)
        write_row(out, y, 0, width, result, 0, result.shape[1])


@formula
def _row(
    ring: Array,
    at: int,
    to_guide: int,
    guides: int,
    channels: int,
    width: int,
    taps: _Taps,
    offsets: Array,
    result: Array,
) -> None:
    """Filter the row at flat index `at`, three channels at a time."""
    pitch, step = ring.shape[2], result.shape[1]
    for first in range(0, channels, 3):
        for x in range(width // LANES + (width % LANES > 0)):
            centre = at + x * LANES + to_guide
            i = at + x * LANES + first * pitch
            total, red, green, blue = splat(1), splat(0), splat(0), splat(0)
            for tap in range(offsets.size):
                change = contrast(ring, centre + offsets[tap], centre, pitch, guides, False)
                weight = exp2(taps.closeness[tap] + change * change * taps.decay, ROUGH)
                total += weight
                j = i + offsets[tap]
                red += weight * (load(ring, j, LANES) - load(ring, i, LANES))
                if first + 1 < channels:
                    green += weight * (load(ring, j + pitch, LANES) - load(ring, i + pitch, LANES))
                if first + 2 < channels:
                    blue += weight * (load(ring, j + 2 * pitch, LANES) - load(ring, i + 2 * pitch, LANES))
            shifts = red, green, blue
            for k in range(min(3, channels - first)):
                value = load(ring, i + k * pitch, LANES) + shifts[k] / total
                store(result, (first + k) * step + x * LANES, value, LANES)
