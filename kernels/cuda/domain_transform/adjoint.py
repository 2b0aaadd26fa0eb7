"""Gradients of the recursive filter, with a thread for each row or column of each feature map."""

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, gpu_kernel
from mfif.kernels.domain_transform.formulas import squared, step, step_adjoint
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.jit import float32


def adjoint(
    gpu: Gpu,
    iterations: int,
    image: DeviceArray,
    weights: DeviceArray,
    gradient: DeviceArray,
    to_exponents: DeviceArray,
) -> None:
    """See `mfif.kernels.domain_transform.adjoint.adjoint`."""
    count, planes, *sides = image.shape
    work, gaps = gpu.empty(image.shape), [gpu.empty((2, *image.shape)) for _ in range(2 * iterations)]
    blocks = [(-(-count * planes * lines // 32),) for lines in sides]
    for number, noted in enumerate(gaps):
        iteration, axis = divmod(number, 2)
        source = work if number else image
        gpu.launch(_filter, blocks[axis], (32,), source, work, weights, noted, iteration, axis)
    for number, noted in reversed(list(enumerate(gaps))):
        iteration, axis = divmod(number, 2)
        gpu.launch(_undo, blocks[axis], (32,), gradient, to_exponents, weights, noted, iteration, axis)


@gpu_kernel
def _filter(
    source: DeviceArray, work: DeviceArray, weights: DeviceArray, gaps: DeviceArray, iteration: int, axis: int
) -> None:
    count, planes, height, width = work.shape
    lines, length = (width, height) if axis else (height, width)
    thread = cuda.grid(1)
    n, p, line = thread // lines // planes, thread // lines % planes, thread % lines
    if n >= count:
        return
    y, x = line * (1 - axis), line * axis
    carried = work[n, p, y, x] = source[n, p, y, x]
    for _ in range(length - 1):
        value = source[n, p, y + axis, x + 1 - axis]
        gaps[0, n, p, y, x] = carried - value
        carried = step(value, carried, squared(weights[n, axis, y, x], iteration))
        y, x = y + axis, x + 1 - axis
        work[n, p, y, x] = carried
    for _ in range(length - 1):
        y, x = y - axis, x - 1 + axis
        gaps[1, n, p, y, x] = carried - work[n, p, y, x]
        carried = step(work[n, p, y, x], carried, squared(weights[n, axis, y, x], iteration))
        work[n, p, y, x] = carried


@gpu_kernel
def _undo(
    gradient: DeviceArray,
    to_exponents: DeviceArray,
    weights: DeviceArray,
    gaps: DeviceArray,
    iteration: int,
    axis: int,
) -> None:
    count, planes, height, width = gradient.shape
    lines, length = (width, height) if axis else (height, width)
    thread = cuda.grid(1)
    n, p, line = thread // lines // planes, thread // lines % planes, thread % lines
    if n >= count:
        return
    y, x = line * (1 - axis), line * axis
    for sweep in range(1, -1, -1):
        down, across = axis * (2 * sweep - 1), (1 - axis) * (2 * sweep - 1)
        for _ in range(length - 1):
            top, left = min(y, y + down), min(x, x + across)  # Where the link to the neighbour is stored
            weight, gap = squared(weights[n, axis, top, left], iteration), gaps[sweep, n, p, top, left]
            own, passed, to_exponent = step_adjoint(gradient[n, p, y, x], gap, weight)
            cuda.atomic.add(to_exponents, (n, axis, top, left), to_exponent * float32(1 << iteration))
            gradient[n, p, y, x] = own
            y, x = y + down, x + across
            gradient[n, p, y, x] += passed
