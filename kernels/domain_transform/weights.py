"""The domain transform on the CPU: from a guide to the recursive filter's weights.

Three rows of the guide are kept as padded float32 planes, so all dtypes and layouts share one vector loop.
"""

import numpy as np

from mfif.kernels.domain_transform.formulas import Sigmas, first_decay, flush, gastal_distance, wang_distance
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import Array, float32, inner_kernel, lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.exponential import LOG2_E, SINGLE, exp2
from mfif.kernels.simd.rows import cache_aligned, raw, read_row, row_pitch
from mfif.kernels.simd.vectors import LANES, Vector, load, splat, store


@has_cuda_form
def weights(
    backend: Backend, guide: Array, sigmas: Sigmas, iterations: int, wang: bool, scale: float
) -> Array:
    """Return the first iteration's weights, (N, 2, H, W): to the next pixel in the row, and in the column.

    `guide` is (N, P, H, W, C), with P·C channels, and is multiplied by `scale`. `wang` picks
    Y-Net's distance over Gastal and Oliveira's.
    """
    count, planes, height, width, channels = guide.shape
    result = cache_aligned((count, 2, height, width), make=np.empty)
    maps = np.array(sigmas, np.float32).reshape(1, 2, 1, 1) if isinstance(sigmas, tuple) else sigmas
    source = raw(guide.reshape(-1, width, channels))
    settings = float32(first_decay(iterations) * LOG2_E), wang, float32(scale)

    def band(start: int, stop: int) -> None:
        rows = cache_aligned((3, planes * channels, row_pitch(width + 2)))
        _weights(source, maps, result, rows, *settings, start, stop)

    parallel(band, count * height, cost=width * (1 + planes * channels) / 2)
    result[:, 0, :, -1] = result[:, 1, -1] = 0
    return result


@lean_kernel
def _weights(
    guide: Array,
    sigmas: Array,
    result: Array,
    rows: Array,
    decay: float,
    wang: bool,
    scale: float,
    start: int,
    stop: int,
) -> None:
    _, _, height, width = result.shape
    pitch, area = rows.size // 3, height * width
    sigma_s, sigma_r = splat(sigmas[0, 0, 0, 0]), splat(sigmas[0, 1, 0, 0])
    for item in range(start, stop):
        n, y = divmod(item, height)
        for row in range(y if item == start or y == 0 else y + 2, y + 3):
            _read(guide, n, height, row, rows)
        here, first = y % 3 * pitch, 2 * n * area + y * width
        for axis in range(2):
            near, far = ((y + 1) % 3 * pitch, (y + 2) % 3 * pitch) if axis else (here + 1, here + 2)
            for x in range(0, width, LANES):
                if sigmas.size > 2:
                    sigma_s = load(sigmas, first + x, width - x)
                    sigma_r = load(sigmas, first + area + x, width - x)
                distance = _distance(rows, here + x, near + x, far + x, scale, sigma_s, sigma_r, wang)
                store(
                    result,
                    first + axis * area + x,
                    flush(exp2(decay / sigma_s * distance, SINGLE)),
                    width - x,
                )


@inner_kernel
def _read(guide: Array, n: int, height: int, y: int, rows: Array) -> None:
    """Put row `y` of each of guide `n`'s planes into ``rows[y % 3]``. The last row and column repeat."""
    _, width, channels, _ = guide.shape
    _, guides, step = rows.shape
    planes = guides // channels
    for plane in range(planes):
        row, to = (n * planes + plane) * height + min(y, height - 1), y % 3 * guides + plane * channels
        read_row(guide, row, 0, width, rows, to * step, step)
    for c in range(guides):
        rows[y % 3, c, width] = rows[y % 3, c, width + 1] = rows[y % 3, c, width - 1]


@inner_kernel
def _distance(
    rows: Array, here: int, near: int, far: int, scale: float, sigma_s: Vector, sigma_r: Vector, wang: bool
) -> Vector:
    slopes = bends = steps = splat(0)
    for channel in range(rows.shape[1]):
        offset = channel * rows.shape[2]
        middle = load(rows, near + offset, LANES)
        slope = (middle - load(rows, here + offset, LANES)) * scale
        if wang:
            slopes += slope * slope
            bends += abs((load(rows, far + offset, LANES) - middle) * scale - slope)
        else:
            steps += abs(slope)
    if wang:
        return wang_distance(slopes, bends, sigma_s, sigma_r)
    return gastal_distance(steps, sigma_s, sigma_r)
