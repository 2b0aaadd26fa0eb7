"""A frame reduced to what alignment needs to know of it."""

import functools
import math

import numpy as np

from mfif.alignment._geometry import Motion, Size, warp_image
from mfif.core.frames import Frame
from mfif.kernels.alignment.resample import block_means
from mfif.kernels.alignment.residual import blurs
from mfif.kernels.alignment.tiles import smooth
from mfif.kernels.runtime.arrays import Array

ENCODED, LINEAR = READINGS = 1, 0
"""Blur spreads light, so it shifts the edges and the mean of gamma-encoded values. Whether a file's values
are encoded is not known, so they are read both ways: squared, and as they are."""
GAMMA = 2.2
SMALLEST = 24
"""The least height and width of a level of the pyramid: a tile, and room for it to move."""
THUMBNAIL = 42
"""The side of a square thumbnail, in pixels. Defocus hardly shows at that size."""


def reduction(shape: tuple[int, ...]) -> int:
    """Return the side of the blocks that a frame is averaged over. It grows more slowly than the frame."""
    return max(1, min(round((shape[0] * shape[1]) ** 0.25 / 8.5), min(shape[:2]) // 100))


class View:
    """The means of a frame's blocks of pixels, and what is made from them."""

    def __init__(self, planes: Array, factor: int, scale: float) -> None:
        self.planes = planes
        """(2, C, h, w): the means of the values times `scale`, and of their squares."""
        self.factor, self.scale = factor, scale
        self.size: Size = planes.shape[2], planes.shape[3]
        self.tiny = min(self.size) < SMALLEST
        self._pyramids: dict[int, list[Array]] = {}
        self._blurs: dict[int, Array] = {}

    @classmethod
    def of(cls, frame: Frame, factor: int | None = None) -> "View":
        """Reduce a frame where it lives."""
        factor, scale = factor or reduction(frame.pixels.shape), 2.0**-8
        planes = block_means(frame.backend, frame.pixels, factor, scale)
        peak = (
            float(max(planes[LINEAR].max(), -planes[LINEAR].min())) if frame.pixels.dtype.kind == "f" else 1
        )
        if 1e-36 < peak < 1e-9 or peak > 1e9:  # Their squares would not fit float32.
            scale = math.ldexp(scale, -math.frexp(peak)[1])
            planes = block_means(frame.backend, frame.pixels, factor, scale)
        return cls(planes, factor, scale)

    def halved(self) -> "View":
        """Return the view whose blocks are twice as wide."""
        rows, columns = (side // 2 for side in self.size)
        blocks = self.planes[..., : 2 * rows, : 2 * columns].reshape(2, -1, rows, 2, columns, 2)
        return View(blocks.mean(axis=(3, 5)), 2 * self.factor, self.scale)

    def pyramid(self, reading: int) -> list[Array]:
        """Return smoothed halvings of the channels' sum in linear light, scaled to a mean magnitude of 1."""
        if reading not in self._pyramids:
            total = self.planes[reading].sum(axis=0)
            if reading == ENCODED:  # Squares were quick to sum, but fall a little short of the usual gamma.
                total *= np.abs(total) ** np.float32(GAMMA / 2 - 1)
            levels = [smooth(total)]
            levels[0] /= max(np.abs(levels[0]).mean(), np.float32(1e-30))
            while min(levels[-1].shape) >= 2 * SMALLEST:
                levels.append(smooth(levels[-1][::2, ::2]))
            self._pyramids[reading] = levels
        return self._pyramids[reading]

    def blurs(self, reading: int) -> Array:
        """Return the blurred copies that other frames are explained from."""
        if reading not in self._blurs:
            self._blurs[reading] = blurs(self.pyramid(reading)[0])
        return self._blurs[reading]

    @functools.cached_property
    def plateau(self) -> Array:
        """Return the level at which each channel is clipped, or infinity."""
        planes = self.planes[LINEAR].reshape(self.planes.shape[1], -1)
        top = planes.max(axis=1)
        counts = np.array([np.count_nonzero(flat) for flat in planes >= 0.998 * top[:, None]])
        clips = (counts > 4 + 2e-4 * planes.shape[1]) & (counts < planes.shape[1])
        return np.where(clips, top.astype(float) / self.scale, np.inf)

    @property
    def flat_channels(self) -> tuple[int, ...]:
        """The channels that hold one value throughout, beside others that do not."""
        rows = self.planes[LINEAR].reshape(self.planes.shape[1], -1)
        flat = tuple(k for k, row in enumerate(rows) if row[0] == row[-1] and (row == row[0]).all())
        return flat if len(flat) < len(rows) else ()

    @property
    def clipped(self) -> Array:
        """An (h, w) mask of the blocks in which some channel lies at its `plateau`."""
        return (self.planes[LINEAR] > 0.97 * self.scale * self.plateau[:, None, None]).any(axis=0)

    @functools.cached_property
    def cell(self) -> int:
        """How many blocks lie along a pixel of the thumbnail."""
        return max(1, min(round(math.sqrt(math.prod(self.size)) / THUMBNAIL), min(self.size) // 12))

    def thumbnail(self, motion: Motion | None = None) -> Array:
        """Return the local means, then the local root mean squares, as (2, C, h, w) in the frame's units.

        With `motion`, the thumbnail lies where that starts.
        """
        small = self._thumbnail if motion is None else warp_image(self._thumbnail, self.on_thumbnail(motion))
        values = np.array(small.transpose(2, 0, 1), float, order="C").reshape(2, -1, *small.shape[:2])
        values[1] = np.copysign(np.sqrt(np.abs(values[1])), values[1])
        return values / self.scale

    def on_thumbnail(self, motion: Motion) -> Motion:
        """Return a motion between views as one between their thumbnails. A local warp is too fine to show."""
        size = self.size[0] // self.cell, self.size[1] // self.cell
        return Motion(self.size, motion.matrix).scaled(1 / self.cell, size, (1 / self.cell - 1) / 2)

    @functools.cached_property
    def _thumbnail(self) -> Array:
        cell, (rows, columns) = self.cell, (side // self.cell for side in self.size)
        bands = self.planes[:, :, : rows * cell, : columns * cell].reshape(2, -1, rows, cell, columns * cell)
        bands = bands.sum(axis=3).reshape(-1, rows, columns * cell)
        sums = sum((bands[..., k::cell] for k in range(1, cell)), bands[..., ::cell])
        return np.stack([smooth(plane) for plane in sums / np.float32(cell**2)], axis=2)
