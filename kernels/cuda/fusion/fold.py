"""Folding a frame into the composite on the GPU, with a thread for each pixel."""

import numpy as np

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.cuda.runtime.jit import cuda, gpu_kernel, rounded
from mfif.kernels.domain_transform.formulas import ONE, ZERO, step
from mfif.kernels.fusion.decision import CERTAIN, locate, share
from mfif.kernels.fusion.fold import Composite
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.jit import float32


def begin(gpu: Gpu, frame: DeviceArray, number: int, maps: bool) -> Composite:
    """See `mfif.kernels.fusion.fold.begin`."""
    shape = frame.shape[:2] if maps else (1, 0)
    composite = Composite(gpu.copy(frame), gpu.empty(shape, np.int32), gpu.empty(shape))
    if maps:
        gpu.launch_2d(_begin, shape, *composite[1:], number)
    return composite


@gpu_kernel
def _begin(index: DeviceArray, lead: DeviceArray, number: int) -> None:
    x, y = cuda.grid(2)
    if y < index.shape[0] and x < index.shape[1]:
        index[y, x], lead[y, x] = number, ONE


def fold(
    gpu: Gpu,
    composite: Composite,
    frame: DeviceArray,
    number: int,
    valid: DeviceArray | None,
    logit: DeviceArray,
    reduction: int,
    deciding: range,
    slack: float,
) -> None:
    """See `mfif.kernels.fusion.fold.fold`."""
    mask = gpu.empty((1, 1), bool) if valid is None else valid
    settings = float32(1 / reduction), deciding.start, deciding.stop, float32(slack), gpu.top(frame)
    arguments = *composite, frame, number, mask, valid is None, logit, *settings
    gpu.launch_2d(_fold, frame.shape[:2], *arguments)


@gpu_kernel
def _fold(
    image: DeviceArray,
    index: DeviceArray,
    lead: DeviceArray,
    frame: DeviceArray,
    number: int,
    valid: DeviceArray,
    whole: bool,
    logit: DeviceArray,
    spacing: float,
    first_deciding: int,
    end_deciding: int,
    slack: float,
    top: float,
) -> None:
    x, y = cuda.grid(2)
    if y >= frame.shape[0] or x >= frame.shape[1] or not (whole or valid[y, x]):
        return
    upper, lower, down = locate(y, spacing, logit.shape[0])
    left, right, across = locate(x, spacing, logit.shape[1])
    value = step(
        step(logit[upper, left], logit[lower, left], down),
        step(logit[upper, right], logit[lower, right], down),
        across,
    )
    weight = ONE if value > ZERO else ZERO
    if abs(value) < CERTAIN:
        contrast = ZERO
        for c in range(first_deciding, end_deciding):
            contrast = max(contrast, abs(float32(frame[y, x, c]) - float32(image[y, x, c])))
        weight = float32(share(value, contrast, slack))
    for c in range(frame.shape[2] if weight > ZERO else 0):
        if weight == ONE:
            image[y, x, c] = frame[y, x, c]
        else:
            image[y, x, c] = rounded(step(float32(image[y, x, c]), float32(frame[y, x, c]), weight), top)
    if index.size:
        remaining = lead[y, x] * (ONE - weight)
        lead[y, x] = max(weight, remaining)
        if weight > remaining:
            index[y, x] = number
