"""Frames reduced and warped on the GPU, with a thread for each pixel of the result."""

import math

import numpy as np

from mfif.kernels.alignment.resample import SHARP, Mesh, eased, interpolate, lerp, straight_line
from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, device_function, gpu_kernel, rounded
from mfif.kernels.runtime.jit import Array, DeviceArray, float32


def block_means(gpu: Gpu, image: DeviceArray, factor: int, scale: float) -> Array:
    """See `mfif.kernels.alignment.resample.block_means`."""
    height, width, channels = image.shape
    out = gpu.empty((2, channels, height // factor, width // factor))
    gpu.launch_2d(_block_means, out.shape[1:], image, out, factor, float32(scale))
    return gpu.to_host(out)


def warp(
    gpu: Gpu, image: DeviceArray, mesh: Mesh, tone: Array, reference: DeviceArray, sharpness: float = SHARP
) -> DeviceArray:
    """See `mfif.kernels.alignment.resample.warp`."""
    out = gpu.empty(reference.shape, image.dtype)
    grid = gpu.put(mesh.nodes), mesh.down, mesh.across
    gpu.launch_2d(_warp, out.shape[:2], image, *grid, gpu.put(tone), reference, out, sharpness, gpu.top(out))
    return out


def fade(gpu: Gpu, image: DeviceArray, opacity: Mesh, reference: DeviceArray, kept: Array) -> DeviceArray:
    """See `mfif.kernels.alignment.resample.fade`."""
    valid = gpu.empty(image.shape[:2], np.bool_)
    grid, rounding = (gpu.put(opacity.nodes), *opacity[1:]), float32(0.5 * (image.dtype.kind == "u"))
    gpu.launch_2d(_fade, valid.shape, image, *grid, reference, gpu.put(kept), rounding, valid)
    return valid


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
    image: DeviceArray, column: int, channel: int, slope: float, intercept: float, sharpness: float
) -> float:
    """Return a column's value where the output row's line crosses it."""
    last, column = image.shape[0] - 1, min(max(column, 0), image.shape[1] - 1)
    position = intercept + slope * column
    row = int(math.floor(position))  # noqa: RUF046 (CUDA's floor is a float)
    return interpolate(
        float32(position - row),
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
    nodes: DeviceArray,
    down: int,
    across: int,
    tone: DeviceArray,
    reference: DeviceArray,
    out: DeviceArray,
    sharpness: float,
    top: float,
) -> None:
    x, y = cuda.grid(2)
    height, width, channels = out.shape
    if x >= width or y >= height:
        return
    # Positions are float64, since float32 is good to only a thousandth of a pixel in a large frame.
    above, cell, t = y // down, x // across, y % down / down
    origin = lerp(t, nodes[above, cell, 0], nodes[above + 1, cell, 0])
    step, slope, intercept = straight_line(
        origin,
        lerp(t, nodes[above, cell, 1], nodes[above + 1, cell, 1]),
        lerp(t, nodes[above, cell + 1, 0], nodes[above + 1, cell + 1, 0]),
        lerp(t, nodes[above, cell + 1, 1], nodes[above + 1, cell + 1, 1]),
        across,
    )
    position = origin + step * (x % across)
    column = int(math.floor(position))  # noqa: RUF046
    for channel in range(channels):
        value = interpolate(
            float32(position - column),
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
def _fade(
    image: DeviceArray,
    nodes: DeviceArray,
    down: int,
    across: int,
    reference: DeviceArray,
    kept: DeviceArray,
    rounding: float,
    valid: DeviceArray,
) -> None:
    x, y = cuda.grid(2)
    height, width, channels = image.shape
    if x >= width or y >= height:
        return
    i, j, t = y // down, x // across, float32(y % down / down)
    left, right = lerp(t, nodes[i, j], nodes[i + 1, j]), lerp(t, nodes[i, j + 1], nodes[i + 1, j + 1])
    weight = eased(lerp(float32(x % across / across), left, right))
    valid[y, x] = weight > 0
    for k in range(channels):
        if weight == 0 and not kept[k]:
            image[y, x, k] = reference[y, x, k]
        elif weight < 1 and not kept[k]:
            image[y, x, k] = lerp(weight, float32(reference[y, x, k]), float32(image[y, x, k])) + rounding
