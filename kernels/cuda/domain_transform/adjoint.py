"""Gradients of the recursive filter along columns, with a thread for each column of each feature map."""

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, gpu_kernel
from mfif.kernels.domain_transform.formulas import ZERO, step, step_adjoint
from mfif.kernels.runtime.jit import DeviceArray


def adjoint(
    gpu: Gpu, image: DeviceArray, weights: DeviceArray, result: DeviceArray, gradient: DeviceArray
) -> DeviceArray:
    """See `mfif.kernels.domain_transform.adjoint.adjoint`."""
    count, planes, _, width = image.shape
    out, forwards = gpu.empty((2, *image.shape)), gpu.empty(image.shape)
    gpu.launch(
        _adjoint, (-(-count * planes * width // 32),), (32,), image, weights, result, gradient, forwards, out
    )
    return out


@gpu_kernel
def _adjoint(
    image: DeviceArray,
    weights: DeviceArray,
    result: DeviceArray,
    gradient: DeviceArray,
    forwards: DeviceArray,
    out: DeviceArray,
) -> None:
    count, planes, height, width = image.shape
    line = cuda.grid(1)
    n, p, x = line // width // planes, line // width % planes, line % width
    if n >= count:
        return
    forward = carried = weight = ZERO
    for y in range(height):
        forward = step(image[n, p, y, x], forward, weight)
        weight, below = weights[n, y, x], result[n, p, min(y + 1, height - 1), x]
        own, carried, by_weight = step_adjoint(gradient[n, p, y, x] + carried, forward, below, weight)
        forwards[n, p, y, x], out[0, n, p, y, x], out[1, n, p, y, x] = forward, own, by_weight
    for y in range(height - 1, 0, -1):
        total, above, so_far = out[0, n, p, y, x] + carried, forwards[n, p, y - 1, x], out[1, n, p, y - 1, x]
        own, carried, by_weight = step_adjoint(total, image[n, p, y, x], above, weights[n, y - 1, x])
        out[0, n, p, y, x], out[1, n, p, y - 1, x] = own, so_far + by_weight
    out[0, n, p, 0, x] += carried
