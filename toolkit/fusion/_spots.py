"""Fluorescent spots at their full brightness.

A spot that shows in one or two planes gives a pairwise decision little to go on, and its peak is the very
value that is measured. So the spots are found in the maximum projection, and their cores taken from it.
"""

import dataclasses
import itertools
import math

import numpy as np

from mfif.core.frames import Frame
from mfif.fusion._focus_curve import Cells
from mfif.fusion._registry import Fused
from mfif.kernels.fusion.evidence import keep_brighter
from mfif.kernels.runtime.arrays import Array

RADII = 2, 4, 8  # In pixels: a spot is brighter than all of a ring of one of these.
SIGNIFICANCE = 6  # How far it stands above that ring, in standard deviations of the noise
PROMINENCE = 0.3  # The same, as a share of its height above black
WIDTH = 0.15  # The share of that which its four neighbours keep, unlike a hot pixel's or a cosmic ray's
DIMMING = 0.02  # The share of its height that a spot may lose, or else as much as the noise
GROUND = 1 / 3  # In a dark field, the median lies this far from black to the brightest values at most.
# The mean size of the Laplacian of white noise, in its standard deviations
_LAPLACIAN_OF_NOISE = math.sqrt(20 * 2 / math.pi)


class Spots:
    """The maximum projection of the one channel that decides, with each pixel's frame."""

    def __init__(self, first: Frame, channel: int) -> None:
        self.backend, self.channel = first.backend, channel
        self.image = self.backend.copy(first.pixels)
        self.index = self.backend.put(np.full(first.pixels.shape[:2], first.number, np.int32))
        self.sample = first.sample()[..., channel]

    def add(self, frame: Frame) -> None:
        """Take in one more frame."""
        pixels = frame.pixels
        keep_brighter(self.backend, pixels.shape, pixels, self.channel, frame.number, self.image, self.index)
        self.sample = np.maximum(self.sample, frame.sample()[..., self.channel])

    def copied_into(self, fused: Fused, cells: Cells, floor: Array) -> Fused:
        """Return a result with the spots' cores, if it is a dark field. `floor` is the focus curve's."""
        noise = floor * (cells.side / 2 / _LAPLACIAN_OF_NOISE)
        black, median, white = np.quantile(self.sample.astype(float), (0.01, 0.5, 1))
        if median - black > max(GROUND * (white - black), SIGNIFICANCE * noise.mean()):
            return fused
        host, put = self.backend.to_host, self.backend.put
        image, brightest = host(fused.image), host(self.image)
        cores = _cores(brightest[..., self.channel], image[..., self.channel], black, noise, cells.side)
        image[cores] = brightest[cores]
        fused = dataclasses.replace(fused, image=put(image))
        if fused.index is None:
            return fused
        index = host(fused.index)
        index[cores] = host(self.index)[cores]
        return dataclasses.replace(fused, index=put(index))


def _cores(plane: Array, fused: Array, black: float, noise: Array, side: int) -> tuple[Array, Array]:
    """Return the rows and columns of the upper two thirds of each spot that `fused` has dimmed."""
    middle = plane[1:-1, 1:-1]
    peaks = (middle > plane[:-2, 1:-1]) & (middle >= plane[2:, 1:-1])
    peaks &= (middle > plane[1:-1, :-2]) & (middle >= plane[1:-1, 2:])
    y, x = (at + 1 for at in np.nonzero(peaks))
    least = (
        SIGNIFICANCE * noise[np.minimum(y // side, len(noise) - 1), np.minimum(x // side, noise.shape[1] - 1)]
    )
    height = plane[y, x] - black
    dimmed = plane[y, x] - fused[y, x].astype(float) > np.maximum(DIMMING * height, least / SIGNIFICANCE)
    y, x, least = (
        values[dimmed & (height > least)] for values in (y, x, np.maximum(least, PROMINENCE * height))
    )

    def around(offsets: Array) -> tuple[Array, Array]:
        rows, columns = y + offsets[:, :1], x + offsets[:, 1:]
        return rows.clip(0, len(plane) - 1), columns.clip(0, plane.shape[1] - 1)

    found = []
    for radius in RADII:
        offsets = np.array(list(itertools.product(range(-radius, radius + 1), repeat=2)))
        distance = np.rint(np.hypot(*offsets.T))
        ring = plane[around(offsets[distance == radius])].max(axis=0).astype(float)
        rise = plane[y, x] - ring
        neighbours = plane[around(offsets[abs(offsets).sum(axis=1) == 1])].mean(axis=0, dtype=float)
        spot = (rise > least) & (neighbours - ring > WIDTH * rise)
        others = y[~spot], x[~spot], least[~spot]
        y, x = y[spot], x[spot]
        rows, columns = around(offsets[distance < radius])
        core = plane[rows, columns] > (ring + rise / 3)[spot]
        found.append((rows[core], columns[core]))
        y, x, least = others
    rows, columns = map(np.concatenate, zip(*found, strict=True))
    return rows, columns
