"""Whole-image checks that NumPy would make in several passes."""

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import float32, kernel
from mfif.kernels.runtime.threads import parallel


@has_cuda_form
def all_within(backend: Backend, array: Array, limit: float) -> bool:
    """Tell whether a contiguous float array is free of NaN and of magnitudes above `limit`."""
    return all(parallel(_all_within, array.size, array.reshape(-1), float32(limit), cost=0.1))


@kernel
def _all_within(values: Array, limit: float, start: int, stop: int) -> bool:
    part = values[start:stop]
    within = True
    for i in range(part.size):
        within &= bool(abs(float32(part[i])) <= limit)
    return within
