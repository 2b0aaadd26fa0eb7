"""The parts of the reference that moved frames still cover."""

import numpy as np

from mfif.kernels.runtime.arrays import Array


def covered_columns(transform: Array, shape: tuple[int, ...]) -> Array:
    """Return the columns ``start:stop`` of each row that land inside the frame, as (H, 2) int32."""
    height, width = shape[:2]
    start, stop = np.zeros(height), np.full(height, float(width))
    u, v, w = transform
    # Each of the frame's four edges is a half-plane, a·x + b·y + c ≥ 0.
    for a, b, c in u + 0.5 * w, (width - 0.5) * w - u, v + 0.5 * w, (height - 0.5) * w - v:
        edge = -(b * np.arange(height) + c) / (round(a, 15) or 1e-30)
        if round(a, 15) >= 0:
            start = np.maximum(start, np.ceil(edge))
        else:
            stop = np.minimum(stop, np.floor(edge) + 1)
    return np.where(start < stop, [start, stop], 0).T.astype(np.int32, order="C")


def common_area(transforms: Array, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Return the rows and columns of the largest rectangle that every frame covers.

    Parameters
    ----------
    transforms : (N, 3, 3) array
        For each frame, the matrix that takes (x, y, 1) in the reference to that frame.
    shape : tuple of int
        A frame's shape.

    Examples
    --------
    >>> import numpy as np
    >>> common_area(np.array([np.eye(3), [[1, 0, 5], [0, 1, -2], [0, 0, 1]]]), (40, 60))
    (slice(2, 40, None), slice(0, 55, None))
    """
    covers = np.array([covered_columns(transform, shape) for transform in np.asarray(transforms)], np.int64)
    start, stop = covers[..., 0].max(axis=0), covers[..., 1].min(axis=0)
    best, area = None, 0
    # A larger rectangle can begin only at a row that reaches further than the one above it.
    for top in np.flatnonzero((np.diff(start, prepend=shape[1]) < 0) | (np.diff(stop, prepend=0) > 0)):
        left, right = np.maximum.accumulate(start[top:]), np.minimum.accumulate(stop[top:])
        areas = (right - left) * np.arange(1, len(left) + 1)
        last = areas.argmax()
        if areas[last] > area:
            area = areas[last]
            best = slice(int(top), int(top + last + 1)), slice(int(left[last]), int(right[last]))
    if best is None:
        raise ValueError("no area is common to all the frames; leave out crop, or the frames that moved most")
    return best
