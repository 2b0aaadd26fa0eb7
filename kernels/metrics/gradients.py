"""Gradients, and how much of them a fused image preserves (Xydeas and Petrović)."""

import math

import numpy as np

from mfif.kernels.metrics.elementary import arctangent, ratio, sigmoid
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import formula, kernel

# What Z. Liu's toolbox puts in place of a zero.
_TINY = 1e-5


@kernel
def sobel(tile: Array, centre: float) -> Array:
    """Return the horizontal and vertical responses, (2, N, H − 2, W − 2). A `centre` of 1 gives Prewitt's."""
    count, height, width = tile.shape
    out = np.empty((2, count, height - 2, width - 2))
    for x in range(count):
        for i in range(height - 2):
            above, level, below = tile[x, i], tile[x, i + 1], tile[x, i + 2]
            for j in range(width - 2):
                falling, rising = below[j + 2] - above[j], above[j + 2] - below[j]
                out[0, x, i, j] = falling + rising + centre * (level[j + 2] - level[j])
                out[1, x, i, j] = falling - rising + centre * (below[j + 1] - above[j + 1])
    return out


@kernel
def polar(responses: Array) -> Array:
    """Return strengths, angles as `q_abf` has them, and angles as `q_g` has them: (3, N, pixels).

    The two kinds of angle differ only where the horizontal response is 0.
    """
    flat = responses.reshape(2, responses.shape[1], -1)
    out = np.empty((3, flat.shape[1], flat.shape[2]))
    for x in range(flat.shape[1]):
        for i in range(flat.shape[2]):
            across, down = flat[0, x, i], flat[1, x, i]
            strength = math.sqrt(across * across + down * down)
            angle = arctangent(down, across if across else _TINY, max(strength, _TINY))
            out[0, x, i] = strength
            out[1, x, i] = angle if across else -math.pi / 2
            out[2, x, i] = angle
    return out


@formula
def _alignment(angle: float, other: float) -> float:
    return 1 - abs(angle - other) * (2 / math.pi)


@formula
def _preserved(strength: float, alignment: float) -> float:
    return 0.9994 * 0.9879 * sigmoid(15 * (strength - 0.5)) * sigmoid(22 * (alignment - 0.8))


@kernel
def q_abf_sums(edges: Array, scale: float) -> tuple[float, float]:
    """Return the preserved and the total edge strength of any number of sources."""
    strength, angle, f = edges[0], edges[1], edges.shape[1] - 1
    kept = total = 0.0
    for x in range(f):
        for i in range(edges.shape[2]):
            source, fused = strength[x, i], strength[f, i]
            # On a tie the toolboxes take the strength itself, in their own scale, where 1 was meant.
            agreement = scale * fused if source == fused else ratio(source, fused)
            kept += source * _preserved(agreement, _alignment(angle[x, i], angle[f, i]))
            total += source
    return kept, total


@kernel
def q_g_sums(edges: Array, per_pixel: bool) -> tuple[float, float]:
    """Return the numerator and denominator of `q_g`, or without `per_pixel` those of `q_g_yliu`."""
    strength, angle = edges[0], edges[2]
    kept = total = 0.0
    for x in range(2):
        for i in range(edges.shape[2]):
            weight, fused = max(strength[x, i], _TINY), strength[2, i]
            lost = (x == 0) & (fused == 0) & (weight > _TINY)  # The toolbox treats its first source apart.
            agreement = 0.0 if lost else ratio(weight, max(fused, _TINY))
            alignment = _alignment(angle[x, i], angle[2, i])
            if per_pixel:
                weight /= weight + max(strength[1 - x, i], _TINY)
                kept += weight * sigmoid(10 * (agreement - 0.5)) * sigmoid(20 * (abs(alignment) - 0.75))
            else:
                kept += weight * _preserved(agreement, alignment)
            total += weight
    return kept, total


@formula
def _kumar(source: float, fused: float, alignment: float) -> tuple[float, float]:
    agreement = ratio(source, fused) if fused else 0.0
    kept = 0.9999 * 0.9995 * sigmoid(19 * (agreement - 0.5)) * sigmoid(22 * (abs(alignment) - 0.5))
    return math.sqrt(kept), source / 8 * math.sqrt(source / 8) if source >= 16 else 0.001


@kernel
def artefact_sums(edges: Array) -> tuple[float, ...]:
    """Return the total weight, and what of it is kept, lost, an artefact, and an artefact as in 2005."""
    strength, angle = edges[0], edges[1]
    total = kept = lost = added = added_2005 = 0.0
    for i in range(edges.shape[2]):
        a, b, f = strength[0, i], strength[1, i], strength[2, i]
        q_a, w_a = _kumar(a, f, _alignment(angle[0, i], angle[2, i]))
        q_b, w_b = _kumar(b, f, _alignment(angle[1, i], angle[2, i]))
        missing = (1 - q_a) * w_a + (1 - q_b) * w_b
        stronger = f > max(a, b)
        total += w_a + w_b
        kept += q_a * w_a + q_b * w_b
        lost += 0.0 if stronger else missing
        added += missing if stronger else 0.0
        added_2005 += (2 - q_a - q_b) * (w_a + w_b) if stronger else 0.0
    return total, kept, lost, added, added_2005
