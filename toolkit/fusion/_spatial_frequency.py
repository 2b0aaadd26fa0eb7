"""Fusion of blocks by their spatial frequency."""

from collections.abc import Iterator

import numpy as np

from mfif.core.arrays import positive, whole
from mfif.core.blocks import block_means, spread_blocks
from mfif.core.frames import Frame
from mfif.fusion._focus import around
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.fusion._streaming import Focus, fold
from mfif.kernels.runtime.arrays import Array


def spatial_frequency(
    frames: Iterator[Frame], request: Request, *, block: int = 8, threshold: float = 1 / 255
) -> Fused:
    """Copy each `block` × `block` square from the frame whose neighbouring pixels differ more in it.

    Squares whose spatial frequencies lie within `threshold` of each other, where white less black is 1,
    prefer neither frame. Each square then follows the majority of the nine around it, or is averaged if there
    is none.

    S. Li, J. T. Kwok and Y. Wang, "Combination of images with diverse focuses using the spatial frequency",
    Information Fusion 2(3), 2001.
    """
    block, threshold = whole(block, "block", 2), positive(threshold, "threshold")

    def measure(grey: Array) -> Focus:
        return Focus([spread_blocks(_frequencies(grey, block), block, grey.shape)], grey)

    def weigh(old: Focus, new: Focus) -> Array:
        lead = new.scores[0][::block, ::block] - old.scores[0][::block, ::block]
        majority = np.sign(around(np.add, np.sign(lead) * (abs(lead) > threshold)))
        return spread_blocks((1 + majority) / 2, block, new.features.shape)

    return fold(frames, request, measure, weigh)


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
    return np.sqrt(block_means(energy, block))


METHOD = Method(spatial_frequency, reach)
