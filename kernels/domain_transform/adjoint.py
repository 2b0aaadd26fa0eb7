"""Gradients of one forward and backward pass of the recursive filter along columns, on the CPU."""

import numpy as np

from mfif.kernels.domain_transform.formulas import step, step_adjoint
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import Array, kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.vectors import LANES, load, splat, store


@has_cuda_form
def adjoint(backend: Backend, image: Array, weights: Array, result: Array, gradient: Array) -> Array:
    """Turn the `gradient` at `result` into those at `image` and, for each plane, at `weights`.

    `weights` is (N, H, W) with a last row of zeros, and the rest (N, P, H, W). Returns (2, N, P, H, W).
    """
    count, planes, height, width = image.shape
    out = backend.empty((2, *image.shape))
    parallel(_adjoint, count * planes, image, weights, result, gradient, out[0], out[1], cost=height * width)
    return out


@kernel
def _adjoint(
    image: Array,
    weights: Array,
    result: Array,
    gradient: Array,
    to_image: Array,
    to_weights: Array,
    start: int,
    stop: int,
) -> None:
    _, planes, height, width = image.shape
    forwards = np.empty((height, LANES), np.float32)
    for plane in range(start, stop):
        for x in range(0, width, LANES):
            first, links, count = plane * height * width + x, plane // planes * height * width + x, width - x
            forward = carried = weight = splat(0)
            for y in range(height):
                at = first + y * width
                forward = step(load(image, at, count), forward, weight)
                weight = load(weights, links + y * width, count)
                below = load(result, at + width if y + 1 < height else at, count)
                own, carried, by_weight = step_adjoint(
                    load(gradient, at, count) + carried, forward, below, weight
                )
                store(forwards, y * LANES, forward, LANES)
                store(to_image, at, own, count)
                store(to_weights, at, by_weight, count)
            for y in range(height - 1, 0, -1):
                at = first + y * width
                above, weight = (
                    load(forwards, (y - 1) * LANES, LANES),
                    load(weights, links + (y - 1) * width, count),
                )
                total = load(to_image, at, count) + carried
                own, carried, by_weight = step_adjoint(total, load(image, at, count), above, weight)
                store(to_image, at, own, count)
                store(to_weights, at - width, load(to_weights, at - width, count) + by_weight, count)
            store(to_image, first, load(to_image, first, count) + carried, count)
