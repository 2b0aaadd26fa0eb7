"""Fusion with dense SIFT."""

from collections.abc import Iterator

import numpy as np

from mfif.core.arrays import whole
from mfif.core.frames import Frame
from mfif.fusion._registry import Fused, Method, Request
from mfif.fusion._streaming import Focus, fold
from mfif.kernels.filters.separable import correlate
from mfif.kernels.fusion.regions import drop_specks
from mfif.kernels.fusion.sift import ANGLES, CELLS, match
from mfif.kernels.runtime.arrays import Array

_SMALLEST_REGION = 3600
_SEARCH_RADIUS = 3
_GAUSSIAN = np.exp(-(np.arange(-2, 3) ** 2) / 2)
_SMOOTH, _SLOPE = _GAUSSIAN / _GAUSSIAN.sum(), 2 * np.gradient(_GAUSSIAN) / abs(np.gradient(_GAUSSIAN)).sum()


def dsift(
    frames: Iterator[Frame], request: Request, *, scale: int = 48, block: int = 8, matching: bool = True
) -> Fused:
    """Find the regions where one frame's SIFT descriptors are stronger, and settle the rest pixel by pixel.

    A descriptor spans `scale` / 2 pixels, and a pixel is in a region if every `block` × `block` square over
    it agrees. The other pixels compare spatial frequency; with `matching`, at the places where their
    descriptors match best, which allows for motion of up to 3 pixels.

    Y. Liu, S. Liu and Z. Wang, "Multi-focus image fusion with dense SIFT", Information Fusion 23, 2015.
    """
    spacing, block = whole(scale, "scale", 2 * CELLS) // (2 * CELLS), whole(block, "block")

    def measure(grey: Array) -> Focus:
        cells = _histograms(grey, spacing)
        return Focus([correlate(_activity(cells, spacing), np.ones(block)), _frequency(grey)], cells)

    def weigh(first: Focus, second: Focus) -> Array:
        (old_activity, old), (new_activity, new) = first.scores, second.scores
        older, newer = (
            _agreed(old_activity > new_activity, block),
            _agreed(new_activity > old_activity, block),
        )
        unsure = older == newer
        if matching:
            cells = np.array([first.features, second.features])
            before, after = (CELLS - 1) * spacing // 2, ((CELLS - 1) * spacing + 1) // 2
            padded = np.pad(
                np.moveaxis(cells, 1, -1), [(0, 0), (before, after), (before, after), (0, 0)], "edge"
            )
            in_second, in_first = match(np.ascontiguousarray(padded), spacing, unsure, _SEARCH_RADIUS)
            votes = np.sign(new - old.take(in_first)) + np.sign(new.take(in_second) - old)
            lead = np.trunc(votes / 2)  # The two matches must agree.
        else:
            lead = np.sign(new - old)
        return np.where(unsure, (1 + lead) / 2, newer)

    return fold(frames, request, measure, weigh)


def _histograms(plane: Array, spacing: int) -> Array:
    """Return (8, H, W): the gradient in each direction, summed under a tent around each pixel."""
    along, down = correlate(plane, _SMOOTH, _SLOPE), correlate(plane, _SLOPE, _SMOOTH)
    size = np.sqrt(along**2 + down**2) + np.finfo(np.float32).tiny
    tent = 1 - abs(np.arange(1 - spacing, spacing)) / spacing
    planes = np.empty((ANGLES, *plane.shape), np.float32)
    for k, angle in enumerate(np.linspace(0, np.pi, ANGLES // 2, endpoint=False, dtype=np.float32)):
        projection = along * np.cos(angle) + down * np.sin(angle)
        vote = projection * np.square(np.square(np.square(projection / size)))  # size × cosine**9
        planes[k] = correlate(np.maximum(vote, 0), tent)
        planes[k + ANGLES // 2] = correlate(np.maximum(-vote, 0), tent)
    return planes


def _activity(histograms: Array, spacing: int) -> Array:
    """Return the sum of each pixel's descriptor before it is normalised."""
    return correlate(histograms.sum(axis=0), np.arange((CELLS - 1) * spacing + 1) % spacing == 0)


def _agreed(wins: Array, block: int) -> Array:
    """Return the large regions of pixels that lie in winning blocks only."""
    # A leading zero moves the centre of an even window to the other side, as the blocks over a pixel lie.
    window = np.arange(block | 1) >= 1 - block % 2
    return drop_specks(correlate(wins, window) == block**2, _SMALLEST_REGION)


def _frequency(plane: Array) -> Array:
    """Return the spatial frequency of the 7×7 pixels around each pixel, to scale."""
    pixels, pairs = np.ones(2 * _SEARCH_RADIUS + 1), np.ones(2 * _SEARCH_RADIUS)
    down, along = correlate(plane, [0, -1, 1], [1]), correlate(plane, [1], [0, -1, 1])
    return np.sqrt(correlate(down**2, pairs, pixels) + correlate(along**2, pixels, pairs))


METHOD = Method(dsift)
