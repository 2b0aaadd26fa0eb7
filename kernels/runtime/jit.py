"""The one place that decides how kernels compile. Nothing compiles until its first call."""

from collections.abc import Callable
from typing import Any

import numba
from numpy.typing import NDArray

from mfif.kernels.runtime.cache import QuickCache, cached

Array = NDArray[Any]

# Everything but "nnan" and "ninf", which would compile checks for NaN and infinity away.
FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


def formula(function: Callable[..., Any]) -> Any:
    """Compile a small function that is pasted into its callers, on the CPU and under CUDA alike.

    For both targets it may use only `math`, arithmetic, indexing and `np.float32` constants.
    """
    return numba.njit(function, inline="always", error_model="numpy")


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial CPU kernel that releases the GIL. `threads.parallel` spreads it over cores."""
    return _compile(function, FAST_MATH)


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile like `kernel`, without Numba's runtime. The function cannot create or return arrays.

    Counting references takes an atomic operation for each array that a call or a `formula` is passed,
    which makes short vector loops several times slower.
    """
    return _compile(function, FAST_MATH, _nrt=False)


def inner_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a step of a `lean_kernel`, which is merged into it.

    Unlike a `formula` it is merged by LLVM, which takes far less time for long functions.
    """
    options = {"forceinline": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, fastmath=FAST_MATH, error_model="numpy", **options)


def exact_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile like `kernel`, but keep IEEE arithmetic in the order written."""
    return _compile(function, False)


def _compile(function: Callable[..., Any], fastmath: set[str] | bool, **options: bool) -> Callable[..., Any]:
    dispatcher = numba.njit(function, nogil=True, fastmath=fastmath, error_model="numpy", **options)
    return cached(dispatcher, QuickCache)
