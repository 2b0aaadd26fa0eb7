"""Correlation with a few scattered taps, along lines that close on themselves.

A plane read as one such line wraps like a helix. Filters then commute exactly, as a filter bank needs, and a
tap in any direction is one offset.
"""

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.vectors import LANES, load, splat, store


def correlate_circular(lines: Array, offsets: Array, taps: Array) -> Array:
    """Return ``sum(taps[k] * lines[:, (x + offsets[k]) % n])`` for contiguous (P, n) float32 lines."""
    out = np.empty_like(lines)
    parallel(_correlate, len(lines), lines, offsets, taps, out, cost=lines.shape[1] * taps.size / 20)
    return out


@lean_kernel
def _correlate(lines: Array, offsets: Array, taps: Array, out: Array, start: int, stop: int) -> None:
    length, reach = lines.shape[1], 0
    for offset in offsets:
        reach = max(reach, abs(offset))
    for number in range(start, stop):
        line, target = lines[number], out[number]
        for x in range(0, length, 2 * LANES):
            if reach <= x <= length - reach - 2 * LANES:
                a = b = splat(0)
                for k in range(taps.size):
                    a += taps[k] * load(line, x + offsets[k], LANES)
                    b += taps[k] * load(line, x + offsets[k] + LANES, LANES)
                store(target, x, a, LANES)
                store(target, x + LANES, b, LANES)
                continue
            for i in range(x, min(x + 2 * LANES, length)):
                target[i] = 0
                for k in range(taps.size):
                    at = i + offsets[k]
                    target[i] += taps[k] * line[at if 0 <= at < length else at % length]
