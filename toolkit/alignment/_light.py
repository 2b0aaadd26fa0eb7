"""Estimating a gain and an offset for each channel, which give a frame the reference's exposure.

A change of exposure is a gain in linear values, and close to a gain and an offset in sRGB.
"""

from typing import NamedTuple

import numpy as np

from mfif.alignment._area import covered_columns
from mfif.alignment._geometry import Motion, grown, laplacian
from mfif.alignment._view import GAMMA, View
from mfif.kernels.runtime.arrays import Array

ALIKE = 0.7
"""A channel is matched only if it correlates this well with the reference's. A constant one never does."""
GREATEST_GAIN = 16.0
CLIPPED = 0.97
"""Values above this share of a plateau at a channel's maximum count as clipped."""


class Tone(NamedTuple):
    """Turns each channel's value into ``gain * value + offset``."""

    gain: Array
    offset: Array

    def then(self, other: "Tone") -> "Tone":
        """Return this change followed by another."""
        return Tone(other.gain * self.gain, other.gain * self.offset + other.offset)

    def table(self, view: View) -> Array:
        """Return the `tone` that the kernel `warp` takes for a frame."""
        level = CLIPPED * view.plateau
        clipped = level * self.gain + self.offset
        return np.array([*self, np.where(clipped < level, clipped, np.inf)], np.float32)


class Thumbnail(NamedTuple):
    """A frame's brightness, in the reference's framing."""

    view: View
    motion: Motion
    raw: Array
    """(2, C, h, w): see `View.thumbnail`."""
    seen: Array
    """(h, w): where the frame has data."""
    tone: Tone | None = None

    @classmethod
    def of(cls, view: View, motion: Motion) -> "Thumbnail":
        """Make the thumbnail of a view that `motion` leads to from the reference's."""
        small = view.on_thumbnail(motion)
        seen = np.ones(small.size, bool)
        if small.distance() > 0:
            start, stop = covered_columns(small.matrix, small.size).T[..., None]
            seen = (start <= np.arange(small.size[1])) & (np.arange(small.size[1]) < stop)
        return cls(view, motion, view.thumbnail(motion), seen)

    @property
    def values(self) -> Array:
        """`raw` with `tone` applied."""
        if self.tone is None:
            return self.raw
        return self.raw * self.tone.gain[:, None, None] + self.tone.offset[:, None, None]


def overlap(first: Thumbnail, second: Thumbnail) -> Array:
    """Return where two thumbnails both have data, less a rim."""
    inner = ~grown(~(first.seen & second.seen), 1)
    inner[[0, -1]] = inner[:, [0, -1]] = False
    return inner


def light_change(first: Array, second: Array) -> float:
    """Return by what share the sum of the light differs between (2, C, N) values, in the worst channel.

    Defocus keeps the light under one of the two readings, or between them. Flicker changes it under both.
    """
    gamma = np.array([[1], [GAMMA]])
    level = np.abs(first).max() + np.abs(second).max() + 1e-300
    sums = [
        np.array([x[0].sum(axis=1), (abs(x[1]) ** GAMMA).sum(axis=1)])
        for x in (first / level, second / level)
    ]
    change = 2 / gamma * (sums[1] - sums[0]) / (abs(sums[0]) + abs(sums[1]) + 1e-12)
    return float((abs(change).min(axis=0) * (change.prod(axis=0) > 0)).max())


def estimate_tone(first: Thumbnail, second: Thumbnail, where: Array) -> tuple[Tone, float]:
    """Fit the values of `first` from those of `second`, robustly, allowing for a change of blur.

    Also returns what that leaves unexplained, as a share of the brightness.
    """
    y, x = first.values, second.values
    curvature = laplacian((x + y).transpose(2, 3, 0, 1))[where[1:-1, 1:-1]].reshape(-1, 2 * x.shape[1]).T
    trust = np.where(np.tile(unclipped(first, where) & unclipped(second, where), (2, 1)), 1, 1e-3)
    y, x = (values[..., where].reshape(len(trust), -1) for values in (y, x))
    level = np.sqrt(np.mean((x + y) ** 2, axis=1, keepdims=True)) + 1e-300
    x, y = x / level, y / level
    centred = [values - values.mean(axis=1, keepdims=True) for values in (x, y)]
    spreads = np.linalg.norm(centred, axis=2)
    alike = (np.vecdot(*centred) > ALIKE * spreads[0] * spreads[1]) & (spreads.min(axis=0) > 1e-4)
    # Both sides are noisy, so their difference is regressed on their sum.
    slope, offset = _regress(np.stack([x + y, np.ones_like(x), curvature / level, y - x], axis=1), trust)
    alike &= np.abs(slope) < (GREATEST_GAIN - 1) / (GREATEST_GAIN + 1)
    slope, offset = slope * alike, offset * alike
    left = abs(y - x - slope[:, None] * (x + y) - offset[:, None])
    scatter = (2 * alike * np.vecdot(trust, left) / trust.sum(axis=1)).reshape(2, -1)
    reading = scatter.sum(axis=1).argmin()
    tone = np.reshape([(1 + slope) / (1 - slope), offset * level[:, 0] / (1 - slope)], (2, 2, -1))[:, reading]
    return Tone(*tone), float(scatter[reading].max())


def unclipped(thumbnail: Thumbnail, where: Array) -> Array:
    """Tell for each channel which samples lie well below the clipping level."""
    mean, root = thumbnail.raw[..., where]
    return mean + 2 * np.sqrt(np.maximum(root**2 - mean**2, 0)) < CLIPPED * thumbnail.view.plateau[:, None]


def _regress(terms: Array, trust: Array) -> Array:
    """Fit the last of (N, 4, samples) terms by the others, and return the first two coefficients."""
    weights, damping = trust, np.tile(np.diag([1e-12, 3e-3, 1e-6]), (len(terms), 1, 1))
    for _ in range(4):
        weights = weights / weights.sum(axis=1, keepdims=True)
        products = (terms * weights[:, None]) @ terms.mT
        solution = np.linalg.solve(products[:, :3, :3] + damping, products[:, :3, 3:])[..., 0]
        residual = np.abs(terms[:, 3] - (solution[:, None] @ terms[:, :3])[:, 0])
        scatter = np.vecdot(weights, residual)
        weights = trust / (1 + (residual / (2 * scatter[:, None] + 1e-5)) ** 2) ** 2
        # An offset is believed only beside a gain. On its own it is the contrast that blur has cost.
        damping[:, 1, 1] = 3e-3 + (scatter / (0.35 * abs(solution[:, 0]) + 1e-5)) ** 2
    return solution.T[:2]
