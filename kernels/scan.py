"""Whole-image checks that NumPy would make in several passes."""

import numpy as np

from mfif.kernels.backend import Backend
from mfif.kernels.jit import Array, kernel
from mfif.kernels.threads import parallel


def all_finite(backend: Backend, array: Array) -> bool:
    """Tell whether a contiguous float array is free of NaN and infinity."""
    return all(parallel(_all_finite, array.size, array.reshape(-1), cost=0.1))


@kernel
def _all_finite(values: Array, start: int, stop: int) -> bool:
    part = values[start:stop]
    total = np.float32(0)
    for i in range(part.size):
        total += np.float32(part[i]) * np.float32(0)  # NaN unless the value is finite as float32
    return total == 0
