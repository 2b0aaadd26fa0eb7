"""The domain transform on the GPU, with a thread for each pixel."""

import math

import numpy as np

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, device_function, gpu_kernel
from mfif.kernels.domain_transform.formulas import (
    ZERO,
    Sigmas,
    first_decay,
    flush,
    gastal_distance,
    wang_distance,
)
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.jit import Constant, float32


def weights(
    gpu: Gpu, guide: DeviceArray, sigmas: Sigmas, iterations: int, wang: bool, scale: float
) -> DeviceArray:
    """Return the first iteration's weights, (N, 2, H, W), for the arguments of `edge_aware`."""
    count, _, height, width, _ = guide.shape
    result = gpu.empty((count, 2, height, width))
    # A σs of zero tells the kernel to read the maps.
    maps, (sigma_s, sigma_r) = (result, sigmas) if isinstance(sigmas, tuple) else (sigmas, (0, 0))
    settings = float32(sigma_s), float32(sigma_r), float32(first_decay(iterations)), float32(scale)
    gpu.launch_2d(
        _weights, (count, height, width), guide, maps, result, *settings, wang, (0,) * guide.shape[4]
    )
    return result


@device_function
def _add_channel(
    sums: tuple[float, ...], here: float, near: float, far: float, scale: float
) -> tuple[float, float, float]:
    slope, onward = (
        (float32(near) - float32(here)) * scale,
        (float32(far) - float32(near)) * scale,
    )
    return sums[0] + slope * slope, sums[1] + abs(onward - slope), sums[2] + abs(slope)


@device_function
def _weight(sums: tuple[float, ...], sigma_s: float, sigma_r: float, decay: float, wang: bool) -> float:
    if wang:
        distance = wang_distance(sums[0], sums[1], sigma_s, sigma_r)
    else:
        distance = gastal_distance(sums[2], sigma_s, sigma_r)
    return flush(float32(math.exp(decay / sigma_s * distance)))


@gpu_kernel
def _weights(
    guide: DeviceArray,
    maps: DeviceArray,
    result: DeviceArray,
    sigma_s: float,
    sigma_r: float,
    decay: float,
    scale: float,
    wang: bool,
    channels: Constant,
) -> None:
    x, y, n = cuda.grid(3)
    _, planes, height, width, _ = guide.shape
    if x >= width or y >= height:
        return
    if sigma_s == ZERO:
        sigma_s, sigma_r = maps[n, 0, y, x], maps[n, 1, y, x]
    # Unsigned indices are not checked for wrapping.
    x1, x2 = np.uint32(min(x + 1, width - 1)), np.uint32(min(x + 2, width - 1))
    y1, y2 = np.uint32(min(y + 1, height - 1)), np.uint32(min(y + 2, height - 1))
    across = down = ZERO, ZERO, ZERO
    for p in range(planes):
        image = guide[n, p]
        pixel, right, further, below, lower = (
            image[y, x],
            image[y, x1],
            image[y, x2],
            image[y1, x],
            image[y2, x],
        )
        for c in range(len(channels)):  # A constant, so the reads overlap
            across = _add_channel(across, pixel[c], right[c], further[c], scale)
            down = _add_channel(down, pixel[c], below[c], lower[c], scale)
    result[n, 0, y, x] = _weight(across, sigma_s, sigma_r, decay, wang) if x1 > x else ZERO
    result[n, 1, y, x] = _weight(down, sigma_s, sigma_r, decay, wang) if y1 > y else ZERO
