"""Making an image contiguous."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from mfif.kernels.runtime.threads import parallel

if TYPE_CHECKING:  # Reading a file does not need Numba.
    from mfif.kernels.runtime.arrays import Array

BLOCK = 128, 256  # Rows and columns whose source and copy fit the cache, also if one is transposed


def contiguous(image: "Array") -> "Array":
    """Return an (H, W, C) image as a contiguous, writable array of native byte order, or itself if it is one.

    Numba would compile every kernel again for a read-only array.
    """
    if image.flags.carray and image.dtype.isnative:
        return image
    dtype = image.dtype.newbyteorder("=")
    height, width, channels = image.shape
    if channels > 4 or image[:1].flags.c_contiguous:
        return np.require(image, dtype, ["C", "A", "W"])
    out = np.empty(image.shape, dtype)

    # NumPy would start its inner loop anew for each pixel, so this moves one channel at a time.
    def band(start: int, stop: int) -> None:
        corners = itertools.product(range(start, stop, BLOCK[0]), range(0, width, BLOCK[1]), range(channels))
        for y, x, channel in corners:
            block = slice(y, min(y + BLOCK[0], stop)), slice(x, x + BLOCK[1]), channel
            out[block] = image[block]

    parallel(band, height, cost=width * channels)
    return out
