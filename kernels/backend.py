"""Where arrays live. Code that serves both the CPU and the GPU allocates through a `Backend`."""

import importlib
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


class Backend:
    """The CPU. `cuda.backend.Gpu` offers the same operations on a GPU."""

    name = "cpu"
    package = "mfif.kernels"

    def kernels(self, module: str) -> ModuleType:
        """Return a kernel module for this device. Its CPU and CUDA forms have the same functions."""
        return importlib.import_module(f"{self.package}.{module}")

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Any:
        """Allocate a contiguous array."""
        return np.empty(shape, dtype)

    def put(self, array: Any) -> Any:
        """Return a contiguous array on this device, without a copy if it is one already."""
        return np.ascontiguousarray(array)

    def get(self, array: Any) -> Any:
        """Return a result as the kind of array that the caller passed in."""
        return array

    def to_host(self, array: Any) -> Any:
        """Return an array's values as a NumPy array."""
        return array


CPU = Backend()


def on_gpu(array: Any) -> bool:
    """Tell whether `array` is a CuPy, PyTorch or Numba array on a GPU."""
    return getattr(array, "is_cuda", False) or hasattr(array, "__cuda_array_interface__")


def choose_backend(device: str | None, array: Any) -> Backend:
    """Return the backend that `device` names, or with None the one where `array` lives."""
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f"device is {device!r}; pass 'cpu', 'cuda' or None")
    if device == "cpu" and on_gpu(array):
        raise ValueError("device is 'cpu', but the data is on a GPU; copy it to a NumPy array first")
    if device == "cuda" or on_gpu(array):
        from mfif.kernels.cuda.backend import open_gpu

        return open_gpu(array)
    return CPU
