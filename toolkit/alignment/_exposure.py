"""A gain and an offset for each channel, which give a frame the reference's exposure and white balance.

A change of exposure is a gain in linear values, and close to a gain and an offset in sRGB.
"""

from typing import NamedTuple

import numpy as np

from mfif.alignment._area import covered_columns
from mfif.alignment._geometry import laplacian, rescaled
from mfif.alignment._view import GAMMA, LINEAR, View
from mfif.kernels.alignment.resample import neutral_tone, warp
from mfif.kernels.runtime.backend import CPU
from mfif.kernels.runtime.jit import Array

EVEN, NEGLIGIBLE = 0.01, 0.002
"""Changes of brightness that are left alone: before a stack has been seen to flicker, and after."""
EVIDENCE = 3.0
"""The first change must exceed this many times the scatter that it leaves unexplained."""
ALIKE = 0.7
"""A channel is matched only if it correlates this well with the reference's. A constant one never does."""
SAME = 0.9
"""Frames of one scene correlate this well in their thumbnails."""
WORN = 0.006
"""An anchor is replaced when frames scatter by this share of the brightness around it."""
GREATEST_GAIN = 16.0
ODD = 0.4
"""A frame stands out if the logarithm of its brightness differs by this much: in sRGB, over a stop."""
CLIPPED = 0.97
"""Values above this share of a plateau at a channel's maximum count as clipped."""


class _Fit(NamedTuple):
    """One value for each reading and channel. The last three are shares of the brightness."""

    likeness: Array
    """The correlation, or 0 where nothing was fitted."""
    gain: Array
    offset: Array
    change: Array
    """The mean effect of the gain and offset."""
    scatter: Array
    """What they leave unexplained."""
    light: Array
    """The change in the sum of the light."""


class _Anchor(NamedTuple):
    view: View
    matrix: Array
    gain: Array | float = 1.0
    offset: Array | float = 0.0


class Photometer:
    """Follows a stack's exposure from anchor to anchor, since only frames focused alike compare well."""

    def __init__(self, reference: View, always: bool) -> None:
        self.reference = self.anchor = _Anchor(reference, np.eye(3))
        self.flickers = always

    def turn_back(self) -> None:
        """Go on from the reference, with the frames on its other side."""
        self.anchor = self.reference

    def match(self, view: View, matrix: Array | None) -> Array | None:
        """Return a frame's `tone` for `warp`, or None if it is exposed like the reference."""
        expected = self.reference.view.light
        even = (abs(view.light - expected) <= EVEN * expected).any(axis=0).all()
        if matrix is None and even and not self.flickers:  # The usual case needs no fit.
            self.anchor = _Anchor(view, np.eye(3))
            return None
        anchor, matrix = self.anchor, np.eye(3) if matrix is None else matrix
        fit = _compare(anchor.view, view, matrix @ np.linalg.inv(anchor.matrix))
        reading = fit.scatter.sum(axis=1).argmin()
        floor, factor = (NEGLIGIBLE, 1) if self.flickers else (EVEN, EVIDENCE)
        # Defocus keeps the light under one reading, and flicker under neither. They only come close to a
        # camera's curve, which leaves a share of their difference in doubt.
        changed = abs(fit.light).min(axis=0) > floor + 0.1 * factor * np.ptp(fit.light, axis=0)
        # Clipped parts do gain light with blur, but only along their outlines, which no gain explains.
        evident = (changed & (abs(fit.change) > factor * fit.scatter)[reading]).any()
        evident = evident and (self.flickers or resembles(self.reference.view, view, matrix))
        self.flickers |= evident
        step, lift = np.where(evident, fit.gain[reading], 1), np.where(evident, fit.offset[reading], 0)
        gain, offset = anchor.gain * step, anchor.gain * lift + anchor.offset
        # A frame far off in exposure is clipped or noisy, and makes a poor anchor.
        usable = abs(np.log(step)).max() < 0.3 and abs(np.log(gain)).max() < 1
        if usable and fit.scatter[reading].max() > WORN:
            self.anchor = _Anchor(view, matrix, gain, offset)
        if (gain == 1).all() and not offset.any():
            return None
        level = CLIPPED * view.plateau
        clipped = level * gain + offset
        return np.array([gain, offset, np.where(clipped < level, clipped, np.inf)], np.float32)


def resembles(reference: View, view: View, matrix: Array) -> bool:
    """Tell whether two frames are light and dark in the same places, as defocus leaves them.

    A confocal microscope's slices are not. What fades in and out among them is no sign of flicker or motion.
    """
    return bool(_compare(reference, view, matrix).likeness.max() > SAME)


