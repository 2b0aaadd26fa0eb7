"""Motions between frames: a 3×3 matrix, and perhaps a smooth local warp on top of it."""

import math
from typing import NamedTuple

import numpy as np

from mfif.kernels.alignment.resample import EXACT, Mesh, neutral_tone, warp
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import CPU

Size = tuple[int, int]
_UNCHANGED = neutral_tone(1)


class Motion(NamedTuple):
    """Takes positions in one image of `size` to another. Pixel centres lie at whole coordinates."""

    size: Size
    matrix: Array = np.eye(3)
    flow: Array | None = None
    """(h, w, 2): the x and y that are added after `matrix`, at nodes from the first pixel to the last."""

    @property
    def perspective(self) -> bool:
        """Whether `matrix` is a true homography."""
        return bool(self.matrix[2, 0] or self.matrix[2, 1])

    def __call__(self, x: Array, y: Array) -> Array:
        """Return where the points (x, y) land, along a new last axis."""
        (a, b, c), (d, e, f), (g, h, i) = self.matrix.tolist()
        u = a * x + (b * y + c)
        points = np.empty((*u.shape, 2))
        points[..., 0], points[..., 1] = u, d * x + (e * y + f)
        if self.perspective:
            points /= (g * x + (h * y + i))[..., None]
        if self.flow is not None:
            rows, columns = (
                (n - 1) / (side - 1) for n, side in zip(self.flow.shape, self.size, strict=False)
            )
            points += bilinear(self.flow, x * columns, y * rows)
        return points

    def then(self, other: "Motion") -> "Motion":
        """Return this motion followed by another."""
        matrix = other.matrix @ self.matrix
        whole = Motion(self.size, matrix / matrix[2, 2])
        flow = self.flow if other.flow is None else other.flow
        if flow is None:
            return whole
        x, y = nodes(self.size, flow.shape)
        return whole._replace(flow=other(*np.moveaxis(self(x, y), -1, 0)) - whole(x, y))

    def inverse(self) -> "Motion":
        """Return the way back, without the local warp."""
        matrix = np.linalg.inv(self.matrix)
        matrix[2, :2] *= self.perspective  # Rounding must not make a homography of it.
        return Motion(self.size, matrix / matrix[2, 2])

    def scaled(self, factor: float, size: Size, origin: float = 0) -> "Motion":
        """Return the same motion for coordinates that are `factor` times as large, plus `origin`."""
        there = np.array([[factor, 0, origin], [0, factor, origin], [0, 0, 1]])
        back = np.array([[1 / factor, 0, -origin / factor], [0, 1 / factor, -origin / factor], [0, 0, 1]])
        matrix = there @ self.matrix @ back
        return Motion(size, matrix / matrix[2, 2], None if self.flow is None else self.flow * factor)

    def distance(self, other: "Motion | None" = None) -> float:
        """Return by how much, at most, the corners land apart under two matrices, or move under one."""
        return max(map(math.dist, self._corners(), (other or Motion(self.size))._corners()))

    def _corners(self) -> list[tuple[float, float]]:
        (a, b, c), (d, e, f), (g, h, i) = self.matrix.tolist()
        corners = ((x, y, g * x + h * y + i) for x in (0, self.size[1] - 1) for y in (0, self.size[0] - 1))
        return [((a * x + b * y + c) / w, (d * x + e * y + f) / w) for x, y, w in corners]

    def mesh(self, size: Size, spacing: int, corner: Size = (0, 0)) -> Mesh:
        """Return where the pixels land that lie within `size` from the row and column `corner`."""
        down, across = (spacing, spacing) if self.perspective or self.flow is not None else size
        return Mesh(self(*grid(size, down, across, corner)), down, across)


def grid(size: Size, down: int, across: int, corner: Size = (0, 0)) -> tuple[Array, Array]:
    """Return the x, as a row, and the y, as a column, of a `Mesh`'s nodes."""
    x = np.arange(corner[1], corner[1] + size[1] + across, across, dtype=float)
    return x[None], np.arange(corner[0], corner[0] + size[0] + down, down, dtype=float)[:, None]


def nodes(size: Size, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the x, as a row, and the y, as a column, of the nodes of a flow that has `shape`."""
    return np.linspace(0, size[1] - 1, shape[1])[None], np.linspace(0, size[0] - 1, shape[0])[:, None]


def bilinear(image: Array, x: Array, y: Array) -> Array:
    """Return an (h, w, C) image's values at (x, y), repeating its edges."""
    height, width = image.shape[:2]
    x, y = np.minimum(np.maximum(x, 0), width - 1), np.minimum(np.maximum(y, 0), height - 1)
    if x.ndim == 2 and len(x) == y.shape[1] == 1:  # A grid takes two matrix products.
        down, across = (np.maximum(1 - abs(at - np.arange(n)), 0) for at, n in ((y, height), (x.T, width)))
        return (down @ image.transpose(2, 0, 1) @ across.T).transpose(1, 2, 0)
    left, top = np.minimum(x.astype(int), width - 2), np.minimum(y.astype(int), height - 2)
    s, t, at = (x - left)[..., None], (y - top)[..., None], top * width + left
    a, b, c, d = (image.reshape(height * width, -1).take(at + k, axis=0) for k in (0, 1, width, width + 1))
    return (a * (1 - s) + b * s) * (1 - t) + (c * (1 - s) + d * s) * t


def plausible(matrix: Array) -> bool:
    """Tell whether a matrix stays within a factor of two in scale and 45° in angle."""
    return bool(abs(matrix[1, 0]) < matrix[0, 0] and 0.5 < math.hypot(*matrix[:2, 0]) < 2)


def warp_image(image: Array, motion: Motion) -> Array:
    """Return a small float32 image, (h, w) or (h, w, C), sampled where `motion` takes each pixel."""
    if motion.flow is None and motion.matrix.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]:
        return image
    pixels = image.reshape(*image.shape[:2], -1)
    tone = _UNCHANGED if image.ndim == 2 else neutral_tone(pixels.shape[2])
    mesh = motion.mesh(image.shape[:2], 32 if motion.flow is None else 16)
    return warp(CPU, pixels, mesh, tone, pixels, EXACT).reshape(image.shape)


def laplacian(image: Array) -> Array:
    """Return the Laplacian inside an image's rim."""
    return image[1:-1, :-2] + image[1:-1, 2:] + image[:-2, 1:-1] + image[2:, 1:-1] - 4 * image[1:-1, 1:-1]


def grown(mask: Array, steps: int) -> Array:
    """Return a boolean mask with `steps` more pixels all around."""
    for _ in range(steps):
        tall = mask.copy()
        tall[1:] |= mask[:-1]
        tall[:-1] |= mask[1:]
        mask = tall.copy()
        mask[:, 1:] |= tall[:, :-1]
        mask[:, :-1] |= tall[:, 1:]
    return mask
