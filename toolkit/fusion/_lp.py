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
from mfif.kernels.fusion.pyramid import ZERO, combine, fuse_pair, reduce
from mfif.kernels.runtime.arrays import Array


def lp(frames: Iterator[Frame], request: Request, *, levels: int = 4) -> Fused:
    """Keep the largest coefficient in each of `levels` Laplacian bands, and average what is left.

    P. J. Burt and E. H. Adelson, "Merging images through pattern decomposition", Proc. SPIE 575, 1985.
    """
    levels = check_levels(levels)
    maps = Maps()
    stream = until_last(_with_maps(patched(frames), request, maps) if request.maps else patched(frames))
    (reference, _), (second, last) = next(stream), next(stream)
    weights = channel_weights(reference.pixels.shape[2], request)
    if last:
        return maps.attach(fuse_pair(reference.pixels, second.pixels, levels, weights))

    def analyse(frame: Frame) -> tuple[list[tuple[Array, Array]], Array]:
        """Return each Laplacian band as a Gaussian level with the next, and the last level."""
        pyramid = [frame.pixels]
        for _ in range(levels):
            pyramid.append(reduce(pyramid[-1]))
        return list(itertools.pairwise(pyramid)), pyramid[-1]

    kept, low = analyse(reference)
    for count, (frame, last) in enumerate(itertools.chain([(second, False)], stream), 2):
        bands, top = analyse(frame)
        low = low * ((count - 1) / count) + top * (1 / count)
        for level in reversed(range(levels)):
            # The last frame's pass also adds up the levels.
            fine = bands[level][0]
            out = np.empty(fine.shape, fine.dtype if last else np.float32)
            combine(kept[level], bands[level], low if last else ZERO, weights, out)
            kept[level], low = (out, ZERO), out if last else low
    return maps.attach(low)


def _with_maps(frames: Iterator[Frame], request: Request, maps: Maps) -> Iterator[Frame]:
    """Yield the frames, and give `maps` the finest band of each."""
    for frame in frames:
        band, finest = (frame.pixels, reduce(frame.pixels)), np.empty(frame.pixels.shape, np.float32)
        weights = channel_weights(frame.pixels.shape[2], request)
        combine(band, band, ZERO, weights, finest)
        maps.add(frame, abs(mix_channels(finest, weights)))
        yield frame


def reach(*, levels: int = 4) -> Reach:
    """Analysis and synthesis each spread a pixel over two samples of every level."""
    return Reach(4 << check_levels(levels), 1 << levels, levels=False)


METHOD = Method(lp, reach)
