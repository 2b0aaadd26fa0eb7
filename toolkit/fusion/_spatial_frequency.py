"""Fusion of blocks by their spatial frequency."""

from collections.abc import Iterator

import numpy as np

from mfif.core.arrays import positive, whole
from mfif.core.frames import Frame
from mfif.fusion._focus import around
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.fusion._streaming import fold
from mfif.kernels.runtime.jit import Array


def spatial_frequency(
    frames: Iterator[Frame], request: Request, *, block: int = 8, threshold: float = 1 / 255
) -> Fused:
    """Copy each `block` × `block` square from the frame whose neighbouring pixels differ more in it.

    Squares whose spatial frequencies lie within `threshold` of each other, where white is 1, prefer neither
    frame. Each square then follows the majority of the nine around it, or is averaged if there is none.

    S. Li, J. T. Kwok and Y. Wang, "Combination of images with diverse focuses using the spatial frequency",
    Information Fusion 2(3), 2001.
    """
    block, threshold = whole(block, "block", 2), positive(threshold, "threshold")

    def rule(first: Array, second: Array) -> tuple[Array, ...]:
        scores = _frequencies(first, block), _frequencies(second, block)
        lead = scores[1] - scores[0]
        weight = (1 + np.sign(around(np.add, np.sign(lead) * (abs(lead) > threshold)))) / 2
        rows, columns = (np.arange(size) // block for size in first.shape)
        return tuple(plane.take(columns, axis=1)[rows] for plane in (weight, *scores))

    return fold(frames, request, rule)


def reach(*, block: int = 8, threshold: float = 1 / 255) -> Reach:
    """Each frame's vote passes a decision on by one square, with less and less effect."""
    return Reach(8 * whole(block, "block", 2), block)


def _frequencies(plane: Array, block: int) -> Array:
    """Return the root mean square of the differences between neighbours within each block."""
    energy = np.zeros_like(plane)
    for total, values in (energy, plane), (energy.T, plane.T):
        steps = np.diff(values, axis=0)
        steps[block - 1 :: block] = 0
        total[1:] += np.square(steps, out=steps)
    for axis, size in enumerate(plane.shape):
        starts = np.arange(0, size, block)
        lengths = np.diff(starts, append=size).astype(np.float32)
        energy = np.add.reduceat(energy, starts, axis) / np.expand_dims(lengths, 1 - axis)
    return np.sqrt(energy)


METHOD = Method(spatial_frequency, reach)
