"""The steps of total-variation and L0 smoothing. Both shrink a field of gradients and take its divergence.

A field is (2, H + 1, W + 1): the differences down and across, after a first row and column of zeros.
"""

import math

import numpy as np

from mfif.kernels.domain_transform.formulas import ONE, ZERO
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, formula, kernel


def new_field(height: int, width: int) -> Array:
    """Return a field of zeros."""
    return np.zeros((2, height + 1, width + 1), np.float32)


@kernel
def subtract_divergence(plane: Array, field: Array, out: Array, start: int, stop: int) -> float:
    """Write `plane` less the divergence of `field` to `out`, and return the divergence's sum of squares."""
    total = 0.0
    for y in range(start, stop):
        squares = ZERO
        for x in range(plane.shape[1]):
            change = field[0, y, x + 1] - field[0, y + 1, x + 1] + field[1, y + 1, x] - field[1, y + 1, x + 1]
            out[y, x] = plane[y, x] + change
            squares += change * change
        total += float(squares)
    return total


@formula
def _project(field: Array, y: int, x: int, down: float, across: float, rate: float) -> float:
    norm = float32(math.sqrt(down * down + across * across))
    shrink = ONE / (ONE + norm * rate)
    field[0, y + 1, x + 1] = (field[0, y + 1, x + 1] - float32(0.25) * down) * shrink
    field[1, y + 1, x + 1] = (field[1, y + 1, x + 1] - float32(0.25) * across) * shrink
    return norm


@kernel
def chambolle_step(plane: Array, strength: float, field: Array, start: int, stop: int) -> float:
    """Move the dual `field` against the gradient of `plane`, and return the plane's total variation."""
    last, rate = plane.shape[1] - 1, float32(0.25 / strength)
    total = 0.0
    for y in range(start, stop):
        row, below = plane[y], plane[min(y + 1, len(plane) - 1)]
        variation = _project(field, y, last, below[last] - row[last], ZERO, rate)
        for x in range(last):
            variation += _project(field, y, x, below[x] - row[x], row[x + 1] - row[x], rate)
        total += variation
    return total


@kernel
def keep_steep(planes: Array, threshold: float, fields: Array, start: int, stop: int) -> None:
    """Write the gradients of (C, H, W) planes to `fields`, or zero where their squares sum to less."""
    channels, height, width = planes.shape
    steepness = np.empty(width, np.float32)
    for y in range(start, stop):
        steepness[:] = 0
        for channel in range(channels):
            row, below = planes[channel, y], planes[channel, min(y + 1, height - 1)]
            down, across = fields[channel, 0, y + 1, 1:], fields[channel, 1, y + 1, 1:]
            for x in range(width - 1):
                across[x] = row[x + 1] - row[x]
            for x in range(width):
                down[x] = below[x] - row[x]
                steepness[x] += down[x] * down[x] + across[x] * across[x]
        for channel in range(channels):
            for axis in range(2):
                gradient = fields[channel, axis, y + 1, 1:]
                for x in range(width):
                    gradient[x] = gradient[x] if steepness[x] >= threshold else ZERO


@kernel
def divide_spectrum(fitted: Array, spectrum: Array, down: Array, across: Array, weight: float) -> None:
    """Solve ``(weight + L)·u = fitted + weight·spectrum`` in place, where L is ``down[y] + across[x]``."""
    fitted[0, 0] = 0  # A divergence has no mean, and its rounding error would be divided by `weight`.
    for y in range(down.size):
        for x in range(across.size):
            fitted[y, x] = (fitted[y, x] + weight * spectrum[y, x]) / (weight + (down[y] + across[x]))