def unlit(view: View, neighbour: View) -> bool:
    """Tell whether even the brightest part of a frame is dark, as when a flash did not fire."""
    own, usual = (
        view.planes[LINEAR] / np.float64(view.scale),
        neighbour.planes[LINEAR] / np.float64(neighbour.scale),
    )
    return bool(abs(own).max() < usual.mean() / 2 and np.ptp(own) < np.ptp(usual))


def gap(view: View, other: View) -> float:
    """Return by how much two frames differ in the logarithm of their brightness, under both readings."""
    own, others = (np.log(each.light.mean(axis=1) + 1e-300) for each in (view, other))
    return float(abs(own - others).min())


def _compare(anchor: View, view: View, matrix: Array) -> _Fit:
    """Fit the exposure of `anchor` to that of `view`, where `matrix` makes them overlap."""
    factor, thumbnails = view.thumbnail_factor, view.thumbnails
    height, width, count = thumbnails.shape
    matrix = rescaled(matrix, 1 / factor, (1 / factor - 1) / 2)
    x = _brightness(warp(CPU, thumbnails, matrix, neutral_tone(count), thumbnails), view.scale)
    y = _brightness(anchor.thumbnails, anchor.scale)
    start, stop = covered_columns(matrix, (height, width), margin=1).T[:, 1:-1, None]
    valid = (start <= np.arange(1, width - 1)) & (np.arange(1, width - 1) < stop)
    if valid.sum() < 25:
        return _Fit(*np.ones((2, 2, count // 2)), *np.zeros((4, 2, count // 2)))
    curvature, x, y = (values[valid].T.copy() for values in (laplacian(x + y), x[1:-1, 1:-1], y[1:-1, 1:-1]))
    unclipped = _unclipped(x, view.plateau) & _unclipped(y, anchor.plateau)
    return _fit(x, y, curvature, np.where(unclipped, 1, 1e-3))


def _brightness(thumbnails: Array, scale: float) -> Array:
    """Return the local means, and then the local root mean squares, in the frame's own units."""
    means, squares = np.split(thumbnails.astype(float), 2, axis=2)
    return np.dstack([means, np.sign(squares) * np.sqrt(np.abs(squares))]) / scale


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
    likeness = np.vecdot(*centred) / (spreads[0] * spreads[1] + 1e-300)
    alike = (likeness > ALIKE) & (spreads.min(axis=0) > 1e-4)
    # Both sides are noisy, so their difference is regressed on their sum.
    slope, offset = _regress(np.stack([x + y, np.ones_like(x), curvature / level, y - x], axis=1), trust)
    alike &= np.abs(slope) < (GREATEST_GAIN - 1) / (GREATEST_GAIN + 1)
    slope, offset = slope * alike, offset * alike

    shares, fitted = trust / trust.sum(axis=1, keepdims=True), slope[:, None] * (x + y) + offset[:, None]
    change, scatter = np.vecdot(shares, fitted), np.vecdot(shares, abs(y - x - fitted)) * alike
    gamma = np.repeat([1, GAMMA], len(x) // 2)
    before, after = (np.sign(values) * abs(values) ** gamma[:, None] for values in (x, y))
    light = 2 / gamma * (after - before).sum(axis=1) / ((abs(after) + abs(before)).sum(axis=1) + 1e-9)
    tone = (1 + slope) / (1 - slope), offset * level[:, 0] / (1 - slope)
    results = likeness * alike, *tone, 2 * change, 2 * scatter, light
    return _Fit(*(values.reshape(2, -1) for values in results))


def _regress(terms: Array, trust: Array) -> Array:
    """Fit the last of (N, 4, samples) terms by the others, and return the first two coefficients."""
    weights, ridge = trust, np.tile(np.diag([1e-12, 3e-3, 1e-6]), (len(terms), 1, 1))
    for _ in range(4):
        weights = weights / weights.sum(axis=1, keepdims=True)
        products = (terms * weights[:, None]) @ terms.mT
        solution = np.linalg.solve(products[:, :3, :3] + ridge, products[:, :3, 3:])[..., 0]
        residual = np.abs(terms[:, 3] - (solution[:, None] @ terms[:, :3])[:, 0])
        scatter = np.vecdot(weights, residual)
        weights = trust / (1 + (residual / (2 * scatter[:, None] + 1e-5)) ** 2) ** 2
        # An offset is believed only beside a gain. On its own it is the contrast that blur has cost.
        ridge[:, 1, 1] = 3e-3 + (scatter / (0.35 * abs(solution[:, 0]) + 1e-5)) ** 2
    return solution.T[:2]
