"""Fusion of JPEG's blocks by the variance of their DCT coefficients.

The DCT is orthonormal, so that is the variance of the block's pixels, and no transform is needed.
"""

from collections.abc import Iterator

import numpy as np

from mfif.core.arrays import whole
from mfif.core.blocks import block_means, spread_blocks
from mfif.core.frames import Frame
from mfif.fusion._registry import Fused, Method, Request
from mfif.fusion._streaming import Focus, fold
from mfif.kernels.filters.separable import correlate
from mfif.kernels.runtime.arrays import Array


def dct(frames: Iterator[Frame], request: Request, *, block: int = 8, window: int = 7) -> Fused:
    """Copy each `block` × `block` square from the frame in which it varies more.

    The squares' votes are summed twice over `window` × `window` squares, and a tie is averaged.

    M. B. A. Haghighat, A. Aghagolzadeh and H. Seyedarabi, "Multi-focus image fusion for visual sensor
    networks in DCT domain", Computers and Electrical Engineering 37(5), 2011.
    """
    block, taps = whole(block, "block", 2), np.ones(whole(window, "window"))

    def measure(grey: Array) -> Focus:
        deviations = grey - spread_blocks(block_means(grey, block), block, grey.shape)
        return Focus([spread_blocks(np.sqrt(block_means(deviations**2, block)), block, grey.shape)], grey)

    def weigh(old: Focus, new: Focus) -> Array:
        votes = np.sign(new.scores[0][::block, ::block] - old.scores[0][::block, ::block])
        majority = np.sign(correlate(correlate(votes, taps), taps))
        return spread_blocks((1 + majority) / 2, block, new.features.shape)

    return fold(frames, request, measure, weigh)


METHOD = Method(dct)
