"""Frames reduced and warped on the GPU, with a thread for each pixel of the result."""

import numpy as np

from mfif.kernels.alignment.resample import SHARP, interpolate, two_passes
from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, device_function, gpu_kernel, rounded
from mfif.kernels.runtime.jit import Array, DeviceArray, float32

# Positions are fixed-point numbers, since float32 is good to only a thousandth of a pixel in a large frame.
BITS = 36
FRACTION, STEP = 2**BITS - 1, float32(2.0**-BITS)


def block_means(gpu: Gpu, image: DeviceArray, factor: int, scale: float) -> Array:
    """See `mfif.kernels.alignment.resample.reduce`."""
    height, width, channels = image.shape
    out = gpu.empty((2, channels, height // factor, width // factor))
    gpu.launch_2d(_block_means, out.shape[1:], image, out, factor, float32(scale))
    return gpu.to_host(out)


def warp(
    gpu: Gpu, image: DeviceArray, matrix: Array, tone: Array, reference: DeviceArray, sharpness: float = SHARP
) -> DeviceArray:
    """See `mfif.kernels.alignment.resample.warp`."""
    out = gpu.empty(image.shape, image.dtype)
    passes = tuple(np.rint(two_passes(matrix).ravel() * 2**BITS).astype(np.int64))
    gpu.launch_2d(
        _warp, image.shape[:2], image, gpu.put(tone), reference, out, passes, sharpness, gpu.top(out)
    )
    return out


def fill(gpu: Gpu, image: DeviceArray, cover: Array, reference: DeviceArray) -> None:
    """See `mfif.kernels.alignment.resample.fill`."""
    gpu.launch_2d(_fill, image.shape[:2], image, gpu.put(cover), reference)


@gpu_kernel
def _block_means(image: DeviceArray, out: DeviceArray, factor: int, scale: float) -> None:
    x, y, channel = cuda.grid(3)
    if x >= out.shape[3] or y >= out.shape[2]:
        return
    plain = squared = float32(0)
    for row in range(y * factor, (y + 1) * factor):
        for column in range(x * factor, (x + 1) * factor):
            value = float32(image[row, column, channel]) * scale
            plain += value
            squared += value * abs(value)
    out[0, channel, y, x] = plain / float32(factor * factor)
    out[1, channel, y, x] = squared / float32(factor * factor)


@device_function
def _down_column(
    image: DeviceArray, column: int, channel: int, slope: int, intercept: int, sharpness: float
) -> float:
    """Return a column's value where the output row's line crosses it."""
    last, column = image.shape[0] - 1, min(max(column, 0), image.shape[1] - 1)
    position = intercept + slope * column
    row = position >> BITS
    return interpolate(
        float32(position & FRACTION) * STEP,
        sharpness,
        float32(image[min(max(row - 2, 0), last), column, channel]),
        float32(image[min(max(row - 1, 0), last), column, channel]),
        float32(image[min(max(row, 0), last), column, channel]),
        float32(image[min(max(row + 1, 0), last), column, channel]),
        float32(image[min(max(row + 2, 0), last), column, channel]),
        float32(image[min(max(row + 3, 0), last), column, channel]),
    )


@gpu_kernel
def _warp(
    image: DeviceArray,
    tone: DeviceArray,
    reference: DeviceArray,
    out: DeviceArray,
    passes: tuple[int, ...],
    sharpness: float,
    top: float,
) -> None:
    x, y = cuda.grid(2)
    height, width, channels = image.shape
    if x >= width or y >= height:
        return
    position = passes[0] * x + passes[1] * y + passes[2]
    column, slope, intercept = position >> BITS, passes[3], passes[4] * y + passes[5]
    for channel in range(channels):
        value = interpolate(
            float32(position & FRACTION) * STEP,
            sharpness,
            _down_column(image, column - 2, channel, slope, intercept, sharpness),
            _down_column(image, column - 1, channel, slope, intercept, sharpness),
            _down_column(image, column, channel, slope, intercept, sharpness),
            _down_column(image, column + 1, channel, slope, intercept, sharpness),
            _down_column(image, column + 2, channel, slope, intercept, sharpness),
            _down_column(image, column + 3, channel, slope, intercept, sharpness),
        )
        value = value * tone[0, channel] + tone[1, channel]
        if value >= tone[2, channel]:
            value = max(value, float32(reference[y, x, channel]))
        out[y, x, channel] = rounded(value, top)


@gpu_kernel
def _fill(image: DeviceArray, cover: DeviceArray, reference: DeviceArray) -> None:
    x, y = cuda.grid(2)
    height, width, channels = image.shape
    if x < width and y < height and not cover[y, 0] <= x < cover[y, 1]:
        for channel in range(channels):
            image[y, x, channel] = reference[y, x, channel]
