"""The loop around a `pixelwise` function on the GPU: a thread for each pixel."""

import functools
from collections.abc import Callable

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, gpu_kernel
from mfif.kernels.runtime.pixelwise import pixel_step, specialised

at_pixel: Callable[..., None]


def for_each_pixel(
    gpu: Gpu, function: Callable[..., None], height: int, width: int, args: tuple[object, ...]
) -> None:
    """See `mfif.kernels.runtime.pixelwise.for_each_pixel`."""
    if gpu.simulated:  # Each of its threads is one of Python's.
        gpu.launch(grid_kernel(function), (1, 1), (2, 2), height, width, args)
    else:
        gpu.launch_2d(grid_kernel(function), (height, width), height, width, args)


@functools.cache
def grid_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Return the kernel that calls ``function(y, x, *args)`` for each pixel."""
    return gpu_kernel(specialised(_grid, function, pixel_step(function)))


def _grid(height: int, width: int, args: tuple[object, ...]) -> None:
    (left, top), (across, down) = cuda.grid(2), cuda.gridsize(2)
    for y in range(top, height, down):
        for x in range(left, width, across):
            at_pixel(y, x, *args)  # noqa: F821
