"""From a frame to Y-Net's input planes on the GPU, with a thread for each block of pixels."""

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, gpu_kernel
from mfif.kernels.domain_transform.formulas import ONE, ZERO
from mfif.kernels.fusion.decision import compress, detail
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.jit import float32


def network_input(
    gpu: Gpu,
    frame: DeviceArray,
    mix: DeviceArray,
    reduction: int,
    origin: tuple[int, int],
    planes: DeviceArray,
) -> None:
    """See `mfif.kernels.fusion.network_input.network_input`."""
    gpu.launch_2d(_network_input, planes.shape[2:], frame, mix, reduction, *origin, planes)


@gpu_kernel
def _network_input(
    frame: DeviceArray, mix: DeviceArray, side: int, top: int, left: int, planes: DeviceArray
) -> None:
    x, y = cuda.grid(2)
    if y >= planes.shape[2] or x >= planes.shape[3]:
        return
    height, width, depth = frame.shape
    reds = greens = blues = squares = ZERO
    for row in range((top + y) * side, (top + y + 1) * side):
        for column in range((left + x) * side, (left + x + 1) * side):
            red = green = blue = ZERO
            for c in range(depth):
                value = float32(frame[min(row, height - 1), min(column, width - 1), c]) - mix[3, c]
                red, green, blue = (
                    red + value * mix[0, c],
                    green + value * mix[1, c],
                    blue + value * mix[2, c],
                )
            reds, greens, blues = reds + red, greens + green, blues + blue
            squares += red * red + green * green + blue * blue
    average = ONE / float32(side * side)
    red, green, blue = reds * average, greens * average, blues * average
    planes[0, 0, y, x], planes[0, 1, y, x], planes[0, 2, y, x] = (
        compress(red),
        compress(green),
        compress(blue),
    )
    planes[0, 3, y, x] = detail(red, green, blue, squares * average) if side > 1 else ZERO
