"""Phase congruency at one orientation (Kovesi, as modified by Zhao, Laganière and Liu)."""

import math

from mfif.kernels.metrics.elementary import sigmoid
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import formula, kernel

EPSILON = 1e-4


@formula
def _length(z: complex) -> float:
    return math.sqrt(z.real * z.real + z.imag * z.imag)


@kernel
def add_orientation(responses: Array, noise: float, angle: float, sums: Array, start: int, stop: int) -> None:
    """Add four scales' responses, (4, H, W), to the sums of energy, amplitude, xx, yy and xy, (5, H, W)."""
    cos, sin = math.cos(angle), math.sin(angle)
    for i in range(start, stop):
        for j in range(responses.shape[2]):
            total = responses[0, i, j] + responses[1, i, j] + responses[2, i, j] + responses[3, i, j]
            unwind = total.conjugate() * (1 / (_length(total) + EPSILON))
            energy = amplitude = largest = 0.0
            for scale in range(4):
                z = responses[scale, i, j]
                energy += (z * unwind).real - abs((z * unwind).imag)
                amplitude += _length(z)
                largest = max(largest, _length(z))
            energy = max(energy - noise, 0.0) * sigmoid(10 * (amplitude / (4 * (largest + EPSILON)) - 0.5))
            square = (energy / amplitude) ** 2 if amplitude else 0.0
            sums[0, i, j] += energy
            sums[1, i, j] += amplitude
            sums[2, i, j] += square * cos * cos / 3
            sums[3, i, j] += square * sin * sin / 3
            sums[4, i, j] += square * cos * sin / 6  # The toolbox's divisor; true moments need 1.5.
