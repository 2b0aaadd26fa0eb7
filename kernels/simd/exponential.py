"""The exponential as a polynomial, since a call to the C library would not vectorise."""

import math

from mfif.kernels.runtime.jit import Value, inner_kernel
from mfif.kernels.simd.vectors import split_power_of_two

LOG2_E = 1 / math.log(2)

# Coefficients of (2**r − 1)/r for r within ±1/2, the highest first. The first two are minimax fits.
ROUGH = 0.00958287, 0.05590643, 0.24024098, 0.69312419
"""Within 3e-6: enough for a weight that is used once."""
SINGLE = 0.00132647291, 0.00967151264, 0.0555073374, 0.240222421, 0.693146978
"""Within 2e-7, about the rounding of float32."""
DOUBLE = tuple(math.log(2) ** n / math.factorial(n) for n in range(10, 0, -1))
"""Within 1e-12."""


@inner_kernel
def exp2(x: Value, coefficients: tuple[float, ...]) -> Value:
    """Return 2**x for a vector or a float64 up to 127. It stays above 2**−60, far from slow denormals."""
    x = max(x, -60.0)
    n, power = split_power_of_two(x)
    r = x - n
    total = r * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total = r * total + coefficient
    return power * (1 + r * total)
