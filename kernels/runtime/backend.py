"""Where arrays live. Code that serves both the CPU and the GPU allocates through a `Backend`."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from mfif.kernels.runtime.arrays import Array, DeviceArray
from mfif.kernels.runtime.copying import contiguous

Foreign: TypeAlias = Any
"""An object of CuPy, PyTorch or Numba's CUDA target. None of them need be installed."""
P = ParamSpec("P")
R = TypeVar("R")


def sample_grid(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Return the rows and columns, at most 128 of each, on which an image's statistics are measured."""
    # An odd step does not lock onto a sensor's mosaic or a codec's blocks.
    steps = (-(-length // 128) | 1 for length in shape[:2])
    return tuple(slice(step // 2, None, step) for step in steps)


class Backend:
    """The CPU. `cuda.runtime.backend.Gpu` offers the same operations on a GPU."""

    simulated = False
    """Whether Numba's CUDA simulator stands in for a GPU. It can run only one kernel at a time."""

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> DeviceArray:
        """Allocate a contiguous array."""
        return np.empty(shape, dtype)

    def put(self, array: ArrayLike) -> DeviceArray:
        """Return a contiguous array on this device, without a copy if it is one already."""
        return np.ascontiguousarray(array)

    def view(self, array: ArrayLike) -> DeviceArray:
        """Return another library's array on this device as one that kernels take, without a copy."""
        return np.asarray(detached(array))

    def put_image(self, image: DeviceArray, channel_axis: int | None) -> DeviceArray:
        """Like `put`, and arrange the image as (H, W, C). A 2-D image has no `channel_axis`."""
        if channel_axis is None:
            return contiguous(image[..., None])
        return contiguous(image if channel_axis == 2 else np.moveaxis(image, channel_axis, -1))

    def copy(self, image: DeviceArray, window: tuple[slice, ...] = (slice(None),) * 2) -> DeviceArray:
        """Return a contiguous copy of an image, or of a `window` of its rows and columns."""
        return image[window].copy()

    def get_image(self, image: DeviceArray, channel_axis: int | None) -> DeviceArray:
        """Like `get`, and undo `put_image`."""
        if channel_axis is None:
            return self.get(image.reshape(image.shape[:2]))
        result = self.get(image)
        return result if channel_axis in (2, -1) else np.moveaxis(result, -1, channel_axis)

    def get(self, array: DeviceArray) -> DeviceArray:
        """Return a result as the kind of array that the caller passed in."""
        return array

    def address(self, array: DeviceArray) -> int:
        """Return where a contiguous array's first value lies."""
        return array.ctypes.data

    def stream_handle(self) -> tuple[int, int] | None:
        """Return the GPU's number and the handle of its stream, or None if arrays lie in host memory."""
        return None

    def to_host(self, array: DeviceArray) -> Array:
        """Return an array's values as a NumPy array."""
        return array

    def sample(self, image: DeviceArray) -> Array:
        """Return an (H, W, C) image's pixels on `sample_grid` as a NumPy array."""
        return image[sample_grid(image.shape)]


CPU = Backend()


def has_cuda_form(function: Callable[Concatenate[Backend, P], R]) -> Callable[Concatenate[Backend, P], R]:
    """Send a call on a GPU to the function of the same name and place under `mfif.kernels.cuda`."""
    module = function.__module__.replace("mfif.kernels.", "mfif.kernels.cuda.", 1)

    @functools.wraps(function)
    def dispatch(backend: Backend, /, *args: P.args, **kwargs: P.kwargs) -> R:
        form = function if backend is CPU else getattr(importlib.import_module(module), function.__name__)
        return form(backend, *args, **kwargs)

    vars(dispatch)["cuda_module"] = module
    return dispatch


def detached(array: Foreign) -> Foreign:
    """Return a PyTorch tensor without its gradient, which keeps it from being shared, or any other array."""
    return array.detach() if getattr(array, "requires_grad", False) else array


def on_gpu(array: object) -> bool:
    """Tell whether `array` is a CuPy, PyTorch or Numba array on a GPU."""
    return getattr(array, "is_cuda", False) or hasattr(array, "__cuda_array_interface__")
