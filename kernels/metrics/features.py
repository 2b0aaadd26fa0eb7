"""Mutual information between 3×3 windows, each read as a distribution (Haghighat and Razian)."""

import math

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import exact_kernel, formula


@formula
def _equal(x: Array, y: Array) -> bool:
    differences = 0
    for k in range(9):
        differences += x[k] != y[k]
    return differences == 0


@exact_kernel
def _distribution(window: Array, unit: Array, p: Array) -> tuple[float, float, float]:
    """Rescale a window to 0..1 in `unit` and to a sum of 1 in `p`. Return entropy, deviation and norm."""
    low = high = window[0]
    for k in range(9):
        low, high = min(low, window[k]), max(high, window[k])
    total = 0.0
    for k in range(9):
        unit[k] = (window[k] - low) / (high - low) if high > low else 1.0
        total += unit[k]
    entropy = first = second = square = 0.0
    for k in range(9):
        p[k] = unit[k] / total
        entropy -= p[k] * math.log2(p[k]) if p[k] else 0.0
        first += (k + 1) * p[k]
        second += (k + 1) ** 2 * p[k]
        square += (p[k] - 1 / 9) ** 2
    return entropy, math.sqrt(max(second - first * first, 0.0)), math.sqrt(square)


@exact_kernel
def _joint_entropy(p: Array, q: Array, correlation: float, deviations: float, bound: Array) -> float:
    """Return the entropy of the mix of independence and a Fréchet bound that has this correlation."""
    covariance = below_p = 0.0
    for m in range(9):
        below_p += p[m]
        below_q = 0.0
        for n in range(9):
            below_q += q[n]
            both = min(below_p, below_q) if correlation >= 0 else max(below_p + below_q - 1, 0.0)
            bound[m + 1, n + 1] = both
            covariance += both - below_p * below_q
    mix = correlation * deviations / covariance if correlation * deviations else 0.0
    entropy = 0.0
    for m in range(9):
        for n in range(9):
            mass = (bound[m + 1, n + 1] - bound[m, n + 1]) - (bound[m + 1, n] - bound[m, n])
            joint = mix * mass + (1 - mix) * p[m] * q[n]
            if abs(joint) > 1e-15:  # Skipping rounding residue saves most logarithms on edge maps.
                entropy -= joint * math.log2(abs(joint))
    return entropy


@exact_kernel
def feature_information(tile: Array) -> float:
    """Sum the normalised mutual information of both sources with the fused image over all windows."""
    windows, work, bound = np.empty((3, 9)), np.empty((4, 9)), np.zeros((10, 10))
    fused, fused_unit, source_unit, p, q = windows[2], work[0], work[1], work[2], work[3]
    total = 0.0
    for i in range(tile.shape[1] - 2):
        for j in range(tile.shape[2] - 2):
            for x in range(3):
                for k in range(9):
                    windows[x, k] = tile[x, i + k % 3, j + k // 3]
            rescaled = False
            entropy_q = deviation_q = norm_q = 0.0
            for x in range(2):
                # The toolbox rescales the fused window in place, and then compares B with the result.
                if _equal(windows[x], fused_unit) if rescaled else _equal(windows[x], fused):
                    total += 1
                    continue
                if not rescaled:
                    entropy_q, deviation_q, norm_q = _distribution(fused, fused_unit, q)
                    rescaled = True
                entropy_p, deviation_p, norm_p = _distribution(windows[x], source_unit, p)
                product = 0.0
                for k in range(9):
                    product += (p[k] - 1 / 9) * (q[k] - 1 / 9)
                correlation = product / (norm_p * norm_q) if norm_p * norm_q else 1.0 * (norm_p == norm_q)
                if entropy_p + entropy_q:
                    joint = _joint_entropy(p, q, correlation, deviation_p * deviation_q, bound)
                    total += 2 - 2 * joint / (entropy_p + entropy_q)
    return total
