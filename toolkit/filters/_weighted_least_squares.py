"""Farbman, Fattal, Lischinski and Szeliski's weighted least squares."""

from functools import partial
from typing import Any

import numpy as np

from mfif.core.arrays import positive
from mfif.filters._inputs import prepare, tileable
from mfif.kernels.filters.cholesky import factorise, multiply, solve
from mfif.kernels.runtime.jit import Array
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.rows import from_planes, to_planes


@tileable(None)
def weighted_least_squares(
    image: Any,
    strength: float = 1.0,
    *,
    guide: Any = None,
    alpha: float = 1.2,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> Any:
    """Find the image that is close to the input, and smooth except where the guide has edges.

    Neighbours are tied with weight ``strength / (|Δ|**alpha + 1e-4)``, where Δ is their difference in the
    logarithm of the guide's brightness. The result therefore does not depend on the value range.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    strength : float
        λ: how much smoothness counts against closeness.
    guide : (H, W) or (H, W, G) array, optional
        The image whose edges are kept; by default `image`.
    alpha : float
        How sharply edges are told from texture; the paper uses 1.2 to 2.
    {shared}

    References
    ----------
    .. [1] Farbman, Fattal, Lischinski and Szeliski, "Edge-Preserving Decompositions for Multi-Scale Tone and
       Detail Manipulation", SIGGRAPH, 2008.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.weighted_least_squares(skimage.data.camera(), 1.0).shape
    (512, 512)
    """
    from scipy.sparse.linalg import LinearOperator, cg

    strength, alpha = positive(strength, "strength"), positive(alpha, "alpha")
    inputs = prepare("weighted_least_squares", image, guide, channel_axis, device)
    ties = _ties(inputs.guide, min(strength, 1e12), alpha)
    planes = to_planes(inputs.image)
    size = planes[0].size
    matrix = LinearOperator((size, size), partial(multiply, *ties), dtype=float)
    inverse = LinearOperator((size, size), partial(solve, factorise(*ties)), dtype=float)

    def channels(start: int, stop: int) -> None:
        for plane in planes[start:stop]:
            mean = plane.mean(dtype=float)
            solution, _ = cg(matrix, plane.ravel() - mean, rtol=1e-4, M=inverse)
            plane[:] = solution.reshape(plane.shape) + mean

    parallel(channels, len(planes), cost=100 * size)
    return inputs.result(from_planes(planes, inputs.image))


def _ties(guide: Array, strength: float, alpha: float) -> Array:
    """Return the weights to each pixel's right and lower neighbour, as (2, H, W) float32."""
    brightness = guide.mean(axis=2, dtype=float)
    brightness -= min(brightness.min(), 0)
    logs = np.log(brightness / (brightness.max() or 1) + 1e-4)
    ties = np.zeros((2, *logs.shape), np.float32)
    with np.errstate(over="ignore"):
        for axis, inner in (1, ties[0, :, :-1]), (0, ties[1, :-1]):
            inner[:] = strength / (np.abs(np.diff(logs, axis=axis)) ** alpha + 1e-4)
    return ties
