"""The names of array types. They stand apart from `jit`, so that reading a file need not import Numba."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any dtype."""
DeviceArray: TypeAlias = Array
"""An array on a `Backend`. On a GPU it has only NumPy's attributes, `reshape` and, in kernels, indexing."""
