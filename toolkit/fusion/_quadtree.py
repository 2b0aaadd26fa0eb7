"""Fusion of the blocks of a quadtree, by a weighted modified Laplacian."""

from collections.abc import Iterator

import numpy as np

from mfif.core.arrays import positive, whole
from mfif.core.frames import Frame
from mfif.fusion._average import average
from mfif.fusion._focus import grey, patched, value_span, where_covered
from mfif.fusion._registry import Fused, Method, Request
from mfif.fusion._streaming import Ranking
from mfif.kernels.filters.separable import correlate
from mfif.kernels.fusion.laplacian import laplacian_size
from mfif.kernels.fusion.regions import drop_specks
from mfif.kernels.runtime.arrays import Array

_UNDECIDED = -1
# A block is not split if its best frame has this share of all the focus that its pixels could gain.
_PURE = 0.98
_SMALLEST_REGION = 1 / 40


def quadtree(
    frames: Iterator[Frame], request: Request, *, window: int = 17, threshold: float = 5 / 255
) -> Fused:
    """Split the image until one frame is the sharpest all over each block, then tidy the regions.

    Focus is the modified Laplacian, where it reaches `threshold` (white less black is 1), summed over a
    square of `window` pixels. Pixels in no region come from their own sharpest frame. All frames are held in
    memory.

    X. Bai, Y. Zhang, F. Zhou and B. Xue, "Quadtree-based multi-focus image fusion using a weighted
    focus-measure", Information Fusion 22, 2015.
    """
    window, threshold = whole(window, "window"), positive(threshold, "threshold")
    stack = list(patched(frames))
    span = max(value_span(frame, request) for frame in stack)
    scores = [_focus(grey(frame.pixels, request, span), window, threshold) for frame in stack]
    ranking = Ranking(stack[0], scores[0])
    for frame, score in zip(stack[1:], scores[1:], strict=True):
        ranking.add(frame, score)
    blocks = _choose_blocks(scores, ranking.best - ranking.worst)

    index, claims = np.zeros((2, *blocks.shape), np.int32)
    for position, frame in enumerate(stack):
        region = where_covered(frame, _tidied(blocks == position))
        index[region] = frame.number
        claims += region
    index = np.where(claims == 1, index, ranking.index())
    alike = (claims != 1) & (ranking.best == ranking.worst)
    image = average(iter(stack), Request()).image if alike.any() else np.empty_like(stack[0].pixels)
    for frame in stack:
        np.copyto(image, frame.pixels, where=((index == frame.number) & ~alike)[..., None])
    return Fused(image, index, ranking.confidence())


def _focus(plane: Array, window: int, threshold: float) -> Array:
    laplacian = laplacian_size(plane, modified=True)
    # Whole levels often meet the threshold exactly, and must not be left to rounding.
    laplacian *= laplacian >= threshold * 0.999
    offsets = abs(np.arange(window) - window // 2)
    # The weights 1 / (1 + distance) are not separable, but each pair of their rows is.
    return sum(
        (correlate(laplacian, offsets == row, 1 / (1 + np.hypot(row, offsets))) for row in set(offsets)),
        start=np.zeros_like(plane),
    )


def _choose_blocks(scores: list[Array], gain: Array) -> Array:
    """Return the position in `scores` of the best frame for each pixel's leaf of the tree.

    The root is the smallest square with a side of 2**n that holds the image in its middle.
    """
    depth = max(1, (max(gain.shape) - 1).bit_length())
    corner = ((1 << depth) - np.array(gain.shape) + 1) // 2
    sums, levels = [gain, *scores], []
    for _ in range(depth):
        shape, before = sums[0].shape, corner % 2
        padding = list(zip(before, (before + shape) % 2, strict=True))
        sums = [_block_sums(np.pad(plane, padding)) for plane in sums]
        corner //= 2
        spread = np.ptp(sums[1:], axis=0)
        best = np.where(spread > 0, np.argmax(sums[1:], axis=0), _UNDECIDED).astype(np.int32)
        levels.append((best, (spread > 0) & (spread < _PURE * sums[0]), before, shape))
    choice, splitting = np.zeros((1, 1), np.int32), np.ones((1, 1), bool)
    for best, mixed, (top, left), (height, width) in reversed(levels):
        choice, splitting = (
            plane.repeat(2, axis=0).repeat(2, axis=1)[top : top + height, left : left + width]
            for plane in (np.where(splitting, best, choice), splitting & mixed)
        )
    return choice


def _block_sums(plane: Array) -> Array:
    rows = plane[::2] + plane[1::2]
    return rows[:, ::2] + rows[:, 1::2]


def _tidied(region: Array) -> Array:
    """Open and close a region with a 5×5 square, and drop its small parts and holes."""
    for least in 25, 1, 1, 25:
        region = correlate(region, np.ones(5)) >= least
    return drop_specks(region, _SMALLEST_REGION * region.size)


METHOD = Method(quadtree)
