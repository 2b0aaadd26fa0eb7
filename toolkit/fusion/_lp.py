"""Fusion in a Laplacian pyramid."""

import itertools
from collections.abc import Iterator

import numpy as np

from mfif.core.frames import Frame
from mfif.fusion._bands import Maps, check_levels
from mfif.fusion._focus import channel_weights, patched
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.fusion._streaming import until_last
from mfif.kernels.fusion.blending import mix_channels
from mfif.kernels.fusion.pyramid import ZERO, combine, reduce
from mfif.kernels.runtime.jit import Array


def lp(frames: Iterator[Frame], request: Request, *, levels: int = 4) -> Fused:
    """Keep the largest coefficient in each of `levels` Laplacian bands, and average what is left.

    P. J. Burt and E. H. Adelson, "Merging images through pattern decomposition", Proc. SPIE 575, 1985.
    """
    levels = check_levels(levels)
    frames = patched(frames)
    reference = next(frames)
    weights, maps = channel_weights(reference.pixels.shape[2], request), Maps()

    def analyse(frame: Frame) -> tuple[list[tuple[Array, Array]], Array]:
        """Return each Laplacian band as a Gaussian level with the next, and the last level."""
        pyramid = [frame.pixels]
        for _ in range(levels):
            pyramid.append(reduce(pyramid[-1]))
        bands = list(itertools.pairwise(pyramid))
        if request.maps:
            finest = np.empty(frame.pixels.shape, np.float32)
            combine(bands[0], bands[0], ZERO, weights, finest)
            maps.add(frame, abs(mix_channels(finest, weights)))
        return bands, pyramid[-1]

    kept, low = analyse(reference)
    for count, (frame, last) in enumerate(until_last(frames), 2):
        bands, top = analyse(frame)
        low = low * ((count - 1) / count) + top * (1 / count)
        for level in reversed(range(levels)):
            # The last frame's pass also adds up the levels, so a pair needs no float copy of the image.
            fine = bands[level][0]
            out = np.empty(fine.shape, fine.dtype if last else np.float32)
            combine(kept[level], bands[level], low if last else ZERO, weights, out)
            kept[level], low = (out, ZERO), out if last else low
    return maps.attach(low)


def reach(*, levels: int = 4) -> Reach:
    """Analysis and synthesis each spread a pixel over two samples of every level."""
    return Reach(4 << check_levels(levels), 1 << levels, levels=False)


METHOD = Method(lp, reach)
