"""Frames reduced and warped on the GPU, with a thread for each pixel of the result."""

import numpy as np

from mfif.kernels.alignment.resample import SHARP, Mesh, eased, interpolate, lerp
from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, device_function, gpu_kernel, rounded
from mfif.kernels.runtime.arrays import Array, DeviceArray
from mfif.kernels.runtime.jit import float32, intp

# Positions are fixed-point numbers, since float32 is good to only a thousandth of a pixel in a large frame.
BITS = 36
FRACTION, STEP = 2**BITS - 1, float32(2.0**-BITS)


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
    grid = gpu.put(np.rint(mesh.nodes * 2**BITS).astype(np.int64)), mesh.down, mesh.across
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
def _position(
    nodes: DeviceArray, above: int, cell: int, axis: int, y: int, down: int, x: int, across: int
) -> tuple[int, int]:
    """Return a coordinate at (x, y) within a cell of the mesh, and how much it grows across the cell."""
    left, right = nodes[above, cell, axis], nodes[above, cell + 1, axis]
    left += (nodes[above + 1, cell, axis] - left) // down * y
    right += (nodes[above + 1, cell + 1, axis] - right) // down * y
    return left + (right - left) // across * x, right - left


@device_function
def _down_column(
    image: DeviceArray,
    centre: int,
    tap: int,
    channel: int,
    row: int,
    offset: float,
    slope: float,
    sharpness: float,
) -> float:
    """Return the value of column ``centre + tap`` on a line that crosses `centre` `offset` below `row`."""
    last, column = image.shape[0] - 1, min(max(centre + tap, 0), image.shape[1] - 1)
    offset += slope * float32(column - centre)
    whole = intp(offset) - intp(offset < float32(0))
    row += whole
    return interpolate(
        offset - float32(whole),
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
    above, cell = y // down, x // across
    u, along = _position(nodes, above, cell, 0, y % down, down, x % across, across)
    v, rise = _position(nodes, above, cell, 1, y % down, down, x % across, across)
    column, row, t = u >> BITS, v >> BITS, float32(u & FRACTION) * STEP
    slope = float32(rise) / float32(along)
    offset = float32(v & FRACTION) * STEP - slope * t  # Where the line crosses `column`, below `row`
    for channel in range(channels):
        value = interpolate(
            t,
            sharpness,
            _down_column(image, column, -2, channel, row, offset, slope, sharpness),
            _down_column(image, column, -1, channel, row, offset, slope, sharpness),
            _down_column(image, column, 0, channel, row, offset, slope, sharpness),
            _down_column(image, column, 1, channel, row, offset, slope, sharpness),
            _down_column(image, column, 2, channel, row, offset, slope, sharpness),
            _down_column(image, column, 3, channel, row, offset, slope, sharpness),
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
    i, j, t = y // down, x // across, float32(y % down) / float32(down)
    left, right = lerp(t, nodes[i, j], nodes[i + 1, j]), lerp(t, nodes[i, j + 1], nodes[i + 1, j + 1])
    weight = eased(lerp(float32(x % across) / float32(across), left, right))
    valid[y, x] = weight > float32(0)
    for k in range(channels):
        if weight == float32(0) and not kept[k]:
            image[y, x, k] = reference[y, x, k]
        elif weight < float32(1) and not kept[k]:
            image[y, x, k] = lerp(weight, float32(reference[y, x, k]), float32(image[y, x, k])) + rounding
