"""Masked local contrast (Chen and Blum)."""

from mfif.kernels.metrics.elementary import ratio
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import formula, kernel


@formula
def _masked(near: float, far: float) -> float:
    contrast = abs(near / far - 1)
    return contrast * contrast * contrast / (contrast * contrast + 1e-4)


@kernel
def contrast_sum(near: Array, far: Array) -> float:
    """Sum the contrast that each pixel preserves, given a tile under a narrow and a wide blur."""
    near, far = near.reshape(3, -1), far.reshape(3, -1)
    total = 0.0
    for i in range(near.shape[1]):
        a, b, f = (
            _masked(near[0, i], far[0, i]),
            _masked(near[1, i], far[1, i]),
            _masked(near[2, i], far[2, i]),
        )
        share = 0.5 if a == b else a * a / (a * a + b * b)
        # Adding 0·f keeps the NaN of a black fused image, which `min` and `max` would drop.
        total += share * ratio(a, f) + (1 - share) * ratio(b, f) + 0 * f
    return total
