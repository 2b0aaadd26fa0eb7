"""Soft edges, computed tile by tile so that the work grows with the region and not with the image."""

import itertools
import math
import numbers
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from mfif.core.arrays import to_dtype
from mfif.kernels.runtime.arrays import Array

Window = tuple[slice, slice]

TILE = 128
"""Pixels along a tile's side: few enough that a dab is quick, and enough that Python's overhead is small."""


def check_feather(feather: float) -> float:
    """Return the width of a soft edge as a float, or raise unless it is a number of pixels."""
    if not isinstance(feather, numbers.Real) or not 0 <= float(feather) < math.inf:
        raise ValueError(f"feather is {feather!r}; pass a width in pixels, from 0 up")
    return float(feather)


def tiles(shape: tuple[int, ...], feather: float, area: Window | None = None) -> Iterator[Window]:
    """Yield the tiles of an image that touch `area`. A wide `feather` needs larger ones."""
    side = max(TILE, 2 * math.ceil(feather))
    spans = []
    for span, length in zip(area or (slice(None), slice(None)), shape[:2], strict=True):
        start, stop, _ = span.indices(length)
        spans.append([slice(at, min(at + side, length)) for at in range(start - start % side, stop, side)])
    return itertools.product(spans[0], spans[1])


def grown(window: Window, margin: float) -> Window:
    """Return `window` with a margin all round. It may reach past the image's end, as slices can."""
    rows, columns = (
        slice(max(span.start - math.ceil(margin), 0), span.stop + math.ceil(margin)) for span in window
    )
    return rows, columns


def opacity(region: Array, tile: Window, feather: float) -> Array:
    """Return a region's weight on a tile: 0 outside, and rising to 1 over `feather` pixels inside.

    `region` is a boolean mask of the whole image. Its border is not an edge.
    """
    around = grown(tile, feather)
    mask = region[around]
    rows, columns = (
        slice(span.start - outer.start, span.stop - outer.start)
        for span, outer in zip(tile, around, strict=True)
    )
    if feather < 1 or mask.all() or not mask[rows, columns].any():
        return mask[rows, columns].astype(np.float32)
    inside = ndimage.distance_transform_edt(mask)[rows, columns]
    return np.where(inside > feather, 1, inside / (feather + 1)).astype(np.float32)


def mix_into(image: Array, patch: Array, weight: Array) -> None:
    """Move (h, w, C) `image` towards `patch` by an (h, w) `weight`. Weights of 0 and 1 copy exactly."""
    whole, edge = weight == 1, np.nonzero((weight > 0) & (weight < 1))
    below = image[edge].astype(np.float64)
    np.copyto(image, patch, where=whole[..., None])
    image[edge] = to_dtype(below + weight[edge][:, None] * (patch[edge] - below), image.dtype)
