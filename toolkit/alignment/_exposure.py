"""A gain and an offset for each channel, which give a frame the reference's exposure and white balance.

A change of exposure is a gain in linear values, and close to a gain and an offset in sRGB.
"""

from typing import NamedTuple

import numpy as np

from mfif.alignment._area import covered_columns
from mfif.alignment._motion import laplacian, rescaled
from mfif.alignment._view import LINEAR, View
from mfif.kernels.backend import CPU
from mfif.kernels.jit import Array
from mfif.kernels.resample import warp

EVEN, NEGLIGIBLE = 0.01, 0.002
"""Changes of brightness that are left alone: before a stack has been seen to flicker, and after."""
EVIDENCE = 3.0
"""The first change must exceed this many times the scatter that it leaves unexplained."""
ALIKE = 0.7
"""A channel is matched only if it correlates this well with the reference's. A constant one never does."""
GREATEST_GAIN = 16.0
CLIPPED = 0.97
"""Values above this share of a plateau at a channel's maximum count as clipped."""


class _Fit(NamedTuple):
    """One value for each reading and channel. Change and scatter are shares of the brightness."""

    gain: Array
    offset: Array
    change: Array
    scatter: Array


def neutral_tone(channels: int) -> Array:
    """Return the `tone` for `warp` that changes nothing."""
    return np.array([[1], [0], [np.inf]], np.float32).repeat(channels, axis=1)


class Photometer:
    """Compares every frame with the reference itself, so that exposure cannot drift."""

    def __init__(self, reference: View, always: bool) -> None:
        self.reference = reference
        self.flickers = always

    def match(self, view: View, matrix: Array | None) -> Array | None:
        """Return a frame's `tone` for `warp`, or None if it is exposed like the reference."""
        factor, thumbnails = view.thumbnail_factor, view.thumbnails
        height, width, count = thumbnails.shape
        valid = np.ones((height, width), bool)
        if matrix is not None:
            matrix = rescaled(matrix, 1 / factor, (1 / factor - 1) / 2)
            thumbnails = warp(CPU, thumbnails, matrix, neutral_tone(count), thumbnails)
            start, stop = covered_columns(matrix, (height, width), margin=1.5).T[..., None]
            valid = (start <= np.arange(width)) & (np.arange(width) < stop)
        pairs = (view, thumbnails), (self.reference, self.reference.thumbnails)
        x, y = (_brightness(small, source.scale) for source, small in pairs)
        valid = valid[1:-1, 1:-1]
        if valid.sum() < 25:
            return None
        curvature = laplacian(x + y)[valid].T
        x, y = x[1:-1, 1:-1][valid].T, y[1:-1, 1:-1][valid].T
        top, reference_top = _plateau(view), _plateau(self.reference)
        fit = _fit(x, y, curvature, np.where(_unclipped(x, top) & _unclipped(y, reference_top), 1, 1e-3))

        evident = fit.change > (NEGLIGIBLE if self.flickers else np.maximum(EVEN, EVIDENCE * fit.scatter))
        # Defocus alone changes the brightness under one reading. Flicker changes it under both.
        if not evident.all(axis=0).any():
            return None
        self.flickers = True
        reading = fit.scatter.sum(axis=1).argmin()
        gain, offset = fit.gain[reading], fit.offset[reading]
        clipped = CLIPPED * top * gain + offset
        return np.array([gain, offset, np.where(clipped < CLIPPED * top, clipped, np.inf)], np.float32)


def _brightness(thumbnails: Array, scale: float) -> Array:
    """Return the local means, and then the local root mean squares, in the frame's own units."""
    means, squares = np.split(thumbnails.astype(float), 2, axis=2)
    return np.dstack([means, np.sign(squares) * np.sqrt(np.abs(squares))]) / scale


def _plateau(view: View) -> Array:
    """Return the level at which each channel is clipped, or infinity."""
    planes = view.planes[LINEAR].reshape(view.planes.shape[1], -1)
    top = planes.max(axis=1)
    counts = np.array(
        [np.count_nonzero(plane >= 0.998 * most) for plane, most in zip(planes, top, strict=True)]
    )
    return np.where(counts > 4 + 2e-4 * planes.shape[1], top.astype(float) / view.scale, np.inf)


def _unclipped(brightness: Array, top: Array) -> Array:
    """Tell for each reading and channel which samples lie well below the clipping level."""
    mean, root = np.split(brightness, 2)
    deviation = np.sqrt(np.maximum(root**2 - mean**2, 0))
    return np.tile(mean + 2 * deviation < CLIPPED * top[:, None], (2, 1))


def _fit(x: Array, y: Array, curvature: Array, trust: Array) -> _Fit:
    """Fit ``y = gain * x + offset`` along each row, robustly, allowing for a change of blur."""
    level = np.sqrt(np.mean((x + y) ** 2, axis=1, keepdims=True)) + 1e-300
    x, y = x / level, y / level
    centred = [values - values.mean(axis=1, keepdims=True) for values in (x, y)]
    spreads = np.linalg.norm(centred, axis=2)
    alike = (np.vecdot(*centred) > ALIKE * spreads[0] * spreads[1]) & (spreads.min(axis=0) > 1e-4)
    # Both sides are noisy, so their difference is regressed on their sum.
    terms = np.stack([x + y, np.ones_like(x), curvature / level, y - x], axis=1)
    weights = trust
    ridge = np.diag([1e-12, 3e-3, 1e-6])  # Without contrast a change is a gain, not an offset.
    for _ in range(4):
        products = (terms * (weights / weights.sum(axis=1, keepdims=True))[:, None]) @ terms.mT
        solution = np.linalg.solve(products[:, :3, :3] + ridge, products[:, :3, 3:])
        residual = np.abs(terms[:, 3] - (solution.mT @ terms[:, :3])[:, 0])
        scatter = np.vecdot(weights, residual) / weights.sum(axis=1)
        weights = trust / (1 + (residual / (2 * scatter[:, None] + 1e-5)) ** 2) ** 2
    slope, offset = solution[:, 0, 0], solution[:, 1, 0]
    alike &= np.abs(slope) < (GREATEST_GAIN - 1) / (GREATEST_GAIN + 1)
    slope, offset = slope * alike, offset * alike
    change = np.vecdot(trust, np.abs(slope[:, None] * terms[:, 0] + offset[:, None])) / trust.sum(axis=1)
    results = (1 + slope) / (1 - slope), offset * level[:, 0] / (1 - slope), 2 * change, 2 * scatter * alike
    return _Fit(*(result.reshape(2, -1) for result in results))
