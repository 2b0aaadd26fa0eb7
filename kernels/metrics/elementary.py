"""Elementary functions as polynomials. Calls to the C library do not vectorise."""

import math

from mfif.kernels.runtime.jit import formula, kernel
from mfif.kernels.simd.exponential import DOUBLE, LOG2_E, exp2

_ATAN = tuple((-1) ** n / (2 * n + 1) for n in reversed(range(15)))


@formula
def ratio(x: float, y: float) -> float:
    """Return the smaller of two values over the larger, and 1 where they are equal."""
    return 1.0 if x == y else min(x, y) / max(x, y)


@kernel
def sigmoid(x: float) -> float:
    """Return 1 / (1 + e**−x) within 1e-12, for x from −80 up."""
    return 1 / (1 + exp2(x * -LOG2_E, DOUBLE))


@kernel
def arctangent(y: float, x: float, length: float) -> float:
    """Return atan(y / x) for x other than 0, within 1e-12, given the length of (x, y)."""
    # Half the angle has the tangent rise/run. Above 22.5° it is measured from 45°, where the series is short.
    rise, run = abs(y), abs(x) + length
    steep = rise > (math.sqrt(2) - 1) * run
    tangent = (rise - run if steep else rise) / (rise + run if steep else run)
    series = 0.0
    for coefficient in _ATAN:
        series = series * (tangent * tangent) + coefficient
    angle = 2 * tangent * series + (math.pi / 2 if steep else 0.0)
    return -angle if x * y < 0 else angle
