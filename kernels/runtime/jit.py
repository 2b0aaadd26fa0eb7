"""The one place that decides how kernels compile. Nothing compiles until its first call."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, SupportsFloat, SupportsInt, TypeAlias, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from mfif.kernels.runtime.cache import QuickCache, cached

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any dtype."""
DeviceArray: TypeAlias = Array
"""An array on a `Backend`. On a GPU it has only NumPy's attributes, `reshape` and, in kernels, indexing."""
Value: TypeAlias = Annotated[float, "a float32, or a vector of them"]
"""What a `formula` computes on: a scalar under CUDA, and a scalar or a `simd.vectors.Vector` on the CPU."""
Constant: TypeAlias = tuple[int, ...]
"""A number that the compiler knows: ``(0,) * n`` has a type of its own for each n, which `len` gives back."""

Function = TypeVar("Function", bound=Callable[..., object])

# mypy: disable-error-code=empty-body
if TYPE_CHECKING:

    def float32(value: SupportsFloat) -> float:
        """NumPy's float32, which the type checker would not otherwise accept as a float."""

    def intp(value: SupportsInt) -> int:
        """NumPy's intp, likewise. Numba compiles a function anew for each literal, but once for this."""

    def uint32(value: SupportsInt) -> int:
        """NumPy's uint32, likewise. Numba does not check an unsigned index for wrapping around."""

else:
    float32, intp, uint32 = np.float32, np.intp, np.uint32

# Everything but "nnan" and "ninf", which would compile checks for NaN and infinity away.
FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


def formula(function: Function) -> Function:
    """Compile a small function that is pasted into its callers, on the CPU and under CUDA alike.

    For both targets it may use only `math`, arithmetic, indexing and `float32` constants.
    """
    return numba.njit(function, inline="always", error_model="numpy")


def kernel(function: Function) -> Function:
    """Compile a serial CPU kernel that releases the GIL. `threads.parallel` spreads it over cores."""
    return _compile(function, FAST_MATH)


def lean_kernel(function: Function) -> Function:
    """Compile like `kernel`, without Numba's runtime. The function cannot create or return arrays.

    Counting references takes an atomic operation for each array that a call or a `formula` is passed,
    which makes short vector loops several times slower.
    """
    return _compile(function, FAST_MATH, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """Compile a step of a `lean_kernel`, which is merged into it.

    Unlike a `formula` it is merged by LLVM, which takes far less time for long functions.
    """
    options = {"forceinline": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, fastmath=FAST_MATH, error_model="numpy", **options)


def exact_kernel(function: Function) -> Function:
    """Compile like `kernel`, but keep IEEE arithmetic in the order written."""
    return _compile(function, False)


def _compile(function: Function, fastmath: set[str] | bool, **options: bool) -> Function:
    dispatcher = numba.njit(function, nogil=True, fastmath=fastmath, error_model="numpy", **options)
    return cached(dispatcher, QuickCache)
