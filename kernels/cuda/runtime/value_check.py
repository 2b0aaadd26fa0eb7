"""Whole-image checks on the GPU."""

import numpy as np

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, gpu_kernel
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.jit import float32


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
