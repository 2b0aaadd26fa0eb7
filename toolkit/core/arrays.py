"""Checks on users' arrays and numbers. Public functions call these once; kernels trust their input."""

import math
import numbers
import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mfif.kernels.runtime.arrays import Array, DeviceArray
from mfif.kernels.runtime.backend import CPU, Backend, on_gpu
from mfif.kernels.runtime.value_check import all_within

SameKind: TypeAlias = Any
"""A result of the caller's own kind: a NumPy, CuPy, PyTorch or Numba array; for Dask and Zarr, Dask's."""

DTYPES = tuple(map(np.dtype, ("uint8", "uint16", "float32", "float64")))
LARGEST = 1e15
"""The largest magnitude of a float. Kernels add up squares in float32, which ends at 3e38."""


def check_layout(shape: tuple[int, ...], dtype: np.dtype, name: str) -> None:
    """Raise unless the shape and dtype are those of an image."""
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(f"{name} has shape {shape}; pass an image of shape (H, W) or (H, W, C)")
    if dtype.newbyteorder("=") not in DTYPES:
        raise TypeError(f"{name} has dtype {dtype}; convert it to uint8, uint16, float32 or float64")


def as_image(
    image: ArrayLike,
    name: str = "image",
    channel_axis: int | None = -1,
    backend: Backend = CPU,
    *,
    any_scale: bool = False,
) -> DeviceArray:
    """Return a checked image as a contiguous (H, W, C) array on `backend`. It may be a view of the input.

    `any_scale` says that the caller divides by the image's own scale, which may then be above `LARGEST`.
    """
    array = arranged(image, name, channel_axis, backend)
    check_values(array, name, backend, any_scale=any_scale)
    return array


def arranged(image: ArrayLike, name: str, channel_axis: int | None, backend: Backend) -> DeviceArray:
    """Do all of `as_image` but `check_values`."""
    if on_gpu(image) and backend is CPU:
        raise ValueError(f"{name} is on a GPU, but this runs on the CPU; copy it to a NumPy array first")
    if isinstance(image, str | os.PathLike):
        raise TypeError(f"{name} is a path; read {image} with mfif.io.imread, or a stack with open_stack")
    if hasattr(image, "mask") and np.ma.is_masked(image):
        raise ValueError(f"{name} has masked values; choose what they become with its filled() method")
    array = (backend if on_gpu(image) else CPU).view(image)
    check_layout(array.shape, array.dtype, name)
    return backend.put_image(array, check_channel_axis(channel_axis, name) if array.ndim == 3 else None)


def check_values(array: DeviceArray, name: str, backend: Backend, *, any_scale: bool = False) -> None:
    """Raise if a contiguous image holds NaN, infinity or floats too large to compute with."""
    if array.dtype.kind == "f" and not all_within(backend, array, LARGEST):
        _check_huge(backend.to_host(array), name, any_scale)


def _check_huge(values: Array, name: str, any_scale: bool) -> None:
    peak = max(float(values.min()), float(values.max()), key=abs)
    if not math.isfinite(peak):
        raise not_finite(name)
    # No scale suits both an image and a mark for missing data that is far above it.
    if any_scale and abs(peak) <= min(1e6 * float(np.median(abs(CPU.sample(values)))), 1e33):
        return
    raise ValueError(
        f"{name} holds the value {peak:.3g}, beyond ±{LARGEST:g}; replace such marks for missing data, "
        "or scale the image down"
    )


def check_channel_axis(channel_axis: int | None, name: str) -> int:
    """Return the channel axis of a 3-D image as 0, 1 or 2."""
    if channel_axis is None or channel_axis not in range(-3, 3):
        raise ValueError(f"channel_axis is {channel_axis!r}, but {name} has three axes; pass 0, 1 or 2")
    return channel_axis % 3


def not_finite(name: str) -> ValueError:
    """Return the error for an image that holds NaN or infinity."""
    return ValueError(f"{name} holds NaN or infinity; replace those values, as in x[~np.isfinite(x)] = 0")


def white(dtype: np.dtype) -> float:
    """Return the value that range parameters call 1: an integer type's maximum, and 1 for floats."""
    return float(np.iinfo(dtype).max) if dtype.kind == "u" else 1.0


def to_dtype(values: Array, dtype: np.dtype) -> Array:
    """Convert computed floats to `dtype`, rounding and clipping once. `values` may be overwritten."""
    if dtype.kind == "u" and values.dtype.kind == "f":
        np.clip(np.rint(values, out=values), 0, white(dtype), out=values)
    return values.astype(dtype, copy=False)


def positive(value: object, name: str) -> float:
    """Return `value` as a float, or raise unless it is a finite number above zero."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} is {value!r}; pass a finite number above 0")
    return float(value)


def whole(value: object, name: str, least: int = 1) -> int:
    """Return `value` as an int, or raise unless it is a whole number of at least `least`."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} is {value!r}; pass a whole number from {least} up")
    return int(value)
