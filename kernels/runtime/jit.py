"""The one place that decides how kernels compile. Nothing compiles until its first call."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import (
    TYPE_CHECKING,
    Annotated,
    NamedTuple,
    SupportsFloat,
    SupportsInt,
    TypeAlias,
    TypeVar,
    cast,
)

import numba
import numpy as np
from numba.extending import typeof_impl

from mfif.kernels.runtime.cache import description
from mfif.kernels.runtime.interrupts import interrupt_behind
from mfif.kernels.runtime.numba_internals import WITHOUT_RUNTIME, Internal, dispatcher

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
        """NumPy's intp, likewise."""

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
    return _compile(function, FAST_MATH, **WITHOUT_RUNTIME)


def inner_kernel(function: Function) -> Function:
    """Compile a step of a CPU kernel, which is merged into it. It cannot create or return arrays.

    Unlike a `formula` it is translated once and merged by LLVM, which takes far less time.
    """
    return _compile(function, FAST_MATH, **WITHOUT_RUNTIME, forceinline=True)


def exact_kernel(function: Function) -> Function:
    """Compile like `kernel`, but keep IEEE arithmetic in the order written."""
    return _compile(function, False)


def _compile(function: Function, fastmath: set[str] | bool, **options: bool) -> Function:
    return cast(Function, _Kernel(function, {"fastmath": fastmath, "error_model": "numpy", **options}))


class _Kernel:
    """A function that compiles at its first call, from Python or from another kernel."""

    def __init__(self, function: Callable[..., object], options: dict[str, object]) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.options = function, options

    @functools.cached_property
    def for_python(self) -> Internal:
        return dispatcher(self.py_func, self.options | {"nogil": True}, from_python=True)

    @functools.cached_property
    def for_kernels(self) -> Internal:
        return dispatcher(self.py_func, self.options, from_python=False)

    def __call__(self, *args: object, **kwargs: object) -> object:
        if _dry_runs:
            _dry_runs[-1].append(Call(self, tuple(map(numba.typeof, args))))
            return True
        try:
            return self.for_python(*args, **kwargs)
        except SystemError as error:
            if interrupt := interrupt_behind(error):
                raise interrupt from None
            raise

    def __reduce__(self) -> str | tuple[type, tuple[object, ...]]:
        name = self.py_func.__qualname__  # Numba pickles what a kernel's closure holds.
        return (_Kernel, (self.py_func, self.options)) if "<locals>" in name else name


class Call(NamedTuple):
    """A call that a `dry_run` has noted."""

    kernel: _Kernel
    types: tuple[object, ...]

    def size(self) -> int:
        """Return a measure of how much code it reaches."""
        return len(description(self.kernel))

    def compile(self) -> None:
        """Compile the kernel for this call, unless it is in the cache."""
        self.kernel.for_python.compile(self.types)


_dry_runs: list[list[Call]] = []


@contextlib.contextmanager
def dry_run() -> Iterator[list[Call]]:
    """Note the calls to CPU kernels, from any thread, without making them. Each returns True."""
    _dry_runs.append([])
    try:
        yield _dry_runs[-1]
    finally:
        _dry_runs.pop()


@typeof_impl.register(_Kernel)
def _type_within_kernels(value: _Kernel, context: object) -> object:
    return numba.typeof(value.for_kernels)
