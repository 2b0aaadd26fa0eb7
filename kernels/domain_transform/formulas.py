"""The mathematics of the domain transform and its recursive filter, written once.

These formulas run on CPU vectors and on CUDA scalars, and the first two on PyTorch tensors too.
"""

import math

from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.jit import Value, float32, formula

Sigmas = tuple[float, float] | DeviceArray
"""The pair (σs, σr), or an (N, 2, H, W) array of both for each pixel."""
Summary = tuple[Value, Value, Value, Value, Value]

ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)
NEGLIGIBLE = float32(1e-12)

# Lines are cut into segments that are filtered independently. Each is first summarised in five numbers,
# from which a short scan over the segments finds the values that enter each from both ends.
SEGMENT = 32
SUMMARY = 5
TAIL, HEAD, DOWN, CROSS, UP = range(SUMMARY)


@formula
def wang_distance(slopes: Value, bends: Value, sigma_s: Value, sigma_r: Value) -> Value:
    """Equation 17 of Wang et al. (2023), given the sums over channels of ξ'² and of |ξ''|."""
    ratio = sigma_s / sigma_r
    return (ratio * slopes + ONE) ** HALF + (ratio + sigma_r) * bends * HALF


@formula
def gastal_distance(steps: Value, sigma_s: Value, sigma_r: Value) -> Value:
    """The distance of Gastal and Oliveira (2011), given the sum over channels of |ξ'|."""
    return sigma_s / sigma_r * steps + ONE


def first_decay(iterations: int) -> float:
    """Return c such that the first iteration's weights are exp(c·d/σs). Each later one squares them."""
    return -math.sqrt(8 / 3 * (1 - 0.25**iterations))


@formula
def flush(weight: Value) -> Value:
    """Turn a vanishing weight into zero, before products of it become slow denormals."""
    return max(weight - NEGLIGIBLE, ZERO)


@formula
def squared(weight: Value, times: int) -> Value:
    """Return the weight of iteration `times`, counted from 0, given the first one's."""
    for _ in range(times):
        weight = flush(weight * weight)
    return weight


@formula
def step(value: Value, neighbour: Value, weight: Value) -> Value:
    """One step of the recursive filter: pull a value towards its already filtered neighbour."""
    return value + weight * (neighbour - value)


@formula
def absorb(summary: Summary, value: Value, before: Value, after: Value) -> Summary:
    """Extend a segment's summary by one value, given the weights to its two neighbours.

    With `left` the forward pass's value before the segment, and `right` the final value after it, the
    forward pass ends at ``tail + down·left``, and the backward one at ``head + cross·left + up·right``.
    An empty segment's summary is (0, 0, 1, 0, 1).
    """
    tail, head, down, cross, up = summary
    tail = step(value, tail, before)
    down = flush(down * before)
    share = up - up * after
    return tail, head + share * tail, down, cross + share * down, flush(up * after)


@formula
def step_adjoint(gradient: Value, gap: Value, weight: Value) -> tuple[Value, Value, Value]:
    """Split the gradient at the result of `step` into those at its value, neighbour and weight's logarithm.

    `gap` is the neighbour less the value.
    """
    passed = gradient * weight
    return gradient - passed, passed, passed * gap
