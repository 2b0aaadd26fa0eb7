"""Operations that move values between a vector's lanes, and memory that holds whole vectors."""

# mypy: disable-error-code=empty-body

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.simd.emitter import Vector, Vectors, operation


@operation
def vectors(array: Array) -> Vectors:
    """Return a float32 array that starts on a cache line as a flat sequence of vectors, to index."""


@operation
def registers() -> Vectors:
    """Return room for 16 vectors, to index. They stay in registers if the indices are constants."""


@operation
def accumulate(sums: Array, index: int, plus: Vector, minus: Vector) -> Vector:
    """Add `plus` to 16 float64 `sums` and take `minus` away, both in float64. Return the new sums."""


@operation
def evens(first: Vector, second: Vector) -> Vector:
    """Return the even-numbered of the 32 values in two vectors."""


@operation
def odds(first: Vector, second: Vector) -> Vector:
    """Return the odd-numbered of the 32 values in two vectors."""


@operation
def zip_low(first: Vector, second: Vector) -> Vector:
    """Return the lower halves of two vectors, a value from each in turn."""


@operation
def zip_high(first: Vector, second: Vector) -> Vector:
    """Return the upper halves of two vectors, a value from each in turn."""


@operation
def deinterleave(parts: Vectors, count: int) -> None:
    """Turn 16 pixels of two to four interleaved channels, in `registers`, into a vector for each channel."""


@operation
def interleave(parts: Vectors, count: int) -> None:
    """Do the reverse of `deinterleave`."""


@operation
def sums_before(value: Vector) -> tuple[Vector, float]:
    """Return the sum of the lanes before each lane, and the sum of them all."""


@operation
def pick(value: Vector, lanes: Vector) -> Vector:
    """Return ``value[lanes]``, for whole numbers from 0 to 15."""
