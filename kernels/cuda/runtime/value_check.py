"""Whole-image checks and copies on the GPU."""

import numpy as np

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, gpu_kernel
from mfif.kernels.runtime.jit import DeviceArray, float32


def all_within(gpu: Gpu, array: DeviceArray, limit: float) -> bool:
    """Tell whether contiguous floats have no NaN or magnitude above `limit`. This waits for the stream."""
    blocks = min(-(-array.size // 4096), 1024)
    flags = gpu.empty((blocks,), np.uint8)
    gpu.launch(_all_within, (blocks,), (256,), array.reshape(array.size), float32(limit), flags)
    return bool(gpu.to_host(flags).all())


@gpu_kernel
def _all_within(values: DeviceArray, limit: float, flags: DeviceArray) -> None:
    block = cuda.blockIdx.x
    if block >= flags.size:
        return
    within = True
    for i in range(block * 256 + cuda.threadIdx.x, values.size, flags.size * 256):
        within &= bool(abs(float32(values[i])) <= limit)
    verdict = cuda.syncthreads_and(np.int32(within))
    if cuda.threadIdx.x == 0:
        flags[block] = verdict


def gather(gpu: Gpu, image: DeviceArray, grid: tuple[slice, ...]) -> DeviceArray:
    """Copy the rows and columns `grid` of an (H, W, C) array with any strides into a contiguous one."""
    rows, columns = (range(length)[part] for length, part in zip(image.shape, grid, strict=False))
    result = gpu.empty((len(rows), len(columns), image.shape[2]), image.dtype)
    gpu.launch_2d(
        _gather, result.shape[:2], image, result, rows.start, rows.step, columns.start, columns.step
    )
    return result


@gpu_kernel
def _gather(image: DeviceArray, result: DeviceArray, top: int, down: int, left: int, across: int) -> None:
    x, y = cuda.grid(2)
    if y < result.shape[0] and x < result.shape[1]:
        for c in range(result.shape[2]):
            result[y, x, c] = image[top + y * down, left + x * across, c]
