"""A frame reduced to what alignment needs to know of it."""

import functools
import math

import numpy as np

from mfif.alignment._motion import SMALLEST, pyramid
from mfif.core.frames import Frame
from mfif.kernels.alignment.registration import smooth
from mfif.kernels.alignment.resample import block_means
from mfif.kernels.runtime.backend import CPU
from mfif.kernels.runtime.jit import Array

ENCODED, LINEAR = READINGS = 1, 0
"""Blur spreads light, so it shifts the edges and the mean of gamma-encoded values. Whether a file's values
are encoded is not known, so they are read both ways: squared, and as they are."""
GAMMA = 2.2


def reduction(shape: tuple[int, ...]) -> int:
    """Return the side of the blocks that a frame is averaged over. It grows more slowly than the frame."""
    return max(1, min(round((shape[0] * shape[1]) ** 0.25 / 8.5), min(shape[:2]) // 100))


class View:
    """The means of a frame's blocks of pixels, and what is made from them."""

    def __init__(self, frame: Frame) -> None:
        self.name = frame.name
        self.factor = reduction(frame.pixels.shape)
        self.scale = 2.0**-8
        self.planes = block_means(frame.backend, frame.pixels, self.factor, self.scale)
        """(2, C, h, w): the means of the values times `scale`, and of their squares."""
        peak = float(max(self.planes[LINEAR].max(), -self.planes[LINEAR].min()))
        if 1e-36 < peak < 1e-9 or peak > 1e9:  # Their squares would not fit float32.
            self.scale = math.ldexp(self.scale, -math.frexp(peak)[1])
            self.planes = block_means(frame.backend, frame.pixels, self.factor, self.scale)
        self.tiny = min(self.planes.shape[2:]) < SMALLEST
        self._pyramids: dict[int, list[Array]] = {}

    def luminance(self, reading: int) -> Array:
        """Return the sum of the channels, in linear light."""
        total = self.planes[reading].sum(axis=0)
        if reading == ENCODED:  # Squares were quick to sum, but fall a little short of the usual gamma.
            total *= np.abs(total) ** np.float32(GAMMA / 2 - 1)
        return total

    def pyramid(self, reading: int) -> list[Array]:
        """Return the levels that motion is measured on."""
        if reading not in self._pyramids:
            self._pyramids[reading] = pyramid(self.luminance(reading))
        return self._pyramids[reading]

    @functools.cached_property
    def light(self) -> Array:
        """Return each channel's mean, and its root mean square."""
        means, squares = np.abs(self.planes.mean(axis=(2, 3))).astype(float)
        return np.array([means, np.sqrt(squares)]) / self.scale

    @functools.cached_property
    def plateau(self) -> Array:
        """Return the level at which each channel is clipped, or infinity."""
        planes = self.planes[LINEAR].reshape(self.planes.shape[1], -1)
        top = planes.max(axis=1)
        counts = np.array([np.count_nonzero(flat) for flat in planes >= 0.998 * top[:, None]])
        return np.where(counts > 4 + 2e-4 * planes.shape[1], top.astype(float) / self.scale, np.inf)

    @property
    def thumbnail_factor(self) -> int:
        """How many blocks lie along a pixel of the thumbnails."""
        return max(1, min(round(math.sqrt(self.planes[0, 0].size) / 42), min(self.planes.shape[2:]) // 12))

    @functools.cached_property
    def thumbnails(self) -> Array:
        """Return `planes` so reduced and smoothed that defocus hardly shows, as (h, w, 2·C)."""
        planes = self.planes.reshape(-1, *self.planes.shape[2:], 1)
        return np.dstack(
            [smooth(block_means(CPU, plane, self.thumbnail_factor, 1)[0, 0], 1) for plane in planes]
        )
