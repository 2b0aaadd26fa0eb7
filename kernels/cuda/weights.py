"""The domain transform on the GPU, with a thread for each pixel."""

import math
from typing import Any

import numpy as np

from mfif.kernels.cuda.backend import Gpu
from mfif.kernels.cuda.jit import cuda, device_function, gpu_kernel
from mfif.kernels.domain import ZERO, first_decay, flush, gastal_distance, wang_distance


def weights(gpu: Gpu, guide: Any, sigmas: Any, iterations: int, wang: bool, scale: float) -> Any:
    """See `mfif.kernels.weights.weights`."""
    count, _, height, width, _ = guide.shape
    result = gpu.empty((count, 2, height, width))
    # A σs of zero tells the kernel to read the maps.
    maps, (sigma_s, sigma_r) = (result, sigmas) if isinstance(sigmas, tuple) else (sigmas, (0, 0))
    settings = map(np.float32, (sigma_s, sigma_r, first_decay(iterations), scale))
    gpu.launch_2d(_weights, (count, height, width), guide, maps, result, *settings, wang)
    return result


@device_function
def _add_channel(sums: Any, here: float, near: float, far: float) -> Any:
    slope = near - here
    return sums[0] + slope * slope, sums[1] + abs(far - near - slope), sums[2] + abs(slope)


@device_function
def _weight(sums: Any, sigma_s: float, sigma_r: float, decay: float, wang: bool) -> float:
    if wang:
        distance = wang_distance(sums[0], sums[1], sigma_s, sigma_r)
    else:
        distance = gastal_distance(sums[2], sigma_s, sigma_r)
    return flush(np.float32(math.exp(decay / sigma_s * distance)))


@gpu_kernel
def _weights(
    guide: Any, maps: Any, result: Any, sigma_s: float, sigma_r: float, decay: float, scale: float, wang: bool
) -> None:
    x, y, n = cuda.grid(3)
    _, planes, height, width, channels = guide.shape
    if x >= width or y >= height:
        return
    if sigma_s == ZERO:
        sigma_s, sigma_r = maps[n, 0, y, x], maps[n, 1, y, x]
    x1, x2, y1, y2 = (
        min(x + 1, width - 1),
        min(x + 2, width - 1),
        min(y + 1, height - 1),
        min(y + 2, height - 1),
    )
    across = down = ZERO, ZERO, ZERO
    for p in range(planes):
        for c in range(channels):
            here = np.float32(guide[n, p, y, x, c]) * scale
            near, far = np.float32(guide[n, p, y, x1, c]) * scale, np.float32(guide[n, p, y, x2, c]) * scale
            across = _add_channel(across, here, near, far)
            near, far = np.float32(guide[n, p, y1, x, c]) * scale, np.float32(guide[n, p, y2, x, c]) * scale
            down = _add_channel(down, here, near, far)
    result[n, 0, y, x] = _weight(across, sigma_s, sigma_r, decay, wang) if x1 > x else ZERO
    result[n, 1, y, x] = _weight(down, sigma_s, sigma_r, decay, wang) if y1 > y else ZERO
