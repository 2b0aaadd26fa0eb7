"""The one place that decides how kernels compile. Nothing compiles until its first call."""

import contextlib
import functools
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Array = NDArray[Any]

# Everything but "nnan" and "ninf", which would compile checks for NaN and infinity away.
FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}

log = logging.getLogger("mfif.compile")


def formula(function: Callable[..., Any]) -> Callable[..., Any]:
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
    return cached(dispatcher, _QuickCache)


class _QuickCache(FunctionCache):
    """Loads machine code without preparing the compiler, which imports most of Numba and scipy.linalg.

    That would nearly double a short run. On a miss, the compiler prepares itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def cached(dispatcher: Any, base: Any) -> Any:
    """Give a dispatcher Numba's disk cache `base`, made to notice edits to the modules that it uses."""

    class Cache(base):
        def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
            return *super()._index_key(signature, codegen), _source_digest(self._py_func.__module__)

        def load_overload(self, signature: Any, context: Any) -> Any:
            compiled = super().load_overload(signature, context)
            if compiled is None:
                log.info("compiling %s", self._py_func.__name__)
            return compiled

        def save_overload(self, signature: Any, compiled: Any) -> None:
            with contextlib.suppress(OSError):  # A full disk costs only the next start's time.
                super().save_overload(signature, compiled)

    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in every process.
        dispatcher._cache = Cache(dispatcher.py_func)
    return dispatcher


@functools.cache
def _source_digest(name: str) -> str:
    module = sys.modules[name]
    used = {
        value.__name__ if inspect.ismodule(value) else str(getattr(value, "__module__", ""))
        for value in vars(module).values()
    }
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    for other in sorted(used - {name}):
        if other.startswith("mfif.kernels."):
            digest.update(_source_digest(other).encode())
    return digest.hexdigest()
