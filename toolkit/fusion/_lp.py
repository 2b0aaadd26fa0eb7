"""Fusion in a Laplacian pyramid."""

import itertools
from collections.abc import Iterator

import numpy as np

from mfif._frames import Frame
from mfif.fusion._bands import Maps, check_levels
from mfif.fusion._focus import channel_weights, patched
from mfif.fusion._registry import Fused, Reach, Request
from mfif.kernels.jit import Array
from mfif.kernels.planes import from_planes, to_planes
from mfif.kernels.pyramid import add_expanded, keep_larger, reduce


def lp(frames: Iterator[Frame], request: Request, *, levels: int = 4) -> Fused:
    """Keep the largest coefficient in each of `levels` Laplacian bands, and average what is left.

    P. J. Burt and E. H. Adelson, "Merging images through pattern decomposition", Proc. SPIE 575, 1985.
    """
    levels = check_levels(levels)
    frames = patched(frames)
    reference = next(frames)
    height, width, channels = reference.pixels.shape
    weights = channel_weights(channels, request)
    sizes = [(-(-height >> level), -(-width >> level)) for level in range(levels + 1)]
    fused, scratch = ([np.empty((channels, *size), np.float32) for size in sizes] for _ in range(2))
    activities = [np.full(size, -1, np.float32) for size in sizes[:-1]]
    maps = Maps()

    def take(frame: Frame, pyramid: list[Array]) -> None:
        to_planes(frame.pixels, pyramid[0])
        for level, (fine, coarse) in enumerate(itertools.pairwise(pyramid)):
            reduce(fine, coarse)
            if request.maps and level == 0:
                own = np.zeros(sizes[0], np.float32)
                keep_larger(fine, coarse, weights, np.empty_like(fine), own)
                maps.add(frame, own)
            keep_larger(fine, coarse, weights, fused[level], activities[level])

    take(reference, fused)
    count = 1
    for frame in frames:
        take(frame, scratch)
        fused[-1] += scratch[-1]
        count += 1
    fused[-1] /= count
    for coarse, fine in itertools.pairwise(reversed(fused)):
        add_expanded(coarse, fine)
    return maps.attach(from_planes(fused[0], reference.pixels.dtype))


def reach(*, levels: int = 4) -> Reach:
    """Analysis and synthesis each spread a pixel over two samples of every level."""
    return Reach(4 << check_levels(levels), 1 << levels)
