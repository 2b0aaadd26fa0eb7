"""Kernels that allocate nothing, and so need not count references to their arrays."""

from collections.abc import Callable
from typing import Any

from mfif.kernels.jit import kernel


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile like `kernel`, without Numba's runtime. The function cannot create or return arrays.

    Counting references takes an atomic operation for each array that a call or a `formula` is passed,
    which makes short vector loops several times slower.
    """
    dispatcher: Any = kernel(function)
    dispatcher.targetoptions["_nrt"] = False
    return dispatcher
