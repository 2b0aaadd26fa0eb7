"""Copying an array of any strides on the GPU."""

from mfif.kernels.cuda.runtime.jit import cuda, gpu_kernel
from mfif.kernels.runtime.arrays import DeviceArray


@gpu_kernel
def gather(image: DeviceArray, result: DeviceArray, top: int, down: int, left: int, across: int) -> None:
    """Fill `result` from every `down`-th row and `across`-th column, starting at (`top`, `left`)."""
    x, y = cuda.grid(2)
    if y < result.shape[0] and x < result.shape[1]:
        for c in range(result.shape[2]):
            result[y, x, c] = image[top + y * down, left + x * across, c]
