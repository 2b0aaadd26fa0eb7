"""The loop around a `pixelwise` function on the GPU: a thread for each pixel."""

import functools
from collections.abc import Callable

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, gpu_kernel
from mfif.kernels.runtime.pixelwise import specialised

at_pixel: Callable[..., None]


def for_each_pixel(
    gpu: Gpu, function: Callable[..., None], height: int, width: int, args: tuple[object, ...]
) -> None:
    """See `mfif.kernels.runtime.pixelwise.for_each_pixel`."""
    gpu.launch_2d(grid_kernel(function), (height, width), height, width, args)


@functools.cache
def grid_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Return the kernel that calls ``function(y, x, *args)`` for each pixel."""
    return gpu_kernel(specialised(_grid, function, cuda.jit(function, device=True, fastmath=True)))


def _grid(height: int, width: int, args: tuple[object, ...]) -> None:
    x, y = cuda.grid(2)
    if y < height and x < width:
        at_pixel(y, x, *args)  # noqa: F821
