"""Vectors of 16 float32 values for CPU kernels, where LLVM would not vectorise a loop by itself.

Vectors take ``+ - * / **``, `abs`, `min`, `max` and `math.sqrt`, also with scalars, so a `formula`
written for scalars works on them unchanged. LLVM maps them to whatever registers the processor has.
Arrays must be contiguous, and are indexed as if flat. Nothing checks bounds.
"""

# mypy: disable-error-code=empty-body

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import Constant, Value
from mfif.kernels.simd.emitter import LANES as LANES
from mfif.kernels.simd.emitter import Vector, operation


@operation
def splat(value: Vector) -> Vector:
    """Return a vector with the scalar `value` in every lane."""


@operation
def where_less(x: Vector, y: Vector, then: Vector, otherwise: Vector) -> Vector:
    """Return `then` in the lanes where ``x < y``, and `otherwise` in the rest."""


@operation
def load(array: Array, index: int, count: int) -> Vector:
    """Read ``min(count, 16)`` values from `index` on, as float32. The other lanes are zero."""


@operation
def store(array: Array, index: int, value: Vector, count: int) -> None:
    """Write the first ``min(count, 16)`` lanes from `index` on, rounded and clipped for integers."""


@operation
def load_as(array: Array, dtype: type, index: int, count: int) -> Vector:
    """Do as `load` on an array's memory, taken to hold `dtype`."""


@operation
def store_as(array: Array, dtype: type, index: int, value: Vector, count: int) -> None:
    """Do as `store` on an array's memory, taken to hold `dtype`."""


@operation
def prefetch(array: Array, index: int) -> None:
    """Ask the processor to fetch `index` into its second-level cache. Any index is harmless."""


@operation
def transpose(source: Array, at: int, stride: int, target: Array, to: int, step: int) -> None:
    """Transpose the 16×16 block with rows at ``at + i*stride`` into the rows at ``to + i*step``."""


@operation
def repeat(value: Vector, channels: Constant, part: int) -> Vector:
    """Return lanes ``16*part`` onwards of `value` with each lane repeated ``len(channels)`` times.

    This spreads one value a pixel over interleaved channels.
    """


@operation
def split_power_of_two(x: Value) -> tuple[Value, Value]:
    """Return the whole number n nearest to `x`, and 2**n, without converting between types."""
