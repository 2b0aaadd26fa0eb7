"""Slow, obvious twins of the alignment kernels."""

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicHermiteSpline


def reduce(image, factor, scale):
    height, width = (length // factor for length in image.shape[:2])
    values = image[: height * factor, : width * factor].astype(float) * scale
    blocks = values.reshape(height, factor, width, factor, -1)
    return np.moveaxis([blocks.mean((1, 3)), (blocks * abs(blocks)).mean((1, 3))], -1, 1)


def smooth(image, step):
    weights = np.zeros(4 * step + 1)
    weights[::step] = np.array([1, 4, 6, 4, 1]) / 16
    return ndimage.correlate(image, np.outer(weights, weights), mode="nearest")


def residual(a, b, left, top):
    a, b = (x[:, top : top + 16, left : left + 16].reshape(4, -1).astype(float) for x in (a, b))
    return min(np.linalg.lstsq(np.vstack([x, np.ones(256)]).T, y[0])[1][0] for x, y in ((a, b), (b, a)))


def _sample(values, positions):
    """Interpolate along the first axis, beyond whose ends the values repeat."""
    wide = np.pad(values, [(8, 8), (0, 0)], mode="edge")
    slopes = ndimage.correlate1d(wide, [0.2, -0.9, 0, 0.9, -0.2], axis=0, mode="nearest")
    spline = CubicHermiteSpline(np.arange(len(wide)) - 8, wide, slopes)
    return spline(np.clip(positions, -8, len(values) + 7))


def warp(image, matrix):
    height, width = image.shape[:2]
    x, y = np.arange(width), np.arange(height)[:, None]
    columns = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]
    # The output x at which each output row crosses each source column, and the source row there.
    crossings = (x - matrix[0, 1] * y - matrix[0, 2]) / matrix[0, 0]
    rows = matrix[1, 0] * crossings + matrix[1, 1] * y + matrix[1, 2]
    lines = np.stack([_sample(image[:, column].astype(float), rows[:, column]) for column in x], axis=1)
    return np.stack([_sample(line, at) for line, at in zip(lines, columns, strict=True)])


def covered(transform, shape):
    y, x = np.indices(shape)
    u, v, _ = np.tensordot(transform, [x, y, np.ones(shape)], 1)
    return (u >= -0.5) & (u <= shape[1] - 0.5) & (v >= -0.5) & (v <= shape[0] - 0.5)


def largest_rectangle(mask):
    """Return the area of the largest rectangle in a convex mask."""
    spans = ((top, bottom) for bottom in range(len(mask) + 1) for top in range(bottom))
    return max(mask[top:bottom].all(axis=0).sum() * (bottom - top) for top, bottom in spans)
