"""Kernels in which each pixel stands alone. They are written once, and the loop around them is made here."""

import functools
import types
from collections.abc import Callable
from typing import Concatenate, Generic, ParamSpec, TypeVar, cast

from numba.extending import register_jitable

from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import FAST_MATH, Function, inner_kernel, lean_kernel, uint32
from mfif.kernels.runtime.numba_internals import WITHOUT_RUNTIME
from mfif.kernels.runtime.threads import parallel

P = ParamSpec("P")
Loop = TypeVar("Loop", bound=Callable[..., None])

at_pixel: Callable[..., None]
"""Within a loop, the function that it was made for. See `specialised`."""


class pixelwise(Generic[P]):
    """Turn ``function(y, x, *args)`` into ``kernel(backend, (height, width), *args)``, for either device.

    The function may use what a `formula` may, and call a `pixel_step`.
    """

    def __init__(self, function: Callable[Concatenate[int, int, P], None]) -> None:
        self.function, self.__module__, self.__doc__ = function, function.__module__, function.__doc__

    def __call__(self, backend: Backend, shape: tuple[int, ...], *args: P.args, **kwargs: P.kwargs) -> None:
        for_each_pixel(backend, self.function, shape[0], shape[1], args)


@has_cuda_form
def for_each_pixel(
    backend: Backend, function: Callable[..., None], height: int, width: int, args: tuple[object, ...]
) -> None:
    """Call ``function(y, x, *args)``, compiled, for each pixel."""
    parallel(_kernel(function), height, width, args, cost=4 * width)


@functools.cache
def _kernel(function: Callable[..., None]) -> Callable[..., None]:
    return lean_kernel(specialised(_rows, function, inner_kernel(function)))


def pixel_step(function: Function) -> Function:
    """Compile a helper of `pixelwise` functions. Unlike a `formula`, it takes arrays in the simulator."""
    register = register_jitable(forceinline=True, fastmath=FAST_MATH, error_model="numpy", **WITHOUT_RUNTIME)
    return register(function)


def specialised(loop: Loop, function: Callable[..., None], compiled: Callable[..., None]) -> Loop:
    """Return a copy of `loop`, named after `function`, in which `at_pixel` is `compiled`.

    A closure would do the same, but Numba cannot find one again in its cache.
    """
    copy = types.FunctionType(loop.__code__, loop.__globals__ | {"at_pixel": compiled}, function.__name__)
    copy.__module__, copy.__qualname__ = function.__module__, f"{function.__name__}{loop.__name__}"
    return cast(Loop, copy)


def _rows(width: int, args: tuple[object, ...], start: int, stop: int) -> None:
    for y in range(uint32(start), uint32(stop)):
        for x in range(uint32(width)):
            at_pixel(y, x, *args)  # noqa: F821
