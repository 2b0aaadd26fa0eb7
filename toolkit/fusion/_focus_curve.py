"""How sharpness comes and goes through a stack, kept for each small cell in constant memory.

The cells are few, so this is NumPy on the host. Only `Cells.measure` reads the frames.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from mfif.kernels.fusion.evidence import block_grey
from mfif.kernels.runtime.arrays import Array, DeviceArray
from mfif.kernels.runtime.backend import Backend

CELL = 4  # A cell's side, in the pixels that Y-Net sees
TINY = np.float32(1e-30)


class Measure(NamedTuple):
    """One image's value in each cell."""

    focus: Array
    """The mean size of the Laplacian around the cell."""
    tone: Array
    """Its mean grey value."""


@dataclasses.dataclass(frozen=True)
class Cells:
    """A grid over the frames. Rows and columns that do not fill a cell belong to the last one."""

    backend: Backend
    shape: tuple[int, ...]
    """Of a frame, which holds at least one cell."""
    reduction: int
    weights: Array
    """Each channel's share in grey."""

    @property
    def side(self) -> int:
        """A cell's side in the frames' pixels."""
        return CELL * self.reduction

    def measure(self, image: DeviceArray) -> Measure:
        """Measure an (H, W, C) image. Halving it first keeps most noise out, and most texture in."""
        height, width, channels = self.shape
        block, size = self.side // 2, (height // self.side * 2, width // self.side * 2)
        halved = self.backend.empty(size)
        weights = self.backend.put(np.tile(self.weights / np.float32(block**2), block))
        block_grey(
            self.backend, size, image.reshape(height, -1), weights, halved, (0,) * block, (0,) * channels
        )
        grey = self.backend.to_host(halved)
        padded = _with_border(grey)
        laplacian = padded[:-2, 1:-1] + padded[2:, 1:-1]
        laplacian += padded[1:-1, :-2]
        laplacian += padded[1:-1, 2:]
        laplacian -= 4 * grey
        return Measure(smoothed(_halved(np.abs(laplacian, out=laplacian)), 2), _halved(grey))

    def centres(self, plane: DeviceArray) -> Array:
        """Return an (H, W) plane's values at the cells' centres."""
        window = tuple(slice(self.side // 2, n // self.side * self.side, self.side) for n in self.shape[:2])
        return self.backend.to_host(self.backend.copy(plane.reshape(*plane.shape, 1), window))[..., 0]


class FocusCurve:
    """In each cell: the peak of the focus measure, its frame, its two neighbours, and the floor."""

    def __init__(self, number: int, focus: Array) -> None:
        self.peak, self.floor = focus.copy(), focus.copy()
        self.frame = np.full(focus.shape, number, np.int32)
        self.before, self.after = np.full((2, *focus.shape), np.nan, np.float32)
        self._seen, self._ends = {number}, {number: focus}

    def add(self, number: int, focus: Array) -> None:
        """Take in a frame's focus measure, which is NaN where the frame is not valid."""
        higher = focus > self.peak
        np.copyto(self.peak, focus, where=higher)
        np.copyto(self.frame, number, where=higher)
        np.fmin(self.floor, focus, out=self.floor)
        for neighbour, own, theirs in (
            (number - 1, self.before, self.after),
            (number + 1, self.after, self.before),
        ):
            np.copyto(own, self._ends.get(neighbour, np.nan), where=higher)
            np.copyto(theirs, focus, where=self.frame == neighbour)
        self._seen.add(number)
        ends = self._ends | {number: focus}
        self._ends = {k: values for k, values in ends.items() if not {k - 1, k + 1} <= self._seen}

    def contrast(self, faintest: float) -> Array:
        """Return 1 − floor / peak: near 0 where no frame is sharper than another, or all are `faintest`."""
        return (self.peak - self.floor) / (self.peak + np.float32(faintest) + TINY)

    def depth(self) -> Array:
        """Return where the peak lies between the frames.

        The squared blur grows as the square of the distance from the focus, and the Laplacian of natural
        texture falls as the inverse of that. So a parabola is fitted to the measure's inverse.
        """
        before, after = (
            self.peak / np.maximum(x, self.peak / 1000 + TINY) - 1 for x in (self.before, self.after)
        )
        offset = (before - after) / (2 * np.maximum(before + after, TINY))
        return self.frame.astype(np.float32) + np.nan_to_num(offset).clip(-0.5, 0.5)


def smoothed(plane: Array, passes: int) -> Array:
    """Filter a plane by (1, 2, 1) / 4 along both axes, `passes` times. Edges repeat."""
    for _ in range(passes):
        padded = _with_border(plane)
        padded = padded[:-1] + padded[1:]
        padded = padded[:-1] + padded[1:]
        padded = padded[:, :-1] + padded[:, 1:]
        plane = (padded[:, :-1] + padded[:, 1:]) * np.float32(1 / 16)
    return plane


def _with_border(plane: Array) -> Array:
    """Repeat the edges once, in a fraction of `np.pad`'s time on small planes."""
    padded = np.empty((plane.shape[0] + 2, plane.shape[1] + 2), np.float32)
    padded[1:-1, 1:-1], padded[0, 1:-1], padded[-1, 1:-1] = plane, plane[0], plane[-1]
    padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]
    return padded


def _halved(plane: Array) -> Array:
    rows = plane[::2] + plane[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) * np.float32(0.25)
