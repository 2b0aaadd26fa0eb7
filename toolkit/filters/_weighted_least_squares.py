"""Farbman, Fattal, Lischinski and Szeliski's weighted least squares."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, positive
from mfif.filters._inputs import prepare
from mfif.filters.tiles import tileable
from mfif.kernels.filters.cholesky import factorise, multiply, solve
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import check_wanted, interruptible, parallel
from mfif.kernels.simd.rows import from_planes, to_planes

MOST_STEPS = 1000  # Of conjugate gradients. Usual settings need a few dozen, and extreme ones under 200.


@tileable(None)
def weighted_least_squares(
    image: ArrayLike,
    strength: float = 1.0,
    *,
    guide: ArrayLike | None = None,
    alpha: float = 1.2,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Find the image that is close to the input, and smooth except where the guide has edges.

    Neighbours are tied with weight ``strength / (|d|**alpha + 1e-4)``, where d is their difference in the
    logarithm of the guide's brightness. The result therefore does not depend on the value range.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    strength : float
        How much smoothness counts against closeness.
    guide : (H, W) or (H, W, G) array, optional
        The image whose edges are kept; by default `image`.
    alpha : float
        How sharply edges are told from texture; the paper uses 1.2 to 2.
    channel_axis : int
        The axis of the channels in 3-D input.
    device : {None, "cpu"}
        This filter has no CUDA path.

    Returns
    -------
    array
        Of the kind, shape and dtype of `image`.

    Raises
    ------
    RuntimeError
        If the solver does not converge.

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
    inverse = LinearOperator((size, size), partial(solve, interruptible(factorise, *ties)), dtype=float)

    def channels(start: int, stop: int) -> None:
        for plane in planes[start:stop]:
            mean = plane.mean(dtype=float)
            solution, unfinished = cg(
                matrix,
                plane.ravel() - mean,
                rtol=1e-4,
                maxiter=MOST_STEPS,
                M=inverse,
                callback=lambda _: check_wanted(),
            )
            if unfinished:
                raise RuntimeError(
                    f"weighted_least_squares did not converge in {MOST_STEPS} steps; pass a strength below "
                    f"{strength:g}, or use fast_global_smoother"
                )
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
