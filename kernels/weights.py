"""The domain transform on the CPU: from a guide to the recursive filter's weights.

Three rows of the guide are kept as padded float32 planes, so all channel layouts share one vector loop.
"""

from typing import Any

import numpy as np

from mfif.kernels.backend import Backend
from mfif.kernels.domain import first_decay, flush, gastal_distance, wang_distance
from mfif.kernels.jit import Array, formula, kernel
from mfif.kernels.rows import aligned
from mfif.kernels.simd import LANES, exp, load, splat, store
from mfif.kernels.threads import parallel


def weights(backend: Backend, guide: Array, sigmas: Any, iterations: int, wang: bool, scale: float) -> Array:
    """Return the first iteration's weights, (N, 2, H, W): to the next pixel in the row, and in the column.

    `guide` is (N, P, H, W, C), with P·C channels, and is multiplied by `scale`. `sigmas` is the pair
    (σs, σr), or an (N, 2, H, W) array of both for each pixel. `wang` picks equation 17.
    """
    count, planes, height, width, channels = guide.shape
    result = aligned((count, 2, height, width), make=np.empty)
    if isinstance(sigmas, tuple):
        sigmas = np.array(sigmas, np.float32).reshape(1, 2, 1, 1)
    settings = np.float32(first_decay(iterations)), wang, np.float32(scale), (0,) * channels
    parallel(_weights, count * height, guide, sigmas, result, *settings, cost=width * planes * channels)
    return result


@formula
def _unpack(guide: Array, n: int, y: int, rows: Array, scale: float, channels: Any) -> None:
    _, planes, height, width, _ = guide.shape
    for plane in range(planes):
        source = guide[n, plane, min(y, height - 1)].reshape(-1)
        target = rows[y % 3, plane * len(channels) :]
        for x in range(width):
            for c in range(len(channels)):
                target[c, x] = np.float32(source[x * len(channels) + c]) * scale
        for c in range(len(channels)):
            target[c, width] = target[c, width + 1] = target[c, width - 1]


@formula
def _distance(rows: Array, here: int, near: int, far: int, sigma_s: Any, sigma_r: Any, wang: bool) -> Any:
    slopes = bends = steps = splat(0)
    for channel in range(rows.shape[1]):
        offset = channel * rows.shape[2]
        middle = load(rows, near + offset, LANES)
        slope = middle - load(rows, here + offset, LANES)
        if wang:
            slopes += slope * slope
            bends += abs(load(rows, far + offset, LANES) - middle - slope)
        else:
            steps += abs(slope)
    return (
        wang_distance(slopes, bends, sigma_s, sigma_r) if wang else gastal_distance(steps, sigma_s, sigma_r)
    )


@kernel
def _weights(
    guide: Array,
    sigmas: Array,
    result: Array,
    decay: float,
    wang: bool,
    scale: float,
    channels: Any,
    start: int,
    stop: int,
) -> None:
    _, planes, height, width, _ = guide.shape
    rows = np.zeros((3, planes * len(channels), width + LANES + 2), np.float32)
    pitch, area = rows[0].size, height * width
    sigma_s, sigma_r = splat(sigmas[0, 0, 0, 0]), splat(sigmas[0, 1, 0, 0])
    for item in range(start, stop):
        n, y = divmod(item, height)
        for row in range(y if item == start or y == 0 else y + 2, y + 3):
            _unpack(guide, n, row, rows, scale, channels)
        here, first = y % 3 * pitch, 2 * n * area + y * width
        for axis in range(2):
            near, far = ((y + 1) % 3 * pitch, (y + 2) % 3 * pitch) if axis else (here + 1, here + 2)
            for x in range(0, width, LANES):
                if sigmas.size > 2:
                    sigma_s = load(sigmas, first + x, width - x)
                    sigma_r = load(sigmas, first + area + x, width - x)
                distance = _distance(rows, here + x, near + x, far + x, sigma_s, sigma_r, wang)
                store(result, first + axis * area + x, flush(exp(decay / sigma_s * distance)), width - x)
        result[n, 0, y, width - 1] = 0
        if y == height - 1:
            result[n, 1, y] = 0
