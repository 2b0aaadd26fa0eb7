"""Similarities as matrices and as four parameters, and the small images that they move."""

import math

import numpy as np

from mfif.kernels.alignment.resample import EXACT, neutral_tone, warp
from mfif.kernels.runtime.backend import CPU
from mfif.kernels.runtime.jit import Array


def centre_of(image: Array) -> Array:
    """Return the (x, y) of an image's centre."""
    return (np.array(image.shape[1::-1]) - 1) / 2


def parameters(matrix: Array, centre: Array) -> Array:
    """Return s·cos θ and s·sin θ for a similarity's scale s and angle θ, and how it shifts `centre`."""
    return np.array([*matrix[:2, 0], *(matrix[:2, :2] @ centre + matrix[:2, 2] - centre)])


def similarity(values: Array, centre: Array) -> Array:
    """Return the matrix that has these `parameters`."""
    (a, b, c, d), (x, y) = values, centre
    return np.array([[a, -b, c + x - a * x + b * y], [b, a, d + y - b * x - a * y], [0, 0, 1]])


def rescaled(matrix: Array, factor: float, origin: float = 0) -> Array:
    """Return a transform for coordinates that are `factor` times as large, plus `origin`."""
    result = matrix.copy()
    result[:2, 2] = factor * matrix[:2, 2] + origin * (1 - matrix[:2, :2].sum(axis=1))
    return result


def plausible(matrix: Array) -> bool:
    """Tell whether a similarity stays within a factor of two in scale and 45° in angle."""
    return bool(abs(matrix[1, 0]) < matrix[0, 0] and 0.5 < math.hypot(*matrix[:2, 0]) < 2)


def warp_plane(plane: Array, matrix: Array) -> Array:
    """Return an (H, W) float32 image sampled at ``matrix @ (x, y, 1)``."""
    return warp(CPU, plane[..., None], matrix, neutral_tone(1), plane[..., None], EXACT)[..., 0]


def laplacian(image: Array) -> Array:
    """Return the Laplacian inside an image's rim."""
    return image[1:-1, :-2] + image[1:-1, 2:] + image[:-2, 1:-1] + image[2:, 1:-1] - 4 * image[1:-1, 1:-1]
