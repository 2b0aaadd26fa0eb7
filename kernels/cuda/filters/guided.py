"""The guided filter on the GPU.

A box mean is two passes of one kernel that slides down columns and writes its result transposed, so memory is
read and written along rows in both directions, and the time does not depend on the radius.
"""

import functools
import inspect
from collections.abc import Callable

import numpy as np

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, device_function, gpu_kernel, rounded
from mfif.kernels.domain_transform.formulas import ZERO
from mfif.kernels.filters.box import radii
from mfif.kernels.filters.linear_model import fit, plan
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.jit import float32
from mfif.kernels.simd.rows import mirror

COLUMNS, ROWS, BATCH = 64, 32, 8
PITCH = COLUMNS + 1  # An odd pitch spreads a tile's columns over the banks of shared memory.

_fit = device_function(inspect.unwrap(fit))


def guided(
    gpu: Gpu, image: DeviceArray, guide: DeviceArray, radius: int, eps: float, out: DeviceArray
) -> None:
    """See `mfif.kernels.filters.guided.guided`. Here all arrays are (H, W, C)."""
    height, width, channels = image.shape
    guides = guide.shape[2]
    origin, factors, entries = map(gpu.put, plan(gpu, image, guide))
    products, models = factors.shape[0], (1 + guides) * channels
    upright, turned = (
        gpu.empty((max(products, models), *size)) for size in ((height, width), (width, height))
    )
    down, across = radii(radius, height, width)

    def slide(source: DeviceArray, planes: int, radius: int, target: DeviceArray) -> None:
        # Each segment first sums a whole window, which should be the smaller part of its work.
        length = ROWS * (2 + radius // 16)
        blocks = -(-source.shape[2] // COLUMNS), -(-source.shape[1] // length), planes
        gpu.launch(_slide, blocks, (COLUMNS,), source, radius, length, float32(1 / (2 * radius + 1)), target)

    gpu.launch_2d(_multiply, (height, width), image, guide, origin, factors, upright)
    slide(upright, products, down, turned)
    slide(turned, products, across, upright)
    gpu.launch_2d(fit_kernel(guides, channels), (height, width), upright, entries, float32(eps))
    slide(upright, models, down, turned)
    slide(turned, models, across, upright)
    gpu.launch_2d(_apply, (height, width), upright, guide, origin, out, gpu.top(out))


@device_function
def _factor(
    image: DeviceArray, guide: DeviceArray, origin: DeviceArray, y: int, x: int, channel: int
) -> float:
    value = ZERO
    if channel < guide.shape[2]:
        value = float32(guide[y, x, channel])
    elif channel < origin.size - 1:
        value = float32(image[y, x, channel - guide.shape[2]])
    return value - origin[channel]


@gpu_kernel
def _multiply(
    image: DeviceArray, guide: DeviceArray, origin: DeviceArray, factors: DeviceArray, planes: DeviceArray
) -> None:
    x, y = cuda.grid(2)
    if y < image.shape[0] and x < image.shape[1]:
        for k in range(factors.shape[0]):
            one = _factor(image, guide, origin, y, x, factors[k, 0])
            planes[k, y, x] = one * _factor(image, guide, origin, y, x, factors[k, 1])


@device_function
def _add(total: float, error: float, value: float) -> tuple[float, float]:
    """Add to a sum and keep what is rounded away, so that a bright pixel leaves no trace behind."""
    result = total + value
    part = result - total
    return result, error + ((total - (result - part)) + (value - part))


@gpu_kernel
def _slide(source: DeviceArray, radius: int, length: int, scale: float, target: DeviceArray) -> None:
    """Write means down `length` rows, with a thread for each column, to the transposed `target`."""
    tile = cuda.shared.array((ROWS, PITCH), np.float32)
    entering = cuda.local.array(BATCH, np.float32)
    leaving = cuda.local.array(BATCH, np.float32)
    _, height, width = source.shape
    thread, plane = cuda.threadIdx.x, cuda.blockIdx.z
    left, start = cuda.blockIdx.x * COLUMNS, cuda.blockIdx.y * length
    if left >= width:
        return
    x = min(left + thread, width - 1)
    total = error = ZERO
    for y in range(start - radius, start + radius):
        total, error = _add(total, error, source[plane, mirror(y, height), x])
    for top in range(start, min(start + length, height), ROWS):
        for first in range(0, min(ROWS, height - top), BATCH):
            # Reading a batch before using any of it keeps enough loads in flight.
            for i in range(BATCH):
                entering[i] = source[plane, mirror(top + first + i + radius, height), x]
                leaving[i] = source[plane, mirror(top + first + i - radius, height), x]
            for i in range(BATCH):
                total, error = _add(total, error, entering[i])
                tile[first + i, thread] = (total + error) * scale
                total, error = _add(total, error, -leaving[i])
        cuda.syncthreads()
        row = thread % ROWS
        if top + row < height:
            for column in range(thread // ROWS, min(COLUMNS, width - left), COLUMNS // ROWS):
                target[plane, left + column, top + row] = tile[row, column]
        cuda.syncthreads()


@functools.cache
def fit_kernel(guides: int, channels: int) -> Callable[..., None]:
    """Return the kernel that turns means into models in place. Constant sizes keep its table in registers."""
    columns = guides + channels
    size = (1 + guides) * columns

    @gpu_kernel
    def fit_models(planes: DeviceArray, entries: DeviceArray, eps: float) -> None:
        table = cuda.local.array(size, np.float32)
        x, y = cuda.grid(2)
        if y < planes.shape[1] and x < planes.shape[2]:
            for entry in range(size):
                table[entry] = planes[entries[entry], y, x]
            _fit(table, guides, columns, eps)
            for row in range(1 + guides):
                for channel in range(channels):
                    planes[row * channels + channel, y, x] = table[row * columns + guides + channel]

    return fit_models


@gpu_kernel
def _apply(
    models: DeviceArray, guide: DeviceArray, origin: DeviceArray, out: DeviceArray, top: float
) -> None:
    x, y = cuda.grid(2)
    height, width, channels = out.shape
    if y < height and x < width:
        for channel in range(channels):
            value = models[channel, y, x]
            for k in range(guide.shape[2]):
                value += models[(1 + k) * channels + channel, y, x] * (float32(guide[y, x, k]) - origin[k])
            out[y, x, channel] = rounded(value + origin[origin.size - 1 - channels + channel], top)
